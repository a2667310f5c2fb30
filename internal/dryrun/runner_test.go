package dryrun

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/all"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog/file"
	"github.com/tidings/tidings/internal/catalog/snapshot"
)

// twoRuleCatalog sends every event to ops, and has a second rule that filters some.
const twoRuleCatalog = `sources: [{name: s}]
templates: [{name: t, content: "{{.a}} at {{datetime .Time}} {{.Body}}"}]
channels:
  - {name: ops, type: log}
  - {name: mail, type: email, config: {host: smtp.example.com, from: a@example.com, to: b@example.com}}
rules:
  - {name: all, source_name: s, event: "*", template_name: t, channels: [ops], dedupe: {key: "{{.a}}", window: 1h}}
  - {name: big, source_name: s, event: "*", template_name: t, channels: [mail], conditions: [{field: a, op: gt, value: 5}]}
tests:
`

var env = snapshot.Env{Zone: time.UTC, Types: all.Types(all.Env{Log: io.Discard})}

func lookupNothing(string) (string, bool) { return "", false }

func runFile(t *testing.T, text string) ([]TestResult, error) {
	t.Helper()
	f, err := file.Parse("f.yaml", []byte(text), lookupNothing)
	if err != nil {
		t.Fatal(err)
	}
	return RunTests(f, env)
}

func TestRunTestsRejectsUnknownSource(t *testing.T) {
	_, err := runFile(t, "sources: [{name: s}]\ntests:\n  - steps:\n      - {source: t, expect: {count: 1}}")
	const expected = "f.yaml: line 4: tests[0].steps[0].source: the file has no enabled source"
	if err == nil || !strings.HasPrefix(err.Error(), expected) {
		t.Errorf("got %v, expected %q", err, expected)
	}
}

func TestRunTestsReportsFailedExpectation(t *testing.T) {
	for step, expected := range map[string]string{
		"body: {a: 1}, expect: {channels: ops, contains: [1, 2026-01-05 12:00]}": "",
		`body: {z: 1, a: <}, expect: {contains: '{"z":1,"a":"<"}'}`:              "",
		`body: '{"a":9}', expect: {channels: [ops, mail], to: b@example.com}`:    "",
		"body: {a: 1}, repeat: 3, expect: {status: duplicate, count: 2}":         "",
		"body: nonsense, expect: {status: invalid, channels: [], reason: JSON}":  "",

		"body: {a: 9}, headers: {Idempotency-Key: 7}, repeat: 2, expect: {count: 2}": "",

		"body: {a: 1}, expect: {channels: []}":           "expected nothing to be sent",
		"body: {a: 9}, expect: {channels: [ops]}":        "expected the channels [ops], got [mail ops]",
		"body: {a: 9}, expect: {to: c@example.com}":      "expected the recipients [c@example.com], got [b@example.com]",
		"body: {a: 1}, expect: {status: duplicate}":      "expected a record with the status duplicate",
		"body: {a: 1}, expect: {status: filtered}":       "expected only the status filtered, but a message is also sent",
		"body: {a: 1}, expect: {contains: cups}":         `expected a message that contains "cups"`,
		"body: {a: 1}, expect: {not_contains: 1 at}":     `expected no message that contains "1 at"`,
		"body: {a: 1}, expect: {reason: cap}":            `expected a reason that contains "cap"`,
		"body: {a: 1}, expect: {count: 0}":               "expected a count of 0 with the status success, got 1",
		"body: nonsense, expect: {not_contains: secret}": "expected a record with the status success",
	} {
		results, err := runFile(t, twoRuleCatalog+"  - steps:\n      - {source: s, "+step+"}")
		if err != nil {
			t.Fatalf("%s: %v", step, err)
		}
		switch failure := results[0].Failure; {
		case failure == nil && expected == "":
		case failure == nil || failure.Problem != expected || failure.Line != 11 || len(failure.Got) == 0:
			t.Errorf("%s: got %+v, expected %q at line 11", step, failure, expected)
		}
	}
}

