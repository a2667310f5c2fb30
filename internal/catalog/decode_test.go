package catalog_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/platform/secret"
)

var samples = []struct {
	kind            catalog.Kind
	input, expected string
}{
	{
		catalog.Sources, "\uFEFF" + `{"id": "x", "name": "s", "parse_mode": "", "rate_limit": 0, "status": null, "secret": "CANARY"}` + "\r\n",
		`{"name":"s","status":1,"parse_mode":"json","rate_limit":0,"default_event":"default","secret":"CANARY"}`,
	},
	{catalog.Templates, `{"name": "t", "params": {"a": "x", "b": null}}`, `{"name":"t","content":"","params":{"a":"x"},"format":"markdown"}`},
	{
		catalog.Channels, `{"name": "c", "status": 0, "config": {"chat_id": -1001234567890123456789, "token": "CANARY"}, "backoff": [], "max_age": "7d"}`,
		`{"name":"c","type":"","config":{"chat_id":-1001234567890123456789,"token":"CANARY"},"status":0,"backoff":[],"max_age":"7d"}`,
	},
	{
		catalog.Rules, `{"channels": ["a", {"name": "b"}, {"name": "c", "enabled": false}], "caps": [{"limit": 10}, {"limit": "{{.n}}"}, {"limit": "007"}],
			"conditions": [{"field": "f", "op": "eq", "value": false}]}`,
		`{"name":"","source_name":"","event":"","template_name":"","channels":[{"name":"a","enabled":true},{"name":"b","enabled":true},{"name":"c","enabled":false}],` +
			`"conditions":[{"field":"f","op":"eq","value":false}],"enabled":true,"caps":[{"limit":10,"per":""},{"limit":"{{.n}}","per":""},{"limit":"007","per":""}]}`,
	},
	{catalog.Silences, `{"from": "", "until": "2026-03-01T09:30:00+08:00"}`, `{"name":"","until":"2026-03-01T09:30:00+08:00"}`},
}

func TestDecodeFillsDefaultsAndKeepsValuesExact(t *testing.T) {
	for _, sample := range samples {
		obj, err := catalog.Decode(sample.kind, []byte(sample.input))
		if got, _ := json.Marshal(obj); err != nil || string(got) != sample.expected {
			t.Errorf("got  %s, %v\nexpected %s", got, err, sample.expected)
		}
	}
}

func TestDecodeErrorNamesFieldAndCause(t *testing.T) {
	for input, expected := range map[string]string{
		``:                              "the body is empty",
		`[]`:                            "the body must be a JSON object",
		`{} {}`:                         "the body is not JSON",
		"{\"name\": \"\xbf\xe2\"}":      "the body is not UTF-8",
		`{"name": 5}`:                   "name: must be a string, not a number",
		`{"Name": "x"}`:                 "Name: unknown field; the fields are",
		`{"enabled": "no"}`:             "enabled: must be true or false, not a string",
		`{"channels": "a"}`:             "channels: must be a list, not a string",
		`{"channels": ["a", null]}`:     "channels[1]: must not be null",
		`{"channels": [{"too": "x"}]}`:  "channels[0].too: unknown field",
		`{"caps": [{"limit": [1]}]}`:    "caps[0].limit: must be a number, or a template",
		`{"dedupe": {"window": 30}}`:    `dedupe.window: "30" is not a duration`,
		`{"quiet_hours": "22:00-8:00"}`: "quiet_hours: must be an object, not a string",
	} {
		if _, err := catalog.Decode(catalog.Rules, []byte(input)); err == nil || !strings.HasPrefix(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %s", input, err, expected)
		}
	}
}

func TestDecodeErrorOmitsValue(t *testing.T) {
	for input, field := range map[string]string{
		`{"status": "CANARY"}`:            "status",
		`{"config": "CANARY"}`:            "config",
		`{"backoff": ["1s", ["CANARY"]]}`: "backoff[1]",
		`{"ordered": "CANARY"}`:           "ordered",
		`{"passwrd": "CANARY"}`:           "passwrd",
	} {
		_, err := catalog.Decode(catalog.Channels, []byte(input))
		if err == nil || !strings.HasPrefix(err.Error(), field+": ") || strings.Contains(err.Error(), "CANARY") {
			t.Errorf("%s: got %v, expected an error for field %s without the value", input, err, field)
		}
	}
}

func TestPatchDoesNotModifyOldObject(t *testing.T) {
	old := &catalog.Channel{Name: "c", Config: map[string]any{"a": "1", "b": "2"}, Concurrency: 4, Fallback: "f"}
	patched, err := catalog.Patch(old, []byte(`{"config": {"a": null, "c": "3"}, "concurrency": null}`))
	expected := &catalog.Channel{Header: old.Header, Config: map[string]any{"b": "2", "c": "3"}, Fallback: "f"}
	if err != nil || !reflect.DeepEqual(patched, expected) || len(old.Config) != 2 || old.Config["a"] != "1" {
		t.Errorf("got %+v, %v, and the old object is now %+v", patched, err, old)
	}
}

func TestEncryptHidesCredentials(t *testing.T) {
	source := &catalog.Source{APIKey: "CANARY", KeyHash: "hash", Secret: "CANARY"}
	for _, obj := range []catalog.Object{source, &catalog.Channel{Config: map[string]any{"url": "CANARY"}}} {
		record, err := catalog.Encrypt(obj, secret.NewCipher("one"))
		if err != nil || bytes.Contains(record.Doc, []byte("CANARY")) {
			t.Errorf("encrypted: %s, %v", record.Doc, err)
		}
		if _, err := catalog.Decrypt(obj.Kind(), record.Doc, secret.NewCipher("two")); !errors.Is(err, secret.ErrWrongKey) {
			t.Errorf("with another key: %v", err)
		}
	}
}

// FuzzDecode checks that every accepted object round-trips through Encrypt and Decrypt, and through an empty Patch.
func FuzzDecode(f *testing.F) {
	for i, sample := range samples {
		f.Add(uint8(i), []byte(sample.input))
	}
	cipher := secret.NewCipher("fuzz")
	f.Fuzz(func(t *testing.T, index uint8, data []byte) {
		kind := catalog.Kinds[int(index)%len(catalog.Kinds)]
		obj, err := catalog.Decode(kind, data)
		if err != nil {
			return
		}
		if source, ok := obj.(*catalog.Source); ok {
			source.APIKey = ""
		}
		record, encryptErr := catalog.Encrypt(obj, cipher)
		decrypted, decryptErr := catalog.Decrypt(kind, record.Doc, cipher)
		patched, patchErr := catalog.Patch(obj, []byte("{}"))
		if err := errors.Join(encryptErr, decryptErr, patchErr); err != nil {
			t.Fatal(err)
		}
		for _, roundTripped := range []catalog.Object{decrypted, patched} {
			if !reflect.DeepEqual(catalog.EditableFields(roundTripped), catalog.EditableFields(obj)) {
				t.Errorf("%+v round-tripped as %+v", obj, roundTripped)
			}
		}
	})
}
