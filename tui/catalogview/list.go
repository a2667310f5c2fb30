// Package catalogview has one tab per catalog kind, with the forms that edit its objects.
package catalogview

import (
	"context"
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/tui/cache"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/screen"
	"github.com/tidings/tidings/tui/style"
	"github.com/tidings/tidings/tui/table"
)

// Dependencies is what the catalog tabs and their forms use.
type Dependencies struct {
	screen.Session
	Catalog *cache.Catalog
	Stats   *cache.Stats
}

// listConfig configures the tab of one catalog kind.
type listConfig[T catalog.Object] struct {
	emptyHint     string // explains the kind; shown while the list is empty
	columns       []table.Column[T]
	describe      func(*style.Builder, T)
	edit          func(obj T, eventID string) tea.Cmd // eventID is the event whose fields the form suggests, or empty
	deleteWarning string                              // side effects, shown in the delete confirmation

	// These are optional.
	isEnabled                     func(T) bool
	setEnabled                    func(ctx context.Context, obj T, enabled bool) (catalog.Object, error)
	disableWarning, enableWarning string                // if set, that change asks for confirmation with this text
	handle                        func(tea.Msg) tea.Cmd // handles messages specific to this kind
	logFilter                     func(T) api.Filter
	extraActions                  func(T) []keys.Action // take precedence over the default bindings
	refresh                       func() tea.Cmd        // loads state that is not in the catalog, about once a second while the view is active
}

// list is the tab of one catalog kind.
type list[T catalog.Object] struct {
	Dependencies
	listConfig[T]
	kind       catalog.Kind
	collection *cache.Collection
	table      *table.Table[T]

	query        string
	shownVersion int // collection.Version at the last sync
}

func newList[T catalog.Object](d Dependencies, config listConfig[T]) *list[T] {
	var zero T
	name := func(obj T) string { return obj.Head().Name }
	return &list[T]{Dependencies: d, listConfig: config, kind: zero.Kind(), collection: d.Catalog.Collections[zero.Kind()], table: table.New(name, config.columns...)}
}

func nameColumn[T catalog.Object]() table.Column[T] {
	return table.Column[T]{Title: "NAME", Width: 16, MaxWidth: 32, Cell: func(obj T) style.Line { return style.Plain.Text(obj.Head().Name) }}
}

// ruleCountColumn shows the number of rules that reference an object.
func ruleCountColumn[T catalog.Object](d Dependencies, dropOrder int) table.Column[T] {
	return table.Column[T]{Title: "RULES", Width: 6, AlignRight: true, DropOrder: dropOrder, Cell: func(obj T) style.Line {
		return format.StyledNumber(len(d.Catalog.RulesUsing(obj)), style.Plain)
	}}
}

// syncTable updates the table if the collection has changed.
func (l *list[T]) syncTable() {
	if l.shownVersion != l.collection.Version {
		l.applySearch(l.query)
	}
}

// applySearch filters the table to the objects that contain every term of query.
func (l *list[T]) applySearch(query string) tea.Cmd {
	l.query, l.shownVersion = query, l.collection.Version
	terms := strings.Fields(strings.ToLower(query))
	rows := make([]T, 0, len(l.collection.Entries))
	for _, entry := range l.collection.Entries {
		if !slices.ContainsFunc(terms, func(term string) bool { return !strings.Contains(entry.SearchText, term) }) {
			rows = append(rows, entry.Object.(T))
		}
	}
	l.table.SetRows(rows)
	return nil
}

// Handle implements screen.Handler.
func (l *list[T]) Handle(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case screen.EditMsg:
		if obj, ok := msg.Object.(T); ok {
			return l.edit(obj, msg.EventID)
		}
	case screen.SavedMsg:
		l.selectObject(msg.Object)
	case screen.TabChangedMsg:
		if l.Active() == l {
			return l.Tick()
		}
	}
	if l.handle == nil {
		return nil
	}
	return l.handle(msg)
}

// Tick implements screen.Ticker.
func (l *list[T]) Tick() tea.Cmd {
	if l.refresh == nil {
		return nil
	}
	return l.refresh()
}

// selectObject moves the cursor to obj if it is of this kind, clearing a search that hides it.
func (l *list[T]) selectObject(obj catalog.Object) {
	l.syncTable()
	if obj.Kind() == l.kind && !l.table.Select(obj.Head().Name) {
		l.applySearch("")
		l.table.Select(obj.Head().Name)
	}
}

