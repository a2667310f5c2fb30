package dryrun

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/message"
)

const alertFormat = `alert_key: "{{.name}}", resolve_when: [{field: ok, op: eq, value: true}]`

// formatPolicy returns a list to append to recipientCatalog, with the policy p.
func formatPolicy(steps ...string) string {
	return "escalation_policies: [{name: p, steps: [{" + strings.Join(steps, "}, {") + "}]}]\n"
}

func TestEscalationFollowsTheScheduleAndTellsEachPersonOnce(t *testing.T) {
	policy := formatPolicy(`after: 0s, channels: [{name: sms, to: "schedule:db"}]`, `after: 13h, channels: [{name: sms, to: "schedule:db"}]`,
		`after: 1m, channels: [{name: sms, to: "contact:anna"}]`, `after: 1h, channels: [mail]`)
	runRecipientSteps(t, policy, `template_name: "preset:incident", channels: [chat], incident: {escalation_policy: p, `+alertFormat+`}`,
		`body: {name: disk}, expect: {channels: [chat, sms], to: "+4915100000042", contains: "Firing: disk"}`,
		`after: 13h, expect: {channels: [chat, sms], to: "+8613800000000", contains: Escalation step 2}`,
		`after: 1m, expect: {count: 1, to: "+4915100000042"}`,
		`acknowledge: wei, expect: {channels: chat, contains: Acknowledged by wei}`,
		`after: 2d, expect: {channels: []}`,
		`resolve: anna, incident: disk, expect: {count: 3, to: ["+4915100000042", "+8613800000000"], contains: Resolved by anna}`,
	)
}

func TestStepWithoutAReachableRecipientIsSkippedAtOnce(t *testing.T) {
	policy := formatPolicy(`after: 0s, channels: [{name: sms, to: "contact:jo"}]`, `after: 1h, channels: [{name: sms, to: "contact:wei"}]`)
	runRecipientSteps(t, policy, `template_name: "preset:incident", channels: [], incident: {escalation_policy: p, `+alertFormat+`}`,
		`body: {name: disk}, expect: {count: 1, to: "+8613800000000"}`,
		`body: {name: disk, ok: true}, expect: {status: failed, count: 0}`,
	)
}

func TestRecipientGetsOnlyTheLatestStateAfterQuietHours(t *testing.T) {
	// At 12:00 UTC it is 20:00 for wei, and 13:00 for anna.
	rule := `template_name: "preset:incident", channels: [{name: sms, to: "contact:wei,contact:anna"}], quiet_hours: {from: "19:00", to: "22:00"}, ` +
		`incident: {group_by: [team], group_wait: 0s, group_interval: 0s, ` + alertFormat + `}`
	runRecipientSteps(t, "", rule,
		`body: {name: disk, team: db}, expect: {to: "+4915100000042"}`,
		`after: 1m, body: {name: load, team: db}, expect: {to: "+4915100000042"}`,
		`after: 1m, body: {name: brief, team: web}`,
		`after: 1m, body: {name: brief, ok: true}, expect: {to: "+4915100000042", contains: Resolved}`,
		`after: 2h, expect: {count: 1, to: "+8613800000000", contains: [disk, load], not_contains: brief}`,
	)
}

func TestPresetsIdentifyAndResolveAlerts(t *testing.T) {
	for preset, bodies := range map[string][2]string{
		"alertmanager, split: alerts": {`{status: firing, alerts: [{status: firing, labels: {alertname: A}}]}`, `{status: firing, alerts: [{status: resolved, labels: {alertname: A}}]}`},
		"grafana, split: alerts":      {`{alerts: [{status: firing, fingerprint: f, labels: {alertname: A}}]}`, `{alerts: [{status: resolved, fingerprint: f}]}`},
		"uptime-kuma":                 {`{monitor: {id: 1, name: A}, heartbeat: {status: 0}}`, `{monitor: {id: 1, name: A}, heartbeat: {status: 1}}`},
		"sentry":                      {`{action: created, data: {issue: {id: "7", title: A}}}`, `{action: resolved, data: {issue: {id: "7"}}}`},
		"aws-sns":                     {`{AlarmName: A, NewStateValue: ALARM}`, `{AlarmName: A, NewStateValue: OK}`},
		"aliyun-cloudmonitor":         {`{alertName: A, dimensions: d, alertState: ALERT}`, `{alertName: A, dimensions: d, alertState: OK}`},
		"zabbix":                      {`{event_id: "5", event_name: A, event_value: "1"}`, `{event_id: "5", event_value: "0"}`},
	} {
		results, err := runFile(t, fmt.Sprintf(`
sources: [{name: s, preset: %s}]
channels: [{name: ops, type: log}]
rules: [{source_name: s, event: "*", template_name: "preset:incident", channels: [ops], incident: {}}]
tests: [{steps: [{source: s, body: %s, expect: {contains: "Firing: A"}}, {source: s, body: %s, expect: {contains: "Resolved: A"}}]}]`, preset, bodies[0], bodies[1]))
		if err != nil || results[0].Failure != nil {
			t.Errorf("preset %s: %v, %+v", preset, err, results)
		}
	}
}

func TestInvalidIncidentNamesTheField(t *testing.T) {
	for rule, expected := range map[string]string{
		`source_name: plain, incident: {}`:                                        "rules[0].incident.alert_key: is required",
		`source_name: groups, incident: {}`:                                       `sources[1].split: must be "alerts"`,
		`source_name: plain, incident: {alert_key: "{{.a"}`:                       "incident.alert_key",
		`source_name: plain, incident: {alert_key: a, group_by: [a, "{{.b}}"]}`:   "incident.group_by[1]",
		`source_name: plain, incident: {alert_key: a, repeat_interval: 0s}`:       "incident.repeat_interval",
		`source_name: plain, incident: {alert_key: a, inhibited_by: [{}]}`:        "incident.inhibited_by[0].conditions",
		`source_name: plain, incident: {alert_key: a, escalation_policy: absent}`: "incident.escalation_policy",
		`source_name: plain, incident: {alert_key: a}, digest: {window: 1m}`:      "rules[0].digest",
	} {
		_, err := runFile(t, `{sources: [{name: plain}, {name: groups, preset: alertmanager}], rules: [{event: "*", `+rule+`}]}`)
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %q", rule, err, expected)
		}
	}
}

func TestPreviewShowsTheNotificationOfAnAlert(t *testing.T) {
	s := newTestSimulator(t, `{"sources":[{"name":"s"}],"channels":[{"name":"ops","type":"chat"}],"rules":[{"source_name":"s","event":"*",
		"template_name":"preset:incident","channels":["ops"],"incident":{"alert_key":"name","group_by":["team"],"resolve_when":[{"field":"ok","op":"exists"}]}}]}`)
	for body, expected := range map[string]string{`{"name":"disk"}`: "Firing: disk", `{"name":"disk","ok":1}`: "Resolved: disk"} {
		rule := previewSingleEvent(t, s, `{"source_name":"s","body":`+body+`}`).Rules[0]
		if rule.Status != message.Pending || len(rule.Messages) != 1 || !strings.Contains(rule.Messages[0].Title, expected) || len(rule.Messages[0].Missing) > 0 {
			t.Errorf("the preview of %s is %+v, expected one message with %q", body, rule, expected)
		}
	}
}
