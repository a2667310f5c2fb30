package acceptance

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/harness"
)

// buildAlertGroup returns a webhook body of Alertmanager with one alert for each instance.
func buildAlertGroup(status string, instances ...string) string {
	var alerts []map[string]any
	for _, instance := range instances {
		labels := map[string]string{"alertname": "DiskFull", "severity": "critical", "instance": instance}
		alerts = append(alerts, map[string]any{"status": status, "fingerprint": instance, "labels": labels})
	}
	return encodeJSON(map[string]any{"status": status, "alerts": alerts})
}

func TestIncidentEscalatesAcrossACrashAndResolves(t *testing.T) {
	forEachDatabase(t, func(t *testing.T, s *server) {
		s.applyCatalog(`
sources: [{name: prometheus, api_key: prometheus, preset: alertmanager, split: alerts}]
channels: [{name: ops, type: log}, {name: primary, type: log}, {name: secondary, type: log}]
escalation_policies:
  - {name: database, steps: [{after: 0s, channels: [primary]}, {after: 1s, channels: [secondary]}]}
rules:
  - source_name: prometheus
    event: "*"
    template_name: preset:incident
    channels: [ops]
    incident: {group_by: [labels.alertname], group_wait: 0s, escalation_policy: database}
`)
		s.postAccepted("prometheus", buildAlertGroup("firing", "db-1", "db-2"))
		first := s.waitForRecords(1, api.Filter{Channel: "ops"}, message.Success)[0]
		assertContains(t, first.Content, "Firing: DiskFull (critical), 2 alerts", "db-1", "db-2")
		s.waitForRecords(1, api.Filter{Channel: "primary"}, message.Success)

		s.killAndRestart()
		assertContains(t, s.waitForRecords(1, api.Filter{Channel: "secondary"}, message.Success)[0].Content, "Escalation step 2")
		if repeated := s.postEvent("prometheus", buildAlertGroup("firing", "db-1")); repeated.jsonField("reason") != message.ReasonDuplicate {
			t.Errorf("a repeated alert returned %s, expected a duplicate", repeated.body)
		}
		metrics := sendRequest(t.Context(), http.MethodGet, s.URL+"/metrics", harness.AdminKey, "").body
		assertContains(t, metrics, `tidings_incidents_open{status="firing"} 1`, "tidings_incident_alerts 2")

		s.postAccepted("prometheus", buildAlertGroup("resolved", "db-1", "db-2"))
		for _, record := range s.waitForRecords(3, api.Filter{Event: "incident.resolved"}, message.Success) {
			assertContains(t, record.Content, "Resolved: DiskFull")
		}
		s.waitForRecords(6, api.Filter{}, message.Success)
		s.waitForRecords(4, api.Filter{}, message.Merged)
	})
}

func TestAlertThatStillFiresReopensAfterItWasResolvedByHand(t *testing.T) {
	s := startServer(t)
	s.applyCatalog(`
sources: [{name: prometheus, api_key: prometheus, preset: alertmanager, split: alerts}]
channels: [{name: ops, type: log}]
rules: [{source_name: prometheus, event: "*", template_name: preset:incident, channels: [ops], incident: {}}]
`)
	refresh := func() {
		sendRequest(t.Context(), http.MethodPost, s.URL+"/api/v2/alerts", "prometheus", `[{"labels":{"alertname":"DiskFull"}}]`)
	}
	refresh()
	s.waitForRecords(1, api.Filter{}, message.Success)
	id, _ := strings.CutPrefix(s.waitForRecords(1, api.Filter{}, message.Merged)[0].ErrorMsg, "opened incident ")
	for _, action := range []string{"acknowledge", "resolve"} {
		response := sendRequest(t.Context(), http.MethodPost, s.URL+api.Prefix+"/incidents/"+id+"/"+action, harness.AdminKey, "{}")
		if status := response.jsonField("status"); status != action+"d" {
			t.Fatalf("%s returned %d %s", action, response.status, response.body)
		}
	}
	s.waitForRecords(1, api.Filter{Event: "incident.resolved"}, message.Success)

	waitUntil(t, func() (bool, string) {
		refresh()
		page, err := s.Client.Logs(t.Context(), api.Filter{Event: "incident.firing"}, 1, 1)
		return page.Total == 2, fmt.Sprintf("%d incidents were notified, expected 2 (%v)", page.Total, err)
	})
}

func TestIncidentIsNotifiedWhenItsSilenceIsDeleted(t *testing.T) {
	s := startServer(t)
	s.applyCatalog(`
sources: [{name: checks, api_key: checks}]
channels: [{name: ops, type: log}]
rules: [{source_name: checks, event: "*", template_name: preset:incident, channels: [ops], incident: {alert_key: "{{.host}}"}}]
`)
	silence, err := s.Client.Create(t.Context(), catalog.Silences, map[string]any{"name": "maintenance", "source_name": "checks"})
	requireNoError(t, err)
	s.postAccepted("checks", `{"host":"db-1","summary":"first"}`)
	s.waitForRecords(1, api.Filter{}, message.Silenced)
	s.postEvent("checks", `{"host":"db-1","summary":"second"}`)

	path := fmt.Sprint(s.URL, api.Prefix, "/silences/", silence.Head().ID)
	if deleted := sendRequest(t.Context(), http.MethodDelete, path, harness.AdminKey, ""); deleted.status >= http.StatusBadRequest {
		t.Fatalf("deleting the silence returned %d %s", deleted.status, deleted.body)
	}
	if content := s.waitForRecords(1, api.Filter{}, message.Success)[0].Content; !strings.Contains(content, "second") {
		t.Errorf("the notification is %q, expected the alert's current state", content)
	}
}
