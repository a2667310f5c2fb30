package incidentview

import (
	"context"
	"fmt"
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/screen"
)

// command is an operator's action on incidents.
type command struct {
	key, label, pastTense string
	action                message.IncidentAction
	statuses              []message.IncidentStatus // of the incidents that it applies to
	consequence           string                   // shown in the confirmation
}

var (
	openStatuses = []message.IncidentStatus{message.Firing, message.Acknowledged}

	acknowledge = command{"A", "acknowledge", "Acknowledged", message.Acknowledge, []message.IncidentStatus{message.Firing},
		"Escalation steps and reminders stop."}
	commands = []command{
		acknowledge,
		{"U", "unacknowledge", "Unacknowledged", message.Unacknowledge, []message.IncidentStatus{message.Acknowledged},
			"The escalation restarts from its first step."},
		{"R", "resolve", "Resolved", message.Resolve, openStatuses,
			"This cannot be undone. An alert that fires again opens a new incident."},
		{"z", "silence", "Silenced", message.SilenceIncident, openStatuses,
			"Notifications and escalation steps are muted for " + format.Duration(message.IncidentSilenceDuration) + ". This cannot be undone."},
	}
)

// listIncidentActions returns the key bindings for selected, in the list and in the detail screen. They call reload after a change.
func (t *tab) listIncidentActions(selected []api.Incident, reload func() tea.Cmd) (actions []keys.Action) {
	for _, c := range commands {
		targets := slices.DeleteFunc(slices.Clone(selected), func(i api.Incident) bool { return !slices.Contains(c.statuses, i.Status) })
		actions = append(actions, keys.Bind(c.key, c.label, keys.NeedsResponder, func() tea.Cmd { return t.confirmCommand(c, targets, reload) }).If(len(targets) > 0))
	}
	if len(selected) != 1 {
		return actions
	}
	incident := selected[0]
	return append(actions,
		keys.BindSync("C", "acknowledge with comment", keys.NeedsResponder|keys.HelpOnly, func() { t.openCommentForm(incident, reload) }).If(incident.Status == message.Firing),
		t.Action("m", "messages", 0, screen.ShowLogMsg{Filter: api.Filter{Rule: incident.Rule, Search: incident.ID}}),
		keys.Bind("c", "copy id", keys.HelpOnly, func() tea.Cmd { return t.CopyToClipboard("the incident ID", incident.ID) }),
	)
}

// confirmCommand asks before it runs c, unless c acknowledges a single incident, which is urgent and can be undone.
func (t *tab) confirmCommand(c command, targets []api.Incident, reload func() tea.Cmd) tea.Cmd {
	if c.action == message.Acknowledge && len(targets) == 1 {
		return t.runCommand(c, targets, reload)
	}
	t.Confirm(screen.Confirmation{
		Title: format.Capitalize(c.label) + " " + formatIncidents(targets) + "?", Description: c.consequence,
		OnConfirm: func() tea.Cmd { return t.runCommand(c, targets, reload) },
	})
	return nil
}

func (t *tab) runCommand(c command, targets []api.Incident, reload func() tea.Cmd) tea.Cmd {
	t.table.Unmark()
	return t.RunForEach(targets, func(ctx context.Context, incident api.Incident) (api.Incident, error) {
		return t.Client.UpdateIncident(ctx, incident.ID, c.action, "")
	}, func(updated []api.Incident) (string, tea.Cmd) { return c.formatResult(updated), reload() })
}

func (t *tab) openCommentForm(incident api.Incident, reload func() tea.Cmd) {
	e := t.OpenEditor("Acknowledge "+formatIncidents([]api.Incident{incident}), acknowledge.label, nil, func(*form.Form) []form.Field {
		return []form.Field{{Key: "comment", Label: "Comment", Placeholder: "e.g. restarting the replica", Help: "It goes to the timeline and to the rule's channels."}}
	})
	e.Disposable, e.SubmitOnEnter = true, true
	e.Submit = func() tea.Cmd {
		return e.SubmitWith(func(ctx context.Context, doc screen.Document) (api.Incident, error) {
			return t.Client.UpdateIncident(ctx, incident.ID, acknowledge.action, form.FormatValue(doc["comment"]))
		}, func(updated api.Incident) tea.Cmd {
			t.ShowSuccess(acknowledge.formatResult([]api.Incident{updated}))
			return reload()
		})
	}
}

// formatResult reports what c did, given the states that the server returned.
func (c command) formatResult(updated []api.Incident) string {
	switch first := updated[0]; {
	case len(updated) == 1 && first.Status == message.Resolved && c.action != message.Resolve:
		return formatIncidents(updated) + " had already resolved."
	case c.action != message.SilenceIncident && slices.Contains(c.statuses, first.Status): // the server has not applied it yet
		return "Submitted the request to " + c.label + " " + formatIncidents(updated) + "."
	}
	return c.pastTense + " " + formatIncidents(updated) + "."
}

// formatIncidents returns the title of a single incident, or the count of several.
func formatIncidents(incidents []api.Incident) string {
	if len(incidents) == 1 {
		return fmt.Sprintf("%q", incidents[0].Title)
	}
	return format.Count(len(incidents), "incident")
}
