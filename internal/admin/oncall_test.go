package admin_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/icalendar"
	"github.com/tidings/tidings/internal/testing/apptest"
)

// formatOnCallCatalog returns a catalog with the JSON list contacts, and a weekly rotation of the JSON list rotation that a policy uses.
func formatOnCallCatalog(contacts, rotation string) string {
	return fmt.Sprintf(`{
		"contacts": %s,
		"channels": [%s],
		"schedules": [{"name": "db", "timezone": "Asia/Shanghai", "rotations": [{"contacts": %s, "start": "2027-01-04 09:00", "shift": "7d"}]}],
		"escalation_policies": [{"name": "database", "steps": [{"channels": [{"name": "out", "to": "schedule:db"}]}]}]
	}`, contacts, logChannel, rotation)
}

const threeContacts = `[{"name": "wei"}, {"name": "anna"}, {"name": "li"}]`

func TestScheduleReportsShiftsAndKeepsSwaps(t *testing.T) {
	runOnEachDatabase(t, func(_ *testing.T, f *fixture) {
		document := formatOnCallCatalog(threeContacts, `["wei", "anna"]`)
		f.call(http.StatusOK, "POST /catalog/apply", document)
		f.expectJSON(f.call(http.StatusOK, "GET /schedules/1/on-call?at=2027-01-11T08:59:59+08:00", ""),
			"contacts", `["wei"]`, "until", `"2027-01-11T09:00:00+08:00"`, "next.contacts", `["anna"]`, "next.until", `"2027-01-18T09:00:00+08:00"`)
		f.expectJSON(f.call(http.StatusOK, "GET /schedules/on-call?at=2027-01-01", ""), "data.0.contacts", "[]", "data.0.next.from", `"2027-01-04T09:00:00+08:00"`)
		f.expectJSON(f.call(http.StatusBadRequest, "GET /schedules/1/on-call?at=soon", ""), "field", `"at"`)

		f.expectJSON(f.call(http.StatusCreated, "POST /schedules/1/overrides", `{"contact": "li", "from": "2127-01-07 12:00"}`), "until", `"2127-01-13T09:00:00+08:00"`)
		f.expectJSON(f.call(http.StatusBadRequest, "POST /schedules/1/overrides", `{"contact": "nobody", "until": "1h"}`), "field", `"contact"`)
		f.callWithKey(apptest.ViewerKey, http.StatusForbidden, "POST /schedules/1/overrides", `{"contact": "li"}`)
		for _, applied := range []string{document, f.call(http.StatusOK, "GET /catalog/export", "").Raw} {
			f.expectJSON(f.call(http.StatusOK, "POST /catalog/apply?prune=true", applied), "changes", "[]")
		}
		f.expectJSON(f.call(http.StatusOK, "GET /schedules/1/on-call?at=2127-01-08", ""), "contacts", `["li"]`)
	})
}

func TestOnCallReferencesAreEnforced(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.expectJSON(f.call(http.StatusBadRequest, "POST /catalog/apply", formatOnCallCatalog(threeContacts, `["wei", "ana"]`)), "field", `"schedules[0].rotations[0].contacts[1]"`)
	f.expectJSON(f.call(http.StatusOK, "GET /contacts", ""), "total", "0")
	f.call(http.StatusOK, "POST /catalog/apply", formatOnCallCatalog(threeContacts, `["wei", "anna"]`))

	f.expectJSON(f.call(http.StatusBadRequest, "PUT /schedules/1", `{"overrides": [{"contact": "x", "from": "2127-01-01", "until": "2127-01-02"}]}`), "field", `"overrides[0].contact"`)
	f.expectJSON(f.call(http.StatusBadRequest, "POST /escalation-policies", `{"name": "x", "steps": [{"channels": [{"name": "out", "to": "schedule:dba"}]}]}`), "field", `"steps[0].channels[0].to"`)
	for request, body := range map[string]string{
		"DELETE /contacts/by-name/anna": "", "PUT /contacts/1": `{"name": "renamed"}`,
		"DELETE /contacts/by-name/anna?erase=true": "",
		"DELETE /schedules/1":                      "", "PUT /schedules/1": `{"name": "renamed"}`, "DELETE /channels/1": "",
		"POST /catalog/apply?prune_contacts=true": `{"contacts": [{"name": "wei"}]}`,
	} {
		f.call(http.StatusConflict, request, body)
	}
	f.call(http.StatusOK, "PUT /channels/1", `{"name": "pager"}`)
	f.expectJSON(f.call(http.StatusOK, "GET /escalation-policies/1", ""), "steps.0.channels.0.name", `"pager"`)

	// One document may remove a contact from a schedule and prune it.
	f.call(http.StatusOK, "POST /catalog/apply?prune_contacts=true", formatOnCallCatalog(`[{"name": "wei"}]`, `["wei"]`))
	f.expectJSON(f.call(http.StatusOK, "GET /contacts", ""), "total", "1")
}

