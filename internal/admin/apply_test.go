package admin_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/bus/bustest"
)

const document = `{
	"sources": [{"name": "shop"}],
	"templates": [{"name": 404, "content": "gone"}],
	"channels": [
		{"name": "hook", "type": "webhook", "config": {"url": "http://127.0.0.1:1/CANARY1"}, "fallback": "out", "backoff": []},
		{"name": "out", "type": "log", "status": "1"}
	],
	"rules": [
		{"source_name": "shop", "event": "*", "template_name": 404, "channels": ["out"], "caps": [{"limit": 10, "per": "day"}]},
		{"source_name": "shop", "event": "*", "template_name": "preset:github", "channels": [{"name": "hook", "enabled": false}]}
	],
	"silences": [{"event": "noise", "until": "2099-01-01T08:00:00+08:00"}]
}`

func TestApplyAndExport(t *testing.T) {
	runOnEachDatabase(t, func(_ *testing.T, f *fixture) {
		f.expectJSON(f.call(200, "POST /catalog/apply?dry_run=true", document), "changes.#", "7", "changes.0.api_key", "")
		f.expectJSON(f.call(200, "GET /sources", ""), "total", "0")

		key := f.call(200, "POST /catalog/apply", "\uFEFF"+document).Get("changes.0.api_key").Str
		f.expectJSON(f.call(200, "POST /catalog/apply?prune=true", document), "changes", "[]", "unchanged", "7")
		exported := f.call(200, "GET /catalog/export", "")
		f.expectJSON(exported, "rules.#.name", `["shop/*","shop/* (2)"]`, "rules.0.id", "", "rules.0.caps.0.limit", "10", "channels.0.backoff", "[]")
		f.expectJSON(f.call(200, "POST /catalog/apply?prune=true", exported.Raw), "changes", "[]")
		f.expectJSON(f.callWithKey(key, 200, "POST /notify", `{"n": 1}`), "channels", `["out"]`)

		edited := strings.NewReplacer("CANARY1", "CANARY2", `, "backoff": []`, "", `{"name": "shop"}`, `{"name": "shop", "api_key": "CANARY3"}`).Replace(document)
		f.expectJSON(f.call(200, "POST /catalog/apply", edited), "changes.#.name", `["shop","hook"]`,
			"changes.0", `{"action":"update","kind":"sources","name":"shop","fields":[{"field":"api_key","old":"********","new":"********"}]}`,
			"changes.1.fields", `[{"field":"backoff","old":[]},{"field":"config.url","old":"********","new":"********"}]`)
		f.callWithKey("CANARY3", 200, "POST /notify", `{"n": 1}`)

		f.expectJSON(f.call(200, "POST /catalog/apply?prune=true", `{"sources": [{"name": "shop"}]}`), "changes.#", "5", "changes.0.action", `"delete"`)
		f.expectJSON(f.call(200, "GET /catalog/export", ""), "channels", "[]", "silences.#", "1")
		f.expectJSON(f.callWithKey("CANARY3", 200, "POST /notify", `{"n": 1}`), "matched", "false")
	})
}

func TestApplyIsAtomic(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, f *fixture) {
		f.applyShopCatalog(logChannel)
		before := f.call(200, "GET /catalog/export", "").Raw
		const good = `{"templates": [{"name": "new", "content": "x"}], `
		for _, c := range []struct {
			status                 int
			query, lists, expected string
		}{
			{400, "", `"rules": [{"source_name": "shop", "event": "e", "template_name": "new", "channels": ["out", "typo"]}]`, "rules[0].channels[1]"},
			{400, "?prune=true", `"rules": [{"source_name": "shop", "event": "e", "template_name": "new", "channels": ["out"]}]`, "rules[0].source_name"},
			{400, "", `"channels": [{"name": "a", "type": "log"}, {"name": "a", "type": "log"}]`, "channels[1].name"},
			{400, "", `"channels": [{"name": "out", "type": "webhook"}]`, "channels[0].type"},
			{400, "", `"channels": [{"name": "a", "type": "webhook", "config": {"url": "********"}}]`, "channels[0].config.url"},
			{409, "", `"sources": [{"name": "duplicate", "api_key": "` + sourceKey + `"}]`, "sources[0].api_key"},
			{400, "", `"rule": []`, "rule"},
			{400, "?prune=", `"rules": []`, "prune"},
		} {
			f.expectJSON(f.call(c.status, "POST /catalog/apply"+c.query, good+c.lists+"}"), "field", `"`+c.expected+`"`)
		}
		if after := f.call(200, "GET /catalog/export", "").Raw; after != before {
			t.Errorf("rejected documents changed the catalog from\n%s\ninto\n%s", before, after)
		}
	})
}

func TestNATSLoginSucceedsAsSoonAsApplyHasReturned(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	for i := range 20 {
		key := fmt.Sprint("key-", i)
		f.call(http.StatusOK, "POST /catalog/apply", `{"sources": [{"name": "shop", "api_key": "`+key+`"}]}`)
		must(nats.Connect(f.NATSURL, nats.UserInfo("shop", key), nats.Timeout(bustest.Timeout), nats.NoReconnect()))(t).Close()
	}
}
