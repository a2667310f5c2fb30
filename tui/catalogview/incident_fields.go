package catalogview

import (
	"errors"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/format"
)

// listIncidentFields returns the section of a rule's form for its incident. The settings are hidden unless isEnabled.
func listIncidentFields(s *suggestions, isEnabled bool) []form.Field {
	settings := []form.Field{
		{Key: "incident.escalation_policy", Label: "Escalation", Kind: form.Choice, Placeholder: "none", Options: s.Catalog.Options(catalog.EscalationPolicies), Help: "Its steps run until someone acknowledges. Backspace clears it."},
		{Key: "incident.alert_key", Label: "Alert key", Placeholder: "the preset's, or e.g. {{.host}}", Help: "Events for which this template renders the same text are one alert."},
		s.conditionsField("incident.resolve_when", "Resolve when", "An event that matches all of them resolves its alert. With none, the source's preset decides."),
		{Key: "incident.group_by", Label: "Group by", Placeholder: "one incident per alert", Parse: form.ParseList, Help: "Alerts with the same values in these fields share an incident, such as: labels.alertname, labels.cluster."},
		{Key: "incident.group_wait", Label: "First wait", Placeholder: "30s if grouped", Help: "The wait from the first alert to the first notification."},
		{Key: "incident.group_interval", Label: "Update every", Placeholder: "5m if grouped", Help: "How often alerts that join or resolve are notified."},
		{Key: "incident.repeat_interval", Label: "Remind every", Placeholder: "4h", Help: "The wait from the last notification to a reminder."},
		{Key: "incident.resolve_delay", Label: "Flap delay", Placeholder: "none", Help: "A recovery counts only if the alert does not fire again for this long."},
		{Key: "incident.resolve_timeout", Label: "Expire after", Placeholder: "never", Help: "An alert that is not repeated for this long resolves."},
		{Key: "incident.ack_timeout", Label: "Ack timeout", Placeholder: "never", Help: "An acknowledgement lapses after this long."},
		{Key: "incident.send_resolved", Label: "Recoveries", Kind: form.Choice, Placeholder: "yes", Options: form.Options("yes", "no"), Parse: form.ParseBool, Help: "Whether recoveries are notified."},
		{Key: "incident.inhibited_by", Label: "Inhibited by", Placeholder: "nothing", Format: formatInhibitions, Parse: rejectInhibitionEdit, Help: "Keep it or clear it. To change it, use a catalog file or the API."},
	}
	for i := range settings {
		settings[i].Hidden = !isEnabled
	}
	return append([]form.Field{
		{Kind: form.Section, Label: "Incident", Help: "track alerts, to acknowledge and escalate them"},
		{Key: "incident", Label: "Incidents", Kind: form.Toggle, EnablesObject: true, Help: "It excludes dedupe, delay and digest. Use the template preset:incident."},
	}, settings...)
}

func formatInhibitions(value any) string {
	inhibitions, _ := value.([]any)
	return format.Count(len(inhibitions), "inhibition")
}

func rejectInhibitionEdit(string) (any, error) {
	return nil, errors.New("can only be kept or cleared here; use a catalog file or the API to change it")
}