func TestCalendarEscapesAndFoldsText(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	name := `Müller \n END:VEVENT ` + strings.Repeat("值班", 30)
	f.call(http.StatusOK, "POST /catalog/apply", formatOnCallCatalog(fmt.Sprintf(`[{"name": "wei"}, {"name": %q}]`, name), fmt.Sprintf(`["wei", %q]`, name)))
	f.call(http.StatusOK, "PUT /schedules/1", fmt.Sprintf(`{"rotations": [{"contacts": ["wei", %q], "start": "2020-01-06 09:00", "shift": "7d"}]}`, name))
	const path = api.Prefix + "/schedules/1/calendar.ics"
	response := f.Request(http.MethodGet, path+"?key="+apptest.ViewerKey, "", "")
	for line := range strings.SplitSeq(strings.TrimSuffix(response.Body, "\r\n"), "\r\n") {
		if len(line) > 75 || !utf8.ValidString(line) || strings.ContainsAny(line, "\r\n") {
			t.Fatalf("invalid content line %q", line)
		}
	}
	unfolded := strings.ReplaceAll(response.Body, "\r\n ", "")
	summary := `SUMMARY:Müller \\n END:VEVENT ` + strings.Repeat("值班", 30) + " on call: db\r\n"
	if count := strings.Count(unfolded, summary); count < 28 || count > 29 || !strings.Contains(unfolded, "T010000Z\r\n") {
		t.Errorf("the calendar has %d shifts of the contact, expected every other week of 397 days:\n%.1000s", count, unfolded)
	}
	if encoded := (icalendar.Calendar{Name: "a,b;c\r\nd"}).Encode(); !strings.Contains(string(encoded), `NAME:a\,b\;c`+"\uFFFD"+`\nd`) {
		t.Errorf("the name is not escaped in:\n%s", encoded)
	}
	if filtered := f.Request(http.MethodGet, path+"?contact=wei", apptest.ViewerKey, "").Body; strings.Contains(filtered, "Müller") || !strings.Contains(filtered, "SUMMARY:wei") {
		t.Errorf("the calendar of wei is:\n%.1000s", filtered)
	}
	if status := f.Request(http.MethodGet, api.Prefix+"/schedules?key="+apptest.ViewerKey, "", "").Status; status != http.StatusUnauthorized {
		t.Errorf("status = %d for a key in the query of another path, expected 401", status)
	}
}

func TestPingsChangeStatusAndEmitEvents(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.call(http.StatusOK, "POST /catalog/apply", fmt.Sprintf(`{
		"sources": [{"name": "cron", "api_key": %q, "parse_mode": "regex", "parse_pattern": "^never$", "rate_limit": 1}, {"name": "other", "api_key": "other-key"}],
		"templates": [{"name": "plain", "content": "{{.heartbeat}} {{.team}} {{.reason}} {{.exit_code}} {{.output}}"}],
		"channels": [%s],
		"heartbeats": [
			{"name": "备份 1", "source_name": "cron", "period": "1h", "fields": {"team": "db"}},
			{"name": "never-runs", "source_name": "cron", "period": "1s", "grace": "0s"}],
		"rules": [{"source_name": "cron", "event": "heartbeat.*", "template_name": "plain", "ref": "{{.heartbeat}}", "channels": ["out"]}]
	}`, sourceKey, logChannel))
	const path = "/ping/%E5%A4%87%E4%BB%BD%201"
	f.callWithKey("wrong", http.StatusUnauthorized, "GET "+path, "")
	f.callWithKey("other-key", http.StatusNotFound, "GET "+path, "")
	f.callWithKey(sourceKey, http.StatusBadRequest, "GET "+path+"/done", "")
	f.expectJSON(f.call(http.StatusOK, "GET /heartbeats/1/status", ""), "status", `"new"`, "last_ping_at", "")

	for _, suffix := range []string{"/start", "/3", "/fail"} {
		f.callWithKey(sourceKey, http.StatusOK, "POST "+path+suffix, "disk full\n")
	}
	f.callWithKey(sourceKey, http.StatusOK, "POST "+path, `{"status": "resolved", "groupKey": "{}"}`)
	f.expectJSON(f.call(http.StatusOK, "GET /heartbeats/1/status", ""), "status", `"down"`, "reason", `"the job exited with code 3"`)
	if status := f.Request(http.MethodHead, api.Prefix+path+"?key="+sourceKey, "", "").Status; status != http.StatusOK {
		t.Fatalf("HEAD: status %d", status)
	}
	f.expectJSON(f.call(http.StatusOK, "GET /heartbeats/status", ""), "total", "2", "data.1.status", `"up"`)

	records := f.WaitForRecords(2, api.Filter{Ref: "备份 1"}, message.Success)
	if records[0].Event != "heartbeat.up" || records[1].Event != "heartbeat.down" || records[1].Content != "备份 1 db failed 3 disk full" {
		t.Errorf("records = %+v, expected heartbeat.up after heartbeat.down", records)
	}
	f.WaitForRecords(1, api.Filter{Ref: "never-runs", Event: "heartbeat.down"}, message.Success)
}

func TestRefreshOfWatchdogAlertPingsHeartbeat(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.call(http.StatusOK, "POST /catalog/apply", fmt.Sprintf(`{
		"sources": [{"name": "prometheus", "api_key": %q, "preset": "alertmanager", "split": "alerts"}],
		"heartbeats": [{"name": "prometheus", "source_name": "prometheus", "period": "1h", "alert_name": "Watchdog"}]
	}`, sourceKey))
	for range 2 { // the second post is a refresh, which creates no event
		f.callWithKey(sourceKey, http.StatusOK, "POST /ping/prometheus/fail", "")
		if response := f.Request(http.MethodPost, "/api/v2/alerts", sourceKey, `[{"labels": {"alertname": "Watchdog"}}]`); response.Status != http.StatusOK {
			t.Fatalf("response = %+v", response)
		}
		bustest.WaitUntil(t, "the heartbeat is up", func() bool { return f.call(http.StatusOK, "GET /heartbeats/1/status", "").Get("status").Str == "up" })
	}
}
