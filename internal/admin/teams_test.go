package admin_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/apptest"
)

// applyTeamCatalog creates the shared source shop, template plain and channel out, and for each of the
// teams db and web a source, template, channel and rule of that name. It returns an editor's key of team db.
func (f *fixture) applyTeamCatalog() string {
	f.t.Helper()
	f.call(200, "POST /catalog/apply", fmt.Sprintf(`{
		"sources": [{"name": "shop", "api_key": %q}, {"name": "db", "team": "db"}, {"name": "web", "team": "web", "api_key": "key-of-web"}],
		"templates": [{"name": "plain", "content": "x"}, {"name": "db", "team": "db", "content": "x"}, {"name": "web", "team": "web", "content": "x"}],
		"channels": [{"name": "out", "type": "log"}, {"name": "db", "team": "db", "type": "log"}, {"name": "web", "team": "web", "type": "log"}],
		"rules": [
			{"name": "db", "team": "db", "source_name": "shop", "event": "*", "template_name": "plain", "channels": ["db"]},
			{"name": "web", "team": "web", "source_name": "shop", "event": "*", "template_name": "plain", "channels": ["web"]}
		]
	}`, sourceKey))
	return f.createKey("anna", api.Editor, "db")
}

func TestTeamCannotReferToAnotherTeamsObjects(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	key := f.applyTeamCatalog()
	for _, c := range []struct{ kind, fields, field string }{
		{"rules", `"source_name": "NAME", "event": "*", "template_name": "plain"`, "source_name"},
		{"rules", `"source_name": "shop", "event": "*", "template_name": "NAME"`, "template_name"},
		{"rules", `"source_name": "shop", "event": "*", "template_name": "plain", "channels": ["NAME"]`, "channels[0]"},
		{"templates", `"content": "{{template \"NAME\" .}}"`, "content"},
		{"channels", `"type": "log", "fallback": "NAME"`, "fallback"},
		{"silences", `"channels": ["NAME"]`, "channels[0]"},
		{"heartbeats", `"source_name": "NAME", "period": "1h"`, "source_name"},
	} {
		body := func(name string) string {
			return `{"name": "new", "team": "db", ` + strings.ReplaceAll(c.fields, "NAME", name) + "}"
		}
		foreign, missing := f.callWithKey(key, 400, "POST /"+c.kind, body("web")), f.callWithKey(key, 400, "POST /"+c.kind, body("none"))
		if foreign.Get("field").Str != c.field || strings.ReplaceAll(foreign.Raw, "web", "none") != missing.Raw {
			t.Errorf("%s: another team's object gives %s, and a missing one %s", c.field, foreign.Raw, missing.Raw)
		}
		f.callWithKey(key, 400, "POST /catalog/apply", fmt.Sprintf(`{%q: [%s]}`, c.kind, body("web")))
		f.call(400, "POST /"+c.kind, body("web")) // nor can the admin key create such a reference
		f.callWithKey(key, 200, "POST /catalog/apply?dry_run=true", fmt.Sprintf(`{%q: [%s]}`, c.kind, body("db")))
	}
	f.callWithKey(key, 400, "PUT /rules/1", `{"channel_ids": [3]}`)
	f.callWithKey(key, 400, "POST /preview", `{"source_name": "web", "body": {}}`)
	f.callWithKey(key, 400, "POST /preview", `{"source_name": "shop", "body": {}, "template": {"content": "{{template \"web\" .}}"}}`)
	// A channel type stands for the only channel of that type that the team may use.
	f.call(204, "DELETE /channels/1", "")
	f.expectJSON(f.callWithKey(key, 200, "PUT /rules/1", `{"channels": ["log"]}`), "channels.0.name", `"db"`)
}

func TestScheduleHasOnlyContactsThatItsTeamMayUse(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.call(201, "POST /contacts", `{"name": "anna", "team": "web"}`)
	const schedule = `{"name": "db", "team": "db", "rotations": [{"contacts": ["anna"], "start": "2027-01-04 09:00", "shift": "7d"}]}`
	f.call(400, "POST /schedules", schedule)
	f.call(200, "PUT /contacts/1", `{"team": null}`)
	f.call(201, "POST /schedules", schedule)
	f.call(409, "PUT /contacts/1", `{"team": "web"}`)
	f.call(200, "PUT /contacts/1", `{"team": "db"}`)

	const movedContact = `"contacts": [{"name": "anna", "team": "web"}]`
	for _, query := range []string{"", "?dry_run=true"} {
		if body := f.call(400, "POST /contacts/import"+query, "name,team\nanna,web\n").Raw; !strings.Contains(body, "is used by schedule") {
			t.Errorf("import%s: %s", query, body)
		}
		f.call(409, "POST /catalog/apply"+query, "{"+movedContact+"}")
		f.call(409, "POST /catalog/apply"+query, "{"+movedContact+`, "schedules": [`+schedule+"]}")
	}
	f.expectJSON(f.call(200, "GET /contacts/1", ""), "team", `"db"`)
	// One document can move both.
	f.call(200, "POST /catalog/apply", "{"+movedContact+`, "schedules": [`+strings.Replace(schedule, `"team": "db"`, `"team": "web"`, 1)+"]}")
	f.expectJSON(f.call(200, "GET /contacts/1", ""), "team", `"web"`)
}

