package message

import (
	"slices"
	"strings"
	"testing"
)

// parseMarkedList parses a list in which the event's text stands between « and ».
func parseMarkedList(marked string) (entries []string) {
	var list string
	var spans []Span
	for part := range strings.SplitSeq(marked, "»") {
		own, value, hasValue := strings.Cut(part, "«")
		list += own + value
		if hasValue {
			spans = append(spans, Span{Start: len(list) - len(value), End: len(list)})
		}
	}
	for entry := range ParseRecipients(list, spans) {
		entries = append(entries, strings.TrimPrefix(string(entry.Kind)+"|"+entry.Name, "|"))
	}
	return entries
}

func TestParseRecipients(t *testing.T) {
	for list, expected := range map[string][]string{
		"":                                     nil,
		" «a, b；c，d;\ne» ,, ":                  {"a", "b", "c", "d", "e"},
		`«["a", "b,c", 13800000000, null]»`:    {"a", "b", "c", "13800000000"},
		`«[a, "b"]»`:                           {"a", "b"},
		`«[]»`:                                 nil,
		`["«a»", "contact:«b»"]`:               {"a", "contact:|b"},
		`"Doe, Jo" <jo@example.com>, b`:        {`"Doe, Jo" <jo@example.com>`, "b"},
		`«"Doe, \"Jo\"" <jo@example.com>; b»`:  {`"Doe, \"Jo\"" <jo@example.com>`, "b"},
		`«["\"Doe, Jo\" <jo@example.com>"]»`:   {`"Doe, Jo" <jo@example.com>`},
		`"«Doe», «Jo»" <«jo@example.com»>`:     {`"Doe, Jo" <jo@example.com>`},
		`"a,b"@example.com`:                    {`"a,b"@example.com`},
		"contact:anna, tag:«vip»;schedule: db": {"contact:|anna", "tag:|vip", "schedule:|db"},
		"contact:«», b":                        {"b"},
		"«»contact:anna":                       {"contact:|anna"},
		"«tag:all»":                            {"tag:all"},
		"«a, tag:all»":                         {"a", "tag:all"},
		`«["tag:all"]»`:                        {"tag:all"},
		"ta«g:all»":                            {"tag:all"},
		"contact:«anna, contact:bob;x@b.c», d": {"contact:|anna, contact:bob;x@b.c", "d"},
		`«"x», contact:anna, «y" <y@b.c>»`:     {`"x`, "contact:|anna", `y" <y@b.c>`},
		`«[» contact:«a», contact:«b, tag:c]»`: {"contact:|a", "contact:|b, tag:c"},
	} {
		if got := parseMarkedList(list); !slices.Equal(got, expected) {
			t.Errorf("entries of %s = %q, expected %q", list, got, expected)
		}
	}
}

func FuzzEventDataAddsNoReference(f *testing.F) {
	f.Add(`["tag:all"]`, `a, tag:all`)
	f.Add(`"`, `" <a@b>,contact:x`)
	f.Fuzz(func(t *testing.T, address, name string) {
		list := address + ",contact:x" + name
		spans := []Span{{End: len(address)}, {Start: len(list) - len(name), End: len(list)}}
		var kinds []RecipientKind
		for entry := range ParseRecipients(list, spans) {
			if entry.Kind != AddressKind {
				kinds = append(kinds, entry.Kind)
			}
		}
		if !slices.Equal(kinds, []RecipientKind{ContactKind}) {
			t.Errorf("references in %q = %q, expected only the template's contact", list, kinds)
		}
	})
}
