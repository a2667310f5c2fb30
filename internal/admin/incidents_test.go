package admin_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/apptest"
)

// applyIncidentCatalog creates the rules db and web, each of the team and for the event of that name.
func (f *fixture) applyIncidentCatalog() {
	f.t.Helper()
	const settings = `"source_name": "shop", "template_name": "preset:incident", "channels": ["out"],
		"incident": {"alert_key": "{{.host}}", "resolve_when": [{"field": "ok", "op": "eq", "value": true}], "group_by": ["site"], "group_wait": "0s", "group_interval": "0s"}`
	f.call(http.StatusOK, "POST /catalog/apply", `{"sources": [{"name": "shop", "api_key": "`+sourceKey+`"}], "channels": [`+logChannel+`], "rules": [
		{"name": "db", "team": "db", "event": "db", `+settings+`}, {"name": "web", "team": "web", "event": "web", `+settings+`}]}`)
}

// waitForIncident returns the next state in stream that meets isExpected.
func (f *fixture) waitForIncident(stream *api.Stream, isExpected func(*api.Incident) bool) *api.Incident {
	f.t.Helper()
	for {
		if item := must(stream.Next())(f.t); item.Incident != nil && isExpected(item.Incident) {
			return item.Incident
		}
	}
}

func TestIncidentActionsApplyToTheNextRead(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, f *fixture) {
		f.applyIncidentCatalog()
		stream := must(f.Client.FollowIncidents(t.Context()))(t)
		defer stream.Close()
		f.postEvent(`{"event": "db", "host": "db-1", "site": "east"}`)
		f.postEvent(`{"event": "db", "host": "db-2", "site": "east"}`)
		f.postEvent(`{"event": "db", "host": "db-1", "site": "east", "ok": true}`)
		id := f.waitForIncident(stream, func(i *api.Incident) bool { return i.AlertCount == 2 && i.FiringCount == 1 }).ID
		path := "/incidents/" + id
		f.expectJSON(f.call(http.StatusOK, "GET /stats", ""), "incidents", `{"firing":1,"acknowledged":0}`)

		f.callWithKey(apptest.ViewerKey, http.StatusForbidden, "POST "+path+"/acknowledge", "")
		f.expectJSON(f.call(http.StatusBadRequest, "POST "+path+"/acknowledge", `{"comment": "`+strings.Repeat("x", 1001)+`"}`), "field", `"comment"`)
		for range 2 {
			f.expectJSON(f.call(http.StatusOK, "POST "+path+"/acknowledge", `{"comment": "on it"}`), "status", `"acknowledged"`, "acknowledged_by", `"admin_key"`)
			f.expectJSON(f.call(http.StatusOK, "GET /incidents?status=acknowledged&rule=db", ""), "data.#.id", `["`+id+`"]`)
		}
		f.expectJSON(f.call(http.StatusOK, "GET /stats", ""), "incidents", `{"firing":0,"acknowledged":1}`)
		f.expectJSON(f.call(http.StatusOK, "GET "+path, ""), `timeline.#(kind=="acknowledged")#.comment`, `["on it"]`, "alerts.0.fields.host", `"db-2"`)
		f.waitForIncident(stream, func(i *api.Incident) bool { return i.Status == message.Acknowledged })

		f.expectJSON(f.call(http.StatusOK, "POST "+path+"/unacknowledge", ""), "status", `"firing"`, "acknowledged_by", "")
		if reason := f.call(http.StatusOK, "POST "+path+"/silence", "").Get("mute_reason").Str; !strings.HasPrefix(reason, `silenced by "admin_key" until`) {
			t.Errorf("the mute reason is %q", reason)
		}
		for _, action := range []string{"resolve", "resolve", "acknowledge"} {
			f.expectJSON(f.call(http.StatusOK, "POST "+path+"/"+action, ""), "status", `"resolved"`, "resolved_by", `"admin_key"`)
		}
		f.expectJSON(f.call(http.StatusOK, "GET /incidents?status=firing,acknowledged", ""), "total", "0")
		f.expectJSON(f.call(http.StatusOK, "GET /audit-logs?kind=incidents&action=silence", ""), "data.#.name", `["`+id+`"]`)
		f.expectJSON(f.call(http.StatusOK, "GET "+path, ""), "alerts.#.status", `["resolved","resolved"]`, "timeline.0.kind", `"opened"`)
		f.expectJSON(f.call(http.StatusOK, "GET /incidents?q=DB-2", ""), "total", "1")

		f.expectJSON(f.call(http.StatusBadRequest, "GET /incidents?status=open", ""), "field", `"status"`)
		f.call(http.StatusNotFound, "GET /incidents/01ARZ3NDEKTSV4RRFFQ69G5FAV", "")
		f.call(http.StatusNotFound, "POST /incidents/*/resolve", "")
	})
}

func TestTeamSeesOnlyItsIncidents(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.applyIncidentCatalog()
	key := f.call(http.StatusCreated, "POST /api-keys", `{"name": "dba", "role": "responder", "team": "db"}`).Get("key").Str
	stream := must(api.NewClient(f.URL, key).FollowIncidents(t.Context()))(t)
	defer stream.Close()
	f.postEvent(`{"event": "web", "host": "web-1"}`)
	f.postEvent(`{"event": "db", "host": "db-1"}`)

	own := f.waitForIncident(stream, func(*api.Incident) bool { return true })
	f.WaitForRecords(2, api.Filter{Channel: "out"}, message.Success)
	f.expectJSON(f.callWithKey(key, http.StatusOK, "GET /incidents", ""), "data.#.id", `["`+own.ID+`"]`, "data.0.rule", `"db"`)
	f.expectJSON(f.callWithKey(key, http.StatusOK, "GET /stats", ""), "incidents.firing", "1")
	otherPath := "/incidents/" + f.call(http.StatusOK, "GET /incidents?rule=web", "").Get("data.0.id").Str
	f.callWithKey(key, http.StatusNotFound, "GET "+otherPath, "")
	f.callWithKey(key, http.StatusNotFound, "POST "+otherPath+"/resolve", "")
	f.expectJSON(f.callWithKey(key, http.StatusOK, "POST /incidents/"+own.ID+"/acknowledge", ""), "acknowledged_by", `"dba"`)
}
