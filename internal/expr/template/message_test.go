package template_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
	"pgregory.net/rapid"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/expr/template"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

type fataler interface{ Fatal(...any) }

func mustCompile(t fataler, spec template.Spec) *template.Message {
	m, err := template.CompileMessage(spec, shanghai)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func mustRender(t fataler, spec template.Spec, json string) message.Content {
	content, err := mustCompile(t, spec).Render(fields.NewSet(newEvent(json)))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func encodeValueEvent(value string) string {
	return string(fields.AppendJSON(nil, fields.NewObject([]fields.Member{{Key: "v", Value: value}})))
}

func TestRenderMarksEventValuesWithSpans(t *testing.T) {
	for text, expected := range map[string]string{
		`**{{.a}}** {{.none}}{{"*"}}`:                           "**«*x»** «»*",
		`{{.a}}{{.n}} {{raw .a}} {{raw .a | upper}}`:            "«*x1» *x «*X»",
		`{{default "_none_" .none}} {{default "_none_" .a}}`:    "_none_ «*x»",
		`{{printf "*%s*" .a}} {{join "," (list .a "b")}}`:       "«**x*» «*x,b»",
		`{{define "t"}}_{{.}}_{{end}}{{template "t" .a}}`:       "_«*x»_",
		`{{range $k, $v := .}}{{$k}}:{{end}}`:                   "«a»:«n»:",
		`{{$v := "c"}}{{$v}} {{$v = .a}}{{$v}} {{or .no .a}}`:   "c «*x» «*x»",
		`{{ternary "**up**" .a true}} {{ternary "b" .a false}}`: "**up** «*x»",
	} {
		c := mustRender(t, template.Spec{Content: text}, `{"a":"*x","n":1}`)
		got := c.Text
		for _, span := range slices.Backward(c.Spans) {
			got = got[:span.Start] + "«" + got[span.Start:span.End] + "»" + got[span.End:]
		}
		if got != expected || c.Format != message.Markdown {
			t.Errorf("%s gives %s %s, expected %s", text, c.Format, got, expected)
		}
	}
}

func TestRenderEncodesValuesInJSONFormat(t *testing.T) {
	const data = `{"s":"a\"\n<","n":1.50,"o":{"k":[1]},"frag":"1,2"}`
	for text, expected := range map[string]string{
		`["\"{{.s}}",{{.s}},{{toJson .s}},{{quote .s}},{{printf "%q" .s}},"{{js .s}}"]`: `["\"a\"\n<"` + strings.Repeat(`,"a\"\n<"`, 5) + `]`,
		`[{{.n}},"{{.n}}",{{.none}},"{{.none}}",{{default "x" .none}},{{gt .n 1}}]`:     `[1.50,"1.50",null,"","x",true]`,
		`[{{.o}},{{toJson .o}},"{{.o}}",{{.frag}},{{raw .frag}}]`:                       `[{"k":[1]},{"k":[1]},"{\"k\":[1]}","1,2",1,2]`,
		`[{{printf "%.1f" .n}},{{printf "%03d" 7}},{{.Time}}]`:                          `[1.5,"007","2026-03-02T02:00:00+08:00"]`,
		`{{if .none}}{}{{end}}`: ``,
	} {
		if got := mustRender(t, template.Spec{Content: text, Format: message.JSON}, data); got.Text != expected || got.Spans != nil {
			t.Errorf("%s\n got %s\nexpected %s", text, got.Text, expected)
		}
	}
	_, err := mustCompile(t, template.Spec{Content: `{"a":{{.n}},}`, Format: message.JSON}).Render(fields.NewSet(newEvent(data)))
	if err == nil || !strings.Contains(err.Error(), "not valid JSON") {
		t.Errorf("error = %v", err)
	}
}

var specialCharacters = rapid.Custom(func(t *rapid.T) string {
	pieces := []string{`"`, `'`, `\`, "<", ">", "</p>", "-->", "&amp;", " ", "\n", "=", "a", "库", "/", "?", "javascript:", "%", "}"}
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6).Draw(t, "pieces"), "")
})

func TestRenderPreventsJSONInjection(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.OneOf(specialCharacters, rapid.String()).Draw(t, "value")
		text := mustRender(t, template.Spec{Content: `["\\{{.v}}",{{.v}},{{toJson .v}}]`, Format: message.JSON}, encodeValueEvent(value)).Text
		var got []string
		if err := json.Unmarshal([]byte(text), &got); err != nil || !slices.Equal(got, []string{`\` + value, value, value}) {
			t.Fatalf("%s reads as %q, %v", text, got, err)
		}
	})
}

func TestRenderPreventsHTMLInjection(t *testing.T) {
	const page = `<style>p{color:{{.v}}}</style><!-- {{.v}} --><P title="{{.v}}" lang='{{.v}}' id={{.v}} dir=ltr>1 <{{.v}} {{.v}}</p><a HREF = "{{.v}}">`
	rapid.Check(t, func(t *rapid.T) {
		value := specialCharacters.Draw(t, "value")
		text := mustRender(t, template.Spec{Content: page, Format: message.HTML}, encodeValueEvent(value)).Text
		var tokens []html.Token
		for reader := html.NewTokenizer(strings.NewReader(text)); reader.Next() != html.ErrorToken; {
			tokens = append(tokens, reader.Token())
		}
		attributes := []html.Attribute{{Key: "title", Val: value}, {Key: "lang", Val: value}, {Key: "id", Val: value}, {Key: "dir", Val: "ltr"}}
		if len(tokens) != 8 || !slices.Equal(tokens[4].Attr, attributes) || tokens[5].Data != "1 <"+value+" "+value ||
			len(tokens[7].Attr) != 1 || strings.HasPrefix(strings.TrimSpace(tokens[7].Attr[0].Val), "javascript:") {
			t.Fatalf("%s reads as %q", text, tokens)
		}
	})
}

func TestRenderEscapesByHTMLContext(t *testing.T) {
	const data = `{"url":"https://a.example/x y?a=1&b=2","q":"a&b c","half":"java","rest":"script:x","colour":"#f00","b":"<b>"}`
	for text, expected := range map[string]string{
		`<a href="{{.url}}">{{.q}}{{html .q}}</a>`:                          `<a href="https://a.example/x%20y?a=1&amp;b=2">a&amp;b ca&amp;b c</a>`,
		`<a href="/s?q={{.q}}&r={{urlquery .q}}">`:                          `<a href="/s?q=a%26b%20c&r=a%26b+c">`,
		`<a href="{{.half}}{{.rest}}">`:                                     `<a href="java#">`,
		`<p style="color:{{.colour}};background:{{.url}}">{{raw .b}}{{.b}}`: `<p style="color:#f00;background:unset"><b>&lt;b&gt;`,
	} {
		if got := mustRender(t, template.Spec{Content: text, Format: message.HTML}, data).Text; got != expected {
			t.Errorf("%s\n got %s\nexpected %s", text, got, expected)
		}
	}
	for _, text := range []string{`<script>{{.q}}</script>`, `<a onclick="{{.q}}">`, `<a {{.q}}>`, `<h{{.q}}>`} {
		if got, err := mustCompile(t, template.Spec{Content: text, Format: message.HTML}).Render(fields.NewSet(newEvent(data))); err == nil {
			t.Errorf("%s rendered as %s", text, got.Text)
		}
	}
}

func TestRenderSanitizesTitleAndLinkButNotParams(t *testing.T) {
	spec := template.Spec{Content: "c", Title: " {{.v}}\n", Params: map[string]string{"p": "{{.v}}!"}, Format: message.HTML}
	if c := mustRender(t, spec, encodeValueEvent("<a>\r\n\x1b b")); c.Title != "<a> b" || c.Params["p"] != "<a>\r\n\x1b b!" {
		t.Errorf("content = %+v", c)
	}
	for _, c := range []struct{ link, value, expected string }{
		{"{{.v}}", " https://a.example/库 (1)?x=%2B#y\n", "https://a.example/%E5%BA%93%20%281%29?x=%2B#y"},
		{"https://a.example/o?id={{.v}}&a=1", "1&admin=1", "https://a.example/o?id=1%26admin%3D1&a=1"},
		{"https://a.example/{{.v}}", "95%", "https://a.example/95%25"},
		{"{{.v}}", "https://user:CANARY@a.example/", "https://a.example/"},
		{"shop://orders/{{.v}}", "7", "shop://orders/7"},
		{"tel:{{.v}}", "123", "tel:123"},
		{"{{.v}}", "shop://orders/7", ""},
		{"{{raw .v}}", "javascript:alert(1)", ""},
		{"{{.v}}", "localhost:3000/x", ""},
		{"{{.v}}/x", "", ""},
		{"{{.v}}", "https://", ""},
	} {
		if got := mustRender(t, template.Spec{Content: "c", Link: c.link}, encodeValueEvent(c.value)).Link; got != c.expected {
			t.Errorf("%s with %q = %q, expected %q", c.link, c.value, got, c.expected)
		}
	}
}

func TestFindMissingFieldsReturnsSortedPaths(t *testing.T) {
	m := mustCompile(t, template.Spec{Content: `{{.host}} {{.zone}} {{.owner}} {{$.labels.team}}{{.zone}}`, Title: "{{.title}}"})
	if got := m.FindMissingFields(fields.NewSet(newEvent(`{"host":"db-1","owner":null}`))); !slices.Equal(got, []string{"labels.team", "owner", "title", "zone"}) {
		t.Errorf("missing = %q", got)
	}
}

func TestCompileMessageReturnsFieldError(t *testing.T) {
	for _, c := range []struct {
		field string
		spec  template.Spec
	}{
		{"content", template.Spec{Content: " "}},
		{"content", template.Spec{Content: "{", Format: message.JSON}},
		{"format", template.Spec{Content: "c", Format: "xml"}},
		{"title", template.Spec{Content: "c", Title: "{{"}},
		{"link", template.Spec{Content: "c", Link: "example.com"}},
		{"params.p", template.Spec{Params: map[string]string{"p": "{{nope}}"}}},
	} {
		_, err := template.CompileMessage(c.spec, nil)
		if fieldErr, ok := errors.AsType[*fielderror.Error](err); !ok || fieldErr.Field != c.field {
			t.Errorf("%+v: error %v, expected one for %s", c.spec, err, c.field)
		}
	}
}

// docs/templates.md must list every helper, and each example must render its documented output.
func TestDocumentationCoversHelpersAndExamplesRender(t *testing.T) {
	file, err := os.ReadFile("../../../docs/templates.md")
	if err != nil {
		t.Fatal(err)
	}
	documentation := string(file)
	for _, name := range template.HelperNames() {
		if !regexp.MustCompile("[`{( ]" + name + "[` }]").MatchString(documentation) {
			t.Errorf("%s is not documented", name)
		}
	}
	examples := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `({{.*}})` \\| `(.*?)` \\|").FindAllStringSubmatch(documentation, -1) {
		examples[strings.ReplaceAll(row[1], `\|`, "|")] = row[2]
	}
	if len(examples) == 0 {
		t.Fatal("found no examples")
	}
	assertRendered(t, regexp.MustCompile("(?s)```json\n(.*?)```").FindStringSubmatch(documentation)[1], examples)
}

func BenchmarkRender(b *testing.B) {
	const three = `{"host":"db-1","cpu":83.5,"note":%q}`
	alert := `{"labels":{"alertname":"Disk","instance":"db-1"},"startsAt":"2026-03-01T17:30:00Z","note":"` + strings.Repeat("x", 900) + `"}`
	const each = `{{range .alerts}}{{pairs .labels}} {{datetime .startsAt}} {{abbrev 80 .note}}{{end}}`
	for _, c := range []struct{ name, text, json string }{
		{"200 B", `**{{.host}}** at {{.cpu}}: {{.note}}`, fmt.Sprintf(three, strings.Repeat("x", 165))},
		{"200 B with helpers", `{{if gt .cpu 80}}{{upper .host}} at {{printf "%.1f" .cpu}}{{end}}`, fmt.Sprintf(three, strings.Repeat("x", 165))},
		{"25 KB", `**{{.host}}** at {{.cpu}}: {{.note}}`, `{"host":"db-1","cpu":83.5,"note":"x","alerts":[` + strings.Repeat(alert+",", 25) + `0]}`},
		{"10 alerts", each, `{"alerts":[` + strings.Repeat(alert+",", 9) + alert + `]}`},
		{"1000 alerts", each, `{"alerts":[` + strings.Repeat(alert+",", 999) + alert + `]}`},
	} {
		b.Run(c.name, func(b *testing.B) {
			m, ev := mustCompile(b, template.Spec{Content: c.text}), newEvent(c.json)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := m.Render(fields.NewSet(ev)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkCompile(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		if _, err := template.Compile("{{.merchant}}/{{.sku}}", shanghai); err != nil {
			b.Fatal(err)
		}
	}
}
