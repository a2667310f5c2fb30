package admin_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/store/storetest"
	"github.com/tidings/tidings/internal/testing/apptest"
)

const sourceKey = "key-of-the-shop"

// fixture is a complete server whose responses are validated against the OpenAPI document.
type fixture struct {
	*apptest.Server
	t *testing.T
}

func startFixture(t *testing.T, configure ...func(*config.Config)) *fixture {
	t.Helper()
	f := &fixture{apptest.Start(t, configure...), t}
	f.Client.HTTP = &http.Client{Transport: contractTransport{t}}
	return f
}

func runOnEachDatabase(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	storetest.ForEachDatabase(t, func(t *testing.T, db config.Database) {
		test(t, startFixture(t, func(cfg *config.Config) { cfg.Database = db }))
	})
}

// callWithKey calls the API with key and requires the given status. request is a method and a path, such as "GET /rules".
func (f *fixture) callWithKey(key string, status int, request, body string) gjson.Result {
	f.t.Helper()
	got, responseBody := f.sendRequest(key, request, body)
	if got != status {
		f.t.Fatalf("%s %.200s: status %d, expected %d: %.500s", request, body, got, status, responseBody.Raw)
	}
	return responseBody
}

func (f *fixture) call(status int, request, body string) gjson.Result {
	f.t.Helper()
	return f.callWithKey(apptest.AdminKey, status, request, body)
}

func (f *fixture) sendRequest(key, request, body string) (int, gjson.Result) {
	method, path, _ := strings.Cut(request, " ")
	r := httptest.NewRequestWithContext(f.t.Context(), method, f.URL+api.Prefix+path, strings.NewReader(body))
	r.RequestURI = ""
	r.Header.Set("Authorization", "Bearer "+key)
	response, err := f.Client.HTTP.Do(r)
	if err != nil {
		f.t.Error(err)
		return 0, gjson.Result{}
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body) // contractTransport has buffered it
	return response.StatusCode, gjson.ParseBytes(bytes.TrimSpace(data))
}

// postEvent posts an event as the source "shop", and returns the response.
func (f *fixture) postEvent(body string) gjson.Result {
	f.t.Helper()
	return f.callWithKey(sourceKey, http.StatusOK, "POST /notify", body)
}

// applyShopCatalog creates a source, a template and a rule, all with ID 1, that send every event to channels, given as JSON.
func (f *fixture) applyShopCatalog(channels ...string) {
	f.t.Helper()
	var names []string
	for _, channel := range channels {
		names = append(names, gjson.Get(channel, "name").Raw)
	}
	f.call(http.StatusOK, "POST /catalog/apply", fmt.Sprintf(`{
		"sources": [{"name": "shop", "api_key": %q}],
		"templates": [{"name": "plain", "content": "order {{.id}}"}],
		"channels": [%s],
		"rules": [{"name": "orders", "source_name": "shop", "event": "*", "template_name": "plain", "ref": "{{.id}}", "channels": [%s]}]
	}`, sourceKey, strings.Join(channels, ","), strings.Join(names, ",")))
}

const logChannel = `{"name": "out", "type": "log"}`

// expectJSON takes pairs of a gjson path and the expected raw JSON at that path. An empty string means absent.
func (f *fixture) expectJSON(responseBody gjson.Result, pairs ...string) {
	f.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := responseBody.Get(pairs[i]).Raw; got != pairs[i+1] {
			f.t.Errorf("%s = %.300s, expected %s, in %.1000s", pairs[i], got, pairs[i+1], responseBody.Raw)
		}
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// mockWebhook is a mock server for webhook channels.
type mockWebhook struct {
	*httptest.Server
	status atomic.Int64 // HTTP status of its responses

	mu       sync.Mutex
	accepted []string // contents, in order
	header   http.Header
}

func newMockWebhook(t *testing.T, status int64) *mockWebhook {
	r := new(mockWebhook)
	r.status.Store(status)
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		status := int(r.status.Load())
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.header = request.Header; status == http.StatusOK {
			r.accepted = append(r.accepted, gjson.GetBytes(body, "content").Str)
		}
		http.Error(w, http.StatusText(status), status)
	}))
	t.Cleanup(r.Close)
	return r
}

// channelJSON returns the JSON of an ordered webhook channel that sends to r.
func (r *mockWebhook) channelJSON(name string) string {
	return fmt.Sprintf(`{"name": %q, "type": "webhook", "ordered": true, "config": {"url": %q}}`, name, r.URL)
}

func (r *mockWebhook) listReceived() ([]string, http.Header) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.accepted, r.header
}

type operations struct {
	mux       *http.ServeMux
	byPattern map[string]*openapi3.Operation
}

var loadOperations = sync.OnceValues(func() (operations, error) {
	all := operations{http.NewServeMux(), map[string]*openapi3.Operation{}}
	doc, err := openapi3.NewLoader().LoadFromData(api.OpenAPI)
	if err != nil {
		return all, err
	}
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			all.mux.Handle(method+" "+path, http.NotFoundHandler())
			all.byPattern[method+" "+path] = operation
		}
	}
	return all, nil
})

// contractTransport fails the test when a response does not conform to the OpenAPI document.
type contractTransport struct{ t *testing.T }

func (c contractTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	request.Close = true // a restart would leave the connection stale
	response, err := http.DefaultTransport.RoundTrip(request)
	if err == nil {
		if err := validateResponse(request, response); err != nil {
			c.t.Errorf("%s %s returned %d, which does not conform to the OpenAPI document: %v", request.Method, request.URL.Path, response.StatusCode, err)
		}
	}
	return response, err
}

func validateResponse(request *http.Request, response *http.Response) error {
	all, err := loadOperations()
	if err != nil {
		return err
	}
	_, pattern := all.mux.Handler(request)
	operation := all.byPattern[pattern]
	if operation == nil {
		return fmt.Errorf("no operation has the path %s", request.URL.Path)
	}
	documented := operation.Responses.Status(response.StatusCode)
	if response.StatusCode >= http.StatusBadRequest {
		documented = operation.Responses.Default()
	}
	if documented == nil {
		return fmt.Errorf("%s has no such status", pattern)
	}
	if response.StatusCode == http.StatusNoContent {
		return nil
	}
	content := documented.Value.Content.Get(response.Header.Get("Content-Type"))
	if content == nil {
		return fmt.Errorf("%s has no %s", pattern, response.Header.Get("Content-Type"))
	}
	if content.Schema == nil {
		return nil
	}
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	response.Body = io.NopCloser(bytes.NewReader(data))
	var responseBody any
	if err := json.Unmarshal(data, &responseBody); err != nil {
		return err
	}
	return content.Schema.Value.VisitJSON(responseBody, openapi3.VisitAsResponse())
}
