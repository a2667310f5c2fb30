package template_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/expr/template"
	"github.com/tidings/tidings/internal/message"
)

func renderInScope(t *testing.T, spec template.Spec, json string, scope fields.Scope) message.Content {
	t.Helper()
	m, err := template.CompileMessage(spec, shanghai)
	if err != nil {
		t.Fatal(err)
	}
	content, err := m.Render(fields.NewSet(newEvent(json)).WithScope(scope))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestTranslationIsSelectedByLocale(t *testing.T) {
	spec := template.Spec{Title: "default title", Content: "default", Params: map[string]string{"a": "1", "b": "2"}, Locales: map[string]template.Translation{
		"de": {Content: "de", Params: map[string]string{"b": "zwei"}}, "de_CH": {Content: "de-CH"},
		"zh-CN": {Content: "zh-CN"}, "zh-Hant": {Content: "zh-Hant"}, "pt-BR": {Content: "pt-BR"},
	}}
	for locale, expected := range map[string]string{
		"": "default", "fr": "default", "not a locale": "default", "de": "de", "de-AT": "de", "DE-ch": "de-CH",
		"zh": "zh-CN", "zh-Hans": "zh-CN", "zh-TW": "zh-Hant", "pt-PT": "pt-BR",
	} {
		if got := renderInScope(t, spec, `{}`, fields.Scope{Locale: locale}); got.Text != expected || got.Title != "default title" {
			t.Errorf("locale %q: got %q with title %q, expected %q with the default title", locale, got.Text, got.Title, expected)
		}
	}
	if got := renderInScope(t, spec, `{}`, fields.Scope{Locale: "de"}).Params; got["a"] != "1" || got["b"] != "zwei" {
		t.Errorf("got params %v, expected b translated and a defaulted", got)
	}
}

func TestIncludedTemplateIsTranslatedToo(t *testing.T) {
	footer, _ := template.CompileMessage(template.Spec{Content: "Regards", Locales: map[string]template.Translation{"de": {Content: "Grüße"}}}, nil)
	m, _ := template.CompileMessage(template.Spec{Content: `{{template "footer" .}}`}, nil)
	got, err := m.WithLibrary(func(string) *template.Message { return footer }).Render(fields.NewSet(newEvent(`{}`)).WithScope(fields.Scope{Locale: "de-AT"}))
	if got.Text != "Grüße" {
		t.Errorf("got %q, %v", got.Text, err)
	}
}

func TestInvalidTranslationNamesItsField(t *testing.T) {
	for expected, locales := range map[string]map[string]template.Translation{
		`locales: "german!" is not a locale`:        {"german!": {Content: "x"}},
		"locales: the locale de-AT is listed twice": {"de-AT": {Content: "x"}, "de_at": {Content: "y"}},
		"locales.de.title: line 1":                  {"de": {Title: "{{"}},
		"locales.de.link":                           {"de": {Link: "no url"}},
	} {
		if _, err := template.CompileMessage(template.Spec{Content: "x", Locales: locales}, nil); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %s", err, expected)
		}
	}
}

