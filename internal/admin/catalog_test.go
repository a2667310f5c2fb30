package admin_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/apptest"
)

func TestEachChangeAppliesToTheNextEvent(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, f *fixture) {
		source := f.call(201, "POST /sources", `{"name": "商店"}`)
		f.expectJSON(source, "id", "1", "status", "1", "parse_mode", `"json"`, "default_event", `"default"`)
		key := source.Get("api_key").Str
		post := func(pairs ...string) {
			t.Helper()
			f.expectJSON(f.callWithKey(key, 200, "POST /notify", `{"event": "paid", "data": {"n": 5}}`), pairs...)
		}
		post("matched", "false")
		f.expectJSON(f.call(200, "GET /sources/1", ""), "api_key", "")

		f.expectJSON(f.call(201, "POST /templates", `{"name": "t", "content": "🧯 {{.n}}"}`), "format", `"markdown"`)
		f.call(201, "POST /channels", logChannel)
		const rule = `{"source_name": "商店", "event": "paid", "template_name": "t", "channels": ["out"]}`
		f.expectJSON(f.call(201, "POST /rules", rule), "name", `"商店/paid"`, "enabled", "true", "channels", `[{"id":1,"name":"out","enabled":true}]`)
		post("channels", `["out"]`)

		must(f.Client.SetRuleChannelEnabled(t.Context(), 1, 1, false))(t)
		post("sent", "0")
		must(f.Client.SetRuleChannelEnabled(t.Context(), 1, 1, true))(t)
		must(f.Client.SetRuleEnabled(t.Context(), 1, false))(t)
		post("matched", "false")
		must(f.Client.SetRuleEnabled(t.Context(), 1, true))(t)
		f.call(200, "PUT /rules/1", `{"conditions": [{"field": "n", "op": "gt", "value": 12345678901234567890}]}`)
		post("filtered", "true")
		f.expectJSON(f.call(200, "GET /rules/1", ""), "conditions.0.value", "12345678901234567890")
		f.call(200, "PUT /rules/1", `{"conditions": null}`)
		post("accepted", "true")

		f.expectJSON(f.call(201, "POST /rules", strings.Replace(rule, "{", `{"ref": "r", `, 1)), "name", `"商店/paid (2)"`, "id", "2")
		f.call(204, "DELETE /rules/2", "")
		f.expectJSON(f.call(201, "POST /rules", strings.Replace(rule, "{", `{"ref": "r", `, 1)), "id", "3")

		old := key
		key = must(f.Client.RotateKey(t.Context(), 1))(t).APIKey
		f.callWithKey(old, 401, "POST /notify", "{}")
		post("accepted", "true")
		f.call(200, "PUT /sources/1", `{"status": 0}`)
		f.callWithKey(key, 401, "POST /notify", "{}")
	})
}

func TestErrorResponsesNameInvalidField(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, f *fixture) {
		f.applyShopCatalog(logChannel)
		rule := func(extraFields string) string {
			return `{"source_name": "shop", "event": "e", "template_name": "plain", "channels": ["out"], ` + extraFields + "}"
		}
		for _, c := range []struct {
			status               int
			request, body, field string
		}{
			{400, "POST /sources", `{}`, "name"},
			{400, "POST /sources", `{"name": "a.b"}`, "name"},
			{400, "POST /sources", `{"name": "a", "parse_mode": "regex", "parse_pattern": "("}`, "parse_pattern"},
			{400, "POST /sources", `{"name": "a", "api_key": "two words"}`, "api_key"},
			{400, "POST /sources", `{"name": "a", "preset": "github", "secret": "********"}`, "secret"},
			{409, "POST /sources", `{"name": "shop"}`, "name"},
			{409, "POST /sources", `{"name": "a", "api_key": "` + sourceKey + `"}`, "api_key"},
			{400, "POST /templates", `{"name": "a", "content": "{{"}`, "content"},
			{400, "POST /templates", `{"name": "` + strings.Repeat("名", 191) + `", "content": "x"}`, "name"},
			{400, "POST /channels", `{"name": "a", "type": "webhook"}`, "config.url"},
			{400, "POST /channels", `{"name": "a", "type": "log", "fallback": "nowhere"}`, "fallback"},
			{400, "PUT /channels/1", `{"fallback": "out"}`, "fallback"},
			{400, "PUT /channels/1", `{"type": "webhook"}`, "type"},
			{400, "POST /rules", rule(`"conditions": [{"field": "a", "op": "about", "value": 1}]`), "conditions[0].op"},
			{400, "POST /rules", rule(`"dedupe": {"key": "k", "window": "soon"}`), "dedupe.window"},
			{400, "POST /rules", rule(`"digest": {"window": "1m", "template_name": "none"}`), "digest.template_name"},
			{400, "PUT /rules/1", `{"channels": ["out", "Out"]}`, "channels[1]"},
			{400, "PUT /rules/1", `{"enable": false}`, "enable"},
			{400, "POST /silences", `{"source_name": "shoq"}`, "source_name"},
			{400, "PUT /silences/by-name/a", `{"name": "b"}`, "name"},
			{400, "POST /preview", `{"source": "shop"}`, "source"},
			{400, "POST /rules", `{"name": `, ""},
			{400, "GET /rules?page=0", "", "page"},
			{400, "GET /rules?nam=x", "", "nam"},
			{404, "GET /rules/9", "", ""},
			{404, "PUT /rules/orders", "{}", ""},
			{404, "DELETE /channels/9", "", ""},
			{404, "PATCH /rules/1/channels/9/enable", "", ""},
		} {
			if responseBody := f.call(c.status, c.request, c.body); responseBody.Get("field").Str != c.field || responseBody.Get("message").Str == "" {
				t.Errorf("%s %s: got %s, expected field %q", c.request, c.body, responseBody.Raw, c.field)
			}
		}
		f.call(201, "POST /templates", `{"name": "`+strings.Repeat("🧯", 190)+`", "content": "x"}`)
		f.call(201, "POST /sources", `{"name": "Shop"}`)
	})
}