// getWriteFlag returns the flag of the actions that change an object of this kind.
func (l *list[T]) getWriteFlag() keys.Flag {
	if l.kind == catalog.Silences {
		return keys.NeedsResponder
	}
	return keys.NeedsEditor
}

func (l *list[T]) Actions() []keys.Action {
	l.syncTable()
	create := keys.Bind("n", "new", l.getWriteFlag(), func() tea.Cmd { return l.edit(catalog.New(l.kind).(T), "") })
	escActions := []keys.Action{
		keys.BindSync("esc", "unmark", 0, l.table.Unmark).If(l.table.MarkCount() > 0),
		keys.Bind("esc", "clear search", 0, func() tea.Cmd { return l.applySearch("") }).If(l.query != "" && l.table.MarkCount() == 0),
	}
	search := l.SearchAction(l.query, "words in any field", l.applySearch)
	obj, found := l.table.Current()
	if !found {
		return append(escActions, create, search.If(l.query != ""))
	}
	return slices.Concat(escActions, []keys.Action{create}, l.objectActions(obj), []keys.Action{
		search,
		keys.BindSync("enter", "open", keys.HelpOnly, func() { l.openDetail(obj) }).If(l.table.MarkCount() == 0),
		keys.BindSync("space", "mark", keys.HelpOnly, l.table.Mark),
		keys.BindSync("a", "mark all", keys.HelpOnly, l.table.MarkAll),
	}, l.table.MoveActions())
}

func (l *list[T]) objectActions(obj T) []keys.Action {
	var extraActions []keys.Action
	if l.extraActions != nil {
		extraActions = l.extraActions(obj)
	}
	return slices.Concat([]keys.Action{
		keys.Bind("e", "edit", l.getWriteFlag(), func() tea.Cmd { return l.edit(obj, "") }).If(!cache.IsBuiltIn(obj)),
	}, extraActions, []keys.Action{
		keys.Bind("s", "on/off", l.getWriteFlag(), l.toggleEnabled).If(l.setEnabled != nil),
		keys.Bind("c", "copy", l.getWriteFlag(), func() tea.Cmd { return l.edit(l.cloneObject(obj), "") }),
		keys.BindSync("x", "delete", l.getWriteFlag()|keys.Destructive, l.confirmDelete).If(!cache.IsBuiltIn(obj)),
		keys.BindSync("m", "messages", 0, func() { l.Send(screen.ShowLogMsg{Filter: l.logFilter(obj)}) }).If(l.logFilter != nil),
		l.HistoryAction(l.kind, obj.Head().Name).If(!cache.IsBuiltIn(obj)),
	})
}

// openDetail shows the full description of obj, which the preview pane truncates.
func (l *list[T]) openDetail(obj T) {
	p := screen.NewPage(l.Session, catalog.Describe(obj), func(out *style.Builder) { l.writeObject(out, obj) })
	p.ExtraActions = func() []keys.Action {
		actions := l.objectActions(obj)
		for i, a := range actions {
			actions[i].Run = func() tea.Cmd { // return to the list, which shows the result
				l.Close(p)
				return a.Run()
			}
		}
		return slices.DeleteFunc(actions, func(a keys.Action) bool { return a.Keys == nil })
	}
	l.Open(p)
}

func (l *list[T]) writeObject(out *style.Builder, obj T) {
	l.describe(out, obj)
	out.AddField("Team", style.Plain, obj.Head().Team)
}

// cloneObject returns a copy of obj with a unique name. Credentials are cleared, because the API returns only masks.
func (l *list[T]) cloneObject(obj T) T {
	fields := catalog.EditableFields(obj)
	clearMaskedValues(fields)
	name, names := strings.TrimPrefix(obj.Head().Name, catalog.PresetPrefix)+"-copy", l.Catalog.UserDefinedNames(l.kind)
	fields["name"] = name
	for n := 2; slices.Contains(names, fields["name"].(string)); n++ {
		fields["name"] = fmt.Sprint(name, n)
	}
	clone, _ := decodeObject(l.kind, fields) // cannot fail: fields came from a valid object
	return clone.(T)
}

func (l *list[T]) selectedObjects() []T {
	return slices.DeleteFunc(l.table.Selection(), func(obj T) bool { return cache.IsBuiltIn(obj) })
}

