package catalogview

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/tui/form"
)

// editRule opens the form of a rule. If eventID is set, the form suggests that event's fields.
func (d Dependencies) editRule(rule *catalog.Rule, eventID string) tea.Cmd {
	if rule.ID == 0 && rule.Name == "" {
		d.prefillRule(rule)
	}
	s := &suggestions{Dependencies: d, eventID: eventID}
	e := d.editObject(rule, func(f *form.Form) []form.Field {
		templates := d.Catalog.Options(catalog.Templates)
		return slices.Concat(d.routingFields(s, templates, rule.ID == 0), suppressionFields(s, templates), listIncidentFields(s, f.IsObjectEnabled("incident")))
	})
	if eventID != "" {
		e.Focus("conditions")
	}
	return s.attachTo(e)
}

// prefillRule sets defaults, and selects the source, template and channel where only one exists.
func (d Dependencies) prefillRule(rule *catalog.Rule) {
	if rule.Event == "" {
		rule.Event = "*"
	}
	if names := d.Catalog.UserDefinedNames(catalog.Sources); len(names) == 1 && rule.SourceName == "" {
		rule.SourceName = names[0]
	}
	if source := d.Catalog.Find[*catalog.Source](rule.SourceName); source != nil && source.Preset != "" {
		rule.TemplateName = catalog.PresetPrefix + source.Preset
	} else if names := d.Catalog.UserDefinedNames(catalog.Templates); len(names) == 1 {
		rule.TemplateName = names[0]
	}
	if names := d.Catalog.UserDefinedNames(catalog.Channels); len(names) == 1 {
		rule.Channels = []catalog.RuleChannel{{Name: names[0], Enabled: true}}
	}
}

func (d Dependencies) routingFields(s *suggestions, templates []form.Option, isNew bool) []form.Field {
	return []form.Field{
		{Key: "name", Label: "Name", Placeholder: "source/event", Help: "The rule's name in the log."},
		{Key: "source_name", Label: "Source", Kind: form.Choice, Required: true, Options: d.Catalog.SourceOptions(), Help: "The source whose events the rule matches."},
		{Key: "event", Label: "Event", Required: true, Options: s.events, Help: "An event's name. A * is a wildcard, as in order.*"},
		s.conditionsField("conditions", "Conditions", "All must match. A field is a path such as alerts.0.labels.severity, or Body for the raw text."),
		{Key: "template_name", Label: "Template", Kind: form.Choice, Options: templates, Help: "The template that renders the message. Those named preset: are built in."},
		{Key: "channels", Label: "Channels", Kind: form.Rows, Required: isNew, Help: "The destinations of the message.", Columns: []form.Field{
			{Key: "name", Label: "Channel", Kind: form.Choice, Placeholder: "+ add a channel", Weight: 7, Options: d.Catalog.Options(catalog.Channels)},
			{Key: "enabled", Label: "On", Kind: form.Toggle, Weight: 2, Default: form.FormatValue(true)},
			{Key: "template_name", Label: "Template", Kind: form.Choice, Placeholder: "the rule's", Weight: 5, Options: templates, Help: "Another template for just this channel. Backspace clears it."},
			{Key: "to", Label: "To", Placeholder: "its own", Weight: 6, Help: "Recipients, or people to mention, in place of the channel's own. It is a template, such as {{.email}}, contact:{{.user}}, tag:vip or schedule:ops."},
			{Key: "quiet_hours", Label: "Quiet", Placeholder: "the rule's", Weight: 5, Parse: parseQuietHours, Format: formatQuietHours, Help: "Quiet hours for just this channel, such as 21:00-08:00, or 21:00-08:00 on sat,sun in Asia/Shanghai."},
		}},
		{Key: "enabled", Label: "Enabled", Kind: form.Toggle},
		{Key: "otherwise", Label: "Catch-all", Kind: form.Toggle, Help: "Fire only when no other rule's event and conditions match."},
		{Key: "priority", Label: "Priority", Kind: form.Choice, Options: form.Options("high", "normal", "low"), Placeholder: "normal", Help: "A higher priority leaves a channel's queue first."},
		{Key: "contact", Label: "Contact", Placeholder: "e.g. merchant-{{.merchant}}", Help: "The contact that the event is about. It is .Contact in templates and conditions, and the default recipient."},
		{Key: "category", Label: "Category", Placeholder: "e.g. stock-alerts", Help: "Recipients can opt out of a category, with a link in their messages. It requires the setting server.public_url."},
		{Key: "ref", Label: "Ref", Placeholder: "e.g. {{.order_id}}", Help: "A business ID that is stored on log records and can be searched."},
	}
}