func TestReferencesAreUpdatedOnRenameAndPreventDelete(t *testing.T) {
	runOnEachDatabase(t, func(_ *testing.T, f *fixture) {
		f.applyShopCatalog(`{"name": "a<b", "type": "log"}`)
		f.call(201, "POST /channels", `{"name": "first", "type": "log", "fallback": "a<b"}`)
		f.call(201, "POST /silences", `{"name": "s", "source_name": "shop", "event": "noise", "channels": ["a<b", "first"], "comment": "a<b"}`)
		f.expectJSON(f.call(409, "DELETE /channels/1", ""), "message", `"channel \"a<b\" is used by channel \"first\", rule \"orders\""`)
		f.call(409, "DELETE /templates/1", "")
		f.call(409, "DELETE /sources/1", "")

		f.call(200, "PUT /channels/1", `{"name": "ops"}`)
		f.call(200, "PUT /sources/1", `{"name": "store"}`)
		f.call(200, "PUT /templates/1", `{"name": "short"}`)
		f.expectJSON(f.call(200, "GET /channels/2", ""), "fallback", `"ops"`)
		f.expectJSON(f.call(200, "GET /silences/1", ""), "channels", `["ops","first"]`, "source_name", `"store"`, "comment", `"a<b"`)
		f.expectJSON(f.postEvent(`{"id": 1}`), "channels", `["ops"]`)

		f.call(204, "DELETE /channels/2", "")
		f.expectJSON(f.call(200, "PUT /silences/1", `{"comment": "still editable"}`), "channels", `["ops","first"]`)
	})
}

func TestPaging(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, f *fixture) {
		f.expectJSON(f.call(200, "GET /silences", ""), "@this", `{"data":[],"total":0,"page":1,"page_size":20}`)
		var silences []map[string]any
		for i := range 501 {
			silences = append(silences, map[string]any{"name": i, "event": "e"})
		}
		must(f.Client.Apply(t.Context(), map[string]any{"silences": silences}, api.ApplyOptions{}))(t)
		f.expectJSON(f.call(200, "GET /silences?page=2&page_size=2&name=", ""), "data.#.name", `["2","3"]`, "total", "501")
		f.expectJSON(f.call(200, "GET /silences?page=2&page_size=9999", ""), "data.#.name", `["500"]`, "page_size", "500")
		f.expectJSON(f.call(200, "GET /silences?name=7", ""), "data.#.id", "[8]", "total", "1")
		f.expectJSON(f.call(200, "GET /silences?name=%00%ff'", ""), "total", "0")
		if all := must(f.Client.All(t.Context(), catalog.Silences))(t); len(all) != 501 {
			t.Errorf("All returned %d silences", len(all))
		}
	})
}

