// Package contactview is the Contacts tab. It holds one page of contacts, which the server searches and pages.
package contactview

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/screen"
	"github.com/tidings/tidings/tui/style"
	"github.com/tidings/tidings/tui/table"
)

const (
	pageSize = 200
	// refreshInterval is longer than a poll, because a search reads every contact.
	refreshInterval = 10 * time.Second
)

// tab is the state of the Contacts tab.
type tab struct {
	screen.Session
	table *table.Table[*contact.Contact]

	query        string
	page         api.Page[*contact.Contact] // the one shown; Page is 0 until one has loaded
	err          error
	requestCount int // identifies the latest request; earlier responses are dropped
	requestedAt  time.Time
}

// New returns the Contacts tab.
func New(session screen.Session) screen.Screen {
	column := func(title string, width, maxWidth, dropOrder int, getText func(*contact.Contact) string) table.Column[*contact.Contact] {
		return table.Column[*contact.Contact]{Title: title, Width: width, MaxWidth: maxWidth, DropOrder: dropOrder, Cell: func(c *contact.Contact) style.Line {
			return format.OrDash(getText(c))
		}}
	}
	getName := func(c *contact.Contact) string { return c.Name }
	return &tab{Session: session, table: table.New(getName,
		column("NAME", 14, 32, 0, getName),
		column("DISPLAY NAME", 14, 32, 1, func(c *contact.Contact) string { return c.DisplayName }),
		column("ADDRESSES", 24, 80, 0, func(c *contact.Contact) string { return strings.Join(c.ListAddresses(), ", ") }),
		column("TAGS", 12, 40, 2, func(c *contact.Contact) string { return strings.Join(c.Tags, ", ") }),
		column("TIMEZONE", 16, 20, 3, func(c *contact.Contact) string { return c.Timezone }),
		column("LOCALE", 6, 6, 4, func(c *contact.Contact) string { return c.Locale }),
	)}
}

// Handle implements screen.Handler.
func (t *tab) Handle(msg tea.Msg) tea.Cmd {
	if _, isTabChange := msg.(screen.TabChangedMsg); isTabChange && t.Active() == t {
		return t.reload()
	}
	return nil
}

// Tick implements screen.Ticker.
func (t *tab) Tick() tea.Cmd {
	if time.Since(t.requestedAt) < refreshInterval {
		return nil
	}
	return t.reload()
}

func (t *tab) reload() tea.Cmd { return t.loadPage(t.page.Page, func() {}) }

// loadPage shows the page with the given number, or the last one if there are fewer, and then calls moveCursor.
func (t *tab) loadPage(number int, moveCursor func()) tea.Cmd {
	t.requestCount++
	t.requestedAt = time.Now()
	request, filter := t.requestCount, parseQuery(t.query)
	return t.Fetch(func(ctx context.Context) (api.Page[*contact.Contact], error) {
		return t.Client.ListContacts(ctx, filter, number, pageSize)
	}, func(page api.Page[*contact.Contact], err error) tea.Cmd {
		if request != t.requestCount {
			return nil
		}
		if t.err = err; err != nil {
			return nil
		}
		if page.Page > countPages(page) {
			return t.loadPage(countPages(page), moveCursor)
		}
		t.page = page
		t.table.SetRows(page.Data)
		moveCursor()
		return nil
	})
}

func countPages(page api.Page[*contact.Contact]) int { return max(1, (page.Total+pageSize-1)/pageSize) }

// parseQuery reads "tag:NAME" as a tag, and anything else as text.
func parseQuery(query string) contact.Filter {
	if tag, isTag := strings.CutPrefix(query, "tag:"); isTag {
		return contact.Filter{Tag: strings.TrimSpace(tag)}
	}
	return contact.Filter{Text: query}
}

func (t *tab) applySearch(query string) tea.Cmd {
	t.query = query
	t.requestCount++
	request := t.requestCount
	return screen.After(screen.DebounceDelay, func() tea.Cmd {
		if request != t.requestCount {
			return nil
		}
		return t.loadPage(1, func() { t.table.Move(-pageSize) })
	})
}

