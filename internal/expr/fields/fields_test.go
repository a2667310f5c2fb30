package fields_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

func newSet(json string) *fields.Set {
	return fields.NewSet(&message.Event{Name: "e", Source: "s", Payload: []byte(json), FieldsAt: message.Span{End: len(json)}})
}

func TestLookupResolvesDottedPaths(t *testing.T) {
	const object = `{"n":1.50,"l":[{"k":"v"},null],"tags":{"info.host":{"id":7}},"a":{"x":1},"a.b":2,"#":3,"*?|@":4,"":{"":5},
		"twice":1,"twice":2,"\u5e93":"\u5b58","Source":"own","null":null,"o":{ "b" : [ "\u5e93\n" ] }}`
	for _, c := range []struct{ json, path, expected string }{
		{object, "n", "1.50"},
		{object, "l.0.k", "v"},
		{object, "tags.info.host.id", "7"},
		{object, "a.b", "2"},
		{object, "#", "3"},
		{object, "*?|@", "4"},
		{object, ".", "5"},
		{object, "twice", "2"},
		{object, "库", "存"},
		{object, "o", `{"b":["库\n"]}`},
		{object, "Source", "own"},
		{object, "Event", "e"},
		{object, "Body", object},
		{object, "Data.a.x", "1"},
		{` [1,[2]]`, "1.0", "2"},
		{`false`, "Data", "false"},
	} {
		if got := newSet(c.json).Lookup(c.path); got == nil || fields.ToText(got) != c.expected {
			t.Errorf("%s = %v, expected %q", c.path, got, c.expected)
		}
	}
	for _, path := range []string{"none", "null", "l.1", "l.2", "l.-1", "l.#", "n.x", "t*", "body"} {
		if got := newSet(object).Lookup(path); got != nil {
			t.Errorf("%s = %v, expected it missing", path, got)
		}
	}
}

func TestObjectGetReturnsSameValuesAfterIndexing(t *testing.T) {
	json := `{"0":"stale"`
	for i := range 100 {
		json += fmt.Sprintf(`,"%d":%d`, i, i)
	}
	set := newSet(json + "}")
	for i := range 200 {
		expected := fmt.Sprint(i % 100)
		if got := fields.ToText(set.Lookup(expected)); got != expected {
			t.Fatalf("lookup %d = %q", i, got)
		}
	}
}

func TestNumbersCompareExactly(t *testing.T) {
	number := rapid.StringMatching(`[-+]?([019]{1,20}(\.[019]{0,3})?|\.[019]{1,3})([eE][-+]?[0-3])?`)
	rapid.Check(t, func(t *rapid.T) {
		a, b := number.Draw(t, "a"), number.Draw(t, "b")
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		expected := x.Cmp(y)
		if got, ok := fields.Compare(a, b, time.UTC); !ok || got != expected {
			t.Fatalf("Compare = %d, %v; expected %d", got, ok, expected)
		}
		if fields.Equal(a, b) != (expected == 0) || (fields.ComputeKey(a) == fields.ComputeKey(b)) != (expected == 0) || !fields.Equal(a, fields.ComputeKey(a)) {
			t.Fatalf("the keys %s and %s disagree with the order %d", fields.ComputeKey(a), fields.ComputeKey(b), expected)
		}
	})
	if order, ok := fields.Compare("1e999999999", fields.Number("9e999999998"), time.UTC); !ok || order != 1 {
		t.Errorf("huge exponents: %d, %v", order, ok)
	}
	for _, text := range []string{"", "-", ".", "1e", "0x10", "1_0", " 1", "NaN", "1.2.3", "1e99999999999999999999"} {
		if _, ok := fields.ToDecimal(text); ok {
			t.Errorf("%q was parsed as a number", text)
		}
	}
}

func TestCheckJSONEnforcesMaxNesting(t *testing.T) {
	nested := func(depth int) []byte {
		return []byte(strings.Repeat("[", depth) + `"\"[["` + strings.Repeat("]", depth))
	}
	if err := fields.CheckJSON(nested(fields.MaxNesting)); err != nil {
		t.Error(err)
	}
	if fields.CheckJSON(nested(fields.MaxNesting+1)) == nil {
		t.Error("CheckJSON accepted depth MaxNesting+1")
	}
}

// FuzzParse checks that Parse followed by AppendJSON preserves the value that encoding/json decodes.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"a":[1,-0.0e+1,"\ud834\udd1e\u0000",{"":null}],"a":true}`, ` [ [] , {} ] `, `"\\"`, `{"a":1,}`, `["\ud800\u0041"]`} {
		f.Add([]byte(seed))
	}
	decode := func(text []byte) (value any) {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&value); err != nil {
			return err
		}
		return value
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		err := fields.CheckJSON(text)
		if len(text) < fields.MaxNesting && (err == nil) != json.Valid(text) {
			t.Fatalf("CheckJSON = %v", err)
		}
		if err != nil || !utf8.Valid(text) {
			return
		}
		encoded := fields.AppendJSON(nil, fields.Parse(string(text)))
		// Parsers differ in how they replace an unpaired surrogate.
		if !json.Valid(encoded) || !bytes.ContainsRune(encoded, utf8.RuneError) && !reflect.DeepEqual(decode(encoded), decode(text)) {
			t.Fatalf("re-encoded JSON differs: %s", encoded)
		}
	})
}
