package acceptance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/store/storetest"
	"github.com/tidings/tidings/internal/testing/apptest"
	"github.com/tidings/tidings/internal/testing/harness"
)

const (
	waitTimeout = 60 * time.Second // detects hangs; not a speed requirement
	// memoryLimitMB is the resident set size at which a server is killed and its test fails.
	memoryLimitMB = 1024
)

var (
	programDir   string
	buildProgram = sync.OnceValues(func() (string, error) { return harness.BuildTidings(context.Background(), programDir) })
)

func TestMain(m *testing.M) {
	var err error
	if programDir, err = os.MkdirTemp("", "tidings-acceptance"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(programDir)
	m.Run()
}

// server is a running "tidings serve". By convention, a source's API key equals its name.
type server struct {
	*harness.Tidings
	t *testing.T
}

// startServer runs a server in parallel with other tests. It has no rate limit, a short backoff, and always waits for the ingest result.
func startServer(t *testing.T, env ...string) *server {
	t.Helper()
	if testing.Short() {
		t.Skip("this test only runs subprocesses")
	}
	t.Parallel()
	path, err := buildProgram()
	requireNoError(t, err)
	tidings, err := harness.StartTidings(t.Context(), path, t.TempDir(), append([]string{
		"TIDINGS_RATE_LIMIT_DEFAULT=0", "TIDINGS_RETRY_BACKOFF=1ms,1ms", "TIDINGS_TIMEZONE=UTC",
		"TIDINGS_SERVER_VERDICT_TIMEOUT=1m",
	}, env...))
	requireNoError(t, err)
	s := &server{tidings, t}
	t.Cleanup(func() {
		if s.Kill(); t.Failed() {
			t.Logf("the server's output:\n%s", s.Output())
		}
	})
	return s
}

// reserveAddress returns an address on loopback that no other test will listen on.
func reserveAddress(t *testing.T) string {
	t.Helper()
	port, err := harness.FreePort()
	requireNoError(t, err)
	return fmt.Sprint("127.0.0.1:", port)
}

// forEachDatabase runs test with a server on SQLite, and with one on MySQL if there is one.
func forEachDatabase(t *testing.T, test func(t *testing.T, s *server)) {
	t.Parallel()
	storetest.ForEachDatabase(t, func(t *testing.T, db config.Database) { test(t, startServer(t, databaseEnv(db)...)) })
}

func databaseEnv(db config.Database) []string {
	if db.Host == "" {
		return nil
	}
	return []string{
		"TIDINGS_DATABASE_HOST=" + db.Host, fmt.Sprint("TIDINGS_DATABASE_PORT=", db.Port), "TIDINGS_DATABASE_USER=" + db.User,
		"TIDINGS_DATABASE_PASSWORD=" + db.Password, "TIDINGS_DATABASE_DATABASE=" + db.Database,
	}
}

// applyCatalog applies a YAML catalog. Each %s is replaced by a value encoded as JSON.
func (s *server) applyCatalog(catalog string, values ...any) {
	s.t.Helper()
	for i, value := range values {
		values[i] = encodeJSON(value)
	}
	var document map[string]any
	requireNoError(s.t, yaml.Unmarshal(fmt.Appendf(nil, catalog, values...), &document))
	_, err := s.Client.Apply(s.t.Context(), document, api.ApplyOptions{})
	requireNoError(s.t, err)
}

// killAndRestart kills the server and restarts it.
func (s *server) killAndRestart() {
	s.t.Helper()
	s.Kill()
	requireNoError(s.t, s.Restart(s.t.Context()))
}

// httpResponse is a response. If the request failed, status is 0 and body holds the error.
type httpResponse struct {
	status int
	body   string
}

func (a httpResponse) jsonField(path string) string { return gjson.Get(a.body, path).String() }

// sendRequest sends an HTTP request, and is safe for concurrent use. Headers are pairs of name and value.
func sendRequest(ctx context.Context, method, url, key, body string, headers ...string) httpResponse {
	response, err := apptest.SendRequest(ctx, method, url, key, body, headers...)
	if err != nil {
		return httpResponse{body: err.Error()}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return httpResponse{body: err.Error()}
	}
	return httpResponse{response.StatusCode, string(text)}
}

func (s *server) postEvent(key, body string, headers ...string) httpResponse {
	return sendRequest(s.t.Context(), http.MethodPost, s.URL+api.Prefix+"/notify", key, body, headers...)
}

// postAccepted posts an event that must be accepted, and returns its ID.
func (s *server) postAccepted(key, body string, headers ...string) string {
	s.t.Helper()
	got := s.postEvent(key, body, headers...)
	if got.status != http.StatusOK || got.jsonField("accepted") != "true" {
		s.t.Errorf("%.80s returned %d %s", body, got.status, got.body)
	}
	return got.jsonField("id")
}

// waitUntil polls condition until it returns true. On timeout, the test fails with the last state that it returned.
func waitUntil(t *testing.T, condition func() (bool, string)) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); ; time.Sleep(25 * time.Millisecond) {
		ok, state := condition()
		if ok {
			return
		}
		if time.Now().After(deadline) || t.Failed() {
			t.Fatal(state)
		}
	}
}

// waitForRecords waits until exactly n records match filter and have one of the statuses, and returns the newest 500.
func (s *server) waitForRecords(n int, filter api.Filter, statuses ...message.Status) []api.LogRecord {
	s.t.Helper()
	filter.Statuses = statuses
	waitUntil(s.t, func() (bool, string) {
		page, err := s.Client.Logs(s.t.Context(), filter, 1, 1)
		return err == nil && page.Total == n, fmt.Sprintf("%d records match %+v, expected %d (%v)", page.Total, filter, n, err)
	})
	page, err := s.Client.Logs(s.t.Context(), filter, 1, api.MaxPageSize)
	requireNoError(s.t, err)
	return page.Data
}

// mockProvider is a mock server that runs until the test ends.
type mockProvider struct {
	*mock.Server
	t *testing.T
}

func startMockProvider(t *testing.T, provider mock.Provider) mockProvider {
	running := mock.Start(&provider)
	t.Cleanup(running.Close)
	return mockProvider{running, t}
}

// waitForTexts waits for at least n messages, and returns their displayed texts.
func (p mockProvider) waitForTexts(n int) (texts []string) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), waitTimeout)
	defer cancel()
	delivered, err := p.WaitForDeliveries(ctx, n)
	requireNoError(p.t, err)
	for _, exchange := range delivered {
		texts = append(texts, exchange.Response.DisplayedText)
	}
	return texts
}

// readPayloads returns the bodies that match pattern, by path, from the optional payload directory next to the repository.
func readPayloads(t *testing.T, pattern string) map[string]string {
	t.Helper()
	payloadDir := os.DirFS("../../../../shared/payloads")
	if _, err := fs.Stat(payloadDir, "."); errors.Is(err, fs.ErrNotExist) {
		t.Skip("the payload directory does not exist")
	}
	names, err := fs.Glob(payloadDir, pattern)
	if err != nil || len(names) == 0 {
		t.Fatalf("nothing matches %s (%v)", pattern, err)
	}
	bodies := map[string]string{}
	for _, name := range names {
		body, err := fs.ReadFile(payloadDir, name)
		requireNoError(t, err)
		bodies[name] = string(body)
	}
	return bodies
}

// runConcurrently calls work in n goroutines and waits for them.
func runConcurrently(n int, work func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { work(i) })
	}
	group.Wait()
}

func encodeJSON(value any) string {
	text, _ := json.Marshal(value) // tests pass only maps, lists, strings and numbers
	return string(text)
}

func assertContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %.2000q", part, text)
		}
	}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
