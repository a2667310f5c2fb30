package file

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"

	"github.com/tidings/tidings/channels/all"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
)

var env = snapshot.Env{Zone: time.UTC, Types: all.Types(all.Env{Log: io.Discard})}

func lookupVariable(name string) (string, bool) {
	value, ok := map[string]string{"KEY": "CANARY: #1", "EMPTY": ""}[name]
	return value, ok
}

func mustParse(t *testing.T, text string) *File {
	t.Helper()
	f, err := Parse("f.yaml", []byte(text), lookupVariable)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestParsePreservesScalarText(t *testing.T) {
	const file = `# 商店
x-night: &night {from: 22:00, to: 08:00}
sources:
  - name: 007
    api_key: ${KEY}
templates:
  - name: 1.10
    title: True
    content: |
      库存 {{$x := .a}}{{$x}} $5 $${KEY}
      no
channels:
  - {name: sms, type: twilio, config: {from: +15550100, to: [13800138000, 0123], token: 12345678901234567890123}}
rules:
  - name: no
    enabled: off
    otherwise: Yes
    quiet_hours: {<<: *night, days: [sat]}
    conditions: [{field: on, op: in, value: [no, 007, 1.10, "true", True]}]
`
	windows := strings.ReplaceAll(file, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	for form, text := range map[string]string{"plain": file, "BOM and CRLF": "\uFEFF" + windows, "UTF-16": utf16} {
		parsed := encodeDocument(t, mustParse(t, text).objects)
		for path, expected := range map[string]string{
			"sources.0.name":             `"007"`,
			"sources.0.api_key":          `"CANARY: #1"`,
			"templates.0.name":           `"1.10"`,
			"templates.0.title":          `"True"`,
			"templates.0.content":        `"库存 {{$x := .a}}{{$x}} $5 ${KEY}\nno\n"`,
			"channels.0.config":          `{"from":"+15550100","to":[13800138000,"0123"],"token":12345678901234567890123}`,
			"rules.0.name":               `"no"`,
			"rules.0.enabled":            `false`,
			"rules.0.otherwise":          `true`,
			"rules.0.quiet_hours":        `{"from":"22:00","to":"08:00","days":["sat"]}`,
			"rules.0.conditions.0.field": `"on"`,
			"rules.0.conditions.0.value": `["no","007",1.10,"true",true]`,
		} {
			if got := gjson.Get(parsed, path).Raw; got != expected {
				t.Errorf("%s: %s = %s, expected %s", form, path, got, expected)
			}
		}
	}
}

func TestParseDecodesJSONEscapes(t *testing.T) {
	f := mustParse(t, "{\n\t"+`"silences": [{"comment": "\ud83e\uddef \u5e93 a\/b \\ud83e\\uddef", "until": "2026-03-01 09:30:00+08:00"}]}`)
	silence := f.objects[catalog.Silences][0].(*catalog.Silence)
	if silence.Comment != `🧯 库 a/b \ud83e\uddef` || !silence.Until.Equal(time.Date(2026, 3, 1, 1, 30, 0, 0, time.UTC)) {
		t.Errorf("got %+v", silence)
	}
}

func TestErrorHasLineNumberAndNoSecret(t *testing.T) {
	const channel, steps = "channels:\n  - name: a\n    type: webhook\n", "sources: [{name: s}]\ntests:\n  - steps:\n"
	for text, expected := range map[string]string{
		"# nothing\n":        "line 1: expected the lists of a catalog",
		"```yaml\nrules: []": "remove the ``` lines",
		"sources:\n  - name:\u00a0a\n    status: 1": "has a no-break space",
		"- CANARY":                          "line 1: expected the lists of a catalog",
		"rules: []\nsource: []":             "line 2: source: unknown list",
		"rules: []\nrules: []":              `line 2: the key "rules" is on line 1 already`,
		"rules:\n\t- name: a":               "indent with spaces",
		"sources: [{api_key: ${KEY}}]":      "may need quotes",
		"sources:\n  - api_key: ${MISSING}": "line 2: the environment variable MISSING is not set",

		"sources:\n  - name: a\n    secret: ${EMPTY}":      "line 3: sources[0].secret: is empty",
		"sources:\n  - name: a\n    secret: #CANARY":       "line 3: sources[0].secret: is empty",
		"sources:\n  - name: a\n  - name: a":               "line 3: sources[1].name: an earlier source",
		"sources:\n  - name: a\n    status: ${KEY}":        "line 3: sources[0].status: must be a whole number",
		"rules:\n  - caps:\n      - {}\n      - limt: 1":   "line 4: rules[0].caps[1].limt: unknown field",
		"templates:\n  - name: a\n    content: '{{.a'":     "line 3: templates[0].content:",
		"silences:\n  - channels:\n      - a":              `line 3: silences[0].channels[0]: the file has no channel named "a"`,
		channel:                                            "line 2: channels[0].config.url: is required",
		channel + "    config:\n      url: ${KEY}":         "line 5: channels[0].config.url: must be a URL",
		channel + "    config: {secret:CANARY}":            "line 4: between { and }",
		channel + "    config: {secret: a,CANARY}":         "line 4: between { and }",
		channel + "    config:\n      secret: *CANARY":     "line 5: this alias has no anchor",
		steps + "      - source: s":                        "line 3: tests[0].steps: no step has an expect",
		steps + "      - {source: s, expect: {}}":          "line 4: tests[0].steps[0].expect: is empty",
		steps + "      - {source: s, expect: {status: x}}": "line 4: tests[0].steps[0].expect.status: must be one of",
		steps + "      - {body: x, expect: {count: 1}}":    "line 4: tests[0].steps[0].source: is required",
		"tests:\n  - start: noon":                          "line 2: tests[0].start: must be a time",
		"tests:\n  - timezone: Mars":                       "line 2: tests[0].timezone: must be a zone",
	} {
		f, err := Parse("f.yaml", []byte(text), lookupVariable)
		if err == nil {
			_, err = f.ValidateObjects(new(env))
		}
		if err == nil || !strings.HasPrefix(err.Error(), "f.yaml: line ") || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "CANARY") {
			t.Errorf("%q: got %v, expected %q", text, err, expected)
		}
	}
}

func TestParseLimitsAliasExpansion(t *testing.T) {
	text := "x-a: &a " + strings.Repeat("x", 1<<20) + "\nrules: [" + strings.Repeat("*a,", 100_000) + "]"
	if _, err := Parse("f.yaml", []byte(text), lookupVariable); err == nil || !strings.Contains(err.Error(), "larger than 64MiB") {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`sources: [{name: s}]
templates: [{name: t, content: "{{.a}} at {{datetime .Time}}"}]
channels: [{name: ops, type: log}]
rules: [{name: all, source_name: s, event: "*", template_name: t, channels: [ops], conditions: [{field: a, op: gt, value: 5}]}]
tests: [{steps: [{source: s, body: {a: 1}, expect: {channels: [ops]}}]}]`)
	f.Fuzz(func(t *testing.T, text string) {
		if file, err := Parse("f.yaml", []byte(text), lookupVariable); err == nil {
			assertRoundTrip(t, file.objects)
		}
	})
}
