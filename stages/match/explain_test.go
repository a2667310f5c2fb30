package match

import (
	"fmt"
	"slices"
	"testing"
)

func TestExplainRulesSortsByControlsPassed(t *testing.T) {
	f := newFixtureWithSnapshot(t, compileCatalog(t, `{"channels":["b"]}`,
		`"enabled":false`,
		`"event":"refund"`,
		`"conditions":[{"field":"stock","op":"eq","value":0}]`,
		`"otherwise":true`,
		`"channels":["b"]`,
		`"channels":["a","b","off"]`))
	var got []string
	explanations, err := ExplainRules(t.Context(), f.snap, nil, f.newEvent(0, `{"stock":3}`), f.snap.Rules())
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range explanations {
		got = append(got, fmt.Sprintf("%s|%s|%d", e.Rule.Name, e.Status, len(e.ChannelIDs)))
	}
	expected := []string{"r6||2", "r5||1", "r4|unmatched|0", "r3|filtered|0", "r2|unmatched|0", "r1|unmatched|0"}
	if !slices.Equal(got, expected) {
		t.Errorf("got %q, expected %q", got, expected)
	}
}
