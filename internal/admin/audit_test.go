package admin_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/apptest"
)

func (f *fixture) getLatestAuditEntry(query string) gjson.Result {
	f.t.Helper()
	return f.call(200, "GET /audit-logs?"+query, "").Get("data.0")
}

func (f *fixture) revert(status int, entry gjson.Result) gjson.Result {
	f.t.Helper()
	return f.call(status, "POST /audit-logs/"+entry.Get("id").Raw+"/revert", "")
}

func TestRevertRestoresObjectWithCredentials(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, f *fixture) {
		webhook, key := newMockWebhook(t, http.StatusOK), f.createKey("anna", api.Editor, "")
		expectToken := func(channelID int, expected string) {
			t.Helper()
			f.call(200, fmt.Sprintf("POST /channels/%d/test", channelID), "")
			if _, header := webhook.listReceived(); header.Get("Token") != expected {
				t.Errorf("the channel sent the token %q, expected %q", header.Get("Token"), expected)
			}
		}
		f.call(201, "POST /channels", fmt.Sprintf(`{"name": "hook", "type": "webhook", "config": {"url": %q, "headers": {"Token": "secret-1"}}}`, webhook.URL))
		creation := f.getLatestAuditEntry("")
		f.callWithKey(key, 200, "PUT /channels/1", `{"timeout": "3s", "config": {"headers": {"Token": "secret-2"}}}`)
		update := f.getLatestAuditEntry("actor=anna")
		f.expectJSON(update, "action", `"update"`, "kind", `"channels"`, "name", `"hook"`, "before.timeout", "", "after.timeout", `"3s"`,
			"before.config.headers.Token", `"********"`, "changes.#.field", `["config.headers","timeout"]`)

		f.expectJSON(f.revert(200, update), "timeout", "")
		f.expectJSON(f.getLatestAuditEntry(""), "action", `"revert"`, "actor", `"admin_key"`, "revert_of", update.Get("id").Raw)
		expectToken(1, "secret-1")
		f.revert(409, f.getLatestAuditEntry("action=test"))

		f.revert(204, creation)
		f.call(404, "GET /channels/1", "")
		deletion := f.getLatestAuditEntry("")
		f.expectJSON(f.revert(200, deletion), "id", "2")
		f.revert(409, deletion)
		expectToken(2, "secret-1")
		if log := f.call(200, "GET /audit-logs", "").Raw; strings.Contains(log, "secret-") || strings.Contains(log, webhook.URL) {
			t.Errorf("the audit log contains a credential: %s", log)
		}
	})
}

func TestRevertKeepsRotatedSourceKeyAndValidatesReferences(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.applyShopCatalog(logChannel)
	f.call(200, "PUT /sources/1", `{"default_event": "x"}`)
	update := f.getLatestAuditEntry("")
	newKey := f.call(200, "POST /sources/1/rotate-key", "").Get("api_key").Str
	rotation := f.getLatestAuditEntry("")
	if log := f.call(200, "GET /audit-logs", "").Raw; strings.Contains(log, newKey) || strings.Contains(log, sourceKey) {
		t.Errorf("the audit log contains a source's key: %s", log)
	}
	f.revert(200, update)
	f.callWithKey(sourceKey, 401, "POST /notify", "{}")
	f.revert(200, rotation)
	f.postEvent("{}")

	f.call(204, "DELETE /rules/1", "")
	deletion := f.getLatestAuditEntry("")
	f.call(204, "DELETE /channels/1", "")
	f.expectJSON(f.revert(409, deletion), "field", `"channels[0]"`)
}

func TestRejectedAndEmptyChangesHaveNoAuditEntry(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.applyShopCatalog(logChannel)
	f.applyShopCatalog(logChannel)
	f.call(409, "DELETE /channels/1", "")
	f.call(200, "POST /catalog/apply?prune=true&dry_run=true", "{}")
	f.expectJSON(f.call(200, "GET /audit-logs", ""), "data.#.kind", `["rules","channels","templates","sources"]`)
}

