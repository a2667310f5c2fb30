package tui

import (
	"encoding/json"
	"net/http"
	"reflect"
	"testing"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/testing/apptest"
)

func startOnCallServer(t *testing.T) *apptest.Server {
	t.Helper()
	server := startDiskAlertServer(t)
	_, err := server.Client.Apply(t.Context(), json.RawMessage(`{
		"contacts": [{"name": "wei"}, {"name": "anna m"}, {"name": "li"}],
		"channels": [{"name": "pager", "type": "log"}],
		"schedules": [{"name": "db", "rotations": [
				{"contacts": ["wei"], "start": "2020-01-06 09:00", "shift": "7d"},
				{"contacts": ["li", "anna m"], "start": "2120-01-06 09:00", "shift": "1d", "hours": {"from": "09:00", "to": "18:00", "days": ["sat"]}}],
			"overrides": [{"contact": "li", "from": "2120-01-01", "until": "2120-01-02"}]}],
		"escalation_policies": [{"name": "database", "repeat": 2, "steps": [
			{"channels": [{"name": "ops", "to": "schedule:db"}, {"name": "pager", "enabled": false}]}, {"after": "10m", "channels": ["pager"]}]}],
		"heartbeats": [{"name": "backup", "source_name": "monitor", "period": "1h", "grace": "0s", "fields": {"port": 1, "labels": {"team": "db"}}}]
	}`), api.ApplyOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return server
}

func TestOnCallFormsKeepUneditedFields(t *testing.T) {
	server := startOnCallServer(t)
	d := startConsole(t, server, apptest.AdminKey)
	for _, kind := range []catalog.Kind{catalog.EscalationPolicies, catalog.Heartbeats, catalog.Schedules} {
		readFields := func() map[string]any {
			obj, err := server.Client.Get(t.Context(), kind, 1)
			if err != nil {
				t.Fatal(err)
			}
			return catalog.EditableFields(obj)
		}
		expected := readFields()
		d.press(":"+string(kind), enter, "e", save).waitForText("Saved " + kind.Singular())
		if got := readFields(); !reflect.DeepEqual(got, expected) {
			t.Errorf("the form saved %v, expected %v", got, expected)
		}
	}
}

func TestOnCallViewsShowLiveState(t *testing.T) {
	server := startOnCallServer(t)
	d := startConsole(t, server, apptest.AdminKey)
	d.press(":sch", enter).waitForText("[Schedules]", "> db wei - -")
	d.press("o", "anna m", tabKey, tabKey, "2h", save).waitForText("anna m is on call", "> db anna m", "Next wei from")
	d.press(":heart", enter).waitForText("> backup new - in 1h")
	server.Request(http.MethodPost, api.Prefix+"/ping/backup/2", monitorKey, "")
	d.waitForText("> backup DOWN", "the job exited with code 2")
}
