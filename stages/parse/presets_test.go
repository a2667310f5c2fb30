package parse_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/preset"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/expr/template"
	"github.com/tidings/tidings/internal/message"
)

const payloadDirectory = "../../../shared/payloads"

func readPayload(t testing.TB, name string) string {
	t.Helper()
	body, err := os.ReadFile(filepath.Join(payloadDirectory, name))
	if err != nil {
		t.Skip("no sample payloads:", err)
	}
	return string(body)
}

// renderPreset renders a parsed event with a preset's own template.
func renderPreset(t testing.TB, sender string, event *message.Event) message.Content {
	t.Helper()
	p, _ := preset.FindByName(sender)
	compiled, err := template.CompileMessage(p.Template.Spec(), utc)
	if err != nil {
		t.Fatal(err)
	}
	content, err := compiled.Render(fields.NewSet(event))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

type sample struct {
	sender, header, body string // the body, or the name of its file
	name, expectedText   string
}

const mixedGroup = `{"status":"firing","groupLabels":{"site":"0b5c1f3e"},"alerts":[{"status":"resolved","labels":{"alertname":"Old","severity":"disaster"}},
	{"status":"firing","labels":{"alertname":"Lag","severity":"warning"}},{"status":"firing","labels":{"alertname":"Down","severity":"critical"}}]}`

var samples = []sample{
	{"alertmanager", "", "firing-dingtalk-demo.json", "firing", "### 🔥 Firing: something_happened (warning), 2 alerts\n"},
	{"alertmanager", "", "firing-target-down.json", "firing", "**example-1** · Since 2020-05-21 02:58:07"},
	{"alertmanager", "", "v4-alerta.json", "firing", "No things for over 10 minutes"},
	{"alertmanager", "", `{"status":"firing","groupLabels":{"job":"db"},"truncatedAlerts":3,"alerts":[
		{"status":"resolved","labels":{"alertname":"Lag","instance":"b"},"startsAt":"2026-01-01T00:00:00Z","endsAt":"2026-01-01T01:05:00Z"},
		{"status":"firing","labels":{"alertname":"Down","instance":"a","severity":"page"},"annotations":{"summary":"No answer","runbook_url":"https://wiki.example/down"},"startsAt":"2026-01-01T00:00:00Z"}]}`,
		"firing", "✅ **Lag on b** · Resolved 2026-01-01 01:05:00 after 1h 5m\n\n… and 3 more"},
	{"alertmanager", "", `{"status":"firing","commonAnnotations":{"title":"Disk full"},"alerts":[{"status":"firing","annotations":{"title":"Disk full","value":"97%"}}]}`,
		"firing", "\ntitle: Disk full\n\nFiring\nvalue: 97%"},
	{"grafana", "", `{"status":"firing","alerts":[{"status":"resolved"},{"status":"firing","annotations":{"Error":"no route","__orgId__":"1"}}]}`,
		"firing", ", 1 of 2 alerts\n\n🔥 **firing**\nError: no route\nSince"},
	{"grafana", "", "legacy-alerting.json", "firing", "- user = 97.0076 on zeta.domain"},
	{"grafana", "", "unified-resolved.json", "resolved", "Resolved 2024-03-15 02:42:00 after 14m"},
	{"grafana", "", "v11-firing-big-value.json", "firing", "A=2473545728"},
	{"github", "x-github-event: ping", "ping.json", "ping", "Octocoders/Hello-World: webhook connected"},
	{"github", "x-github-event: pull_request", "pull_request.opened.with-null-body.json", "pull_request.opened", "Codertocat opened pull request #2"},
	{"github", "x-github-event: push", "push.with-new-branch.json", "push", "pushed 1 commit to master\n- `6113728` Initial commit"},
	{"github", "x-github-event: workflow_run", "workflow_run.completed.json", "workflow_run.completed", "✅ test #163 success on master"},
	{"github", "x-github-event: issue_comment", `{"action":"created","issue":{"number":7,"title":"Crash"},"comment":{"body":"Same here"},"sender":{"login":"u1"}}`,
		"issue_comment.created", "u1 commented on issue #7\n**Crash**\n\nSame here"},
	{"github", "x-github-event: merge_group", `{"action":"checks_requested","repository":{"full_name":"o/r"},"sender":{"login":"u1"}}`,
		"merge_group.checks_requested", "o/r: merge group checks requested by u1"},
	{"github", "x-github-event: deployment_status", `{"action":"created","deployment":{"environment":"prod"},"deployment_status":{"state":"failure"},"workflow_run":{"status":"in_progress"}}`,
		"deployment_status.created", "❌ deployment to prod: failure"},
	{"github", "x-github-event: deployment", `{"action":"created","deployment":{"environment":"prod","ref":"main"},"workflow_run":{"status":"queued"},"sender":{"login":"u1"}}`,
		"deployment.created", "u1 deploys main to prod"},
	{"gitlab", "x-gitlab-event: Merge Request Hook", "merge-request.json", "merge_request", "Administrator opened merge request !1"},
	{"gitlab", "x-gitlab-event: Pipeline Hook", "pipeline.json", "pipeline", "✅ pipeline #31 success on master"},
	{"gitlab", "x-gitlab-event: Push Hook", "push.json", "push", "pushed 4 commits to master"},
	{"gitlab", "x-gitlab-event: System Hook", `{"event_name":"project_create","name":"Shop","path_with_namespace":"g/shop"}`, "project_create", "g/shop: project create"},
	{"gitea", "x-gitea-event: pull_request", "pull-request.json", "pull_request.opened", "example2 opened pull request #2"},
	{"gitea", "x-gitea-event: push", "push.json", "push", "example pushed 1 commit to master"},
	{"sentry", "sentry-hook-resource: issue", "issue-created.json", "issue.created", "Info: A simple message-based issue."},
	{"sentry", "sentry-hook-resource: metric_alert", `{"action":"critical","data":{"metric_alert":{"id":1},"description_title":"Critical: errors","description_text":"120 events in 10 minutes"}}`,
		"metric_alert.critical", "🔥 Critical: errors\n120 events"},
	{"sentry", "sentry-hook-resource: installation", `{"action":"created","data":{"installation":{}},"actor":{"name":"u1"}}`, "installation.created", "Sentry: installation created by u1"},
	{"uptime-kuma", "", `{"heartbeat":{"status":0,"time":"2026-03-01 09:30:00.123","msg":"timeout"},"monitor":{"name":"Shop","url":"https://shop.example"},"msg":"x"}`,
		"down", "🔴 Shop is down\ntimeout\nTarget: https://shop.example\nAt 2026-03-01 09:30:00"},
	{"uptime-kuma", "", `{"heartbeat":null,"monitor":null,"msg":"Hook Testing"}`, "test", "Uptime Kuma: Hook Testing"},
	{"tradingview", "", "BTCUSD crossing 70,000", "default", "📈 BTCUSD crossing 70,000"},
	{"tradingview", "", `{"ticker":"BTCUSD","action":"buy","price":70000.10,"interval":"60","passphrase":"CANARY"}`, "default", "BTCUSD buy at 70000.10"},
	{"cloudevents", "", "base64-data.json", "com.example.someevent", `{ "xyz": 123 }`},
	{"cloudevents", "", "number-data.json", "com.example.someevent", "\n1.5"},
	{"cloudevents", "", "object-data.json", "com.example.someevent", "- appinfoB: 123"},
	{"standard-webhooks", "", `{"type":"invoice.paid","timestamp":"2026-03-01T09:30:00Z","data":{"id":"in_1","total":12.50}}`, "invoice.paid", "- total: 12.50"},
	{"alertmanager", "", mixedGroup, "firing", "### 🔥 Firing: Lag, Down (critical), 2 of 3 alerts\n"},
	{"grafana", "", mixedGroup, "firing", "### 🔥 Firing: Lag, Down (critical), 2 of 3 alerts\n"},
	{"alertmanager", "", `[{"labels":{"alertname":"DiskFull"}}]`, "firing", "Firing: DiskFull"},
	{"uptime-kuma", "", `{"msg":"[Shop][https://shop.example] server certificate shop will expire in 7 days"}`, "expiring", "⚠️ Uptime Kuma: [Shop]"},
	{"uptime-kuma", "", `{"heartbeat":"{\"status\":1}","monitor":"{\"name\":\"Shop\"}","msg":"up"}`, "up", "Shop is up"},
	{"gitea", "x-gitea-event: pull_request_rejected", `{"action":"reviewed","pull_request":{"number":2,"title":"T"},"review":{"type":"pull_request_review_rejected","content":"No"},"sender":{"login":"u1"}}`,
		"pull_request_rejected.reviewed", "u1 requested changes to pull request #2"},
	{"github", "x-github-event: check_suite", `{"action":"rerequested","check_suite":{"conclusion":"success","app":{"name":"CI"}},"sender":{"login":"u1"}}`, "check_suite.rerequested", "u1 asked CI to run again"},
	{"github", "x-github-event: pull_request_review", `{"action":"dismissed","pull_request":{"number":2},"review":{"state":"approved"},"sender":{"login":"u1"}}`,
		"pull_request_review.dismissed", "u1 dismissed a review of pull request #2"},
	{"harbor", "", `{"type":"SCANNING_COMPLETED","occur_at":1772386200,"operator":"auto","event_data":{"repository":{"repo_full_name":"shop/api"},"resources":[{"resource_url":"registry.example/shop/api:1",
		"scan_overview":{"application/vnd.security.vulnerability.report; version=1.1":{"severity":"High","summary":{"total":3,"fixable":2,"summary":{"High":1,"Low":2}}}}}]}}`,
		"SCANNING_COMPLETED", "🔍 Scanned: shop/api\n- registry.example/shop/api:1, severity High, 3 vulnerabilities (2 fixable): High=1, Low=2\nBy auto at 2026-03-01 17:30:00"},
	{"aws-sns", "", `{"Type":"Notification","TopicArn":"arn:aws:sns:eu-west-1:1:ops","Message":"{\"AlarmName\":\"CPU\",\"NewStateValue\":\"ALARM\",\"Type\":\"x\",\"StateChangeTime\":\"2026-03-01T17:30:00.000+0000\"}"}`,
		"firing", "🔥 Firing: CPU\nAt 2026-03-01 17:30:00"},
	{"aws-sns", "", `{"Type":"Notification","TopicArn":"arn:aws:sns:eu-west-1:1:ops","Message":"Backup done"}`, "notification", "### ops\nBackup done"},
	{"aws-sns", "", `{"Type":"SubscriptionConfirmation","TopicArn":"t","SubscribeURL":"https://sns.example/?Action=ConfirmSubscription&Token=1"}`,
		"subscription", "(https://sns.example/?Action=ConfirmSubscription&Token=1)"},
	{"aliyun-cloudmonitor", "", `{"alertName":"CPU","alertState":"ALERT","triggerLevel":"WARN","instanceName":"db-1","metricName":"cpu_total","curValue":"97.4"}`,
		"firing", "🔥 Firing: CPU (warn)\nInstance: db-1\ncpu_total is 97.4"},
	{"zabbix", "", `{"event_value":"0","event_update_status":"0","event_name":"Disk full","event_severity":"High","host_name":"db-1","event_update_user":"{USER.FULLNAME}","event_opdata":"*UNKNOWN*","event_tags":"team:db"}`,
		"resolved", "✅ Resolved: Disk full (high)\nHost: db-1\nTags: team:db"},
	{"zabbix", "", `{"event_value":"1","event_update_status":"1","event_name":"Disk full","event_update_message":"On it"}`, "updated", "Update: On it"},
	{"slack", "", `{"text":"*Build* <https://ci.example/1|#1> failed &amp; <!here>","attachments":[{"title":"api","fields":[{"title":"Branch","value":"main"}]}]}`,
		"default", "Build #1 (https://ci.example/1) failed & @here\n**api**\nBranch: main"},
	{"slack", "", `{"text":"fallback","blocks":[{"type":"header","text":{"text":"Deploy"}},{"type":"section","fields":[{"text":"Env: prod"}]},
		{"type":"context","elements":[{"type":"mrkdwn","text":"by u1"}]},{"type":"actions","elements":[{"type":"button","text":{"text":"Logs"},"url":"https://ci.example/2"}]}]}`,
		"default", "### Deploy\nEnv: prod\nby u1\n[Logs](https://ci.example/2)"},
	{"standard-webhooks", "", `{"type":"ping"}`, "ping", "### ping"},
}

func TestPresetsNameAndRenderSamples(t *testing.T) {
	for _, s := range samples {
		t.Run(s.sender+"/"+s.name, func(t *testing.T) {
			if strings.HasSuffix(s.body, ".json") {
				s.body = readPayload(t, s.sender+"/"+s.body)
			}
			name, value, _ := strings.Cut(s.header, ": ")
			event := parseSingleEvent(t, catalog.Source{Preset: s.sender}, message.Event{Payload: []byte(s.body), Headers: map[string]string{name: value}})
			content := renderPreset(t, s.sender, event)
			t.Logf("\n%s\n→ %s", content.Text, content.Link)
			if event.Name != s.name || !strings.Contains(content.Text, s.expectedText) || strings.Contains(content.Text, "CANARY") {
				t.Errorf("event %q, expected %q with a message that contains %q", event.Name, s.name, s.expectedText)
			}
		})
	}
}

// A sender may add kinds of event at any time, so no body may fail to render or render blank.
func TestPresetsRenderAnyBody(t *testing.T) {
	bodies := []string{`{}`, `[]`, `[1]`, `7`, `"x"`, `null`, `{"data":3,"action":{},"status":[],"alerts":{}}`, `{"alerts":[null,1]}`}
	for _, s := range samples {
		if strings.HasPrefix(s.body, "{") {
			bodies = append(bodies, s.body)
		}
	}
	for _, p := range preset.All {
		for _, body := range bodies {
			for _, event := range runParse(t, catalog.Source{Preset: p.Name}, message.Event{Payload: []byte(body)}).Parsed {
				if text := renderPreset(t, p.Name, event).Text; strings.Trim(text, "# \n") == "" {
					t.Errorf("%s renders %s as %q", p.Name, body, text)
				}
			}
		}
	}
}

func buildAlertGroup(alerts, padding int) []byte {
	alert := `{"status":"firing","labels":{"alertname":"Disk","instance":"db-%d"},"annotations":{"description":"%s"},"startsAt":"2026-03-01T17:30:00Z"}`
	list := make([]string, alerts)
	for i := range list {
		list[i] = fmt.Sprintf(alert, i, strings.Repeat("x", padding))
	}
	return []byte(`{"status":"firing","commonLabels":{"alertname":"Disk"},"alerts":[` + strings.Join(list, ",") + `]}`)
}

func TestPresetsRenderLargeAlertGroup(t *testing.T) {
	for _, sender := range []string{"alertmanager", "grafana"} {
		event := parseSingleEvent(t, catalog.Source{Preset: sender}, message.Event{Payload: buildAlertGroup(10_000, 250)})
		if text := renderPreset(t, sender, event).Text; !strings.Contains(text, "10000 alerts") || !strings.HasSuffix(text, "and 9900 more") {
			t.Errorf("%s: the message does not account for every alert: %.80q", sender, text)
		}
	}
}

func TestParseEventUnwrapsJSONFormField(t *testing.T) {
	github := parseSingleEvent(t, catalog.Source{Preset: "github"}, message.Event{
		ContentType: urlencoded, Headers: map[string]string{"x-github-event": "issues"},
		Payload: []byte("payload=" + url.QueryEscape(`{"action":"opened","n":1}`)),
	})
	assertEvent(t, github, "issues.opened", `{"action":"opened","n":1}`)

	kuma := parseSingleEvent(t, catalog.Source{Preset: "uptime-kuma"}, message.Event{
		ContentType: "multipart/form-data; boundary=B",
		Payload:     []byte("--B\r\nContent-Disposition: form-data; name=\"data\"\r\n\r\n{\"heartbeat\":{\"status\":1}}\r\n--B--\r\n"),
	})
	assertEvent(t, kuma, "up", `{"heartbeat":{"status":1}}`)
}

func TestCloudEventModes(t *testing.T) {
	source := catalog.Source{Preset: "cloudevents"}
	binary := parseSingleEvent(t, source, message.Event{
		Payload: []byte(`{"sku":"a"}`), Headers: map[string]string{"ce-type": "stock.low", "ce-id": "1", "ce-source": "/my%20shop"},
	})
	assertEvent(t, binary, "stock.low", `{"id":"1","source":"/my shop","type":"stock.low","data":{"sku":"a"},"sku":"a"}`)

	text := parseSingleEvent(t, source, message.Event{Payload: []byte("hello"), Headers: map[string]string{"ce-type": "note"}})
	assertEvent(t, text, "note", `{"type":"note","data":"hello"}`)

	const first, second = `{"type":"a","id":"1","source":"/x"}`, `{"type":"b","id":"1","source":"/y"}`
	single := parseSingleEvent(t, source, message.Event{Payload: []byte(first)})
	batch := runParse(t, source, message.Event{Payload: []byte("[" + first + "," + second + "]")}).Parsed
	assertEvent(t, batch[0], "a", first)
	assertEvent(t, batch[1], "b", second)
	if single.IdempotencyKey == "" || batch[0].IdempotencyKey != single.IdempotencyKey || batch[1].IdempotencyKey == single.IdempotencyKey {
		t.Errorf("delivery ids: %q alone, %q and %q in a batch", single.IdempotencyKey, batch[0].IdempotencyKey, batch[1].IdempotencyKey)
	}
	if replay := parseSingleEvent(t, source, message.Event{Payload: []byte(first), ReplayOf: "e"}); replay.IdempotencyKey != "" {
		t.Error("a replay would be a duplicate of its original")
	}
}
