package logview

import (
	"context"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/screen"
)

// editFilter opens the filter form. Its field keys are the API's query parameters, so that errors map to fields.
func (l *Log) editFilter() {
	initial := screen.Document{}
	for name, values := range l.feed.Filter.Query() {
		initial[name] = values[0]
	}
	var selected []any
	for _, status := range l.feed.Filter.Statuses {
		selected = append(selected, string(status))
	}
	var conditions []any
	for _, condition := range l.feed.Filter.Where {
		conditions = append(conditions, condition)
	}
	initial["status"], initial["where"] = selected, conditions
	var statuses []form.Option
	for _, status := range message.Statuses {
		statuses = append(statuses, form.Option{Value: string(status), Note: statusDescriptions[status]})
	}
	e := l.OpenEditor("Filter messages", "apply", initial, func(*form.Form) []form.Field {
		return []form.Field{
			{Key: "status", Label: "Status", Kind: form.Rows, Help: "Records with any of these statuses.", Columns: []form.Field{
				{Label: "Any of", Kind: form.Choice, Placeholder: "+ add a status", Options: statuses},
			}},
			{Key: "source", Label: "Source", Placeholder: "any", Options: l.catalog.SourceOptions()},
			{Key: "event", Label: "Event", Placeholder: "any"},
			{Key: "channel", Label: "Channel", Placeholder: "any", Options: l.catalog.Options(catalog.Channels)},
			{Key: "rule", Label: "Rule", Placeholder: "any", Options: l.catalog.Options(catalog.Rules)},
			{Key: "since", Label: "Since", Placeholder: "e.g. 2h", Parse: parseTimeBound, Format: format.TimeField, Help: format.PastTimeHelp},
			{Key: "until", Label: "Until", Placeholder: "now", Parse: parseTimeBound, Format: format.TimeField, Help: format.PastTimeHelp},
			{Key: "q", Label: "Text", Help: "A case-insensitive substring of the payload, message, ref or recipient."},
			{Key: "where", Label: "Where", Kind: form.Rows, Help: "Conditions on the event's fields, such as labels.instance=db-2, used>90 or host=~^db.", Columns: []form.Field{
				{Label: "All of", Placeholder: "+ add a condition"},
			}},
			{Key: "ref", Label: "Ref", Help: "The business ID that a rule stored on the record."},
			{Key: "contact", Label: "Contact", Help: "The name of a contact that the record is addressed to, mentions or is about."},
			{Key: "to", Label: "To", Help: "The exact address of a recipient."},
			{Key: "event_id", Label: "Event ID", Help: "The ID returned to the sender."},
		}
	})
	e.Disposable, e.SubmitOnEnter = true, true
	e.Submit = func() tea.Cmd {
		return e.SubmitWith(func(ctx context.Context, doc screen.Document) (api.Filter, error) {
			filter := documentToFilter(doc)
			_, err := l.Client.Logs(ctx, filter, 1, 1)
			return filter, err
		}, l.showFilter)
	}
}

func documentToFilter(doc screen.Document) api.Filter {
	text := func(key string) string { return form.FormatValue(doc[key]) }
	filter := api.Filter{
		Source: text("source"), Event: text("event"), Channel: text("channel"), Rule: text("rule"), Ref: text("ref"),
		Contact: text("contact"), To: text("to"), EventID: text("event_id"), Since: text("since"), Until: text("until"), Search: text("q"),
	}
	conditions, _ := doc["where"].([]any)
	for _, condition := range conditions {
		filter.Where = append(filter.Where, form.FormatValue(condition))
	}
	for status := range strings.FieldsSeq(strings.ReplaceAll(text("status"), ",", " ")) {
		filter.Statuses = append(filter.Statuses, message.Status(status))
	}
	return filter
}

// parseTimeBound parses a timestamp or a duration. A duration is kept as text, so that it stays relative to now.
func parseTimeBound(text string) (any, error) {
	if _, err := units.ParseDuration(text); err == nil {
		return text, nil
	}
	if t, ok := units.ParseTime(text, time.Local); ok {
		return t.Format(time.RFC3339), nil
	}
	return nil, format.ErrInvalidTime
}

var statusDescriptions = map[message.Status]string{
	message.Pending:   "queued for delivery",
	message.Retrying:  "an attempt failed, and another will follow",
	message.Success:   "accepted by the provider",
	message.Failed:    "failed permanently or ran out of retries",
	message.Expired:   "not delivered within max_age",
	message.Ignored:   "cancelled by an operator",
	message.Merged:    "sent as part of another message",
	message.Unmatched: "no rule matches this event",
	message.Filtered:  "a condition did not match",
	message.Duplicate: "suppressed by deduplication",
	message.Capped:    "a cap was reached",
	message.Silenced:  "a silence matched",
	message.Invalid:   "the body could not be parsed",
	message.Rejected:  "the request was too large or rate-limited",
}
