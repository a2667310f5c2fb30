package screen

import (
	"cmp"
	"context"
	"errors"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/style"
)

const (
	// DebounceDelay is the idle time after a key press before the input is sent to the server.
	DebounceDelay       = 150 * time.Millisecond
	sidePreviewMinWidth = 120 // columns
)

// Document is an object's fields as JSON values.
type Document = map[string]any

// Editor is a full-screen form with an optional preview.
type Editor struct {
	Session
	*form.Form
	title           string
	Submit          func() tea.Cmd
	ExtraActions    func() []keys.Action
	Disposable      bool // cancelling discards edits without confirmation
	submitting      bool
	initialDocument Document // before any edit

	// Preview is optional. It is called in Update with the form's document, and returns the loader of its preview.
	Preview       func(Document) PreviewLoader
	PreviewHeight int // height when below the form; 0 means 40% of the screen
	preview       pager
	editCount     int
}

// PreviewLoader requests the preview of a draft, and returns a function that writes it.
type PreviewLoader func(context.Context) (func(*style.Builder), error)

// OpenEditor opens a form with the initial values. submitLabel labels its submit button; the caller sets Submit.
func (s Session) OpenEditor(title, submitLabel string, initial Document, layout func(*form.Form) []form.Field) *Editor {
	e := &Editor{Session: s, title: title, ExtraActions: func() []keys.Action { return nil }}
	e.Form = form.New(initial, layout, submitLabel, func() tea.Cmd { return e.Submit() })
	e.OnChange = e.RefreshPreview
	e.initialDocument, _ = e.Document() // required fields may be empty
	s.Open(e)
	return e
}

// SubmitWith passes the form's document to call. On success it closes the editor; on error it keeps the input.
func (e *Editor) SubmitWith[T any](call func(context.Context, Document) (T, error), onDone func(T) tea.Cmd) tea.Cmd {
	return e.submitAndKeepOpen(call, func(result T) tea.Cmd {
		e.Close(e)
		return onDone(result)
	})
}

func (e *Editor) submitAndKeepOpen[T any](call func(context.Context, Document) (T, error), onDone func(T) tea.Cmd) tea.Cmd {
	doc, err := e.Document()
	if err != nil {
		e.ShowFieldError(err)
	}
	if err != nil || e.submitting {
		return nil
	}
	e.submitting = true
	return RunAsync(func() (T, error) { return call(e.Context, doc) }, func(result T, err error) tea.Cmd {
		e.submitting = false
		if err != nil {
			e.ShowFieldError(err)
			return nil
		}
		return onDone(result)
	})
}

// ShowFieldError shows err at the field that it names, or else in the status line.
func (e *Editor) ShowFieldError(err error) {
	var path string
	if apiErr, ok := errors.AsType[*api.Error](err); ok {
		path = apiErr.Field
	} else if fieldErr, ok := errors.AsType[*fielderror.Error](err); ok {
		path = fieldErr.Field
	}
	if e.Active() != e || !e.SetFieldError(path, err.Error()) {
		e.ShowError(err.Error())
	}
}

// RefreshPreview reloads the preview after DebounceDelay.
func (e *Editor) RefreshPreview() tea.Cmd {
	if e.Preview == nil {
		return nil
	}
	e.editCount++
	edit := e.editCount
	return After(DebounceDelay, func() tea.Cmd {
		if edit != e.editCount {
			return nil
		}
		doc, _ := e.Document() // a draft may be incomplete
		return e.Fetch(e.Preview(doc), func(write func(*style.Builder), err error) tea.Cmd {
			if err != nil {
				write = func(out *style.Builder) { out.AddText(style.Error, err.Error()) }
			}
			if edit == e.editCount {
				e.preview.SetContent(write)
			}
			return nil
		})
	})
}

// Actions implements Screen.
func (e *Editor) Actions() []keys.Action {
	actions := e.Form.Actions()
	if _, menuOpen := keys.Find(actions, tea.KeyMsg{Type: tea.KeyEsc}); menuOpen {
		return actions
	}
	scrollable := e.preview.overflows()
	actions = append(actions, e.ExtraActions()...)
	return append(actions,
		keys.BindSync("esc", "cancel", keys.Global, e.cancel),
		keys.Bind("pgdown", "scroll preview", 0, func() tea.Cmd { return e.preview.scroll(e.preview.pageSize - 1) }).If(scrollable),
		keys.Bind("pgup", "scroll preview", keys.HelpOnly, func() tea.Cmd { return e.preview.scroll(1 - e.preview.pageSize) }).If(scrollable),
	)
}

func (e *Editor) cancel() {
	if e.Disposable || !e.Dirty() {
		e.Close(e)
		return
	}
	e.Confirm(Confirmation{Title: "Discard unsaved changes?", Flags: keys.Destructive, OnConfirm: func() tea.Cmd {
		e.Close(e)
		return nil
	}})
}

// View implements Screen.
func (e *Editor) View(width, height int) []style.Line {
	renderFields := func(width, height int) []style.Line {
		lines, note := e.Form.View(width-4, height-2)
		if e.submitting {
			note = "waiting for the server…"
		}
		return style.Box(style.Strong.Text(e.title), style.Faint.Text(note), lines, width, height)
	}
	renderPreview := func(width, height int) []style.Line {
		lines, position := e.preview.renderViewport(width-4, height-2)
		return style.Box(style.Strong.Text("Preview"), position, lines, width, height)
	}
	switch {
	case e.Preview == nil:
		return renderFields(width, height)
	case width >= sidePreviewMinWidth:
		sideWidth := width * 2 / 5
		return style.JoinHorizontal(renderFields(width-sideWidth, height), renderPreview(sideWidth, height))
	}
	bottomHeight := cmp.Or(e.PreviewHeight, height*2/5)
	return append(renderFields(width, height-bottomHeight), renderPreview(width, bottomHeight)...)
}
