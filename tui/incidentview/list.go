// Package incidentview is the Incidents tab: the live list, an incident's timeline and the actions on incidents.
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
	"github.com/tidings/tidings/tui/table"
)

// tab lists the newest incidents of each status, firing ones first.
type tab struct {
	screen.Session
	table  *table.Table[api.Incident]
	loader screen.Loader

	query         string
	showsResolved bool
	total         int // of the incidents that match, loaded or not
}

// New returns the Incidents tab.
func New(session screen.Session) screen.Screen {
	return &tab{Session: session, table: table.New(func(incident api.Incident) string { return incident.ID }, columns...)}
}

var columns = []table.Column[api.Incident]{
	{Title: "STATUS", Width: 8, Cell: func(i api.Incident) style.Line { return renderStatus(i.Status) }},
	{Title: "AGE", Width: 6, Cell: func(i api.Incident) style.Line { return style.Faint.Text(format.Duration(time.Since(i.CreatedAt))) }},
	{Title: "SEVERITY", Width: 8, DropOrder: 1, Cell: func(i api.Incident) style.Line { return format.OrDash(i.Severity) }},
	{Title: "TITLE", Width: 24, MaxWidth: 120, Cell: func(i api.Incident) style.Line { return format.OrDash(i.Title) }},
	{Title: "ALERTS", Width: 6, AlignRight: true, DropOrder: 2, Cell: func(i api.Incident) style.Line { return format.StyledNumber(i.FiringCount, style.Plain) }},
	{Title: "RULE", Width: 12, MaxWidth: 24, DropOrder: 3, Cell: func(i api.Incident) style.Line { return format.OrDash(i.Rule) }},
	{Title: "RESPONSE", Width: 18, MaxWidth: 28, Cell: func(i api.Incident) style.Line { return format.OrDash(formatResponse(i)) }},
}

// renderStatus shows firing in upper case, so that it stands out without color.
func renderStatus(status message.IncidentStatus) style.Line {
	switch status {
	case message.Firing:
		return style.Error.Text("FIRING")
	case message.Acknowledged:
		return style.Warning.Text("acked")
	}
	return style.Success.Text(string(status))
}

// formatResponse returns who handles an incident, or else the state of its escalation.
func formatResponse(incident api.Incident) string {
	switch {
	case incident.Status == message.Resolved:
		return format.WithPrefix("by ", incident.ResolvedBy)
	case incident.Status == message.Acknowledged:
		return format.WithPrefix("by ", incident.AcknowledgedBy)
	case incident.MuteReason != "":
		return "muted"
	case !incident.NextStepAt.IsZero():
		return "escalates in " + format.Duration(time.Until(incident.NextStepAt))
	case incident.EscalationStep > 0:
		return fmt.Sprintf("at step %d", incident.EscalationStep)
	}
	return ""
}

// Handle implements screen.Handler.
func (t *tab) Handle(msg tea.Msg) tea.Cmd {
	if _, ok := msg.(screen.TabChangedMsg); ok && t.Active() == t {
		return t.reload()
	}
	return nil
}

// Tick implements screen.Ticker.
func (t *tab) Tick() tea.Cmd {
	if !t.loader.IsDue() {
		return nil
	}
	return t.reload()
}

func (t *tab) reload() tea.Cmd {
	query, statuses := t.query, openStatuses
	if t.showsResolved {
		statuses = message.IncidentStatuses
	}
	return t.loader.Load(t.Session, func(ctx context.Context) (api.Page[api.Incident], error) {
		return t.fetchIncidents(ctx, statuses, query)
	}, func(page api.Page[api.Incident]) {
		t.total = page.Total
		t.table.SetRows(page.Data)
	})
}

