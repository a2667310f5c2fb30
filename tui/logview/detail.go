package logview

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/tui/cache"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/screen"
	"github.com/tidings/tidings/tui/style"
)

// maxPayloadShown is the display limit in bytes, so that laying out a large body does not block input.
const maxPayloadShown = 256 << 10

// detailScreen shows one log record.
type detailScreen struct {
	*screen.Page
	list *Log
	recordDetail
	loading bool
}

// recordDetail is a log record with its event and formatted payload.
type recordDetail struct {
	record    api.LogRecordDetail
	event     api.Event
	payload   string
	decisions *api.Preview // from the current rules; set only for unmatched and filtered records
}

func (l *Log) openDetail(record *api.LogRecord) tea.Cmd {
	d := &detailScreen{list: l, record: api.LogRecordDetail{LogRecord: *record}}
	d.Page = screen.NewPage(l.Session, recordTitle(record), d.writeContent)
	d.ExtraActions = d.extraActions
	l.Open(d)
	return d.load(record.ID)
}

// Tick reloads the record while it is waiting, or if the table has a newer state of it.
func (d *detailScreen) Tick() tea.Cmd {
	index, loaded := slices.BinarySearchFunc(d.list.table.Rows(), &d.record.LogRecord, cache.CompareNewestFirst)
	if !d.loading && (d.record.Status.IsWaiting() || loaded && d.list.table.Rows()[index].Supersedes(&d.record.LogRecord)) {
		return d.load(d.record.ID)
	}
	return nil
}

func (d *detailScreen) load(id string) tea.Cmd {
	d.loading = true
	return d.Fetch(func(ctx context.Context) (recordDetail, error) { return d.list.fetchRecordDetail(ctx, id) }, func(found recordDetail, err error) tea.Cmd {
		d.loading = false
		if err != nil {
			d.ShowError(err.Error())
			return nil
		}
		d.recordDetail, d.Title = found, style.Strong.Text(recordTitle(&found.record.LogRecord))
		d.SetContent(d.writeContent)
		return nil
	})
}

func (l *Log) fetchRecordDetail(ctx context.Context, recordID string) (found recordDetail, err error) {
	if found.record, err = l.Client.GetRecord(ctx, recordID); err != nil {
		return found, err
	}
	found.payload = formatPayload(found.record.Payload)
	if found.event, err = l.Client.Event(ctx, found.record.EventID); api.IsNotFound(err) { // a rejected request has no event
		return found, nil
	}
	if status := found.record.Status; status == message.Unmatched || status == message.Filtered {
		if preview, err := l.Client.Preview(ctx, api.PreviewRequest{EventID: found.record.EventID}); err == nil {
			found.decisions = &preview
		}
	}
	return found, err
}

// formatPayload indents payload if it is JSON, and truncates it to maxPayloadShown.
func formatPayload(payload string) string {
	const maxNesting = 2000 // indentation grows with the square of the depth
	var indented bytes.Buffer
	if len(payload) > maxPayloadShown {
		return fmt.Sprintf("%s\n… and %s", payload[:maxPayloadShown], format.Count(len(payload)-maxPayloadShown, "more byte"))
	}
	if strings.Count(payload, "[")+strings.Count(payload, "{") < maxNesting && json.Indent(&indented, []byte(payload), "", "  ") == nil {
		return unescapeUnicode(string(indented.Bytes()[:min(indented.Len(), 2*maxPayloadShown)]))
	}
	return payload
}

// unicodeEscapePattern matches JSON escapes of non-ASCII characters, and escaped backslashes so that they are skipped.
var unicodeEscapePattern = regexp.MustCompile(`\\\\|(?i:\\u(?:[1-9a-f][0-9a-f]{3}|0[1-9a-f][0-9a-f]{2}|00[a-f][0-9a-f]))+`)

// unescapeUnicode decodes non-ASCII escapes such as \u7801\u70b9, which many JSON encoders emit.
func unescapeUnicode(payload string) string {
	return unicodeEscapePattern.ReplaceAllStringFunc(payload, func(escape string) (text string) {
		if escape == `\\` || json.Unmarshal([]byte(`"`+escape+`"`), &text) != nil {
			return escape
		}
		return text
	})
}

func (d *detailScreen) Actions() []keys.Action { return d.ActionsFor(d) }

func (d *detailScreen) extraActions() []keys.Action {
	target := selection{records: []*api.LogRecord{new(d.record.LogRecord)}, onDeleted: func(ids []string) tea.Cmd {
		d.Close(d)
		return d.list.removeRecords(ids)
	}}
	next := keys.Bind("]", "next record", 0, func() tea.Cmd {
		index := slices.IndexFunc(d.event.Records, func(record api.LogRecord) bool { return record.ID == d.record.ID })
		return d.load(d.event.Records[(index+1)%len(d.event.Records)].ID)
	})
	return slices.Concat([]keys.Action{next.If(len(d.event.Records) > 1)}, d.list.recordActions(target, target.records[0]), []keys.Action{
		keys.Bind("C", "copy payload", keys.HelpOnly, func() tea.Cmd { return d.CopyToClipboard("the payload", d.record.Payload) }),
	})
}

func (d *detailScreen) writeContent(out *style.Builder) {
	record := d.record
	writeOutcome(out, &record.LogRecord)
	out.AddLine()
	out.AddField("Alert", style.Plain, record.Alert)
	out.AddField("Received", style.Plain, format.DateTime(record.CreatedAt))
	out.AddField("Contact", style.Plain, record.Contact)
	out.AddField("Ref", style.Plain, record.Ref)
	out.AddField("Resent by", style.Plain, record.ResentBy)
	out.AddField("Ignored by", style.Plain, record.IgnoredBy)
	out.AddField("Record ID", style.Faint, record.ID)
	out.AddField("Replay of", style.Faint, d.event.ReplayOf)

	if d.decisions != nil {
		out.AddHeading("Result with the current rules")
		format.WriteDecisions(out, *d.decisions, false)
	}
	if record.Content != "" || len(record.Params) > 0 {
		out.AddHeading("Message")
		format.WriteMessage(out, api.PreviewMessage{Title: record.Title, Content: record.Content, Link: record.Link, Params: record.Params, Attachments: record.Attachments})
	}
	if len(record.Attempts) > 0 {
		out.AddHeading("Attempts")
	}
	for _, attempt := range record.Attempts {
		prefix := style.Faint.Textf("%s %5d ms  ", format.ShortTime(attempt.At), attempt.TookMS)
		if attempt.Error != "" {
			out.AddIndented(style.Join(prefix, style.Error.Text("failed ")), style.Plain, attempt.Error)
		} else {
			out.AddIndented(style.Join(prefix, style.Success.Text("sent   ")), style.Plain, cmp.Or(attempt.Response, " "))
		}
	}
	d.writeSiblings(out)
	if d.payload != "" {
		out.AddHeading("Payload")
		out.AddText(style.Plain, d.payload)
	}
}

func (d *detailScreen) writeSiblings(out *style.Builder) {
	if len(d.event.Records) < 2 {
		return
	}
	out.AddHeading("The event's " + format.Count(d.event.RecordCount, "record"))
	for _, other := range d.event.Records {
		prefix := "  "
		if other.ID == d.record.ID {
			prefix = "> "
		}
		out.AddLine(style.Heading.Text(prefix), format.Status(other.Status).Fit(11), format.OrDash(other.Channel+format.WithPrefix(" to ", other.To)),
			style.Faint.Text(format.WithPrefix("  rule ", other.Rule)+format.WithPrefix("  ", format.FirstLine(other.ErrorMsg))))
	}
}