// formatObjects returns the name of a single object, or the count of several.
func formatObjects[T catalog.Object](objects []T) string {
	if len(objects) == 1 {
		return catalog.Describe(objects[0])
	}
	return format.Number(len(objects)) + " " + objects[0].Kind().Plural()
}

// toggleEnabled sets the selected objects to the inverse of the first one's enabled state.
func (l *list[T]) toggleEnabled() tea.Cmd {
	selected := l.selectedObjects()
	enabled, verb, state, warning := !l.isEnabled(selected[0]), "Disable", "off", l.disableWarning
	if enabled {
		verb, state, warning = "Enable", "on", l.enableWarning
	}
	setEnabled := func(ctx context.Context, obj T) (catalog.Object, error) { return l.setEnabled(ctx, obj, enabled) }
	toggle := func() tea.Cmd { return l.applyToEach(selected, "Switched "+state, setEnabled, l.collection.Put) }
	if warning == "" {
		return toggle()
	}
	l.Confirm(screen.Confirmation{Title: verb + " " + formatObjects(selected) + "?", Description: warning, OnConfirm: toggle})
	return nil
}

func (l *list[T]) confirmDelete() {
	selected := l.selectedObjects()
	confirmation := screen.Confirmation{Title: "Delete " + formatObjects(selected) + "?", Description: l.deleteWarning, Flags: keys.Destructive}
	var names []string
	for _, obj := range selected {
		if ruleNames := l.Catalog.RulesUsing(obj); len(ruleNames) > 0 {
			l.ShowError(fmt.Sprintf("The %s is used by %s: %s. Edit or delete those first.", catalog.Describe(obj), format.Count(len(ruleNames), "rule"), format.Names(ruleNames)))
			return
		}
		names = append(names, obj.Head().Name)
	}
	if len(selected) > 1 {
		confirmation.Description, confirmation.Keyword = format.Names(names)+".\n"+confirmation.Description, "delete"
	}
	confirmation.OnConfirm = func() tea.Cmd {
		return l.applyToEach(selected, "Deleted", func(ctx context.Context, obj T) (catalog.Object, error) {
			return obj, l.ifUnchanged(obj).Delete(ctx, l.kind, obj.Head().ID)
		}, l.collection.Remove)
	}
	l.Confirm(confirmation)
}

// applyToEach runs call for each object, and passes the successful results to updateCache.
func (l *list[T]) applyToEach(selected []T, pastTense string, call func(context.Context, T) (catalog.Object, error), updateCache func(...catalog.Object)) tea.Cmd {
	l.table.Unmark()
	return l.RunForEach(selected, call, func(done []catalog.Object) (string, tea.Cmd) {
		updateCache(done...)
		return pastTense + " " + formatObjects(done) + ".", nil
	})
}

func (l *list[T]) View(width, height int) []style.Line {
	l.syncTable()
	obj, found := l.table.Current()
	if !found {
		return l.renderList(width, height)
	}
	return l.RenderWithPreview(width, height, l.renderList, screen.NewPreviewPane(obj.Head().Name, func(out *style.Builder) { l.writeObject(out, obj) }))
}

func (l *list[T]) renderList(width, height int) []style.Line {
	plural, shown := l.kind.Plural(), len(l.table.Rows())
	title := style.Join(style.Strong.Text(format.Capitalize(plural)), style.Faint.Text("  "+format.Number(shown)))
	if l.query != "" {
		title = style.Join(title, style.Faint.Text(" of "+format.Number(len(l.collection.Entries))+"  "), style.Warning.Text("/"+l.query))
	}
	var note style.Line
	if marked := l.table.MarkCount(); marked > 0 {
		note = style.Warning.Text(format.Number(marked) + " marked")
	}
	var heading, hint string
	switch {
	case shown > 0:
		return style.Box(title, note, l.table.View(width-4, height-2), width, height)
	case !l.collection.Loaded && l.collection.Err != nil:
		heading, hint = "The "+plural+" could not be loaded.", l.collection.Err.Error()
	case !l.collection.Loaded:
		heading = "Loading " + plural + "…"
	case l.query != "":
		heading = fmt.Sprintf("No %s match %q. Press esc to see them all.", plural, l.query)
	case l.CanRun(keys.Action{Flags: l.getWriteFlag()}):
		heading, hint = "No "+plural+" yet. Press n to add one.", l.emptyHint
	default:
		heading, hint = "No "+plural+" yet.", l.emptyHint
	}
	return screen.RenderEmptyList(title, note, heading, hint, width, height)
}
