// Package auditview is the Audit view: who changed what, with the difference and a way to revert it.
package auditview

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/screen"
	"github.com/tidings/tidings/tui/style"
	"github.com/tidings/tidings/tui/table"
)

const pageSize = 100

// tab lists one page of the audit log, newest first.
type tab struct {
	screen.Session
	table  *table.Table[*audit.Entry]
	loader screen.Loader

	filter     audit.Filter
	pageNumber int // from 1
	total      int
}

// New returns the Audit view.
func New(session screen.Session) screen.Screen {
	return &tab{Session: session, pageNumber: 1, table: table.New(func(e *audit.Entry) string { return strconv.FormatInt(e.ID, 10) }, columns...)}
}

var columns = []table.Column[*audit.Entry]{
	{Title: "TIME", Width: 8, Cell: func(e *audit.Entry) style.Line { return style.Faint.Text(format.ShortTime(e.CreatedAt)) }},
	{Title: "ACTOR", Width: 9, MaxWidth: 20, Cell: func(e *audit.Entry) style.Line { return format.OrDash(e.Actor) }},
	{Title: "ACTION", Width: 13, Cell: func(e *audit.Entry) style.Line { return format.OrDash(string(e.Action)) }},
	{Title: "OBJECT", Width: 20, MaxWidth: 50, Cell: func(e *audit.Entry) style.Line { return format.OrDash(formatObject(e)) }},
	{Title: "FIELDS", Width: 12, MaxWidth: 60, DropOrder: 1, Cell: func(e *audit.Entry) style.Line { return format.OrDash(format.ChangedFields(e.Changes)) }},
}

var singularKinds = map[string]string{
	string(catalog.Contacts): "contact", string(catalog.APIKeys): "API key",
	audit.KindRecords: "record", audit.KindEvents: "event", audit.KindOptOuts: "opt-out", audit.KindIncidents: "incident", audit.KindBackups: "backup",
}

// formatObject returns the kind and name of what entry changed, or only the kind for a bulk action.
func formatObject(entry *audit.Entry) string {
	kind := catalog.Kind(entry.Kind)
	switch {
	case entry.Name == "":
		return kind.Plural()
	case slices.Contains(catalog.Kinds, kind):
		return kind.Singular() + " " + entry.Name
	}
	return cmp.Or(singularKinds[entry.Kind], entry.Kind) + " " + entry.Name
}

// Handle implements screen.Handler.
func (t *tab) Handle(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case screen.ShowAuditMsg:
		t.Send(screen.SelectTabMsg{Tab: t})
		return t.applyFilter(msg.Filter)
	case screen.TabChangedMsg:
		if t.Active() == t {
			return t.reload()
		}
	}
	return nil
}

// Tick implements screen.Ticker. It reloads only the first page, because new entries shift the others.
func (t *tab) Tick() tea.Cmd {
	if !t.loader.IsDue() || t.pageNumber > 1 && t.loader.Err == nil {
		return nil
	}
	return t.reload()
}

func (t *tab) reload() tea.Cmd {
	filter, pageNumber := t.filter, t.pageNumber
	return t.loader.Load(t.Session, func(ctx context.Context) (api.Page[*audit.Entry], error) {
		return t.Client.ListAuditEntries(ctx, filter, pageNumber, pageSize)
	}, func(page api.Page[*audit.Entry]) {
		t.total = page.Total
		t.table.SetRows(page.Data)
	})
}

func (t *tab) applyFilter(filter audit.Filter) tea.Cmd {
	t.filter = filter
	return t.showPage(1)
}

func (t *tab) showPage(number int) tea.Cmd {
	t.pageNumber, t.loader.IsLoaded = number, false
	t.table.SetRows(nil)
	return t.reload()
}

func (t *tab) countPages() int { return (t.total + pageSize - 1) / pageSize }

// Actions implements screen.Screen.
func (t *tab) Actions() []keys.Action {
	actions := []keys.Action{keys.Bind("esc", "clear filter", 0, func() tea.Cmd { return t.applyFilter(audit.Filter{}) }).If(t.filter != audit.Filter{})}
	if entry, found := t.table.Current(); found {
		actions = append(actions,
			keys.BindSync("enter", "open", 0, func() { t.openDetail(entry) }),
			t.newRevertAction(entry),
			t.HistoryAction(catalog.Kind(entry.Kind), entry.Name).If(entry.Name != "" && entry.Name != t.filter.Name),
		)
	}
	return slices.Concat(actions, []keys.Action{
		keys.BindSync("f /", "filter", 0, t.openFilterForm),
		keys.Bind("]", "older", 0, func() tea.Cmd { return t.showPage(t.pageNumber + 1) }).If(t.pageNumber < t.countPages()),
		keys.Bind("[", "newer", 0, func() tea.Cmd { return t.showPage(t.pageNumber - 1) }).If(t.pageNumber > 1),
	}, t.table.MoveActions())
}

func (t *tab) openDetail(entry *audit.Entry) {
	p := screen.NewPage(t.Session, formatTitle(entry), func(out *style.Builder) {
		out.AddField("Time", style.Plain, format.DateTime(entry.CreatedAt))
		out.AddField("Entry", style.Faint, strconv.FormatInt(entry.ID, 10))
		out.AddField("Team", style.Plain, entry.Team)
		out.AddLine()
		writeEntry(out, entry)
	})
	p.ExtraActions = func() []keys.Action { return []keys.Action{t.newRevertAction(entry)} }
	t.Open(p)
}

func formatTitle(entry *audit.Entry) string {
	return fmt.Sprintf("%s: %s %s", entry.Actor, entry.Action, formatObject(entry))
}

func writeEntry(out *style.Builder, entry *audit.Entry) {
	if entry.RevertOf != 0 {
		out.AddField("Reverts", style.Plain, fmt.Sprint("entry ", entry.RevertOf))
	}
	switch {
	case entry.Before == nil:
		writeFields(out, style.Success, entry.After)
	case entry.After == nil:
		writeFields(out, style.Error, entry.Before)
	default:
		format.WriteChanges(out, entry.Changes)
	}
	writeFields(out, style.Plain, entry.Details)
}

func writeFields(out *style.Builder, textStyle style.Style, fields map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		out.AddField(name, textStyle, format.Value(fields[name]))
	}
}

// View implements screen.Screen.
func (t *tab) View(width, height int) []style.Line {
	entry, found := t.table.Current()
	if !found {
		return t.renderList(width, height)
	}
	return t.RenderWithPreview(width, height, t.renderList, screen.NewPreviewPane(formatTitle(entry), func(out *style.Builder) { writeEntry(out, entry) }))
}

func (t *tab) renderList(width, height int) []style.Line {
	title := style.Join(style.Strong.Text("Audit log"), style.Faint.Text("  "+format.Number(t.total)), style.Warning.Text(formatFilter(t.filter)))
	note := t.loader.RenderError()
	if note == nil && t.countPages() > 1 {
		note = style.Faint.Textf("page %d of %s", t.pageNumber, format.Number(t.countPages()))
	}
	var heading, hint string
	switch {
	case len(t.table.Rows()) > 0:
		return style.Box(title, note, t.table.View(width-4, height-2), width, height)
	case t.loader.Err != nil:
		heading, hint = "The audit log could not be loaded.", t.loader.Err.Error()
	case !t.loader.IsLoaded:
		heading = "Loading the audit log…"
	case t.filter != audit.Filter{}:
		heading = "No entries match. Press esc to see them all."
	default:
		heading, hint = "No entries yet.", "Every change of the catalog and every operator action gets one."
	}
	return screen.RenderEmptyList(title, nil, heading, hint, width, height)
}
