package dryrun

import (
	"fmt"
	"testing"
)

func TestPreviewResolvesDraftIncludes(t *testing.T) {
	s := newTestSimulator(t, `{"sources":[{"name":"shop"}],"channels":[{"name":"ops","type":"chat"}],
		"templates":[{"name":"order","content":"<{{template \"layout\" .}}>"},{"name":"layout","content":"{{.sku}}"}],
		"rules":[{"source_name":"shop","event":"*","template_name":"order","channels":["ops"]}]}`)
	for draft, expected := range map[string]string{
		`"name":"layout","content":"{{.sku}}!{{.none}}"`:      "cup! <cup!> [none]",
		`"name":"new","content":"{{template \"layout\" .}}?"`: "cup? cup? []",
		`"name":"new","content":"{{template \"order\" .}}?"`:  "<cup>? <cup> []",
		`"name":"new","content":"{{template \"none\" .}}"`:    `template.content: there is no template named "none"`,
		`"name":"layout","content":"{{template \"order\"}}"`:  `template.content: templates cannot include each other in a cycle: "layout" includes "order" includes "layout"`,
	} {
		preview, err := runPreview(t, s, `{"source_name":"shop","body":{"sku":"cup"},"template":{`+draft+`}}`, nil)
		got := fmt.Sprint(err)
		if err == nil {
			event := preview.Events[0]
			sent := event.Rules[0].Messages[0]
			got = fmt.Sprintf("%s %s %v", event.Draft.Content, sent.Content, sent.Missing)
		}
		assertEqual(t, got, expected)
	}
}

func TestRunTestsResolvesLayoutsAndRejectsCycles(t *testing.T) {
	const document = `sources: [{name: s}]
templates:
  - {name: order, content: '<{{template "layout" .}}>'}
  - {name: layout, content: '%s'}
channels: [{name: ops, type: log}]
rules: [{source_name: s, event: "*", template_name: order, channels: [ops]}]
tests: [{steps: [{source: s, body: {a: 1}, expect: {contains: <1>}}]}]`
	results, err := runFile(t, fmt.Sprintf(document, "{{.a}}"))
	if err != nil || !results[0].Passed {
		t.Errorf("got %+v, %v", results, err)
	}
	_, err = runFile(t, fmt.Sprintf(document, `{{template "order"}}`))
	assertEqual(t, fmt.Sprint(err), `f.yaml: line 3: templates[0].content: templates cannot include each other in a cycle: "order" includes "layout" includes "order"`)
}