func TestCredentialsAreMaskedAndSurviveBeingWrittenBack(t *testing.T) {
	t.Parallel()
	f, webhook := startFixture(t), newMockWebhook(t, http.StatusOK)
	created := f.call(201, "POST /channels", fmt.Sprintf(
		`{"name": "hook", "type": "webhook", "config": {"url": "%s/CANARY", "method": "PUT", "headers": {"X-Token": "CANARY1"}}}`, webhook.URL))
	f.expectJSON(created, "config", `{"headers":{"X-Token":"********"},"method":"PUT","url":"********"}`)
	f.expectJSON(f.call(200, "PUT /channels/1", created.Raw), "updated_at", created.Get("updated_at").Raw)

	f.expectJSON(f.call(200, "PUT /channels/1", `{"config": {"method": null, "headers": {"X-Token": "********", "X-More": "CANARY2"}}}`), "config.method", "")
	f.expectJSON(f.call(200, "POST /channels/1/test", ""), "ok", "true")
	if _, header := webhook.listReceived(); header.Get("X-Token") != "CANARY1" || header.Get("X-More") != "CANARY2" {
		t.Errorf("the receiver got the headers %v", header)
	}
	f.expectJSON(f.call(400, "PUT /channels/1", `{"config": {"headers": {"X-New": "********"}}}`), "field", `"config.headers.X-New"`)

	f.call(201, "POST /sources", `{"name": "git", "preset": "github", "secret": "CANARY3", "api_key": "CANARY4"}`)
	f.call(201, "POST /channels", `{"name": "push", "type": "ntfy", "config": {"server": "http://me:CANARY5@127.0.0.1:1", "topic": "t"}}`)
	f.call(201, "POST /channels", `{"name": "query", "type": "ntfy", "config": {"server": "http://127.0.0.1:1/?auth=CANARY6", "topic": "t"}}`)
	for _, request := range []string{"GET /sources", "GET /channels", "GET /catalog/export"} {
		if responseBody := f.call(200, request, "").Raw; strings.Contains(responseBody, "CANARY") {
			t.Errorf("%s shows a credential: %s", request, responseBody)
		}
	}
}

func TestSilencesByName(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, f *fixture) {
		f.applyShopCatalog(logChannel)
		f.postEvent(`{"id": 7}`)
		f.postEvent(`{"id": 8}`)
		f.WaitForRecords(2, api.Filter{}, message.Success)

		silence := &catalog.Silence{
			Name: "商家/7 100%", Until: time.Now().Add(time.Hour),
			Conditions: []catalog.Condition{{Field: "id", Op: "eq", Value: "7"}},
		}
		if matches := must(f.Client.CountSilenceMatches(t.Context(), silence))(t); matches != (api.SilenceMatches{Matched: 1, Examined: 2, Window: "24h"}) {
			t.Errorf("matches = %+v", matches)
		}
		first := must(f.Client.PutSilence(t.Context(), silence))(t)
		if again := must(f.Client.PutSilence(t.Context(), silence))(t); again.Header != first.Header || first.Name != silence.Name {
			t.Errorf("put twice: %+v, then %+v", first, again)
		}
		f.expectJSON(f.postEvent(`{"id": 7}`), "reason", `"silenced"`)
		for range 2 {
			must(0, f.Client.EndSilence(t.Context(), silence.Name))(t)
		}
		f.expectJSON(f.postEvent(`{"id": 7}`), "accepted", "true")

		if name := f.call(201, "POST /silences", `{"event": "noise"}`).Get("name").Str; !strings.HasPrefix(name, "silence-") {
			t.Errorf("an unnamed silence is called %q", name)
		}
	})
}

func TestChannelTestIsRateLimitedAndReportsProviderErrors(t *testing.T) {
	t.Parallel()
	f, webhook := startFixture(t), newMockWebhook(t, http.StatusForbidden)
	f.applyShopCatalog(webhook.channelJSON("hook"))
	f.call(200, "PUT /channels/1", `{"rate_limit": "2/1h"}`)
	if result := must(f.Client.TestChannel(t.Context(), 1, api.TestRequest{}))(t); result.OK || !strings.Contains(result.Error, "403") {
		t.Errorf("result = %+v", result)
	}
	webhook.status.Store(http.StatusOK)
	f.expectJSON(f.call(200, "POST /channels/1/test", `{"content": "hello"}`), "ok", "true")
	f.call(429, "POST /channels/1/test", "")
	if got, _ := webhook.listReceived(); len(got) != 1 || got[0] != "hello" {
		t.Errorf("the receiver got %q", got)
	}
}

