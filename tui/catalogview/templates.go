package catalogview

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/tui/cache"
	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/screen"
	"github.com/tidings/tidings/tui/style"
	"github.com/tidings/tidings/tui/table"
)

const defaultTemplateContent = "{{.Event}} from {{.Source}}\n\n{{.Body}}"

// NewTemplates returns the Templates tab.
func NewTemplates(d Dependencies) screen.Screen {
	type template = *catalog.Template
	return newList(d, listConfig[template]{
		emptyHint: "A template turns an event's fields into a message.",
		columns: []table.Column[template]{
			{Title: "NAME", Width: 20, MaxWidth: 32, Cell: func(t template) style.Line { return format.OrDash(t.Name) }},
			{Title: "FORMAT", Width: 8, Cell: func(t template) style.Line { return format.OrDash(string(t.Format)) }},
			ruleCountColumn[template](d, 0),
			{Title: "TEXT", Width: 14, MaxWidth: 200, Cell: func(t template) style.Line {
				if cache.IsBuiltIn(t) {
					return style.Faint.Text("built in; c copies it")
				}
				return format.OrDash(cmp.Or(t.Title, format.FirstLine(t.Content)))
			}},
		},
		describe: func(out *style.Builder, t template) {
			out.AddField("Used by", style.Plain, format.Names(d.Catalog.RulesUsing(t)))
			out.AddField("Title", style.Plain, t.Title)
			out.AddField("Content", style.Plain, t.Content)
			out.AddField("Link", style.Plain, t.Link)
			format.WriteParams(out, t.Params)
			out.AddField("Locales", style.Plain, strings.Join(slices.Sorted(maps.Keys(t.Locales)), ", "))
			for _, attachment := range t.Attachments {
				out.AddField("File", style.Plain, attachment.Name)
			}
		},
		edit: d.editTemplate,
	})
}

func templateFields(*form.Form) []form.Field {
	formats := []form.Option{
		{Value: string(message.Markdown), Note: "converted to each channel's markup"},
		{Value: string(message.Plain), Note: "sent unchanged"},
		{Value: string(message.JSON), Note: "a webhook's whole body"},
		{Value: string(message.HTML), Note: "for mail"},
		{Value: string(message.Native), Note: "the provider's own JSON body"},
	}
	return []form.Field{
		{Key: "name", Label: "Name", Required: true, Placeholder: "e.g. short", Help: "The template's name in rules."},
		{Key: "content", Label: "Content", Kind: form.TextArea, Help: "{{.host}} prints a field; the preview lists them. Also .Event, .Source, .Body and .Time. {{template \"name\" .}} includes another template."},
		{Key: "title", Label: "Title", Placeholder: "the content's first line", Help: "A mail's subject, or a push's headline. It is a template too."},
		{Key: "format", Label: "Format", Kind: form.Choice, Options: formats},
		{Key: "link", Label: "Link", Placeholder: "e.g. {{.url}}", Help: "The URL that the message links to."},
		paramsField("Template"),
		{Key: "attachments", Label: "Files", Kind: form.Rows, Columns: []form.Field{
			{Key: "name", Label: "Name", Placeholder: "+ attach one", Weight: 3, Help: "The name of a file that is attached to mail, such as invoice-{{.id}}.pdf."},
			{Key: "content", Label: "Content", Weight: 4, Help: "A template. If it renders as blank, the file is omitted."},
			{Key: "encoding", Label: "Encoding", Placeholder: "text", Weight: 2, Options: form.Options("text", "base64"), Help: "base64 decodes the content, for a binary file."},
		}},
	}
}

func paramsField(valueLabel string) form.Field {
	return form.Field{Key: "params", Label: "Params", Kind: form.Pairs, Help: "The named values of a WeChat or Aliyun template.", Columns: []form.Field{
		{Key: "name", Label: "Name", Placeholder: "+ add one"}, {Key: "value", Label: valueLabel, Weight: 2},
	}}
}