func TestActionsOnRecordsShowTheirActor(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, f *fixture) {
		key := f.createKey("anna", api.Responder, "")
		f.applyShopCatalog(newMockWebhook(t, http.StatusForbidden).channelJSON("broken"))
		f.postEvent(`{"id": "customer-7"}`)
		f.postEvent(`{"id": "customer-7"}`)
		id := f.WaitForRecords(2, api.Filter{}, message.Failed)[0].ID

		f.callWithKey(key, 200, "POST /message-logs/resend?ref=customer-7&channel=broken", "")
		entry := f.getLatestAuditEntry("")
		f.expectJSON(entry, "actor", `"anna"`, "action", `"resend"`, "kind", `"message_logs"`, "details.count", "2", "details.channel", `"broken"`)
		if strings.Contains(entry.Raw, "customer-7") {
			t.Errorf("the entry contains a ref, which erasure would miss: %s", entry.Raw)
		}
		if record := f.WaitForRecords(2, api.Filter{}, message.Failed)[0]; record.ResentBy != "anna" {
			t.Errorf("resent_by is %q after the attempt", record.ResentBy)
		}
		f.call(200, "POST /message-logs/"+id+"/ignore", "")
		f.expectJSON(f.call(200, "GET /message-logs/"+id, ""), "ignored_by", `"admin_key"`)
		f.expectJSON(f.getLatestAuditEntry("name="+id), "action", `"ignore"`, "details.status", `"failed"`)
	})
}

func TestContactChangesAreAuditedAndReverted(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.call(201, "POST /contacts", `{"name": "anna", "attributes": {"orders": 12345678901234567890}}`)
	f.call(200, "POST /contacts/import", `{"name": "anna", "locale": "de", "attributes": {"orders": 1}}`)
	update := f.getLatestAuditEntry("kind=contacts")
	f.expectJSON(update, "action", `"update"`, "after.locale", `"de"`)
	f.expectJSON(f.revert(200, update), "locale", "", "attributes.orders", "12345678901234567890")

	var rows strings.Builder
	for i := range 1002 {
		fmt.Fprintf(&rows, "{\"name\": \"c%d\"}\n", i)
	}
	f.call(200, "POST /contacts/import", rows.String())
	f.expectJSON(f.call(200, "GET /audit-logs", ""), "total", "1004", "data.0.action", `"import"`, "data.0.details.count", "1002")
}

func TestErasureLeavesNoPersonalDataInTheAuditLog(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, f *fixture) {
		f.call(201, "POST /contacts", `{"name": "maiden-name", "display_name": "Anna Müller", "addresses": {"email": "earlier@example.com"}}`)
		f.call(200, "PUT /contacts/1", `{"name": "anna", "addresses": {"email": "Anna@example.com"}}`)
		update := f.getLatestAuditEntry("")
		f.call(201, "POST /contacts", `{"name": "hanna2"}`)
		f.call(201, "POST /schedules", `{"name": "s", "rotations": [{"contacts": ["anna", "hanna2"], "start": "2027-01-04 09:00", "shift": "7d"}]}`)
		f.call(204, "DELETE /schedules/1", "")
		f.applyShopCatalog(`{"name": "mail", "type": "email", "config": {"host": "127.0.0.1", "from": "a@example.com", "to": ["anna@example.com"]}}`)
		f.call(200, "PUT /rules/1", `{"channels": [{"name": "mail", "to": "contact:anna, contact:hanna2"}]}`)

		f.call(204, "DELETE /contacts/by-name/anna?erase=true", "")
		log := strings.ToLower(f.call(200, "GET /audit-logs?page_size=500", "").Raw)
		for _, text := range []string{"anna", "maiden", "müller", "earlier@"} {
			if strings.Contains(strings.ReplaceAll(log, "hanna2", ""), text) {
				t.Errorf("the audit log still contains %q: %s", text, log)
			}
		}
		f.expectJSON(f.getLatestAuditEntry("kind=rules"), "after.channels.0.to", `"contact:(erased), contact:hanna2"`, "revertible", "false")
		f.expectJSON(f.getLatestAuditEntry("name=hanna2"), "revertible", "true")
		f.revert(409, update)
	})
}

