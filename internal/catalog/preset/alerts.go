package preset

import (
	_ "embed"
	"strings"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
)

// AlertFormat gives the defaults of a rule's incident for a sender of alerts.
type AlertFormat struct {
	Key         string // the default alert_key
	ResolveWhen []catalog.Condition
	// ListPath is set if one body has several alerts. The source must split it.
	ListPath string
}

var isResolvedEvent = []catalog.Condition{{Field: "Event", Op: "eq", Value: "resolved"}}

// AlertFormats has the formats of the senders that send alerts, by the name of their preset.
var AlertFormats = map[string]AlertFormat{
	"alertmanager": {
		Key: `{{or .fingerprint (pairs .labels)}}`, ListPath: "alerts",
		ResolveWhen: []catalog.Condition{{Field: "status", Op: "eq", Value: "resolved"}},
	},
	"grafana": {
		Key: `{{or .fingerprint .ruleId (pairs .labels)}}`, ListPath: "alerts",
		ResolveWhen: isResolvedEvent,
	},
	"aws-sns":             {Key: `{{or .AlarmArn .AlarmName}}`, ResolveWhen: isResolvedEvent},
	"aliyun-cloudmonitor": {Key: `{{or .ruleId .alertName .name}} {{or .dimensions .resourceId .instanceName}}`, ResolveWhen: isResolvedEvent},
	"zabbix":              {Key: `{{.event_id}}`, ResolveWhen: []catalog.Condition{{Field: "event_value", Op: "eq", Value: 0}}},
	"sentry": {
		Key:         `{{or .data.issue.id .data.event.issue_id .data.metric_alert.id}}`,
		ResolveWhen: []catalog.Condition{{Field: "action", Op: "in", Value: []any{"resolved", "ignored", "archived"}}},
	},
	"uptime-kuma": {
		Key:         `{{or .monitor.id .monitor.name}}`,
		ResolveWhen: []catalog.Condition{{Field: "heartbeat.status", Op: "eq", Value: 1}},
	},
}

// HeartbeatFormat is the format of the events of heartbeats, whatever their source's preset is.
var HeartbeatFormat = AlertFormat{
	Key:         `{{or .fingerprint .heartbeat}}`, // the fingerprint outlasts a rename
	ResolveWhen: []catalog.Condition{{Field: "Event", Op: "eq", Value: "heartbeat.up"}},
}

//go:embed templates/incident.tmpl
var incidentContent string

// incidentTemplate renders the notifications of incidents. It belongs to no sender.
var incidentTemplate = catalog.Template{Name: catalog.PresetPrefix + "incident", Content: strings.TrimSpace(incidentContent), Format: message.Markdown}

// ListTemplates returns every built-in template.
func ListTemplates() []*catalog.Template {
	list := []*catalog.Template{&incidentTemplate, &HeartbeatTemplate}
	for _, p := range All {
		list = append(list, &p.Template)
	}
	return list
}

// FindTemplate returns the built-in template with a name such as preset:grafana, or nil.
func FindTemplate(name string) *catalog.Template {
	for _, template := range ListTemplates() {
		if template.Name == name {
			return template
		}
	}
	return nil
}
