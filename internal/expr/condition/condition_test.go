package condition_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidings/tidings/internal/expr/condition"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

const body = `{"stock":3,"text":"3","limit":10,"id":9007199254740993,"name":"db-1","ok":true,"owner":null,
	"tags":["a",2.0],"o":{"k":1},"at":"2026-03-01T08:00:00+08:00"}`

func newSet(json string) *fields.Set {
	return fields.NewSet(&message.Event{Payload: []byte(json), FieldsAt: message.Span{End: len(json)}})
}

func compile(t interface{ Fatal(...any) }, conditions ...condition.Spec) condition.List {
	list, err := condition.Compile(conditions, time.UTC)
	if err != nil {
		t.Fatal(err)
	}
	return list
}

func newSpec(field, op string, value any) condition.Spec {
	return condition.Spec{Field: field, Op: op, Value: value}
}

func newFieldSpec(field, op, other string) condition.Spec {
	return condition.Spec{Field: field, Op: op, ValueField: other}
}

func TestMatchesEvaluatesEachOperator(t *testing.T) {
	for expected, conditions := range map[bool][]condition.Spec{
		true: {
			newSpec("stock", "eq", "3.0"), newSpec("text", "eq", json.Number("3")), newSpec("ok", "eq", "true"), newSpec("ok", "eq", true), newSpec("name", "ne", "DB-1"),
			newSpec("text", "lt", "10"), newSpec("stock", "lte", 3), newSpec("stock", "gte", 3), newSpec("id", "gt", "9007199254740992"), newSpec("stock", "lt", "1e999999999"),
			newSpec("at", "lt", "2026-03-01T00:00:01Z"), newSpec("o.k", "exists", nil), newSpec("owner", "not_exists", ""),
			newSpec("name", "contains", "b-"), newSpec("tags", "contains", 2), newSpec("o", "contains", "k"), newSpec("Body", "contains", `"stock":3`),
			newSpec("stock", "in", []any{"x", "3.00"}), newSpec("name", "in", "db-0, db-1"), newSpec("name", "not_in", []string{"db"}), newSpec("name", "matches", `-\d$`),
			newSpec("none", "ne", ""), newSpec("none", "not_in", []any{""}),
			newFieldSpec("stock", "lt", "limit"), newFieldSpec("stock", "eq", "text"), newFieldSpec("tags.0", "in", "tags"), newFieldSpec("stock", "ne", "none"),
		},
		false: {
			newSpec("id", "eq", "9007199254740992"), newSpec("stock", "ne", "3"), newSpec("stock", "gt", 3), newSpec("stock", "lt", 3), newSpec("name", "gt", 1), newSpec("name", "lte", 1),
			newSpec("owner", "exists", nil), newSpec("ok", "not_exists", nil), newSpec("tags", "contains", "2.5"), newSpec("stock", "not_in", []any{3}), newSpec("name", "matches", "^b"),
			newSpec("none", "eq", ""), newSpec("none", "lt", 1), newSpec("none", "contains", ""), newSpec("none", "in", []any{""}), newSpec("none", "matches", ""),
			newFieldSpec("stock", "lt", "none"), newFieldSpec("none", "eq", "owner"), newFieldSpec("stock", "in", "tags"),
		},
	} {
		for _, c := range conditions {
			list := compile(t, c)
			if got := list.Matches(newSet(body)); got != expected || (list.Explain(newSet(body)) == "") != expected {
				t.Errorf("%+v matches: %v, expected %v", c, got, expected)
			}
		}
	}
}

func TestExplainDescribesFirstFailedCondition(t *testing.T) {
	for expected, c := range map[string]condition.Spec{
		`stock gt 5 does not hold: stock is 3`:                  newSpec("stock", "gt", 5),
		`name in ["a","b"] does not hold: name is "db-1"`:       newSpec("name", "in", []any{"a", "b"}),
		`owner exists does not hold: owner is missing`:          newSpec("owner", "exists", nil),
		`stock gt limit does not hold: stock is 3, limit is 10`: newFieldSpec("stock", "gt", "limit"),
	} {
		if got := compile(t, newSpec("ok", "eq", true), c).Explain(newSet(body)); got != expected {
			t.Errorf("got  %s\nexpected %s", got, expected)
		}
	}
}

func TestCompileReturnsFieldError(t *testing.T) {
	for field, conditions := range map[string][]condition.Spec{
		"[1].field": {newSpec("", "eq", 1), newSpec(".price", "eq", 1), newSpec("{{.price}}", "eq", 1)},
		"[1].op":    {newSpec("a", "==", 1), newSpec("a", "", 1)},
		"[1].value": {
			newSpec("a", "eq", nil), newSpec("a", "eq", []any{1}), newSpec("a", "gt", "high"), newSpec("a", "exists", false),
			newSpec("a", "in", []any{}), newSpec("a", "in", []any{nil}), newSpec("a", "matches", "("),
		},
		"[1].value_field": {newFieldSpec("a", "matches", "b"), newFieldSpec("a", "exists", "b"), {Field: "a", Op: "eq", Value: 1, ValueField: "b"}},
	} {
		for _, c := range conditions {
			_, err := condition.Compile([]condition.Spec{newSpec("a", "exists", nil), c}, time.UTC)
			if fieldErr, ok := errors.AsType[*fielderror.Error](err); !ok || fieldErr.Field != field {
				t.Errorf("%+v: error %v, expected one for %s", c, err, field)
			}
		}
	}
}

