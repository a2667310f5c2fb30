package admin_test

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/app"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
	"github.com/tidings/tidings/internal/testing/apptest"
)

func TestAPIKeyIsShownOnceAndWorksUntilRevoked(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, f *fixture) {
		key := f.createKey("anna", api.Responder, "db")
		f.expectJSON(f.callWithKey(key, 200, "GET /whoami", ""), "name", `"anna"`, "role", `"responder"`, "team", `"db"`)
		for _, path := range []string{"/api-keys", "/api-keys/1", "/audit-logs"} {
			if body := f.call(200, "GET "+path, "").Raw; !strings.Contains(body, "anna") || strings.Contains(body, key) {
				t.Errorf("%s must name the key without its value: %s", path, body)
			}
		}
		if exported := f.call(200, "GET /catalog/export", "").Raw; strings.Contains(exported, "anna") {
			t.Errorf("the export contains a key: %s", exported)
		}
		f.call(200, "POST /catalog/apply?prune=true", "{}")
		f.Restart()
		f.callWithKey(key, 200, "GET /whoami", "")

		f.call(204, "DELETE /api-keys/1", "")
		f.callWithKey(key, 401, "GET /whoami", "")
		f.call(409, "POST /audit-logs/2/revert", "")
	})
}

func TestInvalidAPIKeyIsRejected(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	for body, field := range map[string]string{
		`{"role": "viewer"}`:                                                    "name",
		`{"name": "admin_key", "role": "viewer"}`:                               "name",
		`{"name": "a"}`:                                                         "role",
		`{"name": "a", "role": "owner"}`:                                        "role",
		`{"name": "a", "role": "viewer", "team": " db"}`:                        "team",
		`{"name": "a", "role": "viewer", "key": "chosen"}`:                      "key",
		`{"name": "a", "role": "viewer", "expires_at": "2020-01-01T00:00:00Z"}`: "expires_at",
	} {
		f.expectJSON(f.call(400, "POST /api-keys", body), "field", fmt.Sprintf("%q", field))
	}
	teamAdmin := f.createKey("lead", api.Admin, "db")
	f.call(409, "POST /api-keys", `{"name": "lead", "role": "viewer"}`)
	f.expectJSON(f.callWithKey(teamAdmin, 201, "POST /api-keys", `{"name": "b", "role": "admin"}`), "team", `"db"`)
}

func TestRevocationAndExpiryEndStreams(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	openStream := func(key *catalog.APIKey) (*api.Stream, *catalog.APIKey) {
		key = must(f.Client.CreateAPIKey(t.Context(), key))(t)
		stream := must(api.NewClient(f.URL, key.Key).Follow(t.Context(), api.Filter{}))(t)
		t.Cleanup(func() { stream.Close() })
		return stream, key
	}
	expectEnd := func(stream *api.Stream, key *catalog.APIKey, reason string) {
		if _, err := stream.Next(); err != io.EOF { //nolint:errorlint // Next returns io.EOF itself
			t.Errorf("the stream of key %s: %v, expected its end", key.Name, err)
		}
		if text := f.callWithKey(key.Key, http.StatusUnauthorized, "GET /whoami", "").Get("message").Str; !strings.Contains(text, reason) {
			t.Errorf("key %s was rejected with %q, expected %q", key.Name, text, reason)
		}
	}
	expiringStream, expiring := openStream(&catalog.APIKey{Name: "expiring", Role: api.Viewer, ExpiresAt: time.Now().Add(3 * time.Second)})
	revokedStream, revoked := openStream(&catalog.APIKey{Name: "revoked", Role: api.Viewer})
	f.call(204, fmt.Sprint("DELETE /api-keys/", revoked.ID), "")
	expectEnd(revokedStream, revoked, "revoked")
	expectEnd(expiringStream, expiring, "expired")
}

func TestAPIKeyWorksInAProcessThatStartsWithoutTheDatabase(t *testing.T) {
	t.Parallel()
	server := must(natsserver.NewServer(&natsserver.Options{
		Host: "127.0.0.1", Port: natsserver.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), MaxPayload: 8 << 20, NoSigs: true,
	}))(t)
	server.Start()
	t.Cleanup(server.Shutdown)
	if !server.ReadyForConnections(bustest.Timeout) {
		t.Fatal("the NATS server did not start")
	}
	f := startFixture(t, func(cfg *config.Config) {
		cfg.NATS.URL, cfg.NATS.MaxBytes, cfg.SecretKey = server.ClientURL(), units.GiB, "secret-key-for-tests-only"
	})
	key := f.createKey("prometheus", api.Viewer, "")
	f.Stop()

	cfg := *f.Config
	cfg.DataDir = t.TempDir()
	f.Service = must(app.Start(t.Context(), &cfg, app.Options{Roles: app.Roles{app.Edge}, Log: slog.New(slog.DiscardHandler)}))(t)
	for key, expected := range map[string]int{key: http.StatusOK, key + "x": http.StatusUnauthorized} {
		if response := f.Request(http.MethodGet, "/metrics", key, ""); response.Status != expected {
			t.Errorf("status %d, expected %d: %.200s", response.Status, expected, response.Body)
		}
	}
}

func TestSignedLinksAreMaskedForRolesThatCannotAct(t *testing.T) {
	t.Parallel()
	f := startFixture(t, func(cfg *config.Config) { cfg.Server.PublicURL = "https://example.com/t" })
	f.applyShopCatalog(logChannel)
	f.call(200, "PUT /templates/1", `{"content": "https://example.com/t/ack/A-1 https://example.com/t/unsubscribe/B_2 ?url=https%3A%2F%2Fexample.com%2Ft%2Fack%2FA-1"}`)
	f.call(200, "PUT /rules/1", `{"team": "db"}`)
	stream := must(api.NewClient(f.URL, apptest.ViewerKey).Follow(t.Context(), api.Filter{}))(t)
	defer stream.Close()
	f.postEvent(`{}`)
	f.WaitForRecords(1, api.Filter{}, message.Success)
	formatContent := func(ackToken, unsubscribeToken string) string {
		return "https://example.com/t/ack/" + ackToken + " https://example.com/t/unsubscribe/" + unsubscribeToken +
			" ?url=https%3A%2F%2Fexample.com%2Ft%2Fack%2F" + ackToken
	}
	expectedByRole := map[api.Role]string{
		api.Viewer: formatContent(catalog.Mask, catalog.Mask), api.Responder: formatContent("A-1", catalog.Mask), api.Editor: formatContent("A-1", "B_2"),
	}
	for role, expected := range expectedByRole {
		f.expectJSON(f.callWithKey(f.createKey(string(role), role, ""), 200, "GET /message-logs", ""), "data.0.content", strconv.Quote(expected))
	}
	teamLog := f.callWithKey(f.createKey("anna", api.Admin, "db"), 200, "GET /message-logs", "") // a team cannot edit opt-outs
	f.expectJSON(teamLog, "data.0.content", strconv.Quote(expectedByRole[api.Responder]))
	if content := must(stream.Next())(t).Record.Content; content != expectedByRole[api.Viewer] {
		t.Errorf("the viewer's stream has %q", content)
	}
}
