package catalogview

import (
	"context"
	"encoding/json"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/screen"
)

// decodeObject decodes doc with the server's decoder.
func decodeObject(kind catalog.Kind, doc screen.Document) (catalog.Object, error) {
	data, err := json.Marshal(doc)
	if err != nil {
		return nil, err
	}
	return catalog.Decode(kind, data)
}

// clearMaskedValues recursively replaces masked credentials in doc with empty strings.
func clearMaskedValues(doc screen.Document) {
	for key, value := range doc {
		if inner, ok := value.(screen.Document); ok {
			clearMaskedValues(inner)
		} else if value == catalog.Mask {
			doc[key] = ""
		}
	}
}

// ifUnchanged returns a client whose writes fail if obj has changed on the server since it was loaded.
func (d Dependencies) ifUnchanged(obj catalog.Object) *api.Client {
	return d.Client.IfMatch(obj.Head().ETag)
}

// setStatus enables or disables a source or a channel.
func (d Dependencies) setStatus[T catalog.Object](ctx context.Context, obj T, enabled bool) (catalog.Object, error) {
	status := catalog.Disabled
	if enabled {
		status = catalog.Enabled
	}
	return d.ifUnchanged(obj).Update(ctx, obj.Kind(), obj.Head().ID, screen.Document{"status": status})
}

// editObject opens the form of obj. An ID of 0 means a new object.
func (d Dependencies) editObject(obj catalog.Object, layout func(*form.Form) []form.Field) *screen.Editor {
	title := "New " + obj.Kind().Singular()
	if obj.Head().ID != 0 {
		title = "Edit " + catalog.Describe(obj)
	}
	e := d.OpenEditor(title, "save", catalog.EditableFields(obj), func(f *form.Form) []form.Field {
		if d.Identity().Team != "" { // the server assigns the key's team
			return layout(f)
		}
		return append(layout(f),
			form.Field{Kind: form.Section, Label: "Access"},
			form.Field{Key: "team", Label: "Team", Placeholder: "shared", Help: "API keys of this team can see and change it."},
		)
	})
	e.Submit = func() tea.Cmd { return d.saveObject(e, obj, func(catalog.Object) tea.Cmd { return nil }) }
	return e
}

// saveObject creates or updates obj from the editor's document, and then calls onSaved.
func (d Dependencies) saveObject(e *screen.Editor, obj catalog.Object, onSaved func(saved catalog.Object) tea.Cmd) tea.Cmd {
	onDone := func(saved catalog.Object) tea.Cmd {
		e.ShowSuccess("Saved " + catalog.Describe(saved) + ".")
		cmd := onSaved(saved)
		d.Catalog.Collections[saved.Kind()].Put(saved)
		d.Send(screen.SavedMsg{Object: saved})
		return cmd
	}
	kind, id := obj.Kind(), obj.Head().ID
	if id == 0 {
		return e.SubmitWith(func(ctx context.Context, doc screen.Document) (catalog.Object, error) {
			return e.Client.Create(ctx, kind, doc)
		}, onDone)
	}
	return e.SubmitUpdate(screen.Update[catalog.Object]{
		Kind: kind, ID: id, Base: screen.NewVersion(obj), OnSaved: onDone,
		Save: func(ctx context.Context, client *api.Client, doc screen.Document) (catalog.Object, error) {
			return client.Update(ctx, kind, id, doc)
		},
	})
}