func suppressionFields(s *suggestions, templates []form.Option) []form.Field {
	return []form.Field{
		{Kind: form.Section, Label: "Dedupe", Help: "one message per key in each window"},
		{Key: "dedupe.key", Label: "Key", Placeholder: "e.g. {{.host}}/{{.check}}", Help: "Events for which this template renders the same text are duplicates."},
		{Key: "dedupe.window", Label: "Window", Placeholder: "e.g. 30m", Help: "How long duplicates are suppressed."},
		{Key: "dedupe.state", Label: "State", Placeholder: "e.g. {{.status}}", Help: "An event is always sent if this value has changed, so a recovery is never suppressed."},

		{Kind: form.Section, Label: "Caps", Help: "limit the number of events"},
		{Key: "caps", Label: "Caps", Kind: form.Rows, Columns: []form.Field{
			{Key: "limit", Label: "Limit", Placeholder: "+ add a limit", Weight: 4, Help: "A number, or a template that gives one."},
			{Key: "per", Label: "Per", Weight: 2, Default: "day", Help: "The word day for the calendar day, or a sliding window such as 1h."},
			{Key: "key", Label: "For each", Placeholder: "all events", Weight: 5, Help: "Each value of this template is counted separately, such as {{.merchant}}."},
			{Key: "name", Label: "Shared as", Weight: 3, Help: "Caps with the same name share one counter, across rules."},
		}},

		{Kind: form.Section, Label: "Delay", Help: "send later, unless another event cancels it"},
		{Key: "delay.duration", Label: "Duration", Placeholder: "e.g. 24h", Help: "How long after the event the message is sent, up to 366d."},
		{Key: "delay.until", Label: "Until", Placeholder: "e.g. {{.due_at}}", Help: "A template that renders the time to send at, in place of a duration."},
		{Key: "delay.key", Label: "Key", Placeholder: "e.g. {{.cart_id}}", Help: "Each value of this template has at most one waiting delay."},
		// Not a Toggle, whose false would keep an otherwise empty delay in the document.
		{Key: "delay.restart", Label: "Restart", Kind: form.Choice, Placeholder: "no", Options: form.Options("yes"), Parse: form.ParseBool, Help: "A repeat of the key replaces the waiting message. Backspace clears it."},
		{Key: "delay.cancel_events", Label: "Cancel on", Placeholder: "e.g. order.paid", Parse: form.ParseList, Help: "Events of the same source that cancel the delay of their key."},

		{Kind: form.Section, Label: "Digest", Help: "combine events into one message"},
		{Key: "digest.window", Label: "Window", Placeholder: "e.g. 5m", Help: "How long events are collected."},
		{Key: "digest.key", Label: "For each", Placeholder: "e.g. {{.team}}", Help: "Each value of this template gets a separate digest."},
		{Key: "digest.template_name", Label: "Template", Kind: form.Choice, Placeholder: "a plain list", Options: templates, Help: "It gets .Events and .Count. Backspace clears it."},

		{Kind: form.Section, Label: "Quiet hours", Help: "schedule messages for the end of the period"},
		{Key: "quiet_hours.from", Label: "From", Placeholder: "e.g. 22:00"},
		{Key: "quiet_hours.to", Label: "To", Placeholder: "e.g. 08:00"},
		{Key: "quiet_hours.days", Label: "Days", Placeholder: "every day", Parse: form.ParseList, Help: "The days on which they start, such as: sat, sun."},
		{Key: "quiet_hours.timezone", Label: "Time zone", Placeholder: "the recipient's, else " + s.Identity().Timezone, Help: "Such as Asia/Shanghai, or a template that renders one."},

		{Kind: form.Section, Label: "Bypass", Help: "events that skip caps, delay, digest and quiet hours"},
		s.conditionsField("bypass", "When", "All must match, such as: severity eq critical."),
	}
}
