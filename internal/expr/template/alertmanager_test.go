package template_test

import (
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/expr/template"
	"github.com/tidings/tidings/internal/message"
)

const alertGroup = `{"status":"firing","groupLabels":{"alertname":"Disk","a":"1"},"commonLabels":{"job":"node","alertname":"Disk","a":"1"},
	"externalURL":"https://am.example","alerts":[
	{"status":"firing","labels":{"instance":"db-1:9100"},"annotations":{"summary":"Full"},"values":{"B":91.5},
	 "startsAt":"2026-03-01T17:30:00Z","endsAt":"0001-01-01T00:00:00Z"},
	{"status":"resolved","labels":{"instance":"db-2:9100","Status":"own"},"startsAt":"2026-03-01T16:00:00Z","endsAt":"2026-03-01T17:00:07Z"}]}`

func TestAlertmanagerTemplatesRenderUnmodified(t *testing.T) {
	for text, expected := range map[string]string{
		`[{{ .Status | toUpper }}:{{ .Alerts.Firing | len }}] {{ .ExternalURL }}`:                                                              "[FIRING:1] https://am.example",
		`{{ .GroupLabels.SortedPairs.Values | join " " }} {{ .CommonLabels.Names }}`:                                                           `Disk 1 ["alertname","a","job"]`,
		`{{ with .CommonLabels.Remove .GroupLabels.Names }}{{ .Values | join " " }}{{ end }}`:                                                  "node",
		`{{ (.CommonLabels.Remove (stringSlice "a" "job")).Names }}`:                                                                           `["alertname"]`,
		`{{ range .Alerts.Resolved }}{{ .Values }}{{ end }}`:                                                                                   "",
		`{{ range .CommonLabels.SortedPairs }}{{ .Name }}={{ .Value }};{{ end }}`:                                                              "alertname=Disk;a=1;job=node;",
		`{{ range .Alerts.Firing }}{{ .Annotations.summary }} {{ .Values.B }}{{ end }}`:                                                        "Full 91.5",
		`{{ range .Alerts.Resolved }}{{ reReplaceAll ":\\d+" "" .Labels.instance }}{{ end }}`:                                                  "db-2",
		`{{ range .Alerts }}{{ .StartsAt.Local.Format "15:04" }} {{ .EndsAt.IsZero }};{{ end }}`:                                               "01:30 true;00:00 false;",
		`{{ range .Alerts }}{{ .EndsAt.UTC.Format "15:04" }} {{ .EndsAt.Second }};{{ end }}`:                                                   " ;17:00 7;",
		`{{ range .Alerts }}{{ .StartsAt | tz "Europe/Berlin" | date "15:04" }};{{ end }}`:                                                     "18:30;17:00;",
		`{{ range .Alerts }}{{ (.StartsAt.Add 28800e9).Format "15:04" }} {{ (.StartsAt.UTC.Add 28800e9).Format "15:04" }};{{ end }}`:           "01:30 01:30;00:00 00:00;",
		`{{ range .Alerts }}{{ .EndsAt.Sub .StartsAt }} {{ (.EndsAt.Sub .StartsAt).Seconds }} {{ .EndsAt.After .StartsAt }};{{ end }}`:         "  false;1h0m7s 3607 true;",
		`{{ range .Alerts.Firing }}{{ addDuration "-30m" .StartsAt }} {{ (.StartsAt.AddDate 0 1 0).Format "Jan 2" }}{{ end }}`:                 "1772384400000 Apr 2",
		`{{ range .alerts }}{{ GetCSTtime .startsAt }} {{ TimeFormat .startsAt "15:04" }};{{ end }}`:                                           "2026-03-02 01:30:00 17:30;2026-03-02 00:00:00 16:00;",
		`{{ GetCSTtime "" }} {{ GetTime 1772386200000 }} {{ GetTime "1772386200" "15:04" }}`:                                                   "2026-03-02 02:00:00 2026-03-02T01:30:00 01:30",
		`{{ range .alerts }}{{ SplitString .labels.instance 0 -5 }} {{ SplitString .labels.instance 3 99 }};{{ end }}`:                         "db-1 1:9100;db-2 2:9100;",
		`{{ "a<b_c" | markdown | html }} {{ "<b>" | safeHtml }} {{ .ExternalURL | safeUrl }} {{ urlUnescape "a%20b" }} {{ urlUnescape "9%" }}`: "a<b_c <b> https://am.example a b 9%",
		`{{ base64encode "a?>" }} {{ base64decode "YT8-" }}`:                                                                                   "YT8- a?>",
		"{{ define \"ops.title\" }}{{ .Status }}{{ end }}\n":                                                                                   "firing",
		`{{ range .Alerts }}{{ since .StartsAt | humanizeDuration }};{{ end }}`:                                                                "30m;2h;",
		`{{ range .Alerts }}{{ .Labels.Status }}{{ .Labels.Instance }}{{ .STATUS }}{{ .status.Year }}{{ end }}`:                                "own",
	} {
		if got, err := renderText(text, alertGroup); got != expected || err != nil {
			t.Errorf("%s\n got %q, %v\nexpected %q", text, got, err, expected)
		}
	}
}

func TestSyntaxErrorsIncludeHint(t *testing.T) {
	for text, hint := range map[string]string{
		`{{.labels.app-name}}`:              `index .labels "app-name"`,
		`{{.alerts[0].status}}`:             `(index .alerts 0).status`,
		`{{.alerts.0.status}}`:              `(index .alerts 0).status`,
		`{{if .status == "firing"}}{{end}}`: `eq .status "firing"`,
		`{{if .stock < 3}}{{end}}`:          `lt .stock 3`,
		`{{ticker}}`:                        "a field begins with a dot",
		`{{humanize1024 .value}}`:           "write bytes",
		`{{$labels.instance}}`:              ".Labels",
	} {
		if _, err := renderText(text, alertGroup); err == nil || !strings.Contains(err.Error(), hint) {
			t.Errorf("%s: got %v, expected advice on %s", text, err, hint)
		}
	}
}

func TestSeveralDefineBlocksNeedAnEntryPoint(t *testing.T) {
	m, err := template.CompileMessage(template.Spec{Content: `{{define "title"}}a{{end}} {{define "text"}}b{{end}}`}, shanghai)
	if err != nil {
		t.Fatal(err)
	}
	_, renderErr := m.Render(fields.NewSet(newEvent(alertGroup)))
	for _, err := range []error{m.CheckEntryPoints(), renderErr} {
		if err == nil || !strings.Contains(err.Error(), `["text" "title"]`) {
			t.Errorf("got %v, expected an error that lists the blocks", err)
		}
	}
}

func TestSafeHelpersNeverEnableScriptLinksOrMarkdown(t *testing.T) {
	set := fields.NewSet(newEvent(`{"url":"javascript:alert(1)","note":"<b>x</b>"}`))
	html, _ := template.CompileMessage(template.Spec{Format: message.HTML, Content: `<a href="{{safeUrl .url}}">{{safeHtml .note}}{{.note | markdown | html}}`}, nil)
	if got, err := html.Render(set); got.Text != `<a href="#"><b>x</b>&lt;b&gt;x&lt;/b&gt;` {
		t.Errorf("HTML: got %q, %v", got.Text, err)
	}
	markdown, _ := template.CompileMessage(template.Spec{Content: `{{safeHtml .note}} {{.note | html}}`}, nil)
	if got, err := markdown.Render(set); got.Text != "<b>x</b> <b>x</b>" || len(got.Spans) != 2 {
		t.Errorf("Markdown: got %+v, %v; expected each value as a literal span, without entities", got, err)
	}
}