// moveCursor moves by rowCount rows among all matching contacts, and loads the page that it arrives on.
func (t *tab) moveCursor(rowCount int) tea.Cmd {
	index := max(0, min((t.page.Page-1)*pageSize+t.table.Cursor()+rowCount, t.page.Total-1))
	move := func() { t.table.Move(index%pageSize - t.table.Cursor()) }
	if number := index/pageSize + 1; number != t.page.Page {
		return t.loadPage(number, move)
	}
	move()
	return nil
}

// Actions implements screen.Screen.
func (t *tab) Actions() []keys.Action {
	actions := []keys.Action{
		keys.Bind("esc", "clear search", 0, func() tea.Cmd { return t.applySearch("") }).If(t.query != ""),
		keys.BindSync("n", "new", keys.NeedsEditor, func() { t.openForm(new(contact.Contact)) }),
		t.SearchAction(t.query, "part of a name or an address, or tag:NAME", t.applySearch),
	}
	c, found := t.table.Current()
	if !found {
		return actions
	}
	return slices.Concat(actions, []keys.Action{
		keys.BindSync("e", "edit", keys.NeedsEditor, func() { t.openForm(c) }),
		t.Action("m", "messages", 0, screen.ShowLogMsg{Filter: api.Filter{Contact: c.Name}}),
		t.HistoryAction(catalog.Contacts, c.Name),
		keys.BindSync("x", "delete", keys.NeedsEditor|keys.Destructive, func() { t.confirmDelete(c) }),
		keys.BindSync("X", "erase", keys.NeedsEditor|keys.Destructive, func() { t.confirmErase(c) }),
		keys.BindSync("enter", "open", keys.HelpOnly, func() {
			t.Open(screen.NewPage(t.Session, formatContact(c), func(out *style.Builder) { writeContact(out, c) }))
		}),
	}, keys.MoveActions(t.table.PageSize(), t.moveCursor))
}

// View implements screen.Screen.
func (t *tab) View(width, height int) []style.Line {
	c, found := t.table.Current()
	if !found {
		return t.renderList(width, height)
	}
	return t.RenderWithPreview(width, height, t.renderList, screen.NewPreviewPane(c.Name, func(out *style.Builder) { writeContact(out, c) }))
}

func (t *tab) renderList(width, height int) []style.Line {
	title := style.Join(style.Strong.Text("Contacts"), style.Faint.Text("  "+format.Number(t.page.Total)), style.Warning.Text(format.WithPrefix("  /", t.query)))
	var note style.Line
	if t.err != nil {
		note = style.Error.Text("could not be refreshed")
	} else if pageCount := countPages(t.page); pageCount > 1 {
		note = style.Faint.Textf("page %s of %s", format.Number(t.page.Page), format.Number(pageCount))
	}
	heading, hint := "No contacts yet.", "A contact is a person whom rules address by name or by tag. To add many: tidings contacts import FILE"
	switch {
	case len(t.table.Rows()) > 0:
		return style.Box(title, note, t.table.View(width-4, height-2), width, height)
	case t.err != nil:
		heading, hint = "The contacts could not be loaded.", t.err.Error()
	case t.page.Page == 0:
		heading, hint = "Loading contacts…", ""
	case t.query != "":
		heading, hint = fmt.Sprintf("No contacts match %q. Press esc to see them all.", t.query), ""
	case t.CanEdit():
		heading += " Press n to add one."
	}
	return screen.RenderEmptyList(title, nil, heading, hint, width, height)
}

func formatContact(c *contact.Contact) string { return fmt.Sprintf("contact %q", c.Name) }

func writeContact(out *style.Builder, c *contact.Contact) {
	out.AddField("Name", style.Plain, c.DisplayName)
	for _, kind := range contact.AddressKinds {
		out.AddField(format.Capitalize(string(kind)), style.Plain, c.Addresses[kind])
	}
	out.AddField("Timezone", style.Plain, c.Timezone)
	out.AddField("Locale", style.Plain, c.Locale)
	out.AddField("Tags", style.Plain, strings.Join(c.Tags, ", "))
	out.AddField("Attributes", style.Plain, string(c.Attributes))
	out.AddField("Team", style.Plain, c.Team)
	out.AddField("Changed", style.Faint, format.DateTime(c.UpdatedAt))
}
