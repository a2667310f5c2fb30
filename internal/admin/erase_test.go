package admin_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/store"
)

// applyErasureCatalog creates two contacts, and rules that send to a contact now or later, to an address, and to the operators.
func (f *fixture) applyErasureCatalog() {
	f.t.Helper()
	f.call(http.StatusOK, "POST /catalog/apply", fmt.Sprintf(`{
		"contacts": [
			{"name": "anna", "display_name": "Planted Name", "addresses": {"email": "planted@example.com", "phone": "+8613812345678"}},
			{"name": "bob", "addresses": {"email": "unplanted@example.org"}}
		],
		"sources": [{"name": "shop", "api_key": %q, "split": "items"}],
		"templates": [{"name": "plain", "content": "{{.text}}"}],
		"channels": [%s, {"name": "mail", "type": "email", "config": {"host": "127.0.0.1", "port": 1, "from": "shop@example.org"}}],
		"rules": [
			{"source_name": "shop", "event": "order", "contact": "{{.who}}", "ref": "{{.id}}", "template_name": "plain", "channels": ["out"]},
			{"source_name": "shop", "event": "reminder", "contact": "{{.who}}", "template_name": "plain", "channels": ["mail"], "delay": {"duration": "30d"}},
			{"source_name": "shop", "event": "raw", "template_name": "plain", "channels": [{"name": "mail", "to": "{{.to}}"}], "delay": {"duration": "30d"}},
			{"source_name": "shop", "event": "note", "template_name": "plain", "channels": ["out"]}
		]
	}`, sourceKey, logChannel))
}

// listFilesContaining returns the files below dir that contain one of texts, which are in lower case.
func listFilesContaining(t *testing.T, dir string, texts ...string) (paths []string) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path) // a directory, or a file that the server has just deleted
		for _, text := range texts {
			if bytes.Contains(bytes.ToLower(data), []byte(text)) {
				paths = append(paths, path+": "+text)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

func TestEraseContact(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, f *fixture) {
		f.applyErasureCatalog()
		f.call(http.StatusCreated, "POST /opt-outs", `{"contact": "anna", "category": "news"}`)
		own := f.postEvent(`{"event": "order", "who": "anna", "text": "Planted Street 1"}`).Get("id").Str
		split := f.postEvent(`{"event": "order", "items": [{"who": "bob", "text": "cups"}, {"who": "anna", "text": "Planted Street 2"}]}`).Get("id").Str
		f.postEvent(`{"event": "reminder", "who": "anna", "text": "Planted Street 3"}`)
		f.postEvent(`{"event": "reminder", "who": "bob", "text": "plates"}`)
		f.postEvent(`{"event": "raw", "to": "Anna <PLANTED@example.com>", "text": "Planted Street 4"}`)
		f.postEvent(`{"event": "unmatched", "mail": "planted@example.com", "text": "Planted Street 5"}`)
		note := f.postEvent(`{"event": "note", "text": "Call planted@example.com.", "phone": 13812345678, "order": 138123456789}`).Get("id").Str
		f.WaitForRecords(4, api.Filter{}, message.Success)
		plantedTexts := []string{"planted@example.com", "planted street", "planted name", "13812345678,"}
		if len(listFilesContaining(t, f.Config.DataDir, plantedTexts...)) == 0 {
			t.Fatal("the search finds nothing before the erasure")
		}

		f.expectJSON(f.call(http.StatusOK, "POST /erasures?dry_run=true", `{"address": "138 1234 5678"}`),
			"contacts", `["anna"]`, "records", "5", "cancelled", "2", "redacted", "1")
		f.expectJSON(f.call(http.StatusOK, "GET /message-logs", ""), "total", "8")
		f.call(http.StatusNoContent, "DELETE /contacts/by-name/anna?erase=true", "")
		f.call(http.StatusNotFound, "DELETE /contacts/by-name/anna?erase=true", "")

		f.expectJSON(f.call(http.StatusOK, "GET /contacts", ""), "data.#.name", `["bob"]`)
		f.expectJSON(f.call(http.StatusOK, "GET /message-logs", ""), "data.#.content", `["Call *******************.","plates","cups"]`)
		f.expectJSON(f.call(http.StatusOK, "GET /opt-outs?contact=anna", ""), "data.0.category", `"news"`, "data.0.contact", "")
		f.call(http.StatusNotFound, "GET /events/"+own, "")
		f.call(http.StatusConflict, "POST /events/"+split+"/replay", "")
		for id, expected := range map[string]string{
			split: `{"event": "order", "items": [{"who": "bob", "text": "cups"}, null]}`,
			note:  `{"event": "note", "text": "Call *******************.", "phone": 99999999999, "order": 138123456789}`,
		} {
			if payload := f.call(http.StatusOK, "GET /events/"+id, "").Get("payload").Str; payload != expected {
				t.Errorf("event %s has the payload %s, expected %s", id, payload, expected)
			}
		}

		for deadline := time.Now().Add(bustest.Timeout); ; time.Sleep(200 * time.Millisecond) {
			paths := listFilesContaining(t, f.Config.DataDir, plantedTexts...)
			if len(paths) == 0 {
				break
			}
			if time.Now().After(deadline) {
				t.Fatalf("erased data is still in %q", paths)
			}
		}
		if len(listFilesContaining(t, f.Config.DataDir, "unplanted@example.org")) == 0 {
			t.Error("the other contact's waiting delivery is gone")
		}
	})
}

