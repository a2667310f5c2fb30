package tui

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/testing/apptest"
)

// startIncidentServer starts a server on which the events "db" and "web" open escalating incidents of the teams with those names.
func startIncidentServer(t *testing.T) *apptest.Server {
	t.Helper()
	server := startDiskAlertServer(t)
	_, err := server.Client.Apply(t.Context(), json.RawMessage(`{
		"escalation_policies": [{"name": "page", "steps": [{"channels": ["ops"]}, {"after": "1h", "channels": ["ops"]}]}],
		"rules": [
			{"name": "db", "team": "db", "source_name": "monitor", "event": "db", "template_name": "preset:incident", "channels": ["ops"],
				"incident": {"alert_key": "{{.host}}", "escalation_policy": "page"}},
			{"name": "web", "team": "web", "source_name": "monitor", "event": "web", "template_name": "preset:incident", "channels": ["ops"],
				"incident": {"alert_key": "{{.host}}", "escalation_policy": "page"}}]
	}`), api.ApplyOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return server
}

func sendAlert(server *apptest.Server, event, name, host string) {
	server.Notify(monitorKey, `{"event":"`+event+`","data":{"name":"`+name+`","host":"`+host+`"}}`)
}

func createKey(t *testing.T, server *apptest.Server, name string, role api.Role, team string) string {
	t.Helper()
	created, err := server.Client.CreateAPIKey(t.Context(), &catalog.APIKey{Name: name, Role: role, Team: team})
	if err != nil {
		t.Fatal(err)
	}
	return created.Key
}

func TestResponderHandlesIncidentOfItsTeam(t *testing.T) {
	server := startIncidentServer(t)
	d := startConsole(t, server, createKey(t, server, "anna", api.Responder, "db"))
	d.press("8").waitForText("No open incidents", "anna (responder, db)")
	sendAlert(server, "web", "SiteDown", "web-1")
	sendAlert(server, "db", "DiskFull", "db-1")
	d.waitForText("1 FIRING", "> FIRING", "DiskFull", "reached step 1, next step in", "!SiteDown")
	d.press("A").waitForText("> acked", "by anna", "!FIRING")
	d.press("U").waitForText("The escalation restarts").press("y").waitForText("> FIRING")
	d.press(enter, "C", "on it", enter).waitForText("Timeline", "Acked at", "on it")
	d.press("z", "y").waitForText("Silenced", "Muted")
	d.press("R", "y").waitForText("Resolved at", "!R resolve")
	d.press(esc).waitForText("No open incidents")
	d.press("f").waitForText("> resolved", "by anna")
}

func TestMarkedIncidentsAreAcknowledgedTogether(t *testing.T) {
	server := startIncidentServer(t)
	sendAlert(server, "db", "DiskFull", "db-1")
	sendAlert(server, "web", "SiteDown", "web-1")
	d := startConsole(t, server, apptest.AdminKey)
	d.press("8").waitForText("Open incidents 2", "2 FIRING")
	d.press("aA").waitForText("Acknowledge 2 incidents?").press("y").waitForText("Acknowledged 2 incidents.", "!FIRING")
	d.press("/site", enter).waitForText("SiteDown", "!DiskFull")
}

func TestRuleFormEditsIncident(t *testing.T) {
	server := startIncidentServer(t)
	_, err := server.Client.Apply(t.Context(), json.RawMessage(`{
		"sources": [{"name": "prometheus", "preset": "alertmanager", "split": "alerts"}],
		"rules": [
			{"name": "bare", "source_name": "prometheus", "event": "a", "template_name": "preset:incident", "channels": ["ops"], "incident": {}},
			{"name": "full", "source_name": "prometheus", "event": "b", "template_name": "preset:incident", "channels": ["ops"], "incident": {
				"alert_key": "{{.host}}", "resolve_when": [{"field": "ok", "op": "eq", "value": true}], "group_by": ["a", "b"], "group_wait": "0s",
				"group_interval": "1m", "repeat_interval": "1h", "resolve_delay": "2m", "resolve_timeout": "3h", "ack_timeout": "4h",
				"send_resolved": false, "escalation_policy": "page", "inhibited_by": [{"conditions": [{"field": "x", "op": "exists"}], "equal": ["a"]}]}}]
	}`), api.ApplyOptions{})
	if err != nil {
		t.Fatal(err)
	}
	d := startConsole(t, server, apptest.AdminKey)
	for _, name := range []string{"bare", "full"} {
		expected := getObject[*catalog.Rule](t, server, name).Incident
		d.press("3/", clearLine, name, enter, "e", save).waitForText(`Saved rule "` + name)
		if actual := getObject[*catalog.Rule](t, server, name).Incident; !reflect.DeepEqual(actual, expected) {
			t.Errorf("the form of %s saved %+v, expected %+v", name, actual, expected)
		}
	}
	d.press("e").focusField("incident").press(space, save).waitForText("!Edit rule")
	if incident := getObject[*catalog.Rule](t, server, "full").Incident; incident != nil {
		t.Errorf("expected no incident, got %+v", incident)
	}
	d.press("e").focusField("incident").press(space, tabKey, "page", enter, save).waitForText("escalated by page")
}
