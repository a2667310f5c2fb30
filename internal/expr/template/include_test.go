package template_test

import (
	"reflect"
	"testing"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/expr/template"
	"github.com/tidings/tidings/internal/message"
)

var savedTemplates = map[string]string{
	"value":     "{{.v}}",
	"quote":     `"`,
	"layout":    `[{{block "body" .}}default{{end}}]`,
	"sublayout": `{{define "body"}}({{block "inner" .}}{{end}}){{end}}{{template "layout" .}}`,
	"own-block": `{{define "body"}}own{{end}}{{template "body"}}`,
	"failing":   "one\ntwo\n{{range .v}}{{end}}",
	"recursive": `{{template "recursive" .}}`,
}

func renderWithIncludes(t *testing.T, format message.Format, source string) (message.Content, error) {
	library := func(name string) *template.Message {
		if savedTemplates[name] == "" {
			return nil
		}
		return mustCompile(t, template.Spec{Content: savedTemplates[name]})
	}
	m := mustCompile(t, template.Spec{Content: source, Format: format}).WithLibrary(library)
	return m.Render(fields.NewSet(newEvent(encodeValueEvent(`<*"`))))
}

func TestIncludeUsesOutermostFormatAndDefinitions(t *testing.T) {
	for _, c := range []struct {
		source   string
		expected message.Content
	}{
		{`*{{template "value" .}}*`, message.Content{Format: message.Markdown, Text: `*<*"*`, Spans: []message.Span{{Start: 1, End: 4}}}},
		{`<p>{{template "value" .}}`, message.Content{Format: message.HTML, Text: `<p>&lt;*&#34;`}},
		{`[{{template "value" .}},"a{{template "value" .}}"]`, message.Content{Format: message.JSON, Text: `["<*\"","a<*\""]`}},
		{`{{template "quote"}}{{.v}}"`, message.Content{Format: message.JSON, Text: `"<*\""`}},
		{`{{template "layout" .}}`, message.Content{Format: message.Plain, Text: `[default]`}},
		{`{{define "body"}}{{template "value" .}}{{end}}{{template "layout" .}}`, message.Content{Format: message.HTML, Text: `[&lt;*&#34;]`}},
		{`{{define "inner"}}a{{end}}{{template "sublayout" .}}`, message.Content{Format: message.Plain, Text: `[(a)]`}},
		{`{{define "layout"}}local{{end}}{{template "layout" .}}`, message.Content{Format: message.Plain, Text: `local`}},
		{`{{template "own-block"}}{{template "layout"}}`, message.Content{Format: message.Plain, Text: `own[default]`}},
	} {
		if got, err := renderWithIncludes(t, c.expected.Format, c.source); err != nil || !reflect.DeepEqual(got, c.expected) {
			t.Errorf("%s\n got %+v, %v\nexpected %+v", c.source, got, err, c.expected)
		}
	}
}

func TestIncludeErrorNamesTemplateAndLine(t *testing.T) {
	const notIterable = `range needs a list, an object or a count, not "<*\""`
	for source, expected := range map[string]string{
		`{{template "failing" .}}`: `content: included template "failing": line 3: ` + notIterable,
		`{{template "none"}}`:      `content: line 1: there is no template named "none"`,
		`{{template "recursive"}}`: `content: included template "recursive": line 1: template calls are nested more than 100 deep`,

		"{{template \"layout\" .}}\n{{define \"body\"}}{{range .v}}{{end}}{{end}}": "content: line 2: " + notIterable,
	} {
		if _, err := renderWithIncludes(t, message.Plain, source); err == nil || err.Error() != expected {
			t.Errorf("%s\n got %v\nexpected %s", source, err, expected)
		}
	}
}