func (d Dependencies) editTemplate(template *catalog.Template, _ string) tea.Cmd {
	if template.ID == 0 && template.Name == "" {
		template.Content = defaultTemplateContent
	}
	e := d.editObject(template, templateFields)
	if template.ID != 0 {
		e.Focus("content")
	}
	// Prefer preview events from a rule that uses this template.
	preview := &templatePreview{Dependencies: d, name: template.Name}
	if ruleNames := d.Catalog.RulesUsing(template); template.ID != 0 && len(ruleNames) > 0 {
		preview.rule = ruleNames[0]
	}
	e.Preview = preview.newLoader
	e.ExtraActions = func() []keys.Action {
		return []keys.Action{
			keys.Bind("ctrl+o", "$EDITOR", 0, func() tea.Cmd { return openExternalEditor(e, "content") }),
			keys.Bind("ctrl+n", "next event", 0, func() tea.Cmd {
				preview.eventIndex++
				return e.RefreshPreview()
			}).If(len(preview.events) > 1),
		}
	}
	return d.Fetch(preview.findEvents, func(events []api.LogRecord, _ error) tea.Cmd { // without events, the preview uses screen.SampleBody
		preview.events = events
		return e.RefreshPreview()
	})
}

// templatePreview previews a draft template against stored events.
type templatePreview struct {
	Dependencies
	name       string // the template's stored name
	rule       string // a rule that uses the template, if any
	events     []api.LogRecord
	eventIndex int
}

func (t *templatePreview) findEvents(ctx context.Context) ([]api.LogRecord, error) {
	events, err := t.fetchRecentEvents(ctx, api.Filter{Rule: t.rule})
	if len(events) == 0 && t.rule != "" {
		return t.fetchRecentEvents(ctx, api.Filter{})
	}
	return events, err
}

func (t *templatePreview) newLoader(doc screen.Document) screen.PreviewLoader {
	request := api.PreviewRequest{SourceName: message.BuiltinSource, Body: screen.SampleBody}
	caption := "With a sample event, since none is stored yet"
	if len(t.events) > 0 {
		record := t.events[t.eventIndex%len(t.events)]
		request = api.PreviewRequest{EventID: record.EventID}
		caption = fmt.Sprintf("With %s from %s at %s", record.Event, record.Source, format.ShortTime(record.CreatedAt))
	}
	doc["name"] = cmp.Or(t.name, "draft")
	return func(ctx context.Context) (func(*style.Builder), error) {
		draft, err := decodeObject(catalog.Templates, doc)
		if err != nil {
			return nil, err
		}
		request.Template = draft.(*catalog.Template)
		preview, err := t.Client.Preview(ctx, request)
		return func(out *style.Builder) {
			out.AddText(style.Faint, caption)
			out.AddText(style.Error, preview.Error)
			if len(preview.Events) > 0 {
				t.describe(out, preview.Events[0])
			}
		}, err
	}
}

// describe writes the rendered message for each channel that uses the template, and then the event's fields.
func (t *templatePreview) describe(out *style.Builder, event api.PreviewEvent) {
	var shown []string
	for _, rule := range event.Rules {
		for _, m := range rule.Messages {
			if (t.rule == "" || m.Template == t.name) && m.Channel != "" && !slices.Contains(shown, m.Channel) {
				shown = append(shown, m.Channel)
				if m.Content != "" && m.Status != message.Failed {
					m.Reason = "" // suppression by dedupe or caps is unrelated to the template
				}
				format.WriteMessage(out, m)
			}
		}
	}
	if shown == nil && event.Draft != nil {
		format.WriteMessage(out, *event.Draft)
	}
	if fields := flattenFields(event.Fields); len(fields) > 0 {
		out.AddHeading("Fields")
		for _, field := range fields {
			out.AddLine(style.Accent.Text(field.templateExpression()+" "), style.Faint.Text(field.value))
		}
	}
}
