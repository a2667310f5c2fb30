package fields

import (
	"slices"
	"testing"

	"github.com/tidwall/gjson"
)

func FuzzScanChildrenAgreesWithGJSON(f *testing.F) {
	for _, seed := range []string{
		`{}`, ` [ ] `, `{"a":1,"b":[true,null,{"c":"]}"}],"d":-1.5e3}`, `["\\","\"","\\\"",""]`, "{ \"a\\\"\" :\t\"\\\\\" ,\r\n\"\":{ } }", `[1`, `{"a`, `["\`, `"`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, json string) {
		var got, expected []string
		for span := range scanChildren(json) { // invalid JSON must not panic either
			got = append(got, json[span.Start:span.End])
			parseValue(json[span.Start:span.End])
		}
		root := gjson.Parse(json)
		if !gjson.Valid(json) || root.Type != gjson.JSON {
			return
		}
		root.ForEach(func(key, value gjson.Result) bool {
			if root.IsObject() {
				expected = append(expected, key.Raw)
			}
			expected = append(expected, value.Raw)
			return true
		})
		if !slices.Equal(got, expected) {
			t.Errorf("the children of %q are %q, expected %q", json, got, expected)
		}
	})
}
