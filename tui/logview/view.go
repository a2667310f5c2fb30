package logview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/screen"
	"github.com/tidings/tidings/tui/style"
	"github.com/tidings/tidings/tui/table"
)

var recordColumns = []table.Column[*api.LogRecord]{
	{Title: "TIME", Width: 8, Cell: func(record *api.LogRecord) style.Line { return style.Faint.Text(format.ShortTime(record.CreatedAt)) }},
	{Title: "STATUS", Width: 9, Cell: func(record *api.LogRecord) style.Line { return format.Status(record.Status) }},
	{Title: "SOURCE", Width: 10, MaxWidth: 14, DropOrder: 2, Cell: func(record *api.LogRecord) style.Line { return format.OrDash(record.Source) }},
	{Title: "EVENT", Width: 12, MaxWidth: 20, DropOrder: 3, Cell: func(record *api.LogRecord) style.Line { return format.OrDash(record.Event) }},
	{Title: "CHANNEL", Width: 12, MaxWidth: 18, DropOrder: 1, Cell: func(record *api.LogRecord) style.Line { return format.OrDash(record.Channel) }},
	{Title: "TRY", Width: 3, AlignRight: true, DropOrder: 4, Cell: renderAttemptCount},
	{Title: "MESSAGE", Width: 27, MaxWidth: 400, Cell: renderSummary},
}

func renderAttemptCount(record *api.LogRecord) style.Line {
	switch {
	case record.RetryCount > 0:
		return style.Warning.Textf("%d", record.RetryCount+1)
	case record.Status == message.Success || record.Status == message.Failed:
		return style.Faint.Text("1")
	}
	return nil
}

// renderSummary renders a record's title and error message. A decision has no title, so it shows its alert and its rule.
func renderSummary(record *api.LogRecord) style.Line {
	title := cmp.Or(record.Title, format.FirstLine(record.Content))
	if title == "" {
		title = strings.Trim(record.Alert+" · "+record.Rule, " ·")
	}
	if title != "" && record.ErrorMsg != "" {
		title += "  "
	}
	return style.Join(style.Plain.Text(title), style.Faint.Text(format.FirstLine(record.ErrorMsg)))
}

// View implements screen.Screen.
func (l *Log) View(width, height int) []style.Line {
	record, found := l.table.Current()
	if !found {
		return l.renderList(width, height)
	}
	return l.RenderWithPreview(width, height, l.renderList, screen.NewPreviewPane(recordTitle(record), func(out *style.Builder) {
		writeOutcome(out, record)
		out.AddText(style.Plain, strings.ReplaceAll(record.Content, "\n\n", "\n"))
		if l.payloadPreview.eventID == record.EventID {
			out.AddText(style.Faint, l.payloadPreview.payload)
		}
	}))
}

func (l *Log) renderList(width, height int) []style.Line {
	total := format.Number(l.feed.Total)
	if l.feed.IsTotalLowerBound {
		total = "at least " + total
	}
	title := style.Join(style.Strong.Text("Messages"), style.Faint.Text("  "+total), style.Warning.Text(format.WithPrefix("  ", formatFilter(l.feed.Filter))))
	if l.LoadedCount() > 0 {
		return style.Box(title, l.renderState(), l.table.View(width-4, height-2), width, height)
	}
	var heading, hint string
	switch {
	case l.feed.Err != nil:
		heading, hint = "The log could not be read.", l.feed.Err.Error()
	case !l.feed.Loaded:
		heading = "Loading messages…"
	case l.feed.IsFiltered():
		heading, hint = "No messages match. Press esc to see them all.", "Every event that reached Tidings has a record, even one that no rule matched."
		if l.feed.Filter.HideFiltered {
			hint += " Press v to include the filtered records of events that another rule took."
		}
	case l.CanEdit():
		heading, hint = "No messages yet. Press t to send a test event, or use a source's key:", l.CurlCommand("$KEY")
	default:
		heading, hint = "No messages yet. Send an event with a source's key:", l.CurlCommand("$KEY")
	}
	return screen.RenderEmptyList(title, l.renderState(), heading, hint, width, height)
}

func (l *Log) renderState() style.Line {
	switch arrived := l.feed.ArrivalCount - l.arrivalsAtPause; {
	case l.filterMarked:
		return style.Warning.Text("the whole filter is marked")
	case l.table.MarkCount() > 0:
		return style.Warning.Text(format.Number(l.table.MarkCount()) + " marked")
	case l.stats.Err != nil:
		return style.Error.Text("disconnected")
	case l.paging:
		return style.Faint.Text("paused, loading older records…")
	case l.paused && arrived > 0:
		return style.Warning.Text("paused, " + format.Number(arrived) + " new")
	case l.paused:
		return style.Warning.Text("paused")
	}
	return style.Success.Text("following")
}

func formatFilter(filter api.Filter) string {
	query := filter.Query()
	parts := slices.Clone(filter.Where)
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if name != "q" && name != "where" && name != "hide_filtered" {
			parts = append(parts, name+"="+query.Get(name))
		}
	}
	return strings.TrimSpace(format.WithPrefix("/", filter.Search) + " " + strings.Join(parts, " "))
}

func recordTitle(record *api.LogRecord) string {
	return cmp.Or(record.Event, "request") + " from " + record.Source + format.WithPrefix("  ·  rule ", record.Rule)
}

// writeOutcome writes a record's status, destination and error.
func writeOutcome(out *style.Builder, record *api.LogRecord) {
	outcome := format.WithPrefix("for ", record.Channel) + format.WithPrefix(" to ", record.To)
	if record.Status == message.Success {
		outcome = fmt.Sprintf("reached %s%s at %s", record.Channel, format.WithPrefix(" for ", record.To), format.ShortTime(record.UpdatedAt))
	}
	if record.ResendCount > 0 {
		outcome += ", after " + format.Count(record.ResendCount, "resend")
	}
	if record.DeliveredAt != nil && record.Status != message.Success {
		outcome += ", delivered earlier at " + format.ShortTime(*record.DeliveredAt)
	}
	if next := record.NextAttemptAt; next != nil && record.Status.IsWaiting() {
		outcome += ", next attempt in " + format.Duration(time.Until(*next))
	}
	prefix := style.Join(format.Status(record.Status), style.Space(1))
	if outcome == "" {
		out.AddIndented(style.Join(prefix, style.Space(1)), style.Plain, cmp.Or(record.ErrorMsg, statusDescriptions[record.Status]))
		return
	}
	out.AddIndented(prefix, style.Faint, outcome)
	textStyle := format.StatusStyle(record.Status)
	if textStyle == style.Faint {
		textStyle = style.Plain
	}
	out.AddText(textStyle, record.ErrorMsg)
}
