package channels

import (
	"encoding/json"
	"reflect"
	"testing"
)

var sampleType = &Type{Name: "sample", Fields: []Field{
	{Name: "name", Kind: String, Required: true},
	{Name: "mode", Kind: String, Options: []string{"fast", "timeSensitive"}, Default: "fast"},
	{Name: "url", Kind: URL},
	{Name: "port", Kind: Int},
	{Name: "loud", Kind: Bool},
	{Name: "to", Kind: List},
	{Name: "headers", Kind: Map},
}}

func TestResolveConfigConvertsValues(t *testing.T) {
	for _, c := range []struct {
		name            string
		value, expected any
	}{
		{"name", json.Number("-1001234567890123456"), "-1001234567890123456"},
		{"name", 13800000000.0, "13800000000"},
		{"name", uint64(7), "7"},
		{"name", " token\r\n", "token"},
		{"mode", "TIMESENSITIVE", "timeSensitive"},
		{"mode", nil, "fast"},
		{"url", "HTTPS://Example.com/a", "HTTPS://Example.com/a"},
		{"port", "587", 587},
		{"port", json.Number("587"), 587},
		{"loud", "True", true},
		{"to", "a, b,,a", []string{"a", "b"}},
		{"to", json.Number("138"), []string{"138"}},
		{"to", []any{"a,b", json.Number("138")}, []string{"a", "b", "138"}},
		{"to", []any{}, nil},
		{"headers", map[string]any{"X-N": json.Number("1")}, map[string]string{"X-N": "1"}},
	} {
		config := map[string]any{"name": "n"}
		config[c.name] = c.value
		got, err := sampleType.resolveConfig(config, nil)
		if err != nil || !reflect.DeepEqual(got[c.name], c.expected) {
			t.Errorf("%s: %#v became %#v, %v; expected %#v", c.name, c.value, got[c.name], err, c.expected)
		}
	}
}

func TestInvalidSettingErrorNamesField(t *testing.T) {
	for _, c := range []struct {
		name     string
		value    any
		expected string
	}{
		{"name", "", "config.name: is required"},
		{"title", "x", "config.title: is not a setting of sample; valid settings: name, mode, url, port, loud, to, headers"},
		{"name", []any{"x"}, "config.name: must be a single value, not a list or a map"},
		{"mode", "slow", "config.mode: must be one of fast, timeSensitive; \"slow\" is not supported"},
		{"port", json.Number("1.5"), "config.port: must be an integer"},
		{"loud", "very", "config.loud: must be true or false"},
		{"headers", "a: b", "config.headers: must be a map of names to values"},
		{"url", "example.com/secret", "config.url: " + errInvalidURL.Error()},
		{"url", "https://example.com/a\nb", "config.url: " + errInvalidURL.Error()},
		{"url", "https://example.com:99999/", "config.url: must have a port from 1 to 65535"},
		{"url", "http://169.254.1.1/", "config.url: 169.254.1.1 is a link-local or cloud metadata address, which is not allowed"},
	} {
		config := map[string]any{"name": "n"}
		config[c.name] = c.value
		if _, err := sampleType.resolveConfig(config, nil); err == nil || err.Error() != c.expected {
			t.Errorf("got %v, expected %s", err, c.expected)
		}
	}
}

func TestChannelSettingsOverrideDefaults(t *testing.T) {
	got, err := sampleType.resolveConfig(map[string]any{"port": 25, "loud": false}, Config{"name": "server", "port": 587, "loud": true, "url": ""})
	if expected := (Config{"name": "server", "port": 25, "loud": false, "mode": "fast"}); err != nil || !reflect.DeepEqual(got, expected) {
		t.Errorf("got %v, %v; expected %v", got, err, expected)
	}
}
