package catalogview

import (
	"cmp"
	"context"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/screen"
	"github.com/tidings/tidings/tui/style"
)

func (d Dependencies) handleSendEvent(msg tea.Msg) tea.Cmd {
	if request, ok := msg.(screen.SendEventMsg); ok {
		return d.openSendEventForm(request.Source)
	}
	return nil
}

// openSendEventForm opens the form that sends a test event as source. Its preview shows each rule's decision.
func (d Dependencies) openSendEventForm(source string) tea.Cmd {
	if names := d.Catalog.UserDefinedNames(catalog.Sources); source == "" && len(names) > 0 {
		source = names[0]
	}
	e := d.OpenEditor("Send a test event", "send", screen.Document{"source_name": source, "body": screen.SampleBody}, func(*form.Form) []form.Field {
		return []form.Field{
			{Key: "source_name", Label: "Source", Kind: form.Choice, Required: true, Options: d.Catalog.Options(catalog.Sources), Help: "The event is processed as if this source had sent it, and its messages are delivered."},
			{Key: "event", Label: "Event", Placeholder: "from the body", Help: "Overrides the event name in the body."},
			{Key: "body", Label: "Body", Kind: form.TextArea, Required: true, Help: "The request body. The preview sends nothing."},
		}
	})
	e.Disposable = true
	e.Preview = func(screen.Document) screen.PreviewLoader {
		request := api.PreviewRequest{SourceName: e.Text("source_name"), Event: e.Text("event"), Body: api.Body(e.Text("body"))}
		return func(ctx context.Context) (func(*style.Builder), error) {
			preview, err := d.Client.Preview(ctx, request)
			return func(out *style.Builder) { format.WriteDecisions(out, preview, true) }, err
		}
	}
	e.Submit = func() tea.Cmd {
		src := d.Catalog.Find[*catalog.Source](e.Text("source_name"))
		if src == nil {
			e.SetFieldError("source_name", "is required; create a source on the Sources tab")
			return nil
		}
		request := api.EventRequest{Event: e.Text("event"), Body: api.Body(e.Text("body"))}
		return e.SubmitWith(func(ctx context.Context, _ screen.Document) (api.SubmittedEvent, error) {
			return d.Client.SendEvent(ctx, src.ID, request)
		}, func(sent api.SubmittedEvent) tea.Cmd {
			d.ShowSuccess("The test event " + cmp.Or(format.WithPrefix("goes to ", format.Names(sent.Channels)), "is stored; its log record shows the outcome") + ".")
			if len(sent.Errors) > 0 {
				d.ShowError("The test event failed: " + sent.Errors[0])
			}
			d.Send(screen.ShowLogMsg{})
			return nil
		})
	}
	return e.RefreshPreview()
}