func TestChannelTypesPresetsAndPreview(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.applyShopCatalog(logChannel)
	f.expectJSON(f.call(200, "GET /channel-types", ""), `data.#(type=="dingtalk").fields.#(name=="secret").secret`, "true")
	content := f.call(200, "GET /presets", "").Get(`data.#(name=="github").template.content`).Raw
	f.expectJSON(f.call(200, "GET /templates?name=preset:github", ""), "total", "1", "data.0.content", content)

	f.expectJSON(f.call(200, "POST /preview", `{"source_name": "shop", "body": {"z": 1, "id": 3}}`),
		"events.0.fields", `{"z":1,"id":3}`, "events.0.rules.0.messages.0.content", `"order 3"`)
	sent := must(f.Client.SendEvent(t.Context(), 1, api.EventRequest{Body: `{"id": 4}`}))(t)
	f.WaitForRecords(1, api.Filter{})
	f.expectJSON(f.call(200, "POST /preview", `{"event_id": "`+sent.ID+`", "template": {"content": "{{.id}}{{.gone}}!"}}`),
		"events.0.draft.content", `"4!"`, "events.0.draft.missing", `["gone"]`)
	f.call(404, "POST /preview", `{"event_id": "none"}`)
}

func TestConfiguredKeysHaveTheirRoles(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.applyShopCatalog(logChannel)
	f.expectJSON(f.call(200, "GET /whoami", ""), "role", `"admin"`)
	f.expectJSON(f.callWithKey(apptest.ViewerKey, 200, "GET /whoami", ""), "role", `"viewer"`)
	f.callWithKey(apptest.ViewerKey, 200, "POST /catalog/apply?dry_run=true", "{}")
	f.callWithKey(apptest.ViewerKey, 403, "POST /catalog/apply?dry_run=false&dry_run=true", "{}")
	f.callWithKey(apptest.ViewerKey, 400, "POST /catalog/apply?dry_run=true&dry_run=false", "{}")
	f.callWithKey(sourceKey, 401, "GET /whoami", "")
	f.callWithKey("", 200, "GET /openapi.yaml", "")
}

func TestRenamedSourceKeepsHistoryAndIdempotencyKeys(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.applyShopCatalog(logChannel)
	f.call(200, "PUT /sources/1", `{"preset": "cloudevents"}`)
	const body = `{"specversion": "1.0", "source": "till", "type": "paid", "id": "7"}`
	eventID := f.postEvent(body).Get("id").Str
	f.WaitForRecords(1, api.Filter{}, message.Success)

	f.call(200, "PUT /sources/1", `{"name": "store"}`)
	f.call(201, "POST /sources", `{"name": "shop", "api_key": "other-key", "preset": "cloudevents"}`)
	f.call(201, "POST /channels", `{"name": "other", "type": "log"}`)
	f.call(201, "POST /rules", `{"source_name": "shop", "event": "*", "template_name": "plain", "channels": ["other"]}`)

	f.expectJSON(f.postEvent(body), "reason", `"duplicate"`)
	f.expectJSON(f.callWithKey("other-key", 200, "POST /notify", body), "channels", `["other"]`)
	f.expectJSON(f.call(200, "POST /preview", `{"event_id": "`+eventID+`"}`), "events.0.rules.#.messages.0.content", `["order 7"]`)
	if replayed := must(f.Client.Replay(t.Context(), eventID))(t); !slices.Equal(replayed.Channels, []string{"out"}) {
		t.Errorf("the replay went to %q, expected the renamed source's channel", replayed.Channels)
	}
}