func TestAuditEntriesExpire(t *testing.T) {
	t.Parallel()
	f := startFixture(t, func(cfg *config.Config) { cfg.AuditLog.Retention = time.Millisecond })
	f.applyShopCatalog(logChannel)
	for f.call(200, "GET /audit-logs", "").Get("total").Int() > 0 {
		time.Sleep(10 * time.Millisecond)
	}
	f.call(404, "POST /audit-logs/1/revert", "")
}

func TestStaleIfMatchIsRejected(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.applyShopCatalog(logChannel)
	f.call(201, "POST /silences", `{"name": "s", "event": "a"}`)
	f.call(201, "POST /contacts", `{"name": "c"}`)
	send := func(request, body, ifMatch string) apptest.Response {
		method, path, _ := strings.Cut(request, " ")
		return f.Request(method, api.Prefix+path, apptest.AdminKey, body, "If-Match", ifMatch)
	}
	for i, c := range []struct{ object, request, body string }{
		{"/rules/1", "PUT /rules/1", `{"priority": "high"}`},
		{"/rules/1", "PATCH /rules/1/disable", ""},
		{"/rules/1", "PATCH /rules/1/channels/1/disable", ""},
		{"/rules/1", "POST /audit-logs/7/revert", ""},
		{"/rules/1", "DELETE /rules/1", ""},
		{"/sources/1", "POST /sources/1/rotate-key", ""},
		{"/silences/1", "PUT /silences/by-name/s", `{"event": "b"}`},
		{"/silences/1", "DELETE /silences/by-name/s", ""},
		{"/contacts/1", "PUT /contacts/by-name/c", `{"locale": "de"}`},
		{"/contacts/1", "DELETE /contacts/1", ""},
		{"/catalog/export", "POST /catalog/apply", `{"channels": [{"name": "new", "type": "log"}]}`},
	} {
		tag := send("GET "+c.object, "", "").Header.Get("ETag")
		if list, isObject := strings.CutSuffix(c.object, "/1"); isObject && f.call(200, "GET "+list, "").Get("data.0.etag").Str != tag {
			t.Errorf("the list has another etag than %s, which has %q", c.object, tag)
		}
		if response := send(c.request, c.body, `"stale"`); response.Status != http.StatusPreconditionFailed {
			t.Errorf("%s with a stale ETag: %d %s", c.request, response.Status, response.Body)
		}
		if response := send(c.request, c.body, []string{"", "W/", `"stale", `}[i%3]+tag); response.Status >= http.StatusBadRequest {
			t.Errorf("%s with the current ETag: %d %s", c.request, response.Status, response.Body)
		}
		if send("GET "+c.object, "", "").Header.Get("ETag") == tag {
			t.Errorf("%s did not change the ETag", c.request)
		}
	}
}

func TestOneOfConcurrentConditionalWritesSucceeds(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, f *fixture) {
		created := f.Create(catalog.Templates, map[string]any{"name": "t", "content": "x"}).Head()
		var successCount atomic.Int64
		var writers sync.WaitGroup
		for i := range 8 {
			writers.Go(func() {
				_, err := f.Client.IfMatch(created.ETag).Update(t.Context(), catalog.Templates, created.ID, map[string]any{"content": fmt.Sprint(i)})
				if err == nil {
					successCount.Add(1)
				} else if !api.IsStale(err) {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		if successCount.Load() != 1 {
			t.Errorf("%d writes succeeded, expected 1", successCount.Load())
		}
	})
}

func TestActionHasAuditEntryBeforeItHappens(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	entriesDuringSend := make(chan gjson.Result, 1)
	sink := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		_, entries := f.sendRequest(apptest.AdminKey, "GET /audit-logs?action=test", "")
		entriesDuringSend <- entries
	}))
	defer sink.Close()
	f.call(http.StatusCreated, "POST /channels", `{"name": "hook", "type": "webhook", "config": {"url": "`+sink.URL+`"}}`)
	f.call(http.StatusOK, "POST /channels/1/test", "")
	f.expectJSON(<-entriesDuringSend, "data.#.details", `[{"outcome":"unknown"}]`)
	f.expectJSON(f.call(http.StatusOK, "GET /audit-logs?action=test", ""), "data.#.details", `[{"ok":true}]`)
}
