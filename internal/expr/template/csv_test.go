package template_test

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidings/tidings/internal/expr/template"
)

func TestCSVAttachmentEscapesValues(t *testing.T) {
	for _, test := range []struct{ content, value, expected string }{
		{"id,{{.v}}\r\n", "tea", "id,tea\r\n"},
		{"id;{{.v}};x", "a;b\nc", "id;\"a;b\nc\";x"},
		{`"{{.v}}","a ""b"", c"`, `5" disk`, `"5"" disk","a ""b"", c"`},
		{`"{{.v}}",x`, "", `"",x`},
		{"id,size {{.v}}", "1,5", `id,"size 1,5"`},
		{"id, {{.v}}", "=1+1", "id,' =1+1"},
		{`"{{.v}}"`, "@SUM(A1)", `"'@SUM(A1)"`},
		{"id,{{.v}}", "-12.50", "id,-12.50"},
		{"=SUM(A1:A{{.v}})", "9", "=SUM(A1:A9)"},
		{"{{raw .v}}", "a,\"b,c\"\n1,2\n", "a,\"b,c\"\n1,2\n"},
	} {
		content := mustRender(t, newAttachmentSpec(template.AttachmentSpec{Name: "a.csv", Content: test.content}), encodeValueEvent(test.value))
		if got := string(content.Attachments[0].Data); got != test.expected {
			t.Errorf("%q with %q: got %q, expected %q", test.content, test.value, got, test.expected)
		}
	}
}

func TestCSVAttachmentKeepsValueInItsCell(t *testing.T) {
	spec := newAttachmentSpec(template.AttachmentSpec{Name: "a.csv", Content: `first,{{.v}},"{{.v}}",last`})
	rapid.Check(t, func(r *rapid.T) {
		value := rapid.StringOf(rapid.SampledFrom([]rune("a票 \",;\t\n=@"))).Draw(r, "value")
		expected := value
		if trimmed := strings.TrimSpace(value); strings.HasPrefix(trimmed, "=") || strings.HasPrefix(trimmed, "@") {
			expected = "'" + value
		}
		data := mustRender(t, spec, encodeValueEvent(value)).Attachments[0].Data
		rows, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
		if err != nil || len(rows) != 1 || !slices.Equal(rows[0], []string{"first", expected, expected, "last"}) {
			r.Fatalf("%q has the rows %q, %v, expected one row with %q twice", data, rows, err, expected)
		}
	})
}
