package packaging

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/tidings/tidings/internal/app"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/testing/apptest"
)

var repository = must(filepath.Abs("../../.."))

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readRepositoryFile(name string) string {
	return string(must(os.ReadFile(filepath.Join(repository, name))))
}

func skipUnlessInstalled(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			t.Skipf("%s is not installed", name)
		}
	}
}

// startRoles runs a server with the given roles until it is stopped or the test ends.
func startRoles(t *testing.T, cfg *config.Config, roles ...string) *app.Service {
	t.Helper()
	output := new(apptest.Buffer)
	running, err := app.Start(t.Context(), cfg, app.Options{Roles: roles, Log: slog.New(slog.NewTextHandler(output, nil)), Output: output})
	requireNoError(t, err)
	t.Cleanup(running.Stop)
	return running
}

// receiverToken is a channel credential, so receiving it proves that it was decrypted with the secret key.
const receiverToken = "Bearer token-of-the-receiver"

// receiver is a mock webhook endpoint. It returns 503 on the path /down, and 401 without the token.
type receiver struct {
	*httptest.Server
	mu       sync.Mutex
	contents []string
}

func newReceiver(t *testing.T) *receiver {
	r := new(receiver)
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var body struct{ Content string }
		switch {
		case request.Header.Get("Authorization") != receiverToken:
			w.WriteHeader(http.StatusUnauthorized)
		case request.URL.Path == "/down":
			w.WriteHeader(http.StatusServiceUnavailable)
		case json.NewDecoder(request.Body).Decode(&body) != nil:
			w.WriteHeader(http.StatusBadRequest)
		default:
			r.mu.Lock()
			defer r.mu.Unlock()
			r.contents = append(r.contents, body.Content)
		}
	}))
	t.Cleanup(r.Close)
	return r
}

// config returns the settings of a webhook channel that posts to path.
func (r *receiver) config(path string) map[string]any {
	return map[string]any{"url": r.URL + path, "headers": map[string]string{"Authorization": receiverToken}}
}

// received returns the contents of the accepted messages, in order.
func (r *receiver) received() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.contents)
}

const sourceKey = "key-of-the-source-under-test"

type object = map[string]any

// buildRelayCatalog returns a catalog that sends the text of each event to a webhook channel with these settings.
func buildRelayCatalog(settings object) object {
	return object{
		"sources":   []object{{"name": "app", "api_key": sourceKey}},
		"templates": []object{{"name": "plain", "title": "Note", "content": "{{.text}}"}},
		"channels":  []object{{"name": "hook", "type": "webhook", "config": settings, "backoff": slices.Repeat([]string{"500ms"}, 100)}},
		"rules":     []object{{"source_name": "app", "event": "*", "template_name": "plain", "channels": []string{"hook"}}},
	}
}

func buildEventBody(name, text string) string {
	return string(must(json.Marshal(object{"event": name, "data": object{"text": text}})))
}
