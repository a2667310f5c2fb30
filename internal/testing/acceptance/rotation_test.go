package acceptance

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"testing"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/app"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/secret"
	"github.com/tidings/tidings/internal/store/storetest"
	"github.com/tidings/tidings/internal/testing/apptest"
)

func TestSecretKeyRotationLetsTheOldKeyBeDropped(t *testing.T) {
	t.Parallel()
	storetest.ForEachDatabase(t, func(t *testing.T, database config.Database) {
		s := apptest.Start(t, func(cfg *config.Config) { cfg.Database, cfg.SecretKey = database, "old key" })
		s.Create(catalog.Sources, `{"name": "app", "api_key": "app-key"}`)
		s.Create(catalog.Templates, `{"name": "hello", "content": "Hello {{.Contact.display_name}}"}`)
		s.Create(catalog.Channels, `{"name": "out", "type": "log"}`)
		s.Create(catalog.Rules, `{"source_name": "app", "event": "*", "contact": "anna", "template_name": "hello", "channels": ["out"]}`)
		s.Request(http.MethodPut, "/api/v1/contacts/by-name/anna", apptest.AdminKey, `{"display_name": "Anna"}`)
		deleted := s.Create(catalog.Channels, `{"name": "hook", "type": "webhook", "config": {"url": "http://127.0.0.1:9/token"}}`)
		requireNoError(t, s.Client.Delete(t.Context(), catalog.Channels, deleted.Head().ID))
		s.Stop()

		expectRejected := func(key string, previousKeys ...string) {
			t.Helper()
			cfg := *s.Config
			cfg.SecretKey, cfg.PreviousSecretKeys = key, previousKeys
			if _, err := app.Start(t.Context(), &cfg, app.Options{Log: slog.New(slog.DiscardHandler)}); !errors.Is(err, secret.ErrWrongKey) {
				t.Fatalf("starting with %q and %q: got %v, expected a wrong key", key, previousKeys, err)
			}
		}
		expectRejected("new key", "wrong key")
		s.Config.SecretKey, s.Config.PreviousSecretKeys = "new key", []string{"wrong key", "old key"}
		s.Restart()
		assertContains(t, s.Output.String(), "remove previous_secret_keys")
		s.Stop()
		expectRejected("old key")

		s.Config.PreviousSecretKeys = nil
		s.Restart()
		s.Notify("app-key", `{}`)
		assertContains(t, s.WaitForRecords(1, api.Filter{}, message.Success)[0].Content, "Hello Anna")
		entries := s.Request(http.MethodGet, "/api/v1/audit-logs?action=delete", apptest.AdminKey, "").JSON["data"].([]any)
		revertPath := fmt.Sprintf("/api/v1/audit-logs/%v/revert", entries[0].(map[string]any)["id"])
		if response := s.Request(http.MethodPost, revertPath, apptest.AdminKey, ""); response.Status != http.StatusOK {
			t.Errorf("reverting a change from before the rotation: got %d %s", response.Status, response.Body)
		}
	})
}