func TestMatchesEvaluatesGroupsAndWildcards(t *testing.T) {
	const event = `{"env":"prod","none":[],"tags":["a","b"],"cors":{"*":"deny"},"limit":4,
		"items":[{"stock":5,"min":3,"parts":[{"id":1}]},{"stock":2,"min":1,"parts":[{"id":2},{"id":3}],"gift":true}]}`
	yes, no := newSpec("env", "eq", "prod"), newSpec("env", "eq", "dev")
	type specs = []condition.Spec
	for expected, conditions := range map[bool]specs{
		true: {
			{Any: specs{no, yes}}, {All: specs{yes, yes}}, {Any: specs{no, {All: specs{yes, {Any: specs{yes}}}}}},
			newSpec("tags.*", "eq", "b"), newSpec("tags.*", "ne", "b"), newSpec("items.*.stock", "lt", 3), newSpec("items.*.parts.*.id", "in", []any{3}),
			newSpec("items.*.gift", "exists", nil), newSpec("items.*.gift", "not_exists", nil), newSpec("none.*", "not_exists", nil), newSpec("cors.*", "eq", "deny"),
			newFieldSpec("items.*.stock", "gt", "limit"), newFieldSpec("items.*.parts.*.id", "gt", "items.*.stock"),
		},
		false: {
			{Any: specs{no, no}}, {All: specs{yes, no}}, {Any: specs{no, {All: specs{yes, no}}}},
			newSpec("tags.*", "eq", "c"), newSpec("tags.*", "not_in", "a, b"), newSpec("none.*", "exists", nil), newSpec("env.*", "eq", "prod"), newSpec("*", "exists", nil),
			newFieldSpec("items.*.stock", "lt", "items.*.min"), // true only across different elements
		},
	} {
		for _, c := range conditions {
			list := compile(t, c)
			if got := list.Matches(newSet(event)); got != expected || (list.Explain(newSet(event)) == "") != expected || list.Equalities() != nil {
				t.Errorf("%+v matches: %v, expected %v and no equalities", c, got, expected)
			}
		}
	}
	const expected = `no condition of any holds (env eq "dev" does not hold: env is "prod"; items.*.stock gt 9 does not hold: items.*.stock is [5,2])`
	if got := compile(t, condition.Spec{Any: specs{no, newSpec("items.*.stock", "gt", 9)}}).Explain(newSet(event)); got != expected {
		t.Errorf("got %s\nexpected %s", got, expected)
	}
}

func TestCompileRejectsInvalidGroups(t *testing.T) {
	type specs = []condition.Spec
	valid := newSpec("a", "exists", nil)
	nested := valid
	for range 9 {
		nested = condition.Spec{Any: specs{nested}}
	}
	for field, c := range map[string]condition.Spec{
		"[0].any":                    {Any: specs{}},
		"[0].all":                    {Field: "a", All: specs{valid}},
		"[0].any[1].op":              {Any: specs{valid, newSpec("a", "is", 1)}},
		"[0].value_field":            newFieldSpec("a.*.x", "eq", "b.*.x"),
		strings.Repeat("[0].any", 9): nested,
	} {
		_, err := condition.Compile(specs{c}, time.UTC)
		if fieldErr, ok := errors.AsType[*fielderror.Error](err); !ok || fieldErr.Field != field {
			t.Errorf("%+v: error %v, expected one for %s", c, err, field)
		}
	}
}

func TestEqualityKeysAgreeWithMatches(t *testing.T) {
	values := rapid.SampledFrom([]any{1, "1", "1.0", "+1", "01", json.Number("10e-1"), 0, "-0", "", "a", "A", true, "true", "1e0x"})
	rapid.Check(t, func(t *rapid.T) {
		c := newSpec("v", "eq", values.Draw(t, "value"))
		if rapid.Bool().Draw(t, "in") {
			c = newSpec("v", "in", rapid.SliceOfN(values, 1, 3).Draw(t, "values"))
		}
		event, _ := json.Marshal(map[string]any{rapid.SampledFrom([]string{"v", "other"}).Draw(t, "field"): values.Draw(t, "sent")})
		list, set := compile(t, c, newSpec("none", "ne", 1)), newSet(string(event))
		key, found := condition.ComputeFieldKey(set, "v")
		if equalities := list.Equalities(); len(equalities) != 1 || list.Matches(set) != (found && slices.Contains(equalities[0].Keys, key)) {
			t.Fatalf("%+v matches: %v, but the key is %q and the equalities are %v", c, list.Matches(set), key, equalities)
		}
	})
}

func BenchmarkMatches(b *testing.B) {
	list, event := compile(b, newSpec("stock", "lt", "10"), newSpec("name", "eq", "db-1")), newSet(body).Event()
	b.ReportAllocs()
	for b.Loop() {
		list.Matches(fields.NewSet(event))
	}
}

func TestTimeWithoutOffsetIsInGivenZone(t *testing.T) {
	list, err := condition.Compile([]condition.Spec{newSpec("at", "lt", "2026-03-04T03:00:00Z")}, time.FixedZone("", 8*3600))
	if err != nil {
		t.Fatal(err)
	}
	for at, expected := range map[string]bool{`"2026/03/04 10:00:00"`: true, `20260304100000`: true, `"2026-03-04 11:00:00"`: false} {
		if got := list.Matches(fields.NewSet(&message.Event{Extracted: []byte(`{"at":` + at + `}`)})); got != expected {
			t.Errorf("%s: got %v, expected %v", at, got, expected)
		}
	}
}