func TestComputedRecipientCannotNameAnotherTeamsSchedule(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	key := f.applyTeamCatalog()
	const rotations = `"rotations": [{"contacts": ["wei"], "start": "2020-01-06 09:00", "shift": "7d"}]`
	f.call(200, "POST /catalog/apply", `{
		"contacts": [{"name": "wei", "addresses": {"email": "wei@example.com"}}],
		"channels": [{"name": "mail", "type": "email", "config": {"host": "127.0.0.1", "from": "a@example.com"}}],
		"schedules": [{"name": "db", "team": "db", `+rotations+`}, {"name": "web", "team": "web", `+rotations+`}]
	}`)
	f.callWithKey(key, 200, "PUT /rules/1", `{"channels": [{"name": "mail", "to": "schedule:{{.team}}"}]}`)
	for team, expected := range map[string]string{"db": "wei@example.com", "web": "does not exist"} {
		preview := f.callWithKey(key, 200, "POST /preview", fmt.Sprintf(`{"source_name": "shop", "body": {"team": %q}}`, team))
		if messages := preview.Get("events.0.rules.0.messages").Raw; !strings.Contains(messages, expected) {
			t.Errorf("schedule %s: expected %q in %s", team, expected, preview.Raw)
		}
	}
}

func TestTeamCannotTakeOrGiveAwayObjects(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	key := f.applyTeamCatalog()
	f.callWithKey(key, 403, "PUT /channels/1", `{"team": "db"}`)
	f.callWithKey(key, 403, "PUT /channels/2", `{"team": "web"}`)
	f.expectJSON(f.callWithKey(key, 200, "PUT /channels/2", `{"team": null}`), "team", `"db"`)
	f.callWithKey(key, 403, "PUT /sources/2", `{"stream": {"name": "ORDERS"}}`)
	f.callWithKey(key, 409, "POST /channels", `{"name": "web", "type": "log"}`)
	f.callWithKey(key, 409, "POST /catalog/apply", `{"channels": [{"name": "out", "type": "log"}]}`)
	if body := f.callWithKey(key, 409, "PUT /sources/2", `{"api_key": "key-of-web"}`).Raw; strings.Contains(body, "web") {
		t.Errorf("the error names another team's source: %s", body)
	}

	// Both teams use the source, so neither can get it.
	f.call(409, "PUT /sources/1", `{"team": "db"}`)
	f.call(409, "POST /catalog/apply", `{"sources": [{"name": "shop", "team": "db"}]}`)
}

func TestPruneAndExportCoverOnlyTheTeam(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	key := f.applyTeamCatalog()
	exported := f.callWithKey(key, 200, "GET /catalog/export", "")
	f.expectJSON(exported, "channels.#.name", `["db"]`, "rules.#.team", `["db"]`)
	f.expectJSON(f.callWithKey(key, 200, "POST /catalog/apply?prune=true", exported.Raw), "changes", "[]")
	f.expectJSON(f.callWithKey(key, 200, "GET /catalog/shared", ""), "channels", `["out"]`, "rules", "")

	f.call(201, "POST /rules", `{"name": "security", "source_name": "db", "event": "*", "template_name": "plain"}`)
	for _, request := range []string{"POST /catalog/apply?prune=true", "DELETE /sources/2"} {
		if body := f.callWithKey(key, 409, request, "{}").Raw; strings.Contains(body, "security") {
			t.Errorf("%s names a rule outside the team: %s", request, body)
		}
	}
	f.call(204, "DELETE /rules/3", "")
	f.expectJSON(f.callWithKey(key, 200, "POST /catalog/apply?prune=true", "{}"), "changes.#.name", `["db","db","db","db"]`)
	f.expectJSON(f.call(200, "GET /catalog/export", ""), "channels.#.name", `["out","web"]`, "rules.#.name", `["web"]`)
}

