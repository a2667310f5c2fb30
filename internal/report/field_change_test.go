package report

import (
	"encoding/json/v2"
	"testing"
)

func TestNarrowChange(t *testing.T) {
	for input, expected := range map[string]string{
		`{"field":"caps","old":[{"limit":1,"per":"day"}],"new":[{"limit":2,"per":"day"}]}`: `[{"field":"caps[0].limit","old":1,"new":2}]`,
		`{"field":"to","old":["a"],"new":["a","b"]}`:                                       `[{"field":"to","old":["a"],"new":["a","b"]}]`,
		`{"field":"content","old":"a\nb\nc","new":"a\nx\ny\nc"}`:                           `[{"field":"content, line 2","old":"b","new":"x\ny"}]`,
		`{"field":"secret","old":"********","new":"********"}`:                             `[{"field":"secret","old":"********","new":"********"}]`,
	} {
		var change FieldChange
		if err := json.Unmarshal([]byte(input), &change); err != nil {
			t.Fatal(err)
		}
		if actual, _ := json.Marshal(change.Narrow()); string(actual) != expected {
			t.Errorf("%s: got %s, expected %s", input, actual, expected)
		}
	}
}
