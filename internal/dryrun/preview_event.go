package dryrun

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/delivery/recipient"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/optout"
	"github.com/tidings/tidings/stages/match"
	"github.com/tidings/tidings/stages/render"
)

// previewBuilder builds the preview of one event from its log records and match's explanations.
type previewBuilder struct {
	ctx      context.Context
	contacts contact.Directory
	err      error // the first from contacts
	snap     *snapshot.Snapshot
	set      *fields.Set
	records  []message.LogRecord
	// notifications has the fields of the notifications of incidents, by event ID.
	notifications map[string]*fields.Set
}

// getFields returns the fields of the event of record.
func (b *previewBuilder) getFields(record *message.LogRecord) *fields.Set {
	return cmp.Or(b.notifications[record.EventID], b.set)
}

func (b *previewBuilder) buildEvent(rules []*snapshot.Rule, draft *snapshot.Template) api.PreviewEvent {
	event := b.set.Event()
	preview := api.PreviewEvent{Event: event.Name, Fields: event.Fields(), Rules: []api.PreviewRule{}, More: max(len(rules)-maxRules, 0)}

	explanations, err := match.ExplainRules(b.ctx, b.snap, b.contacts, event, rules)
	if err != nil {
		b.err = err
		return preview
	}
	for _, explanation := range explanations[:len(rules)-preview.More] {
		preview.Rules = append(preview.Rules, b.buildRule(explanation))
	}

	if draft != nil {
		record := message.LogRecord{Status: message.Pending}
		set := b.set
		if index := slices.IndexFunc(b.records, func(r message.LogRecord) bool {
			return r.Contact != "" && r.ChannelID != 0 || r.Category != "" || b.notifications[r.EventID] != nil
		}); index >= 0 {
			set = b.buildRecordFields(&b.records[index])
		}
		if record.Content, err = draft.Render(set); err != nil {
			record.Status, record.Reason = message.Failed, err.Error()
		}
		preview.Draft = new(b.buildMessage(record, draft, set))
	}
	return preview
}

func (b *previewBuilder) buildRule(explanation match.Explanation) api.PreviewRule {
	rule := explanation.Rule
	preview := api.PreviewRule{RuleID: rule.ID, Rule: rule.Name, Status: explanation.Status, Reason: explanation.Reason}
	if rule.IsCancelEvent(b.set.Event().Name) {
		for _, record := range explanation.SelectRecords(b.records) {
			if record.RuleID == rule.ID || record.Status == message.Duplicate {
				preview.Status, preview.Reason, preview.Ref = record.Status, record.Reason, record.Ref
			}
		}
	}
	if preview.Status != "" {
		return preview
	}
	for _, record := range explanation.SelectRecords(b.records) {
		// The rule has the status of its first delivery or, if there is none, of its first record.
		if preview.Status == "" || preview.Status != message.Pending && record.Status == message.Pending || preview.Status == message.Merged {
			preview.Status, preview.Reason, preview.Ref = record.Status, record.Reason, record.Ref
		}
		if rule.Incident != nil && record.ChannelID == 0 {
			continue // the alert's own record
		}
		for _, rendered := range b.renderSuppressed(explanation, record) {
			preview.Messages = append(preview.Messages, b.buildMessage(rendered, b.findTemplate(rule, rendered.Channel), b.buildRecordFields(&rendered)))
		}
	}
	return preview
}

// renderSuppressed renders the messages that a duplicate, capped or silenced record replaced. It returns any other record unchanged.
func (b *previewBuilder) renderSuppressed(explanation match.Explanation, record message.LogRecord) []message.LogRecord {
	if !slices.Contains([]message.Status{message.Duplicate, message.Capped, message.Silenced}, record.Status) || record.Category != "" { // an opt-out
		return []message.LogRecord{record}
	}
	m := message.MatchedEvent{Event: *b.getFields(&record).Event()}
	if explanation.Rule.Incident != nil {
		explanation.ChannelIDs = []int64{record.ChannelID}
	}
	for _, id := range explanation.ChannelIDs {
		if record.ChannelID == 0 || record.ChannelID == id {
			m.Targets = append(m.Targets, message.Target{RuleID: explanation.Rule.ID, ChannelID: id})
		}
	}
	var out message.Outbox
	b.err = cmp.Or(b.err, renderEvent(b.ctx, delivery.Machine{Snapshot: b.snap, Outbox: &out, Now: b.set.Event().Time}, b.contacts, optout.Memory(nil), &m, maxMembers))
	records := collectRecords(&out)
	for i := range records {
		if records[i].Status == message.Pending {
			records[i].Status, records[i].Reason, records[i].NextAttemptAt = record.Status, record.Reason, time.Time{}
		}
	}
	return records
}

// buildRecordFields returns the event's fields as the template of record reads them.
func (b *previewBuilder) buildRecordFields(record *message.LogRecord) *fields.Set {
	m := &message.MatchedEvent{Event: *b.getFields(record).Event(), Targets: []message.Target{{RuleID: record.RuleID, ChannelID: record.ChannelID, ResendRecord: record}}}
	contacts, err := recipient.LoadContacts(b.ctx, b.snap, b.contacts, []*message.MatchedEvent{m}, m.Event.Time)
	b.err = cmp.Or(b.err, err)
	return render.BuildRecordFields(b.snap, contacts, b.getFields(record), record)
}

func (b *previewBuilder) findTemplate(rule *snapshot.Rule, channel string) *snapshot.Template {
	for _, entry := range rule.Channels {
		if entry.Name == channel {
			return b.snap.Template(entry.Template)
		}
	}
	return nil
}

func (b *previewBuilder) buildMessage(record message.LogRecord, template *snapshot.Template, set *fields.Set) api.PreviewMessage {
	content := record.Content
	preview := api.PreviewMessage{
		Channel: record.Channel, To: record.To, Contact: record.Contact, Status: record.Status, Reason: record.Reason, HeldUntil: record.NextAttemptAt,
		Format: content.Format, Title: content.Title, Content: content.Text, Link: content.Link, Params: content.Params,
		Attachments: api.DescribeAttachments(content.Attachments),
	}
	if template != nil {
		preview.Template, preview.Missing = template.Name, template.Message.FindMissingFields(set)
	}
	if channel := b.snap.Channel(record.ChannelID); channel != nil {
		preview.ChannelType = channel.Type.Name
		if channel.Notifier.Preview != nil && content.Format != "" {
			to := channel.SplitRecipients(record.To)
			preview.Dialect = channel.Notifier.Preview(&channels.Message{ID: record.ID, Channel: channel.Name, Event: set.Event(), Content: content, To: to})
		}
	}
	return preview
}
