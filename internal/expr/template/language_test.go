package template_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	standard "text/template"

	"pgregory.net/rapid"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/expr/template"
	"github.com/tidings/tidings/internal/message"
)

// generateTemplate generates a template with the same semantics in text/template and in this package.
func generateTemplate(t *rapid.T, depth int, inLoop bool) string {
	pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
	scalar := func() string {
		return pick(`$.n`, `$.zero`, `$.s`, `$.empty`, `$.yes`, `$v`, `"c"`, `(len $.l)`, `(index $.m "b")`, `($.s | printf "%s!")`, `(eq $.n 1 2)`)
	}
	value := func() string {
		return pick(scalar(), fmt.Sprintf("and %s %s", scalar(), scalar()), fmt.Sprintf("%s | or %s", scalar(), scalar()), "not "+scalar())
	}
	var text strings.Builder
	for range rapid.IntRange(0, 3).Draw(t, "statements") {
		kinds := []string{"text", "print", "declare", "assign", "call"}
		if depth > 0 {
			kinds = append(kinds, "if", "with", "range", "range")
		}
		if inLoop {
			kinds = append(kinds, "break", "continue")
		}
		switch kind := pick(kinds...); kind {
		case "text":
			text.WriteString(pick("a ", " \n", "{{- /* note */ -}}"))
		case "print":
			text.WriteString("{{" + value() + "}}")
		case "declare":
			text.WriteString("{{$v := " + value() + "}}")
		case "assign":
			text.WriteString("{{$v = " + value() + "}}")
		case "call":
			text.WriteString(`{{template "t" ` + scalar() + "}}")
		case "if", "with":
			fmt.Fprintf(&text, "{{%s %s%s}}%s{{else}}%s{{end}}", kind, pick("", "$v := "), value(), generateTemplate(t, depth-1, inLoop), generateTemplate(t, depth-1, inLoop))
		case "range":
			fmt.Fprintf(&text, "{{range %s%s}}{{.}}%s{{else}}none{{end}}", pick("", "$v := ", "$v, $e := "), pick("$.l", "$.m"), generateTemplate(t, depth-1, true))
		default:
			text.WriteString("{{" + kind + "}}")
		}
	}
	return text.String()
}

func TestRenderMatchesTextTemplate(t *testing.T) {
	const json = `{"n":2,"zero":0,"s":"x","empty":"","yes":true,"l":[1,0,3],"m":{"b":"y","a":""}}`
	data := map[string]any{"n": 2, "zero": 0, "s": "x", "empty": "", "yes": true, "l": []int{1, 0, 3}, "m": map[string]string{"b": "y", "a": ""}}
	rapid.Check(t, func(t *rapid.T) {
		text := `{{define "t"}}{{$v := .}}<{{$v}}{{$}}>{{end}}{{$v := 7}}` + generateTemplate(t, 3, false) + "{{$v}}"
		var expected strings.Builder
		if err := standard.Must(standard.New("").Parse(text)).Execute(&expected, data); err != nil {
			t.Fatal(err)
		}
		if got, err := renderText(text, json); got != expected.String() || err != nil {
			t.Fatalf("%s\n got %q, %v\nexpected %q", text, got, err, &expected)
		}
	})
}

// Every helper must return a value or an error for arguments of any type.
func TestHelpersDoNotPanicOnAnyArgumentType(t *testing.T) {
	values := []string{`.none`, `.s`, `.l`, `.o`, `.`, `.Time`, `-1`, `2.5`, `""`, `"UTC"`, `true`, `.huge`, `nil`}
	set := fields.NewSet(newEvent(`{"s":"库 %d","l":[1,null,"a",{}],"o":{"a":[]},"huge":-1e300}`))
	for _, name := range template.HelperNames() {
		calls, compiled := []string{name}, 0
		for i := 0; strings.Count(calls[i], " ") < 3; i++ {
			for _, value := range values {
				calls = append(calls, calls[i]+" "+value)
			}
		}
		for i, call := range calls {
			if i > 200 && i%7 != 0 {
				continue
			}
			if line, err := template.Compile("{{"+call+"}}", shanghai); err == nil {
				compiled++
				if text, _ := line.Render(set); strings.Contains(text, "<nil>") || strings.Contains(text, "0xc0") {
					t.Errorf("%s rendered a Go nil or pointer: %.60q", call, text)
				}
			}
		}
		if compiled == 0 {
			t.Errorf("no call of %s compiles", name)
		}
	}
}

func FuzzRender(f *testing.F) {
	f.Add(`{{range $i, $a := .l}}<a href="{{$a}}">{{printf "%5.1f" $i}}</a>{{end}}`, `{"l":[1,"x"]}`)
	f.Add(`{"a":{{toJson .}},"b":"{{.Time | date "15"}}{{slice .Body 1 2}}"}`, `[{}]`)
	f.Fuzz(func(t *testing.T, text, json string) {
		if fields.CheckJSON([]byte(json)) != nil {
			return
		}
		for _, format := range []message.Format{message.Markdown, message.JSON, message.HTML} {
			m, err := template.CompileMessage(template.Spec{Content: text, Link: text, Format: format}, shanghai)
			if err != nil {
				return
			}
			content, _ := m.Render(fields.NewSet(newEvent(json)))
			var bounds []int
			for _, span := range content.Spans {
				bounds = append(bounds, span.Start, span.End)
			}
			if !slices.IsSorted(append(bounds, len(content.Text))) || len(content.Text) > 1<<20 {
				t.Fatalf("%d bytes with the spans %v", len(content.Text), content.Spans)
			}
		}
	})
}
