package snapshot_test

import (
	"errors"
	"testing"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/catalog/snapshot/snapshottest"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

func TestValidateNamesInvalidField(t *testing.T) {
	valid := map[catalog.Kind]string{
		catalog.Sources:   `{"name":"商店"}`,
		catalog.Templates: `{"name":"t","content":"hello"}`,
		catalog.Channels:  `{"name":"c","type":"log"}`,
		catalog.Rules:     `{"name":"r","source_name":"shop","event":"*","template_name":"t","channels":["c"]}`,
		catalog.Silences:  `{"name":"s"}`,
	}
	// Each case is a patch to the valid object, and the expected error field, which is empty if the result is valid.
	cases := map[catalog.Kind][][2]string{
		catalog.Sources: {
			{`{"name":"tidings"}`, "name"},
			{`{"name":"a.b"}`, "name"},
			{`{"name":"a\u3000b"}`, "name"},
			{`{"status":2}`, "status"},
			{`{"parse_mode":"xml"}`, "parse_mode"},
			{`{"parse_mode":"regex"}`, "parse_pattern"},
			{`{"parse_mode":"regex","parse_pattern":"(?P<a"}`, "parse_pattern"},
			{`{"parse_mode":"text","split":"alerts"}`, "split"},
			{`{"rate_limit":-1}`, "rate_limit"},
			{`{"event_header":"X Event"}`, "event_header"},
			{`{"preset":"jenkins"}`, "preset"},
			{`{"secret":"unused"}`, "secret"},
			{`{"stream":{"name":"A.B"}}`, "stream.name"},
			{`{"stream":{"name":"TIDINGS_RAW"}}`, "stream.name"},
			{`{"stream":{"name":"KV_tidings_catalog"}}`, "stream.name"},
			{`{"stream":{"name":"ORDERS","subject":"orders.>.x"}}`, "stream.subject"},
			{`{"stream":{"name":"ORDERS","subject":"orders.*.>"}}`, ""},
		},
		catalog.Templates: {
			{`{"name":"preset:mine"}`, "name"},
			{`{"content":"{{.a"}`, "content"},
			{`{"title":"{{nothing}}"}`, "title"},
		},
		catalog.Channels: {
			{`{"type":"pigeon"}`, "type"},
			{`{"config":{"colour":"red"}}`, "config.colour"},
			{`{"rate_limit":"often"}`, "rate_limit"},
			{`{"rate_limit":"10001/1h"}`, "rate_limit"},
			{`{"rate_limit":"10000/1h"}`, ""},
			{`{"concurrency":1025}`, "concurrency"},
			{`{"timeout":"1h"}`, "timeout"},
			{`{"fallback":"c"}`, "fallback"},
		},
		catalog.Rules: {
			{`{"source_name":null}`, "source_name"},
			{`{"event":null}`, "event"},
			{`{"event":"paid "}`, "event"},
			{`{"template_name":null}`, "template_name"},
			{`{"template_name":null,"channels":[{"name":"c","template_name":"t"}]}`, ""},
			{`{"channels":["c","d","c"]}`, "channels[2]"},
			{`{"channels":[{"name":"c","to":"{{"}]}`, "channels[0].to"},
			{`{"channels":[{"name":"c","to":"{{.mail}}"}]}`, ""},
			{`{"conditions":[{"field":"a","op":"like","value":"b"}]}`, "conditions[0].op"},
			{`{"bypass":[{"field":"a","op":"matches","value":"("}]}`, "bypass[0].value"},
			{`{"ref":"{{"}`, "ref"},
			{`{"dedupe":{"window":"1m"}}`, "dedupe.key"},
			{`{"dedupe":{"key":"{{.a}}"}}`, "dedupe.window"},
			{`{"dedupe":{"key":"{{.a}}","window":"400d"}}`, "dedupe.window"},
			{`{"dedupe":{"key":"{{.a}}","window":"1m","state":"{{end}}"}}`, "dedupe.state"},
			{`{"caps":[{"limit":1,"per":"Day"},{"limit":1,"per":"week"}]}`, "caps[1].per"},
			{`{"caps":[{"limit":1,"per":"0s"}]}`, "caps[0].per"},
			{`{"caps":[{"per":"day"}]}`, "caps[0].limit"},
			{`{"caps":[{"limit":"ten","per":"day"}]}`, "caps[0].limit"},
			{`{"caps":[{"limit":"{{if}}","per":"day"}]}`, "caps[0].limit"},
			{`{"caps":[{"limit":10001,"per":"1h"}]}`, "caps[0].limit"},
			{`{"caps":[{"limit":1000000,"per":"day"}]}`, ""},
			{`{"caps":[{"key":"{{","limit":1,"per":"day"}]}`, "caps[0].key"},
			{`{"delay":{}}`, "delay.duration"},
			{`{"delay":{"duration":"367d"}}`, "delay.duration"},
			{`{"delay":{"duration":"366d","key":"k","restart":true,"cancel_events":["paid","order.*"]}}`, ""},
			{`{"delay":{"duration":"1h","until":"{{.at}}"}}`, "delay.until"},
			{`{"delay":{"until":"due_at"}}`, "delay.until"},
			{`{"delay":{"until":"2027-03-01 09:00"}}`, ""},
			{`{"delay":{"duration":"1h","restart":true}}`, "delay.key"},
			{`{"delay":{"duration":"1h","cancel_events":["paid"]}}`, "delay.key"},
			{`{"delay":{"duration":"1h","key":"k","cancel_events":["paid",""]}}`, "delay.cancel_events[1]"},
			{`{"delay":{"duration":"1h","key":"k","cancel_events":["paid","paid"]}}`, "delay.cancel_events[1]"},
			{`{"event":"cart.left","delay":{"duration":"1h","key":"k","cancel_events":["cart.*"]}}`, "delay.cancel_events[0]"},
			{`{"delay":{"duration":"1h"},"digest":{"window":"1m"}}`, "digest"},
			{`{"delay":{"duration":"1h","key":"k"},"dedupe":{"key":"k","window":"1m"}}`, "dedupe"},
			{`{"delay":{"duration":"1h","key":"k"},"bypass":[{"field":"a","op":"exists"}]}`, "bypass"},
			{`{"digest":{"key":"{{.team}}"}}`, "digest.window"},
			{`{"quiet_hours":{"from":"25:00","to":"08:00"}}`, "quiet_hours.from"},
			{`{"quiet_hours":{"from":"00:00","to":"24:00"}}`, "quiet_hours.to"},
			{`{"quiet_hours":{"from":"22:00","to":"8:00","days":["Saturday","sonntag"]}}`, "quiet_hours.days[1]"},
			{`{"quiet_hours":{"from":"22:00","to":"08:00","timezone":"Asia/Atlantis"}}`, "quiet_hours.timezone"},
		},
		catalog.Silences: {
			{`{"name":" s"}`, "name"},
			{`{"from":"2026-03-02T00:00:00Z","until":"2026-03-01T00:00:00Z"}`, "until"},
			{`{"conditions":[{"op":"eq","value":"1"}]}`, "conditions[0].field"},
		},
	}
	for kind, changes := range cases {
		base, err := catalog.Decode(kind, []byte(valid[kind]))
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range append(changes, [2]string{`{}`, ""}) {
			obj, err := catalog.Patch(base, []byte(c[0]))
			if err != nil {
				t.Fatalf("%s %s: %v", kind, c[0], err)
			}
			err = snapshot.Validate(snapshottest.Env(), obj)
			fieldErr, _ := errors.AsType[*fielderror.Error](err)
			if c[1] == "" && err != nil || c[1] != "" && (fieldErr == nil || fieldErr.Field != c[1]) {
				t.Errorf("%s %s: got %v, expected an error for field %q", kind, c[0], err, c[1])
			}
		}
	}
}
