package erasure

import (
	"testing"

	"github.com/tidings/tidings/internal/message"
)

func TestRedactTextOverwritesOnlyWholeAddresses(t *testing.T) {
	var p person
	p.addAddress(parseAddress("Anna <a@b.de>"))
	p.addAddress(parseAddress("+86 138 0000 0000"))
	for text, expected := range map[string]string{
		`A@B.de, <a@b.de>. Mail a@b.de.`:           `******, <******>. Mail ******.`,
		`"\na@b.de" \u003ca@b.de to=%20a%40b.de&`:  `"\n******" \u003c****** to=%20********&`,
		`ma@b.de m.a@b.de a@b.de.cn a@b.dev`:       `ma@b.de m.a@b.de a@b.de.cn a@b.dev`,
		`+8613800000000 电话13800000000`:             `+9999999999999 电话99999999999`,
		`113800000000 138000000001 10013800000000`: `113800000000 138000000001 10013800000000`,
	} {
		actual := []byte(text)
		if changed := p.redactor.redactText(actual); string(actual) != expected || changed != (text != expected) {
			t.Errorf("%s became %s (changed: %t), expected %s", text, actual, changed, expected)
		}
	}
}

func TestRemoveItemDropsTheBodyUnlessItFindsTheItem(t *testing.T) {
	for _, test := range []struct{ body, part, splitPath, expected string }{
		{` [1, {"a": 2}]`, `{"a":2}`, "Data", ` [1, null]`},
		{`{"x": {"l": [1, 2]}}`, `{"x":{"l":[2]}}`, "Data.x.l", `{"x": {"l": [1, null]}}`},
		{`{"l": [1, 2], "other": [3, 4]}`, `{"l":[2],"other":[3,4]}`, "other", ""}, // split has changed since
		{`{"a.b": [1, 2]}`, `{"a.b":[2]}`, "a.b", ""},
		{"first\nsecond", "second", "lines", ""},
	} {
		const parentID = "01JGZ400000000000000000000"
		parent := &message.Event{ID: parentID, Payload: []byte(test.body), FieldsAt: message.Span{End: len(test.body)}}
		part := &message.Event{ID: message.PartID(parentID, 1), Payload: []byte(test.part), Parts: 2}
		if edited := removeItem(parent, part, test.splitPath); string(edited.Payload) != test.expected || string(edited.Fields()) != test.expected {
			t.Errorf("%s became %s with the fields %s, expected %s", test.body, edited.Payload, edited.Fields(), test.expected)
		}
	}
}
