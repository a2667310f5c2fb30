package screen

import (
	"cmp"
	"context"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/report"
	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/style"
)

// Update describes how an editor saves a stored object of type T.
type Update[T any] struct {
	Kind    catalog.Kind
	ID      int64
	Base    Version                                                                // what the form was opened with
	Save    func(ctx context.Context, client *api.Client, doc Document) (T, error) // client sends If-Match
	OnSaved func(T) tea.Cmd
}

// conflict is a change that someone else saved while the form was open.
type conflict struct {
	current Version
	actor   string // who saved it, if the audit log is readable
}

// conflictPage shows a conflict. It is a TextInput, so that no global shortcut can close the form below it.
type conflictPage struct{ *Page }

func (p *conflictPage) Actions() []keys.Action   { return p.ActionsFor(p) }
func (p *conflictPage) Press(tea.KeyMsg) tea.Cmd { return nil }

// SubmitUpdate saves the form's document if the object is still at update.Base. Otherwise it shows both changes, and keeps the input.
func (e *Editor) SubmitUpdate[T any](update Update[T]) tea.Cmd {
	return e.submitUpdate(update, update.Base.ETag, func(doc Document) Document { return doc })
}

func (e *Editor) submitUpdate[T any](update Update[T], etag string, rebase func(Document) Document) tea.Cmd {
	type outcome struct {
		saved    T
		conflict *conflict
	}
	return e.submitAndKeepOpen(func(ctx context.Context, doc Document) (result outcome, err error) {
		result.saved, err = update.Save(ctx, e.Client.IfMatch(etag), rebase(doc))
		if api.IsStale(err) {
			result.conflict, err = e.fetchConflict(ctx, update.Kind, update.ID)
		}
		return result, err
	}, func(result outcome) tea.Cmd {
		if result.conflict != nil {
			e.openConflict(update, result.conflict)
			return nil
		}
		e.Close(e)
		return update.OnSaved(result.saved)
	})
}

func (s Session) fetchConflict(ctx context.Context, kind catalog.Kind, id int64) (*conflict, error) {
	current, err := s.FetchVersion(ctx, kind, id)
	if err != nil {
		return nil, err
	}
	found := &conflict{current: current}
	entries, _ := s.Client.ListAuditEntries(ctx, audit.Filter{Kind: string(kind), Name: form.FormatValue(current.Fields["name"])}, 1, 1) // the actor is optional
	if len(entries.Data) > 0 {
		found.actor = entries.Data[0].Actor
	}
	return found, nil
}

func (e *Editor) openConflict[T any](update Update[T], c *conflict) {
	summary := "Not saved: " + cmp.Or(c.actor, "someone else") + " changed it while the form was open."
	if e.Active() != e {
		e.ShowError(summary)
		return
	}
	doc, _ := e.Document() // it was valid when it was submitted
	edit := documentEdit{before: e.initialDocument, after: doc}
	merged, overlapping := edit.rebase(update.Base.Fields, c.current.Fields)
	theirChanges := report.ListChanges(update.Base.Fields, c.current.Fields)
	p := &conflictPage{NewPage(e.Session, "Conflict: "+e.title, func(out *style.Builder) {
		out.AddText(style.Warning, summary)
		if overlapping != nil {
			out.AddText(style.Error, "You both changed "+format.Names(overlapping)+". To keep theirs, undo your edit of it in the form.")
		}
		out.AddHeading("Their change")
		format.WriteChanges(out, theirChanges)
		if theirChanges == nil {
			out.AddText(style.Faint, "No visible field differs. It may be a credential.")
		}
		out.AddHeading("Your change")
		format.WriteChanges(out, edit.listChanges())
	})}
	saveMerged := func() tea.Cmd {
		e.Close(p)
		return e.submitUpdate(update, c.current.ETag, func(Document) Document { return merged })
	}
	p.ExtraActions = func() []keys.Action {
		return []keys.Action{
			keys.Bind("enter", "save both", 0, saveMerged).If(overlapping == nil),
			keys.Bind("O", "overwrite theirs", keys.Destructive, saveMerged).If(overlapping != nil),
			keys.BindSync("D", "discard yours", keys.Destructive, func() { e.Close(e) }),
		}
	}
	e.Open(p)
}
