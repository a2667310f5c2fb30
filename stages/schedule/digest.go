package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

// maxDigestBytes bounds both the fields passed to a digest template and the text built without one.
// Count always includes every member.
const maxDigestBytes = 768 << 10

// maxMemberBytes bounds the members that a summary carries, so that it fits in one NATS message.
const maxMemberBytes = 2 << 20

// summarizeDigest queues a summary of members, oldest first, or several if their attachments do not fit in one mail.
func summarizeDigest(machine delivery.Machine, members []*message.Delivery) {
	channel := machine.Snapshot.Channel(members[0].Record.ChannelID)
	if channel == nil || !channel.Type.SendsAttachments {
		queueSummary(machine, members, nil)
		return
	}
	for len(members) > 0 {
		files, memberCount := collectAttachments(members)
		queueSummary(machine, members[:memberCount], files)
		members = members[memberCount:]
	}
}

// queueSummary queues one summary of members, with files attached, as an event of its own. Their records become merged.
func queueSummary(machine delivery.Machine, members []*message.Delivery, files []message.Attachment) {
	snap, first := machine.Snapshot, members[0]
	var templateName string
	if rule := snap.Rule(first.Record.RuleID); rule != nil {
		templateName = rule.DigestTemplate
	}
	// A provider-side template has no room for a list, so without a digest template its messages are sent one by one.
	if templateName == "" && (len(members) == 1 || len(first.Record.Content.Params) > 0) {
		for _, member := range members {
			machine.Transition(member, delivery.Change{Trigger: delivery.Enqueue})
		}
		return
	}

	event := newSummaryEvent(snap, members)
	record := event.NewRecord(first.Record.RuleID, first.Record.ChannelID, first.Record.To, message.Pending, "")
	record.Rule, record.Team, record.Channel, record.To = first.Record.Rule, first.Record.Team, first.Record.Channel, first.Record.To
	record.IsToContact, record.QuietZone = first.Record.IsToContact, first.Record.QuietZone
	record.Category = members[len(members)-1].Record.Category
	addMemberContacts(&record, members)
	if templateName != "" {
		var err error
		if record.Content, err = snap.RenderTemplate(templateName, fields.NewSet(event).WithScope(buildSummaryScope(members))); err != nil {
			record.Note = "listed without the digest's template: " + err.Error() // the members must still be sent
		}
	}
	if record.Content.IsEmpty() {
		record.Content = concatenateMessages(members)
	}
	record.Content.Attachments = append(record.Content.Attachments, files...)
	summary := &message.Delivery{Event: *event, Record: record, ChannelType: first.ChannelType, ReadyAt: first.ReadyAt, IsSummary: true}
	summary.Record.IsSummary, summary.Priority, summary.ObeysQuietHours = true, first.Priority, first.ObeysQuietHours
	for _, member := range members {
		summary.Releases = append(summary.Releases, member.Releases...)
	}
	summary.Contacts = first.Contacts
	summary.ReachedOnFallback = slices.DeleteFunc(slices.Clone(first.ReachedOnFallback), func(to string) bool {
		return slices.ContainsFunc(members, func(member *message.Delivery) bool { return !slices.Contains(member.ReachedOnFallback, to) })
	})
	summary.Members = copyTrackedMembers(members)
	machine.Outbox.AppendEvent(event)
	machine.Transition(summary, delivery.Change{Trigger: delivery.Accept, Reason: record.Note})
	for _, member := range members {
		machine.Transition(member, delivery.Change{Trigger: delivery.Merge, Reason: "merged into " + record.ID})
	}
}

// copyTrackedMembers returns the value of a summary's Members: nil if no member tracks state, or if they exceed maxMemberBytes.
func copyTrackedMembers(members []*message.Delivery) (copies []*message.Delivery) {
	if !slices.ContainsFunc(members, func(d *message.Delivery) bool { return d.TracksState }) {
		return nil
	}
	totalBytes := 0
	for _, member := range members {
		if totalBytes += member.Msgsize(); totalBytes > maxMemberBytes {
			return nil
		}
		copies = append(copies, new(*member))
	}
	return copies
}

// newSummaryEvent returns an event with the fields Count and Events, which lists the fields of the members.
func newSummaryEvent(snap *snapshot.Snapshot, members []*message.Delivery) *message.Event {
	first := members[0]
	body := []byte(`{"Count":` + strconv.Itoa(len(members)) + `,"Events":[`)
	for i, member := range members {
		data := member.FullEvent().Fields()
		if len(data) == 0 { // a text event
			data = append(fields.AppendEscaped([]byte(`{"Body":"`), string(member.FullEvent().Text())), `"}`...)
		}
		if len(body)+len(data) > maxDigestBytes {
			break
		}
		if i > 0 {
			body = append(body, ',')
		}
		body = append(body, data...)
	}
	body = append(body, "]}"...)
	return &message.Event{
		// Deterministic, so that a timer that fires twice creates one event.
		ID:     message.DerivedEventID(first.ReadyAt, first.Record.Key()+members[len(members)-1].Record.Key()+strconv.Itoa(len(members))),
		Source: first.Event.Source, SourceID: first.Event.SourceID, Name: first.Event.Name, Time: first.ReadyAt, Revision: snap.Revision,
		Payload: body, ContentType: "application/json", FieldsAt: message.Span{End: len(body)},
	}
}

// listFormats join the messages of each format. header formats their count, and overflow the count of those omitted.
var listFormats = map[message.Format]struct{ header, separator, overflow, footer string }{
	message.Markdown: {"**%d events**\n\n", "\n\n", "\n\n… and %d more", ""},
	message.Plain:    {"%d events\n\n", "\n\n", "\n\n… and %d more", ""},
	message.HTML:     {"<h3>%d events</h3>\n", "\n<hr>\n", "\n<p>… and %d more</p>", ""},
	message.JSON:     {`{"count":%d,"messages":[`, ",", `,{"more":%d}`, "]}"},
}

// concatenateMessages is the summary of a digest without a template.
func concatenateMessages(members []*message.Delivery) message.Content {
	format := cmp.Or(members[0].Record.Content.Format, message.Markdown)
	if format == message.Native { // request bodies cannot be concatenated
		format = message.Plain
	}
	list := listFormats[format]
	content := message.Content{
		Format: format, Title: fmt.Sprintf("%d events", len(members)),
		TitleFromText: format == message.Markdown || format == message.Plain,
	}
	var text strings.Builder
	fmt.Fprintf(&text, list.header, len(members))
	for i, member := range members {
		part := member.FullContent()
		if part.Format == message.Native {
			part = markup.ConvertToPlain(part)
		}
		if i > 0 && text.Len()+len(part.Text) > maxDigestBytes {
			fmt.Fprintf(&text, list.overflow, len(members)-i)
			break
		}
		if i > 0 {
			text.WriteString(list.separator)
		}
		if content.TitleFromText && !part.TitleFromText && part.Title != "" {
			content.Spans = append(content.Spans, message.Span{Start: text.Len(), End: text.Len() + len(part.Title)})
			text.WriteString(part.Title + "\n")
		}
		for _, span := range part.Spans {
			content.Spans = append(content.Spans, message.Span{Start: text.Len() + span.Start, End: text.Len() + span.End})
		}
		text.WriteString(part.Text)
	}
	content.Text = text.String() + list.footer
	return content
}