func TestEraseContactDeletesDecisionsAboutItsEvents(t *testing.T) {
	runOnEachDatabase(t, func(_ *testing.T, f *fixture) {
		f.applyErasureCatalog()
		f.call(http.StatusCreated, "POST /rules", `{"name": "large", "source_name": "shop", "event": "order", "template_name": "plain", "channels": ["out"],
			"conditions": [{"field": "total", "op": "gt", "value": 100}]}`)
		var ids []string
		for _, name := range []string{"anna", "bob"} {
			// The item has a delivery and a filtered record. Its repeat has a duplicate record, without a contact.
			item := fmt.Sprintf(`{"event": "order", "who": %q, "text": "a", "idempotency_key": %[1]q}`, name)
			response := f.callWithKey(sourceKey, http.StatusOK, "POST /notify/batch", "["+item+","+item+"]")
			ids = append(ids, response.Get("results.0.id").Str, response.Get("results.1.id").Str)
		}
		f.WaitForRecords(6, api.Filter{})

		f.expectJSON(f.call(http.StatusOK, "POST /erasures?dry_run=true", `{"contact": "anna"}`), "records", "3")
		f.expectJSON(f.call(http.StatusOK, "POST /erasures", `{"contact": "anna"}`), "records", "3")
		f.expectJSON(f.call(http.StatusOK, "GET /message-logs", ""), "total", "3")
		for i, status := range []int{http.StatusNotFound, http.StatusNotFound, http.StatusOK, http.StatusOK} {
			f.call(status, "GET /events/"+ids[i], "")
		}
	})
}

func TestRepeatedErasureCompletesOneThatFailed(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.applyErasureCatalog()
	const eventCount = 300 // more than one transaction deletes
	var items []string
	for i := range eventCount { // each has a delivery, and a duplicate record without a contact
		item := fmt.Sprintf(`{"event": "order", "who": "anna", "text": "a", "idempotency_key": "%d"}`, i)
		items = append(items, item, item)
	}
	f.callWithKey(sourceKey, http.StatusOK, "POST /notify/batch", "["+strings.Join(items, ",")+"]")
	bustest.WaitUntil(t, "the log has the records", func() bool {
		return f.call(http.StatusOK, "GET /message-logs?status=success,duplicate", "").Get("total").Int() == 2*eventCount
	})
	db := must(sql.Open("sqlite", filepath.Join(f.Config.DataDir, store.SQLiteFile)+"?_pragma=busy_timeout(10000)"))(t)
	defer db.Close()
	// A deletion changes the record's status.
	must(db.Exec(`CREATE TRIGGER fail_midway BEFORE UPDATE ON log_rows WHEN (SELECT COUNT(*) FROM log_rows WHERE status = NEW.status) >= 300
		BEGIN SELECT RAISE(ABORT, 'planted failure'); END`))(t)
	f.call(http.StatusServiceUnavailable, "POST /erasures", `{"contact": "anna"}`)
	must(db.Exec("DROP TRIGGER fail_midway"))(t)

	f.call(http.StatusOK, "POST /erasures", `{"contact": "anna"}`)
	f.expectJSON(f.call(http.StatusOK, "GET /message-logs", ""), "total", "0")
}