func TestTeamActsOnlyOnItsRulesOfASharedSource(t *testing.T) {
	runOnEachDatabase(t, func(_ *testing.T, f *fixture) {
		key := f.applyTeamCatalog()
		eventID := f.postEvent(`{}`).Get("id").Str
		f.WaitForRecords(2, api.Filter{}, message.Success)
		f.expectJSON(f.callWithKey(key, 200, "GET /message-logs", ""), "total", "1", "data.#.rule", `["db"]`)
		f.expectJSON(f.callWithKey(key, 200, "GET /events/"+eventID, ""), "row_count", "1", "rows.#.rule", `["db"]`)
		f.expectJSON(f.callWithKey(key, 200, "POST /preview", `{"source_name": "shop", "body": {}}`), "events.0.rules.#.rule", `["db"]`)
		f.expectJSON(f.callWithKey(key, 200, "POST /events/"+eventID+"/replay", ""), "channels", `["db"]`)
		f.expectJSON(f.callWithKey(key, 200, "GET /stats", ""), "channels.#.name", `["db"]`, "stages", "[]")
		f.WaitForRecords(3, api.Filter{}, message.Success)
		f.callWithKey(key, 400, "POST /message-logs/resend?status=success", `{"to_channel": "web"}`)
		f.expectJSON(f.callWithKey(key, 200, "POST /message-logs/resend?status=success&dry_run=true", ""), "channels", `{"db":2}`)

		f.expectJSON(f.callWithKey(key, 201, "POST /silences", `{}`), "team", `"db"`, "created_by", `"anna"`)
		f.expectJSON(f.postEvent(`{}`), "channels", `["web"]`)

		// A record keeps its team when another team reuses the name of its rule.
		f.WaitForRecords(5, api.Filter{})
		f.callWithKey(key, 204, "DELETE /rules/1", "")
		f.call(200, "PUT /rules/2", `{"name": "db"}`)
		f.postEvent(`{}`)
		f.WaitForRecords(6, api.Filter{})
		f.expectJSON(f.callWithKey(key, 200, "GET /message-logs?rule=db", ""), "total", "3")
	})
}

func TestTeamDoesNotSeeTheEventsThatItsConditionsReject(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	key := f.applyTeamCatalog()
	f.call(200, "PUT /rules/1", `{"conditions": [{"field": "team", "op": "eq", "value": "db"}]}`)
	eventID := f.postEvent(`{"team": "web"}`).Get("id").Str
	f.WaitForRecords(2, api.Filter{})
	f.expectJSON(f.callWithKey(key, 200, "GET /message-logs", ""), "total", "0")
	f.callWithKey(key, 404, "GET /events/"+eventID, "")

	// On its own source, it sees why.
	f.callWithKey(key, 200, "PUT /rules/1", `{"source_name": "db"}`)
	f.callWithKey(key, 200, "POST /sources/2/events", `{"body": {"team": "web"}}`)
	f.WaitForRecords(3, api.Filter{})
	f.expectJSON(f.callWithKey(key, 200, "GET /message-logs", ""), "data.#.status", `["filtered"]`)
}

func TestTeamDoesNotAffectAnotherTeamsOtherwiseRuleOrCap(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.applyTeamCatalog()
	const caps = `"caps": [{"name": "daily", "limit": 1, "per": "1h"}]`
	f.call(200, "PUT /rules/1", "{"+caps+"}")
	f.call(200, "PUT /rules/2", `{"otherwise": true, "event": "web.*", `+caps+"}")
	f.call(201, "POST /rules", `{"source_name": "shop", "event": "*", "otherwise": true, "template_name": "plain", "channels": ["out"]}`)
	f.expectJSON(f.postEvent(`{"event": "db.down"}`), "channels", `["db"]`)
	f.expectJSON(f.postEvent(`{"event": "web.down"}`), "channels", `["web"]`)
}

func TestTeamGetsOnlyItsOwnFailureEvents(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	key := f.applyTeamCatalog()
	f.call(201, "POST /channels", newMockWebhook(t, http.StatusForbidden).channelJSON("broken"))
	f.call(200, "PUT /rules/1", `{"channels": ["broken"]}`)
	f.call(200, "PUT /rules/2", `{"channels": ["broken"]}`)
	f.call(200, "PUT /templates/1", `{"content": "rule {{.rule}}"}`)
	f.callWithKey(key, 201, "POST /rules", `{"name": "db-failures", "source_name": "tidings", "event": "*", "template_name": "plain", "channels": ["db"]}`)
	f.call(201, "POST /rules", `{"name": "all-failures", "source_name": "tidings", "event": "*", "template_name": "plain", "channels": ["out"]}`)
	f.postEvent(`{}`)
	f.WaitForRecords(2, api.Filter{Rule: "all-failures"}, message.Success)
	if records := f.WaitForRecords(1, api.Filter{Rule: "db-failures"}); records[0].Content != "rule db" {
		t.Errorf("team db was told %q", records[0].Content)
	}
}