// fetchIncidents requests each status separately, so that newer incidents cannot displace a firing one from the page.
func (t *tab) fetchIncidents(ctx context.Context, statuses []message.IncidentStatus, query string) (all api.Page[api.Incident], _ error) {
	isListed := map[string]bool{} // by ID; an incident can change its status between two requests
	for _, status := range statuses {
		page, err := t.Client.ListIncidents(ctx, api.IncidentFilter{Statuses: []message.IncidentStatus{status}, Search: query}, 1, api.MaxPageSize)
		if err != nil {
			return all, err
		}
		all.Total += page.Total
		for _, incident := range page.Data {
			if !isListed[incident.ID] {
				isListed[incident.ID] = true
				all.Data = append(all.Data, incident)
			}
		}
	}
	return all, nil
}

func (t *tab) search(query string) tea.Cmd {
	t.query = query
	return screen.After(screen.DebounceDelay, func() tea.Cmd {
		if query != t.query {
			return nil
		}
		return t.reload()
	})
}

func (t *tab) toggleResolved() tea.Cmd {
	t.showsResolved = !t.showsResolved
	return t.reload()
}

// Actions implements screen.Screen.
func (t *tab) Actions() []keys.Action {
	incident, found := t.table.Current()
	isMarked := t.table.MarkCount() > 0
	return slices.Concat([]keys.Action{
		keys.BindSync("esc", "unmark", 0, t.table.Unmark).If(isMarked),
		keys.Bind("esc", "clear search", 0, func() tea.Cmd { return t.search("") }).If(!isMarked && t.query != ""),
		keys.Bind("enter", "timeline", 0, func() tea.Cmd { return t.openDetail(incident) }).If(found && !isMarked),
	}, t.listIncidentActions(t.table.Selection(), t.reload), []keys.Action{
		keys.Bind("f", "show resolved", 0, t.toggleResolved).If(!t.showsResolved),
		keys.Bind("f", "hide resolved", 0, t.toggleResolved).If(t.showsResolved),
		t.SearchAction(t.query, "an ID, or text in the title or in an alert", t.search),
		keys.BindSync("space", "mark", keys.HelpOnly, t.table.Mark).If(found),
		keys.BindSync("a", "mark all", keys.HelpOnly, t.table.MarkAll).If(found),
	}, t.table.MoveActions())
}

// View implements screen.Screen.
func (t *tab) View(width, height int) []style.Line {
	incident, found := t.table.Current()
	if !found {
		return t.renderList(width, height)
	}
	return t.RenderWithPreview(width, height, t.renderList, screen.NewPreviewPane(incident.Title, func(out *style.Builder) { writeSummary(out, incident) }))
}

func (t *tab) renderList(width, height int) []style.Line {
	name, shownCount := "Open incidents", len(t.table.Rows())
	if t.showsResolved {
		name = "All incidents"
	}
	count := format.Number(shownCount)
	if t.total > shownCount {
		count += " of " + format.Number(t.total)
	}
	title := style.Join(style.Strong.Text(name), style.Faint.Text("  "+count), style.Warning.Text(format.WithPrefix("  /", t.query)))
	note := t.loader.RenderError()
	if markCount := t.table.MarkCount(); markCount > 0 {
		note = style.Warning.Text(format.Number(markCount) + " marked")
	}
	var heading, hint string
	switch {
	case shownCount > 0:
		return style.Box(title, note, t.table.View(width-4, height-2), width, height)
	case t.loader.Err != nil:
		heading, hint = "The incidents could not be loaded.", t.loader.Err.Error()
	case !t.loader.IsLoaded:
		heading = "Loading incidents…"
	case t.query != "":
		heading = fmt.Sprintf("No incidents match %q. Press esc to clear the search.", t.query)
	case t.showsResolved:
		heading, hint = "No incidents yet.", "A rule with the setting incident groups its alerts into incidents, which can be acknowledged and escalated."
	default:
		heading = "No open incidents. Press f to show the resolved ones."
	}
	return screen.RenderEmptyList(title, nil, heading, hint, width, height)
}