func TestEraseRef(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.applyErasureCatalog()
	split := f.postEvent(`{"event": "order", "data": {"who": "bob", "items": [{"id": 1, "text": "a"}, {"id": 2, "text": "b"}, {"id": 3, "text": "c"}]}}`).Get("id").Str
	for _, ref := range []string{"1", "3"} {
		f.expectJSON(f.call(http.StatusOK, "POST /erasures", `{"ref": "`+ref+`"}`), "contacts", "[]", "records", "1")
	}
	const expected = `{"event": "order", "data": {"who": "bob", "items": [null, {"id": 2, "text": "b"}, null]}}`
	if payload := f.call(http.StatusOK, "GET /events/"+split, "").Get("payload").Str; payload != expected {
		t.Errorf("the split event has the payload %s, expected %s", payload, expected)
	}
	f.expectJSON(f.call(http.StatusOK, "GET /audit-logs?action=erase", ""), "total", "2", "data.0.details.records", "1")
	f.call(http.StatusBadRequest, "POST /erasures", `{}`)
	f.call(http.StatusBadRequest, "POST /erasures", `{"ref": "2", "contact": "bob"}`)
}

func TestEraseOneMemberOfABroadcast(t *testing.T) {
	runOnEachDatabase(t, func(_ *testing.T, f *fixture) {
		f.applyErasureCatalog()
		file := "name,email,tags\nanna,planted@example.com,all\n"
		for i := range 70 {
			file += fmt.Sprintf("member-%d,member-%[1]d@example.org,all\n", i)
		}
		f.call(http.StatusOK, "POST /contacts/import", file)
		f.call(http.StatusCreated, "POST /rules", `{"source_name": "shop", "event": "news", "template_name": "plain", "channels": [{"name": "mail", "to": "tag:all"}]}`)
		filler := strings.Repeat("News. ", 1000)
		f.postEvent(`{"event": "news", "text": "` + filler + `Ask planted@example.com"}`)
		f.WaitForRecords(71, api.Filter{Channel: "mail"})

		f.expectJSON(f.call(http.StatusOK, "POST /erasures", `{"contact": "anna"}`), "records", "1")
		f.expectJSON(f.call(http.StatusOK, "GET /message-logs?q=planted", ""), "total", "0")
		f.expectJSON(f.call(http.StatusOK, "GET /message-logs?q=News.+Ask+***", ""), "total", "70")
	})
}

func TestEraseContactFromIncidents(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, f *fixture) {
		f.call(http.StatusOK, "POST /catalog/apply", `{
			"contacts": [{"name": "planted", "addresses": {"email": "a@example.com"}}, {"name": "bob", "addresses": {"email": "b@example.com"}}],
			"sources": [{"name": "shop", "api_key": "`+sourceKey+`"}],
			"channels": [`+logChannel+`, {"name": "mail", "type": "email", "config": {"host": "127.0.0.1", "port": 1, "from": "shop@example.org"}}],
			"schedules": [{"name": "db", "rotations": [{"contacts": ["planted"], "start": "2020-01-01", "shift": "7d"}]}],
			"escalation_policies": [{"name": "db", "steps": [{"channels": [{"name": "mail", "to": "schedule:db"}]}]}],
			"rules": [{"source_name": "shop", "event": "*", "template_name": "preset:incident", "channels": ["out"], "incident": {"alert_key": "{{.host}}", "escalation_policy": "db"}}]
		}`)
		responderKey := f.call(http.StatusCreated, "POST /api-keys", `{"name": "planted", "role": "responder"}`).Get("key").Str
		stream := must(f.Client.FollowIncidents(t.Context()))(t)
		defer stream.Close()
		var paths []string
		for _, lastAction := range []string{"silence", "resolve"} {
			f.postEvent(`{"host": "` + lastAction + `"}`)
			path := "/incidents/" + f.waitForIncident(stream, func(i *api.Incident) bool { return i.Title == lastAction }).ID
			for _, action := range []string{"acknowledge", lastAction} {
				f.callWithKey(responderKey, http.StatusOK, "POST "+path+"/"+action, `{"comment": "planted comment"}`)
			}
			paths = append(paths, path)
		}
		f.waitForIncident(stream, func(i *api.Incident) bool { return i.Status == message.Resolved })

		f.call(http.StatusOK, "PUT /schedules/1", `{"rotations": [{"contacts": ["bob"], "start": "2020-01-01", "shift": "7d"}]}`)
		f.call(http.StatusOK, "POST /erasures", `{"contact": "planted"}`)
		for _, path := range paths {
			detail := f.call(http.StatusOK, "GET "+path, "")
			f.expectJSON(detail, "acknowledged_by", `"(erased)"`, `timeline.#(kind=="escalated").text`, `"Escalation step 1 notified mail ((erased))"`)
			if strings.Contains(detail.Raw, "planted") {
				t.Errorf("the incident still has the contact: %s", detail.Raw)
			}
		}
		f.expectJSON(f.call(http.StatusOK, "GET /incidents", ""), "data.#.acknowledged_by", `["(erased)","(erased)"]`)
	})
}