func TestStreamHasOnlyTheTeamsRecords(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	stream := must(api.NewClient(f.URL, f.applyTeamCatalog()).Follow(t.Context(), api.Filter{}))(t)
	defer stream.Close()
	f.postEvent(`{}`)
	f.WaitForRecords(2, api.Filter{}, message.Success)
	lastID := f.postEvent(`{}`).Get("id").Str
	for {
		record := must(stream.Next())(t).Record
		if record == nil || record.Team != "db" {
			t.Fatalf("the stream of team db has %+v", record)
		}
		if record.EventID == lastID {
			return
		}
	}
}

func TestEditorMustRepeatCredentialsForAnotherDestination(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	key := f.createKey("anna", api.Editor, "")
	f.call(201, "POST /channels", `{"name": "mail", "type": "email", "config": {"host": "smtp.example.com", "user": "a@example.com", "password": "secret"}}`)
	f.call(201, "POST /channels", `{"name": "hook", "type": "webhook", "config": {"url": "https://a.example.com", "headers": {"Authorization": "secret"}}}`)
	f.call(201, "POST /channels", `{"name": "bot", "type": "telegram", "config": {"token": "1:secret", "chat_id": "1"}}`)
	for _, c := range []struct {
		channelID     int
		config, field string
	}{
		{1, `"host": "b.example.com"`, "config.password"},
		{1, `"host": "b.example.com", "password": "********"`, "config.password"},
		{1, `"port": 2525`, "config.password"},
		{1, `"tls": "none"`, "config.password"},
		{2, `"url": "https://b.example.com"`, "config.headers.Authorization"},
		{2, `"proxy": "http://b.example.com"`, "config.headers.Authorization"},
		{2, `"tls_fingerprint": "` + strings.Repeat("ab", 32) + `"`, "config.headers.Authorization"},
		{2, `"headers": {"Authorization": "********", "Host": "b.example.com"}`, "config.headers.Authorization"},
		{3, `"api_url": "https://b.example.com"`, "config.token"},
	} {
		response := f.callWithKey(key, 400, fmt.Sprint("PUT /channels/", c.channelID), `{"config": {`+c.config+"}}")
		if response.Get("field").Str != c.field || !strings.Contains(response.Raw, "must be given again") {
			t.Errorf("%s: %s", c.config, response.Raw)
		}
	}
	exported := f.callWithKey(key, 200, "GET /catalog/export", "").Raw
	f.expectJSON(f.callWithKey(key, 200, "POST /catalog/apply", exported), "changes", "[]")
	f.callWithKey(key, 400, "POST /catalog/apply", strings.ReplaceAll(exported, "smtp.example.com", "b.example.com"))

	f.callWithKey(key, 200, "PUT /channels/1", `{"config": {"to": ["b@example.com"]}}`)
	f.callWithKey(key, 200, "PUT /channels/1", `{"config": {"host": "b.example.com", "password": "other"}}`)
	f.call(200, "PUT /channels/3", `{"config": {"api_url": "https://b.example.com"}}`)
}

func TestOAuth2SecretIsNotSentToAnotherTokenURL(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.call(201, "POST /channels", `{"name": "mail", "team": "db", "type": "email", "config": {"host": "127.0.0.1", "user": "a@example.com",
		"oauth2": {"token_url": "http://127.0.0.1:1", "client_id": "a", "client_secret": "secret"}}}`)
	for _, role := range []api.Role{api.Editor, api.Admin} {
		key := f.createKey(string(role), role, "db")
		response := f.callWithKey(key, 400, "PUT /channels/1", `{"config": {"oauth2": {"token_url": "http://127.0.0.1:2", "client_id": "a", "client_secret": "********"}}}`)
		f.expectJSON(response, "field", `"config.oauth2.client_secret"`)
		// With both spellings in a config, the order of map iteration would select the value.
		for range 20 {
			f.callWithKey(key, 400, "PUT /channels/1", `{"config": {"oauth2.token_url": "http://127.0.0.1:2"}}`)
		}
	}
}

func TestViewersDryRunDoesNotConfirmGuessedCredential(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	const document = `{
		"sources": [{"name": "shop", "api_key": %[1]q, "secret": %[1]q, "preset": "github"}],
		"channels": [{"name": "hook", "type": "webhook", "config": {"url": "http://127.0.0.1:1/?token=%[1]s", "headers": {"Authorization": %[1]q}}}]}`
	f.call(200, "POST /catalog/apply", fmt.Sprintf(document, "right"))
	const dryRun = "POST /catalog/apply?dry_run=true"
	for _, guess := range []string{"right", "wrong"} {
		f.expectJSON(f.callWithKey(apptest.ViewerKey, 200, dryRun, fmt.Sprintf(document, guess)), "changes", "[]")
		f.expectJSON(f.callWithKey(apptest.ViewerKey, 200, dryRun, `{"sources": [{"name": "other", "api_key": "`+guess+`"}]}`), "changes.#.name", `["other"]`)
	}
	f.expectJSON(f.call(200, dryRun, fmt.Sprintf(document, "wrong")), "changes.#", "2")
}
