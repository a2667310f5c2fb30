package render

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/delivery/recipient"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/optout"
)

const (
	defaultPageSize = 500
	// minSharedBytes is the size of an event and its message below which each delivery carries its own copy.
	minSharedBytes = 2 << 10
)

// startBroadcast hands the large tags of a route to the broadcast loop, so that they do not delay other events.
func (r *renderer) startBroadcast(route *recipient.Route, resolution recipient.Resolution, record message.LogRecord) {
	b := &message.Broadcast{Event: *r.event, Target: *route.Target, Tags: resolution.BroadcastTags}
	b.Event.ReplyTo, b.Event.Parts, b.Target.ResendRecord = "", 0, nil
	for _, to := range resolution.Recipients {
		if to.Name != "" {
			b.ExcludedContacts = append(b.ExcludedContacts, to.Name)
		}
	}
	// It counts as a delivery that never fails, so the event's dedupe and idempotency keys stay taken.
	placeholder := &message.Delivery{Event: b.Event, Record: record, DedupeKey: b.Target.DedupeKey}
	placeholder.Record.KeyRelease = new(message.DedupeKeyRelease)
	if r.Admit != nil {
		if err := r.Admit(placeholder, message.ToSchedule); err != nil {
			r.failRecord(record, err)
			return
		}
	}
	r.Outbox.Broadcasts, r.deliveries = append(r.Outbox.Broadcasts, b), append(r.deliveries, placeholder)
	r.result.Add(message.IngestResult{Outcome: message.Accepted, Channels: []string{route.Channel.Name}})
	if route.Target.ResendRecord != nil && len(resolution.Recipients) == 0 {
		r.Transition(&message.Delivery{Record: record}, delivery.Change{Trigger: delivery.Merge, Reason: "resent as a broadcast, with a record for each recipient"})
	}
}

// PageRenderer renders broadcasts.
type PageRenderer struct {
	Contacts contact.Directory
	OptOuts  optout.Finder
	// SharesBodies packs the deliveries of a large message against a [message.SharedBody].
	SharesBodies bool
}

// Page is the result of rendering one page of a broadcast, beside its outbox.
type Page struct {
	Next *message.Broadcast // nil after the last page
	// Bodies must be stored before the page's deliveries.
	Bodies []*message.SharedBody
}

// RenderPage fills the empty outbox of machine with the records of b's next page. An error comes from p.Contacts or p.OptOuts.
// A repeated call gives the same record IDs.
func (p PageRenderer) RenderPage(ctx context.Context, machine delivery.Machine, b *message.Broadcast) (Page, error) {
	event := b.Event
	event.Revision = machine.Snapshot.Revision
	r := renderer{Machine: machine, event: &event, fields: fields.NewSet(&event), isBroadcast: true, sharesBodies: p.SharesBodies}
	route, err := recipient.NewRoute(r.Snapshot, r.fields, &b.Target)
	record := r.newRecord(&route)
	if err != nil {
		FailBroadcast(machine, b, record, err)
		return Page{}, nil
	}
	if r.contacts, err = recipient.LoadRuleContact(ctx, p.Contacts, &route); err != nil {
		return Page{}, err
	}
	members, err := p.Contacts.ListByTag(ctx, b.Tags[b.TagIndex], b.Cursor, cmp.Or(b.PageSize, defaultPageSize))
	if err != nil {
		return Page{}, fmt.Errorf("list the members of a tag: %w", err)
	}
	members = members.FilterByTeam(route.Rule.Team)
	if err := r.contacts.LoadMemberOptOuts(ctx, p.OptOuts, &route, members.Contacts); err != nil {
		return Page{}, err
	}
	next := *b
	for i, member := range members.Contacts {
		if i > 0 && r.Outbox.IsFull() { // the messages differ too much to share a body, so pages must be smaller
			*r.Outbox, next = message.Outbox{}, *b
			next.PageSize = (i + 1) / 2
			return p.RenderPage(ctx, machine, &next)
		}
		if slices.Contains(b.ExcludedContacts, member.Name) || slices.ContainsFunc(b.Tags[:b.TagIndex], member.HasTag) {
			continue
		}
		record, to := record, route.NewRecipient(member)
		record.ID = message.RecordID(record.EventID, record.RuleID, record.ChannelID, to.IDVariant())
		r.renderRecipient(&route, &to, record)
		next.RecipientCount++
	}
	page := Page{Next: &next, Bodies: r.listBodies()}
	if next.Cursor = members.NextCursor; next.Cursor == "" {
		next.TagIndex++
	}
	if next.TagIndex == len(next.Tags) {
		page.Next = nil
	}
	return page, nil
}

// FailBroadcast logs that the remaining recipients of b get no record of their own.
func FailBroadcast(machine delivery.Machine, b *message.Broadcast, record message.LogRecord, cause error) {
	record.ID = message.RecordID(record.EventID, record.RuleID, record.ChannelID, "\n\nbroadcast")
	reason := fmt.Sprintf("the broadcast to tag %s stopped after %d recipients: %v", strings.Join(b.Tags, ", "), b.RecipientCount, cause)
	machine.Transition(&message.Delivery{Record: record}, delivery.Change{Trigger: delivery.FailRender, Reason: reason})
}

// shareBody leaves in d only what distinguishes it from the other deliveries of its broadcast.
func (r *renderer) shareBody(route *recipient.Route, to *recipient.Recipient, d *message.Delivery) {
	if r.event.Msgsize()+d.Record.Content.Msgsize() < minSharedBytes {
		return
	}
	encoder := r.encodersByLocale[to.Contact.Locale]
	if encoder == nil {
		encoder = r.newBodyEncoder(route, to)
	}
	d.Record.Content = encoder.Pack(d.Record.Content)
	d.Event.Payload, d.Event.Extracted, d.Event.Headers, d.Event.FieldsAt = nil, nil, nil, message.Span{}
}

// newBodyEncoder renders the message in the recipient's locale but without their variables, so that the body has no personal data.
func (r *renderer) newBodyEncoder(route *recipient.Route, to *recipient.Recipient) *message.BodyEncoder {
	scope, personalCount := r.newScope(route, to)
	scope.Zone = route.Channel.Zone
	for i := range personalCount {
		scope.Variables[i].Value = nil
	}
	content, err := r.Snapshot.RenderTemplate(route.Entry.Template, r.fields.WithScope(scope))
	if err != nil || content.IsEmpty() {
		content = message.Content{Text: string(r.event.Text())} // the next best guess at what the messages have in common
	}
	encoder := message.NewBodyEncoder(message.NewSharedBody(r.event, &content))
	for _, other := range r.encodersByLocale {
		if other.Body.ID == encoder.Body.ID {
			encoder = other
		}
	}
	if !slices.Contains(r.listBodies(), encoder.Body) {
		logged := *encoder.Body
		logged.Event = nil
		r.Outbox.Journal = append(r.Outbox.Journal, &message.JournalEntry{Body: &logged}) // before the records that refer to it
	}
	if r.encodersByLocale == nil {
		r.encodersByLocale = map[string]*message.BodyEncoder{}
	}
	r.encodersByLocale[to.Contact.Locale] = encoder
	return encoder
}

func (r *renderer) listBodies() (bodies []*message.SharedBody) {
	for _, encoder := range r.encodersByLocale {
		if !slices.Contains(bodies, encoder.Body) {
			bodies = append(bodies, encoder.Body)
		}
	}
	return bodies
}

// selectBroadcastPriority keeps a broadcast from delaying the other messages of its channel.
func selectBroadcastPriority(priority message.Priority) message.Priority {
	if priority == message.Normal {
		return message.Low
	}
	return priority
}
