package incidentview

import (
	"context"
	"fmt"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/screen"
	"github.com/tidings/tidings/tui/style"
)

// maxAlertsShown limits the layout work of each reload. An incident can have 10,000 alerts.
const maxAlertsShown = 200

// detailScreen shows one incident with its timeline and alerts.
type detailScreen struct {
	*screen.Page
	loader   screen.Loader
	incident api.IncidentDetail
}

func (t *tab) openDetail(incident api.Incident) tea.Cmd {
	d := &detailScreen{incident: api.IncidentDetail{Incident: incident}}
	d.Page = screen.NewPage(t.Session, incident.Title, d.writeContent)
	d.ExtraActions = func() []keys.Action {
		return t.listIncidentActions([]api.Incident{d.incident.Incident}, func() tea.Cmd { return tea.Batch(d.reload(), t.reload()) })
	}
	t.Open(d)
	return d.reload()
}

// Actions implements screen.Screen.
func (d *detailScreen) Actions() []keys.Action { return d.ActionsFor(d) }

// Tick implements screen.Ticker.
func (d *detailScreen) Tick() tea.Cmd {
	d.SetContent(d.writeContent) // updates the relative times and the loader's error
	if !d.loader.IsDue() {
		return nil
	}
	return d.reload()
}

func (d *detailScreen) reload() tea.Cmd {
	id := d.incident.ID
	return d.loader.Load(d.Session, func(ctx context.Context) (api.IncidentDetail, error) { return d.Client.GetIncident(ctx, id) }, func(incident api.IncidentDetail) {
		d.incident, d.Title = incident, style.Strong.Text(incident.Title)
		d.SetContent(d.writeContent)
	})
}

func (d *detailScreen) writeContent(out *style.Builder) {
	if d.loader.Err != nil {
		out.AddField("Error", style.Error, d.loader.Err.Error())
	}
	writeSummary(out, d.incident.Incident)
	out.AddField("ID", style.Faint, d.incident.ID)
	if !d.loader.IsLoaded {
		return
	}
	out.AddHeading("Timeline, newest first")
	for _, entry := range slices.Backward(d.incident.Timeline) {
		out.AddIndented(style.Faint.Text(format.ShortTime(entry.Time)).Fit(10), style.Plain, entry.Text+format.WithPrefix("\n", entry.Comment))
	}
	alerts := d.incident.Alerts
	out.AddHeading(format.Count(len(alerts), "alert"))
	for _, alert := range alerts[:min(len(alerts), maxAlertsShown)] {
		text := alert.Name + format.WithPrefix(": ", alert.Summary) + format.WithPrefix("\nMuted: ", alert.MuteReason)
		out.AddIndented(renderStatus(alert.Status).Fit(10), style.Plain, text)
	}
	if len(alerts) > maxAlertsShown {
		out.AddText(style.Faint, "… and "+format.Number(len(alerts)-maxAlertsShown)+" more")
	}
}

func writeSummary(out *style.Builder, incident api.Incident) {
	switch incident.Status {
	case message.Firing:
		out.AddField("Firing", style.Error, "since "+format.DateTime(incident.CreatedAt))
	case message.Acknowledged:
		out.AddField("Acked", style.Warning, "at "+format.DateTime(incident.AcknowledgedAt)+format.WithPrefix(" by ", incident.AcknowledgedBy))
	case message.Resolved:
		out.AddField("Resolved", style.Success, "at "+format.DateTime(incident.ResolvedAt)+format.WithPrefix(" by ", incident.ResolvedBy))
	}
	out.AddField("Muted", style.Warning, incident.MuteReason)
	out.AddField("Escalation", style.Plain, formatEscalation(incident))
	out.AddField("Alerts", style.Plain, fmt.Sprintf("%s of %s firing%s", format.Number(incident.FiringCount), format.Number(incident.AlertCount), format.WithPrefix(", ", incident.Severity)))
	out.AddField("Rule", style.Plain, incident.Rule+format.WithPrefix(", from ", incident.Source))
}

func formatEscalation(incident api.Incident) string {
	untilNextStep := format.Duration(time.Until(incident.NextStepAt))
	switch {
	case incident.NextStepAt.IsZero() && incident.EscalationStep == 0:
		return ""
	case incident.NextStepAt.IsZero():
		return fmt.Sprintf("reached step %d", incident.EscalationStep)
	case incident.EscalationStep == 0:
		return "first step in " + untilNextStep
	}
	return fmt.Sprintf("reached step %d, next step in %s", incident.EscalationStep, untilNextStep)
}
