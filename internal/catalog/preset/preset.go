// Package preset describes known webhook senders: the location of the event name and delivery ID, the signature scheme,
// and a default message template.
package preset

import (
	"cmp"
	"embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

// Preset describes one webhook sender.
type Preset struct {
	Name        string
	Description string           // the sender's display name
	Template    catalog.Template // named preset:<Name>
	// Headers lists the lower-case headers that the parse stage reads. None is a credential.
	Headers []string
	// RetriesOnly5xx is true if the sender drops an event that is rejected with 429.
	RetriesOnly5xx bool
	// DisablesOnErrors is true if the sender stops calling a URL that keeps responding with errors.
	DisablesOnErrors bool
	// SuccessText, if set, is the response body that the sender's clients expect.
	SuccessText string
	// RetryPeriod is set if a retry has no ID of the first attempt. Within it, an identical body is a retry.
	RetryPeriod time.Duration

	FormField   string // the form field that contains the JSON payload
	PlainText   bool   // non-JSON bodies are accepted
	CloudEvents bool   // attributes may come in headers, and a list is a batch
	// Reshape, if set, returns the fields for a body in one of the sender's other shapes, and otherwise nil.
	Reshape func(data any, now time.Time) any

	eventHeader  string                   // the header with the event name; eventPaths take precedence
	eventPaths   []string                 // body paths of the event name; the first non-empty value is used
	actionPath   string                   // the body path of a suffix, appended to the name after a dot
	eventAliases map[string]string        // maps the sender's status codes to event names
	findName     func(*fields.Set) string // if set, its result takes precedence unless it is empty
	idHeaders    []string                 // headers with the delivery ID; the first non-empty value is used
	link         string                   // the link template
	templateName string                   // the template file, if it differs from Name

	verify      func(request) error       // nil if the sender cannot sign
	checkSecret func(secret string) error // nil if any string is a valid secret
}

// All lists every preset.
var All = loadTemplates([]*Preset{
	{
		Name: "alertmanager", Description: "Prometheus Alertmanager", RetriesOnly5xx: true,
		eventPaths: []string{"status"}, Reshape: wrapAlertList,
		link: `{{or (index .alerts 0).generatorURL .externalURL}}`,
	},
	{
		Name: "grafana", Description: "Grafana alerting",
		eventPaths: []string{"status", "state"}, eventAliases: map[string]string{"alerting": "firing", "ok": "resolved"},
		verify: verifyGrafana,
		link:   `{{with index .alerts 0}}{{or .generatorURL .panelURL}}{{else}}{{.ruleUrl}}{{end}}`,
	},
	{
		Name: "github", Description: "GitHub webhooks", FormField: "payload",
		eventHeader: "x-github-event", actionPath: "action", idHeaders: []string{"x-github-delivery"},
		verify: newHexVerifier("x-hub-signature-256", "sha256="),
		link:   githubLink,
	},
	{
		Name: "gitlab", Description: "GitLab webhooks", DisablesOnErrors: true,
		eventHeader: "x-gitlab-event", eventPaths: []string{"object_kind", "event_name"},
		idHeaders: []string{"idempotency-key", "webhook-id"},
		verify:    verifyGitLab,
		link:      `{{or .object_attributes.url .deployable_url .url .project.web_url .repository.homepage}}`,
	},
	{
		Name: "gitea", Description: "Gitea webhooks", FormField: "payload",
		eventHeader: "x-gitea-event", actionPath: "action", idHeaders: []string{"x-gitea-delivery"},
		verify: verifyGitea,
		link:   githubLink, templateName: "github",
	},
	{
		Name: "sentry", Description: "Sentry integration webhooks", DisablesOnErrors: true, RetryPeriod: 20 * time.Minute,
		eventHeader: "sentry-hook-resource", actionPath: "action",
		verify: newHexVerifier("sentry-hook-signature", ""),
		link:   `{{or .data.issue.web_url .data.issue.permalink .data.event.web_url .data.error.web_url .data.web_url .url}}`,
	},
	{
		Name: "uptime-kuma", Description: "Uptime Kuma monitors", FormField: "data", PlainText: true,
		eventPaths:   []string{"heartbeat.status"},
		eventAliases: map[string]string{"0": "down", "1": "up", "2": "pending", "3": "maintenance"},
		findName:     findKumaNoticeName, Reshape: expandKumaQuery,
		link: `{{.monitor.url}}`,
	},
	{
		Name: "tradingview", Description: "TradingView alerts", RetriesOnly5xx: true, PlainText: true,
		eventPaths: []string{"event"},
	},
	{
		Name: "cloudevents", Description: "CloudEvents, binary or structured", CloudEvents: true,
		Headers:     []string{"ce-specversion", "ce-id", "ce-source", "ce-subject", "ce-time", "ce-dataschema"},
		eventHeader: "ce-type", eventPaths: []string{"type"},
	},
	{
		Name: "standard-webhooks", Description: "Any sender that follows Standard Webhooks", DisablesOnErrors: true,
		eventPaths: []string{"type"}, idHeaders: []string{"webhook-id"},
		verify: verifyStandard, checkSecret: checkStandardSecret,
	},
	{
		Name: "harbor", Description: "Harbor registry webhooks",
		eventPaths: []string{"type"},
	},
	{
		Name: "aws-sns", Description: "Amazon SNS, with CloudWatch alarms", PlainText: true, Reshape: expandSNSMessage,
		eventPaths: []string{"NewStateValue", "Type"}, idHeaders: []string{"x-amz-sns-message-id"},
		eventAliases: map[string]string{
			"ALARM": "firing", "OK": "resolved", "INSUFFICIENT_DATA": "no_data",
			"Notification": "notification", "SubscriptionConfirmation": "subscription", "UnsubscribeConfirmation": "unsubscription",
		},
		link: `{{.SubscribeURL}}`,
	},
	{
		Name: "aliyun-cloudmonitor", Description: "Alibaba Cloud CloudMonitor alert callbacks",
		eventPaths: []string{"alertState"}, eventAliases: map[string]string{"ALERT": "firing", "OK": "resolved", "INSUFFICIENT_DATA": "no_data"},
	},
	{
		Name: "zabbix", Description: "Zabbix, through a webhook media type",
		eventPaths: []string{"event_value"}, eventAliases: map[string]string{"1": "firing", "0": "resolved"}, findName: findZabbixUpdateName,
		link: `{{with url .zabbix_url}}{{trimSuffix "/" .}}/tr_events.php?triggerid={{$.trigger_id}}&eventid={{$.event_id}}{{end}}`,
	},
	{
		Name: "slack", Description: "Anything that posts to a Slack incoming webhook", FormField: "payload", SuccessText: "ok",
		link: `{{(first .attachments).title_link}}`,
	},
})

const githubLink = `{{or .comment.html_url .review.html_url .pull_request.html_url .issue.html_url .discussion.html_url` +
	` .release.html_url .workflow_run.html_url .workflow_job.html_url .check_run.html_url .alert.html_url` +
	` .compare .compare_url .repository.html_url}}`

//go:embed templates
var templates embed.FS

func loadTemplates(presets []*Preset) []*Preset {
	for _, p := range presets {
		content, err := templates.ReadFile("templates/" + cmp.Or(p.templateName, p.Name) + ".tmpl")
		if err != nil {
			panic(err) // the files are embedded
		}
		p.Template = catalog.Template{
			Name:    catalog.PresetPrefix + p.Name,
			Content: strings.TrimSpace(string(content)), Link: p.link, Format: message.Markdown,
		}
		if p.eventHeader != "" {
			p.Headers = append(p.Headers, p.eventHeader)
		}
	}
	return presets
}

// FindByName returns the preset with the given name.
func FindByName(name string) (*Preset, bool) {
	index := slices.IndexFunc(All, func(p *Preset) bool { return p.Name == name })
	if index < 0 {
		return nil, false
	}
	return All[index], true
}

// EventName returns the event name from the headers or the body, or "" if there is none.
func (p *Preset) EventName(set *fields.Set) string {
	if p.findName != nil {
		if name := p.findName(set); name != "" {
			return name
		}
	}
	name := set.Event().Headers[p.eventHeader]
	// In CloudEvents binary mode the body is application data, so its "type" field is not the event name.
	if name == "" || !p.CloudEvents {
		for _, path := range p.eventPaths {
			if value := fields.ToScalarText(set.Lookup(path)); value != "" {
				name = value
				break
			}
		}
	}
	if value, found := p.eventAliases[name]; found {
		return value
	}
	if name != "" && p.actionPath != "" {
		if action := fields.ToScalarText(set.Lookup(p.actionPath)); action != "" {
			return name + "." + action
		}
	}
	return name
}

// DeliveryID returns the ID that identifies a delivery and its retries, or "". header looks up a request header by its
// lower-case name.
func (p *Preset) DeliveryID(header func(string) string, body []byte) string {
	if p.RetryPeriod > 0 {
		return message.Hash(header(p.eventHeader), string(body))
	}
	if p.CloudEvents {
		return CloudEventID(header("ce-source"), header("ce-id"))
	}
	for _, name := range p.idHeaders {
		if id := header(name); id != "" {
			return id
		}
	}
	return ""
}

// CloudEventID returns the delivery id of a CloudEvent, whose own id is unique only within its source.
func CloudEventID(source, id string) string {
	if id == "" {
		return ""
	}
	return message.Hash(source, id)
}

// CheckSecret rejects a secret that Verify cannot use, so that a secret is never silently ignored.
func (p *Preset) CheckSecret(secret string) error {
	switch {
	case secret == "":
		return nil
	case p.verify == nil:
		return fmt.Errorf("%s does not sign its requests: omit secret; the source's API key authenticates requests", p.Name)
	case p.checkSecret != nil:
		return p.checkSecret(secret)
	default:
		return nil
	}
}

// Verify checks that a request was signed with secret. If secret is empty, it accepts every request. header looks up a
// request header by its lower-case name. The error contains no secret.
func (p *Preset) Verify(secret string, header func(string) string, body []byte, now time.Time) error {
	if secret == "" || p.verify == nil {
		return p.CheckSecret(secret)
	}
	return p.verify(request{secret, header, body, now})
}
