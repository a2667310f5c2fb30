package contactview

import (
	"context"
	"fmt"
	"math"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/screen"
)

// openForm opens the form of c. An ID of 0 means a new contact.
func (t *tab) openForm(c *contact.Contact) {
	title := "New contact"
	if c.ID != 0 {
		title = "Edit " + formatContact(c)
	}
	e := t.OpenEditor(title, "save", c.ToFields(), func(*form.Form) []form.Field { return listFields() })
	onSaved := func(saved *contact.Contact) tea.Cmd {
		t.ShowSuccess("Saved " + formatContact(saved) + ".")
		number := t.page.Page
		if c.ID == 0 {
			t.query, number = "", math.MaxInt32/pageSize // a new contact is on the last page
		}
		return t.loadPage(number, func() { t.table.Select(saved.Name) })
	}
	e.Submit = func() tea.Cmd {
		if c.ID == 0 {
			return e.SubmitWith(func(ctx context.Context, doc screen.Document) (*contact.Contact, error) {
				return t.Client.CreateContact(ctx, doc)
			}, onSaved)
		}
		return e.SubmitUpdate(screen.Update[*contact.Contact]{
			Kind: catalog.Contacts, ID: c.ID, Base: screen.Version{ETag: c.ETag, Fields: c.ToFields()}, OnSaved: onSaved,
			Save: func(ctx context.Context, client *api.Client, doc screen.Document) (*contact.Contact, error) {
				markRemovedAttributes(doc, c)
				return client.UpdateContact(ctx, c.ID, doc)
			},
		})
	}
}

func listFields() []form.Field {
	fields := []form.Field{
		{Key: "name", Label: "Name", Required: true, Placeholder: "merchant-42", Help: "Rules address the contact by this name."},
		{Key: "display_name", Label: "Display name"},
		{Key: "addresses.email", Label: "Email"},
		{Key: "addresses.phone", Label: "Phone", Help: "With + and the country code, such as +4915100000042."},
		{Key: "timezone", Label: "Timezone", Placeholder: "the channel's or the server's", Help: "An IANA name such as Europe/Berlin."},
		{Key: "locale", Label: "Locale", Help: "A language tag such as de or zh-CN. It selects a template's translation."},
		{Key: "tags", Label: "Tags", Parse: form.NewListParser(",，"), Help: "Comma-separated. A rule reaches all members with tag:NAME."},
		{Key: "attributes", Label: "Attributes", Kind: form.Pairs, Help: "Templates and conditions read them as .Contact.attributes.NAME.", Columns: []form.Field{
			{Key: "name", Label: "Name", Placeholder: "+ add one"}, {Key: "value", Label: "Value", Weight: 2},
		}},
		{Label: "Other addresses", Kind: form.Section},
	}
	for _, kind := range contact.AddressKinds {
		if kind != contact.Email && kind != contact.Phone {
			fields = append(fields, form.Field{Key: "addresses." + string(kind), Label: format.Capitalize(string(kind))})
		}
	}
	return fields
}

// markRemovedAttributes sets the attributes of old that doc lacks to null, because an update merges them by key.
func markRemovedAttributes(doc screen.Document, old *contact.Contact) {
	attributes, hasAttributes := doc["attributes"].(screen.Document)
	oldAttributes, _ := old.ToFields()["attributes"].(screen.Document)
	for name := range oldAttributes {
		if _, isKept := attributes[name]; hasAttributes && !isKept {
			attributes[name] = nil
		}
	}
}

func (t *tab) confirmDelete(c *contact.Contact) {
	t.Confirm(screen.Confirmation{
		Title: "Delete " + formatContact(c) + "?", Description: "Its records stay in the message log.", Flags: keys.Destructive,
		OnConfirm: func() tea.Cmd {
			return t.runChange("Deleting", func(ctx context.Context) (string, error) {
				return "Deleted " + formatContact(c) + ".", t.Client.IfMatch(c.ETag).DeleteContact(ctx, c.Name)
			})
		},
	})
}

func (t *tab) confirmErase(c *contact.Contact) {
	t.Confirm(screen.Confirmation{
		Title: "Erase " + formatContact(c) + "?", Flags: keys.Destructive, Keyword: "erase",
		Description: "This also deletes its records and events, and cancels its waiting deliveries. Its opt-outs stay in effect.",
		OnConfirm: func() tea.Cmd {
			return t.runChange("Erasing", func(ctx context.Context) (string, error) {
				result, err := t.Client.IfMatch(c.ETag).Erase(ctx, api.ErasureRequest{Contact: c.Name}, false)
				return fmt.Sprintf("Erased %s and %s.", formatContact(c), format.Count(result.Records, "record")), err
			})
		},
	})
}

// runChange shows the summary that change returns, and reloads the page.
func (t *tab) runChange(progressLabel string, change func(context.Context) (summary string, err error)) tea.Cmd {
	return t.RunWithProgress(progressLabel, change, func(summary string) tea.Cmd {
		t.ShowSuccess(summary)
		return t.reload()
	})
}