func TestRunTestsResetsClockAndStateForEachTest(t *testing.T) {
	results, err := runFile(t, twoRuleCatalog+`
  - {timezone: Asia/Shanghai, start: 2026-03-01T17:30:00Z, steps: [{source: s, body: {a: 1}, expect: {contains: 2026-03-02 01:30}}]}
  - {timezone: Asia/Tokyo, start: 2026-03-01 23:30, steps: [{after: 1h, source: s, body: {a: 1}, expect: {contains: 2026-03-02 00:30}}]}
  - {start: 2026-03-01T17:30:00Z, steps: [{source: s, body: {a: 1}, expect: {contains: 2026-03-01 17:30}}]}
`)
	if err != nil || len(results) != 3 {
		t.Fatal(results, err)
	}
	for _, result := range results {
		if !result.Passed {
			t.Errorf("%s: %+v", result.Name, result.Failure)
		}
	}
}

func TestRunTestsNeedsNoCredentials(t *testing.T) {
	f, err := file.ParseForTest("f.yaml", []byte(`
sources: [{name: s, preset: gitlab, api_key: "${A}", secret: "${B}"}]
channels:
  - {name: robot, type: dingtalk, config: {webhook_url: "https://robot.example/?access_token=${C}"}}
  - {name: phone, type: bark, config: {url: "********"}}
  - {name: mail, type: email, config: {host: "${D}", to: [a@example.com]}}
rules: [{source_name: s, event: "*", template_name: "preset:gitlab", channels: [robot, phone, mail]}]
tests: [{steps: [{source: s, body: {object_kind: push}, expect: {channels: [robot, phone, mail], count: 3}}]}]
`), lookupNothing)
	if err != nil {
		t.Fatal(err)
	}
	if results, err := RunTests(f, env); err != nil || !results[0].Passed {
		t.Errorf("got %+v, %v", results, err)
	}

	_, err = file.ParseForTest("f.yaml", []byte("rules:\n  - conditions: [{value: '${LIMIT}'}]"), lookupNothing)
	if err == nil || !strings.Contains(err.Error(), "line 2: rules[0].conditions: the environment variable LIMIT is not set") {
		t.Errorf("unset variable in a condition: got %v", err)
	}
}

func TestRunTestsReachesContactsOnChannelsWithoutCredentials(t *testing.T) {
	f, err := file.ParseForTest("f.yaml", []byte(`
sources: [{name: s}]
contacts: [{name: c, addresses: {email: c@example.com, phone: "+8613800000000"}}]
templates: [{name: t, content: text}]
channels:
  - {name: mail, type: email, config: {host: "${A}"}}
  - {name: sms, type: aliyun_sms, config: {access_key_secret: "${B}"}}
rules: [{source_name: s, event: "*", contact: c, category: news, template_name: t, channels: [mail, sms]}]
tests:
  - steps:
      - {source: s, body: {}, expect: {to: [c@example.com, "13800000000"]}}
      - opt_out: {category: news, address: C@example.com}
      - {source: s, body: {}, expect: {channels: [sms]}}
`), lookupNothing)
	if err != nil {
		t.Fatal(err)
	}
	env := env
	env.ChannelDefaults = map[string]channels.Config{"email": {"from": "shop@example.com"}}
	results, err := RunTests(f, env)
	if err != nil {
		t.Fatal(err)
	}
	if !results[0].Passed {
		t.Errorf("%+v", results[0].Failure)
	}
}

func TestRunTestsUsesPresetDeliveryIDAsIdempotencyKey(t *testing.T) {
	results, err := runFile(t, `
sources: [{name: repo, preset: github}]
channels: [{name: ops, type: log}]
rules: [{source_name: repo, event: "*", template_name: "preset:github", channels: [ops]}]
tests:
  - steps:
      - {source: repo, headers: {X-GitHub-Delivery: d-1}, body: {}, expect: {channels: ops}}
      - {source: repo, headers: {X-GitHub-Delivery: d-1}, body: {}, expect: {status: duplicate}}
      - {source: repo, headers: {X-GitHub-Delivery: d-2}, body: {}, expect: {channels: ops}}
`)
	if err != nil {
		t.Fatal(err)
	}
	if !results[0].Passed {
		t.Errorf("failure = %+v", results[0].Failure)
	}
}

func TestLocateErrorAddsLineToAPIError(t *testing.T) {
	f, err := file.Parse("f.yaml", []byte("templates:\n  - name: a\n    params:\n      a: x\n      a.b: y\n"), lookupNothing)
	if err != nil {
		t.Fatal(err)
	}
	apiErr := &api.Error{Field: "templates[0].params.a.b", Message: "templates[0].params.a.b: is wrong"}
	assertEqual(t, f.LocateError(apiErr).Error(), "f.yaml: line 5: templates[0].params.a.b: is wrong")
}