func TestNumbersAndDatesFollowLocale(t *testing.T) {
	spec := template.Spec{Content: `{{number .n 2}}|{{fixed 2 5}}|{{percent 0.256}}|{{bytes 1536}}|{{.n}}|{{datetime .t}}|{{date "full" .t}}|{{date "Jan" .t}}`}
	for locale, expected := range map[string]string{
		"":      "-12,345,678,901,234,567.50|5.00|25.6%|1.5 KiB|-12345678901234567.5|2026-03-02 01:30:00|Monday, 2 March 2026|Mar",
		"en-US": "-12,345,678,901,234,567.50|5.00|25.6%|1.5 KiB|-12345678901234567.5|Mar 02, 2026 1:30 AM|Monday, March 2, 2026|Mar",
		"en-IN": "-12,34,56,78,90,12,34,567.50|5.00|25.6%|1.5 KiB|-12345678901234567.5|02 Mar 2026 01:30|Monday, 2 March 2026|Mar",
		"de":    "-12.345.678.901.234.567,50|5,00|25,6\u00a0%|1,5 KiB|-12345678901234567.5|02.03.2026 01:30|Montag, 2. März 2026|Mär",
		"zh":    "-12,345,678,901,234,567.50|5.00|25.6%|1.5 KiB|-12345678901234567.5|2026-03-02 01:30|2026年3月2日 星期一|3",
		"sw":    "-12,345,678,901,234,567.50|5.00|25.6%|1.5 KiB|-12345678901234567.5|2026-03-02 01:30:00|Monday, 2 March 2026|Mar",
	} {
		if got := renderInScope(t, spec, `{"n":-12345678901234567.5,"t":"2026-03-01T17:30:00Z"}`, fields.Scope{Locale: locale}).Text; got != expected {
			t.Errorf("locale %q:\n got %s\nexpected %s", locale, got, expected)
		}
	}
}

func TestLocaleLeavesMachineReadableNumbersAlone(t *testing.T) {
	german := fields.Scope{Locale: "de"}
	got := renderInScope(t, template.Spec{Format: message.JSON, Content: `{"a":{{fixed 2 5}},"b":{{add (round 1.25 1) 1}}}`, Link: "https://a.example/?sum={{fixed 2 5}}"}, `{}`, german)
	if got.Text != `{"a":5.00,"b":2.3}` || got.Link != "https://a.example/?sum=5.00" {
		t.Errorf("got %s and %s", got.Text, got.Link)
	}
	got = renderInScope(t, template.Spec{Format: message.HTML, Content: `<p data-sum="{{fixed 1 5}}">{{fixed 1 5}}`}, `{}`, german)
	if got.Text != `<p data-sum="5.0">5,0` {
		t.Errorf("got %s", got.Text)
	}
}

func TestTimesArePrintedInScopeZone(t *testing.T) {
	newYork, _ := time.LoadLocation("America/New_York")
	spec := template.Spec{Content: `{{.Time}}|{{datetime .utc}}|{{datetime .local}}|{{date "Jan 2" .day}}|{{date "Jan 2" 20260302}}`}
	got := renderInScope(t, spec, `{"utc":"2026-03-01T17:30:00Z","local":"2026-03-02 01:30:00","day":"2026-03-02"}`, fields.Scope{Zone: newYork}).Text
	if expected := "2026-03-01 13:00:00|2026-03-01 12:30:00|2026-03-01 12:30:00|Mar 2|Mar 2"; got != expected {
		t.Errorf("got %s, expected %s", got, expected)
	}
}

func TestDatesAreReadCorrectlyOrLeftAsTyped(t *testing.T) {
	assertRendered(t, `{}`, map[string]string{
		`{{datetime "20260304100000"}}|{{datetime 20260304100000}}|{{datetime "2026/03/04 10:00:00"}}`:            "2026-03-04 10:00:00|2026-03-04 10:00:00|2026-03-04 10:00:00",
		`{{datetime "03/04/2026"}}|{{datetime 46085}}|{{datetime 20261304100000}}|{{datetime -5}}`:                "03/04/2026|46085|20261304100000|-5",
		`{{datetime "2026030410"}}|{{datetime 2026030410}}|{{date "2006" 2026039999}}|{{date "2006" 1975030410}}`: "2026030410|2026030410|2034|2032",
	})
}

func TestScopeVariablesHideEventFields(t *testing.T) {
	set := fields.NewSet(newEvent(`{"Contact":{"name":"forged"},"Contact.tier":"gold"}`)).WithScope(fields.Scope{Variables: []fields.Member{{Key: "Contact"}}})
	if set.HasReadVariables() {
		t.Error("a variable counts as read before any lookup")
	}
	if name, tier := set.Lookup("Contact.name"), set.Lookup("Contact.tier"); name != nil || tier != nil || !set.HasReadVariables() {
		t.Errorf("got %v and %v, expected the event's fields to be hidden", name, tier)
	}
}