func TestRuleAcceptsIDsAndChannelTypes(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.applyShopCatalog(logChannel)
	for i, channels := range []string{`"channels": ["log"]`, `"channels": [1]`, `"channel_ids": [1]`, `"channels": [{"id": 1, "enabled": 1}]`, `"channels": [{"channel_id": 1}]`} {
		created := f.call(201, "POST /rules", fmt.Sprintf(`{"source_id": 1, "template_id": 1, "event": "e%d", "enabled": 0, %s}`, i, channels))
		f.expectJSON(created, "name", fmt.Sprintf(`"shop/e%d"`, i), "source_name", `"shop"`, "template_name", `"plain"`, "enabled", "false",
			"channels", `[{"id":1,"name":"out","enabled":true}]`)
		f.expectJSON(f.call(200, "PUT /rules/"+created.Get("id").Raw, created.Raw), "@this", created.Raw)
	}
	f.expectJSON(f.call(200, "GET /rules", ""), "data.#.channels.0.id", "[1,1,1,1,1,1]")
	f.expectJSON(f.call(200, "GET /catalog/export", ""), "rules.1.channels", `[{"name":"out","enabled":true}]`, "rules.1.source_id", "")

	const document = `{"rules": [{"name": "orders", "source_name": "shop", "event": "*", "template_name": "plain", "ref": "{{.id}}", "channels": ["log"]}]}`
	f.expectJSON(f.call(200, "POST /catalog/apply", document), "unchanged", "1")
	f.expectJSON(f.call(400, "POST /catalog/apply", `{"rules": [{"source_id": 1}]}`), "field", `"rules[0].source_id"`)

	f.call(201, "POST /channels", `{"name": "second", "type": "log"}`)
	f.call(201, "POST /sources", `{"name": "till"}`)
	f.expectJSON(f.call(400, "POST /catalog/apply", document), "field", `"rules[0].channels[0]"`)
	f.expectJSON(f.call(400, "PUT /rules/1", `{"channels": ["log"]}`),
		"message", `"channels[0]: 2 channels have the type log, so name one of them: [\"out\" \"second\"]"`)
	f.expectJSON(f.call(200, "PUT /rules/1", `{"source_id": 2, "channels": [{"id": 1, "name": "second"}]}`), "source_name", `"till"`, "channels.0.id", "2")
	for body, field := range map[string]string{
		`{"template_id": 9}`:                        "template_id",
		`{"channels": [1, 9]}`:                      "channels[1]",
		`{"source_id": 1, "source_name": "till"}`:   "source_id",
		`{"channel_ids": [1], "channels": ["out"]}`: "channel_ids",
		`{"enabled": 2}`:                            "enabled",
	} {
		f.expectJSON(f.call(400, "PUT /rules/1", body), "field", `"`+field+`"`)
	}
}

func TestUnnamedDuplicateRuleIsRejected(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.applyShopCatalog(logChannel, `{"name": "second", "type": "log"}`)
	const fields = `"source_name": "shop", "template_name": "plain", "ref": "{{.id}}", "channels": ["second", "out"]`
	const copyOfOrders, other = `{"event": "*", ` + fields + `}`, `{"event": "paid", ` + fields + `}`

	f.call(409, "POST /rules", copyOfOrders)
	f.expectJSON(f.call(409, "POST /catalog/apply", `{"rules": [`+copyOfOrders+`]}`), "field", `"rules[0]"`)
	f.expectJSON(f.call(409, "POST /catalog/apply", `{"rules": [`+other+`,`+other+`]}`), "field", `"rules[1]"`)
	f.call(201, "POST /rules", other)
	f.call(409, "POST /rules", other)
	f.call(201, "POST /rules", `{"name": "intended", "event": "paid", `+fields+`}`)
	f.expectJSON(f.call(200, "POST /catalog/apply", `{"rules": [`+other+`]}`), "unchanged", "1")
}

func TestRotatedRefreshTokenSurvivesRestart(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	tokenServer, mailServer := mock.Start(mock.OAuth2), must(mock.StartMail(mock.MailOptions{Mechanism: "XOAUTH2"}))(t)
	defer tokenServer.Close()
	defer mailServer.Close()
	settings := mailServer.Config()
	settings["password"], settings["oauth2"] = nil, tokenServer.Config()
	f.Create(catalog.Channels, map[string]any{"name": "mail", "type": "email", "config": settings})
	tokenServer.QueueResponses(mock.Response{
		Status: http.StatusOK, Header: map[string]string{"Content-Type": "application/json"}, Body: `{"access_token":"a","refresh_token":"rotated"}`,
	})
	f.call(http.StatusOK, "POST /channels/1/test", "")
	requestCount := len(tokenServer.Exchanges())

	f.Restart()
	f.call(http.StatusOK, "POST /channels/1/test", "")
	if body := tokenServer.Exchanges()[requestCount].Body; !strings.Contains(body, "refresh_token=rotated") {
		t.Errorf("after the restart, the token request is %s, expected the rotated refresh token", body)
	}

	otherTokenServer := mock.Start(mock.OAuth2)
	defer otherTokenServer.Close()
	settings["oauth2"] = otherTokenServer.Config()
	f.Create(catalog.Channels, map[string]any{"name": "other", "type": "email", "config": settings})
	f.call(http.StatusOK, "POST /channels/2/test", "")
	if body := otherTokenServer.Exchanges()[0].Body; strings.Contains(body, "rotated") {
		t.Errorf("another token_url received the rotated refresh token: %s", body)
	}
}
