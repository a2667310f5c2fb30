package file

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"github.com/tidings/tidings/internal/catalog"
)

type testingT interface{ Fatalf(string, ...any) }

func encodeDocument(t testingT, document catalog.Document) string {
	data, err := json.Marshal(document)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return string(data)
}

func assertRoundTrip(t testingT, document catalog.Document) {
	for _, kind := range catalog.Kinds {
		document[kind] = append([]catalog.Object{}, document[kind]...)
	}
	file := Format([]byte(encodeDocument(t, document)))
	if strings.ContainsFunc(file, func(r rune) bool { return r != '\n' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) }) {
		t.Fatalf("output has control characters: %q", file)
	}
	parsed, err := Parse("export", []byte(file), lookupVariable)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, file)
	}
	if got, expected := encodeDocument(t, parsed.objects), encodeDocument(t, document); got != expected {
		t.Fatalf("got  %s\nexpected %s\nfrom:\n%s", got, expected, file)
	}
}

func TestFormatRoundTripsAnyText(t *testing.T) {
	piece := rapid.OneOf(rapid.StringN(0, 2, -1), rapid.SampledFrom([]string{
		"\n", "\n", "\r\n", " ", "  ", "\t", "#", "# h", ": ", "- ", "---", "...", "|", ">", "'", `"`, `\`, "&a", "*a", "!", "<<", "~", "null",
		"$", "${KEY}", "$${KEY}", "{", "{{.a}}", "007", "1.10", "1e400", "22:00", "no", "True", "库存", "🧯", "\u0085", "\u2028", "\uFEFF", "\u202e", "\x1b",
	}))
	anyText := rapid.Map(rapid.SliceOfN(piece, 0, 6), func(pieces []string) string { return strings.Join(pieces, "") })
	rapid.Check(t, func(t *rapid.T) {
		text, key := anyText.Draw(t, "text"), anyText.Draw(t, "key")
		assertRoundTrip(t, catalog.Document{
			catalog.Templates: {&catalog.Template{Name: key, Content: text, Params: map[string]string{key: text}, Format: "text"}},
			catalog.Silences: {&catalog.Silence{Name: "s", Conditions: []catalog.Condition{
				{Field: key, Op: "in", Value: []any{text, json.Number("1.10"), json.Number("1e400"), true, key}}, {Op: "eq", Value: text},
			}}},
		})
	})
}

func TestFormatUsesBlockAndPlainScalars(t *testing.T) {
	const file = `templates:
  - name: "007"
    content: |
      # 库存 🧯
      {{.sku}} costs $${PRICE}
    format: markdown
`
	if got := Format([]byte(encodeDocument(t, mustParse(t, file).objects))); got != file {
		t.Errorf("got:\n%s", got)
	}
}
