// Package render is the stage that turns matched events into deliveries: one log record for each rule, channel and recipient.
package render

import (
	"errors"
	"fmt"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/delivery/recipient"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

// Limits on what one event, and all the parts of one body, may expand to. Each delivery carries its event and its message.
const (
	maxFanOutBytes      = 64 << 20
	maxSplitFanOutBytes = 256 << 20
	maxFanOutRecipients = 100_000
)

// renderer holds the state of rendering one event.
type renderer struct {
	delivery.Machine
	event    *message.Event
	fields   *fields.Set
	contacts *recipient.Contacts

	result         message.IngestResult
	deliveries     []*message.Delivery
	deliveryBytes  int
	recipientCount int // of those that the event's data chose

	contents   []renderedContent     // those that recipients share
	recipients []recipient.Recipient // reused for each target

	// For a page of a broadcast.
	isBroadcast, sharesBodies bool
	encodersByLocale          map[string]*message.BodyEncoder

	seenRecordIDs map[string]bool // only for an incident

	// For an event whose targets include a channel and its fallback.
	defersDeliveries bool
	deferred         []deferredDelivery
}

// RenderEvent journals a matched event, adds a delivery for each target and recipient, and replies to the sender.
// contacts is the result of [recipient.LoadContacts] for a batch that includes m.
func RenderEvent(machine delivery.Machine, contacts *recipient.Contacts, m *message.MatchedEvent) {
	out := machine.Outbox
	m.Event.Revision = machine.Snapshot.Revision // so that send knows the channels chosen here
	r := renderer{Machine: machine, event: &m.Event, fields: fields.NewSet(&m.Event), contacts: contacts, result: m.Result}
	out.AppendEvent(&m.Event) // before its records, for subscribers of the journal
	for _, record := range m.Decisions {
		annotateLateCancellation(&record, m.DelayCancellations, machine.Now)
		out.AppendRecord(record)
	}
	r.defersDeliveries = includesFallback(r.Snapshot, m.Targets)
	for i := range m.Targets {
		r.renderTarget(&m.Targets[i])
	}
	if r.defersDeliveries {
		r.acceptDeferred()
	}
	r.reportUnreachedStep(m)
	r.assignKeyReleases(m.IdempotencyKey)
	unused := m.FindUnusedKeys(r.deliveries)
	out.Releases = append(out.Releases, unused...)
	if len(r.deliveries) > 0 || len(unused) == 0 {
		out.AddReply(&m.Event, r.result)
		return
	}
	last := unused[len(unused)-1]
	last.ReplyEvent, last.Result = &message.Event{ID: m.Event.ID, Parts: m.Event.Parts, ReplyTo: m.Event.ReplyTo}, new(r.result)
}

func (r *renderer) renderTarget(target *message.Target) {
	route, err := recipient.NewRoute(r.Snapshot, r.fields, target)
	record := r.newRecord(&route)
	if err == nil && target.Error != "" {
		err = errors.New(target.Error)
	}
	if err != nil {
		r.failRecord(record, err)
		return
	}
	if r.isRecoveryWithheld(target, nil) {
		r.withholdRecovery(record, target)
		return
	}
	resolution, err := r.resolveRecipients(&route)
	if err != nil {
		r.failRecord(record, fmt.Errorf("to: %w", err))
		return
	}
	if len(resolution.BroadcastTags) > 0 {
		r.startBroadcast(&route, resolution, record)
	} else if len(resolution.Recipients) == 0 {
		r.filterRecord(record, message.ReasonNoRecipient, `no recipient: the rule's "to" rendered empty`)
	}
	for i := range resolution.Recipients {
		record, to := record, &resolution.Recipients[i]
		// A resent record keeps its ID, even if it had no recipient before.
		if variant := to.IDVariant(); variant != "" && (target.ResendRecord == nil || i > 0) {
			record.ID = message.RecordID(record.EventID, record.RuleID, record.ChannelID, variant)
		}
		if !r.isRepeatedRecipient(&record) {
			r.renderRecipient(&route, to, record)
		}
	}
}

// newRecord returns the record of a route, without a recipient.
func (r *renderer) newRecord(route *recipient.Route) message.LogRecord {
	target := route.Target
	record := r.event.NewRecord(target.RuleID, target.ChannelID, "", message.Pending, "")
	record.Ref, record.Note = target.Ref, target.Note
	if target.ResendRecord != nil {
		record = *target.ResendRecord
	}
	record.AddContact(route.ContactName)
	if route.Channel != nil {
		record.Channel = route.Channel.Name
	}
	if route.Rule != nil {
		record.Rule, record.Team = route.Rule.Name, route.Rule.Team
	}
	return record
}

func (r *renderer) resolveRecipients(route *recipient.Route) (recipient.Resolution, error) {
	resolution, err := route.Resolve(r.contacts, r.Now, r.recipients)
	r.recipients = resolution.Recipients
	if err != nil || route.Entry.To == nil || route.Channel.Type.RecipientMode != channels.Addressed {
		return resolution, err
	}
	if share := r.event.ShareLimit(maxFanOutRecipients, maxFanOutRecipients); r.recipientCount+len(r.recipients) > share {
		return resolution, fmt.Errorf("more than %d recipients, which is this event's share of the limit of %d for one body", share, maxFanOutRecipients)
	}
	r.recipientCount += len(r.recipients)
	return resolution, nil
}

// renderRecipient adds the delivery of one recipient, or the record that says why there is none.
func (r *renderer) renderRecipient(route *recipient.Route, to *recipient.Recipient, record message.LogRecord) {
	addressRecord(&record, route, to)
	quietHours := r.resolveQuietHours(route, to, &record)
	switch {
	case to.IsFault:
		r.failRecord(record, errors.New(to.Problem))
		return
	case to.Problem != "":
		r.filterRecord(record, message.ReasonNoRecipient, to.Problem)
		return
	case r.isRecoveryWithheld(route.Target, quietHours):
		r.withholdRecovery(record, route.Target)
		r.supersedeScheduled(record)
		return
	case delivery.IsRecoveryCall(r.event, route.Channel):
		r.filterRecord(record, message.ReasonNotFiring, "the recovery of an incident places no voice call")
		r.supersedeScheduled(record)
		return
	case !r.applyCategory(route, to, &record):
		return
	}
	content, err := r.renderContent(route, to)
	switch {
	case err != nil:
		r.failRecord(record, err)
	case content.IsEmpty():
		r.filterRecord(record, message.ReasonEmpty, fmt.Sprintf("empty message: template %q rendered nothing", route.Entry.Template))
	default:
		r.addAckLink(&content, to)
		record.Content = content
		r.addDelivery(route, to, record, quietHours)
	}
}

// addressRecord sets the recipient and the contacts of a record.
func addressRecord(record *message.LogRecord, route *recipient.Route, to *recipient.Recipient) {
	record.To, record.Note = to.To, joinNotes(record.Note, to.Note)
	record.Contact, record.IsToContact, record.OtherContacts = to.Name, to.Name != "", nil
	record.AddContact(route.ContactName)
	for _, mentioned := range to.Mentioned {
		record.AddContact(mentioned.Name)
	}
}

func (r *renderer) withholdRecovery(record message.LogRecord, target *message.Target) {
	r.filterRecord(record, message.ReasonAlarmNotSent, "recovery of event "+target.UnsentAlarm.EventID+", which was cancelled before it was sent")
}

func joinNotes(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "; " + second
}

func (r *renderer) addDelivery(route *recipient.Route, to *recipient.Recipient, record message.LogRecord, quietHours *snapshot.QuietHours) {
	rule, channel, target := route.Rule, route.Channel, *route.Target
	d := &message.Delivery{Event: *r.event, Record: record, ChannelType: channel.Type.Name, ReadyAt: record.UpdatedAt, DedupeKey: target.DedupeKey}
	d.Event.ReplyTo = ""
	d.Priority, d.Contacts = route.Priority, delivery.CopyAddresses(to.Mentioned...)
	if to.Contact != nil {
		d.Contacts = delivery.CopyAddresses(to.Contact)
	}
	d.TracksState = target.DedupeKey != "" && rule.TracksState() && r.event.ReplayOf == "" // a replay's time is not that of its state
	d.TracksState = d.TracksState || r.event.Incident != nil
	d.ObeysQuietHours = rule.HasQuietHours && !target.Recovers && target.ResendRecord == nil && target.Override == nil
	if d.ObeysQuietHours && quietHours != nil && !r.Snapshot.HasUniformQuietHours(rule) {
		quietHours.PostponeTarget(&target, r.event.Time, target.DigestKey)
	}
	if target.Digest != "" && rule.DigestTemplate != "" {
		d.DigestScope = r.captureScope(route, to)
	}
	if r.isBroadcast {
		d.Priority = selectBroadcastPriority(d.Priority)
		r.markBroadcastFallback(route, d)
	}
	if r.sharesBodies {
		r.shareBody(route, to, d)
	}
	if d.DedupeKey != "" && !r.isBroadcast {
		d.Record.KeyRelease = &message.DedupeKeyRelease{Key: d.DedupeKey, EventID: d.Event.ID, RecordID: d.Record.ID, ChannelID: channel.ID, ReopensAlarm: target.ClosesAlarm}
	}
	accept := delivery.Change{Trigger: delivery.Accept, Route: message.ToFastPath, Reason: record.Note}
	switch {
	case !target.ScheduledUntil.IsZero():
		r.supersedeScheduled(record)
		d.ReadyAt, d.Digest = target.ScheduledUntil, target.Digest
		accept.Route, accept.NextAttemptAt = message.ToSchedule, target.ScheduledUntil
		accept.Reason = joinNotes(target.ScheduleReason, record.Note)
	case channel.IsSerial() || target.ResendRecord != nil || r.isBroadcast:
		accept.Route = message.ToQueue
	}
	r.deliveryBytes += d.Msgsize()
	if !r.isBroadcast && r.deliveryBytes > r.event.ShareLimit(maxFanOutBytes, maxSplitFanOutBytes) {
		record.Content = message.Content{} // a resend renders it again
		r.failRecord(record, fmt.Errorf("the event's deliveries together exceed the limit of %d MiB, or its share of the %d MiB of a split body",
			maxFanOutBytes>>20, maxSplitFanOutBytes>>20))
		return
	}
	if r.defersDeliveries {
		r.deferred = append(r.deferred, deferredDelivery{d, accept})
	} else {
		r.acceptDelivery(d, accept)
	}
}

func (r *renderer) acceptDelivery(d *message.Delivery, accept delivery.Change) {
	waiting := r.Transition(d, accept)
	if waiting != d {
		r.reportFailure(&d.Record, message.Overloaded)
	}
	if waiting != nil {
		r.deliveries = append(r.deliveries, waiting)
		r.result.Add(message.IngestResult{Outcome: message.Accepted, Channels: []string{waiting.Record.Channel}})
	}
}

func (r *renderer) failRecord(record message.LogRecord, cause error) {
	d := &message.Delivery{Record: record}
	r.Transition(d, delivery.Change{Trigger: delivery.FailRender, Reason: cause.Error()})
	r.reportFailure(&d.Record, message.RenderFailed)
}

func (r *renderer) reportFailure(record *message.LogRecord, outcome message.Outcome) {
	errorText := fmt.Sprintf("rule %q, channel %q: %s", record.Rule, record.Channel, record.Reason)
	r.result.Add(message.IngestResult{Outcome: outcome, Errors: []string{errorText}})
}

func (r *renderer) filterRecord(record message.LogRecord, reason, detail string) {
	change := delivery.Change{Trigger: delivery.Filter, Reason: detail}
	if record.ResendCount > 0 {
		change.Trigger = delivery.Abandon // the log never turns a delivery into a decision
	}
	r.Transition(&message.Delivery{Record: record}, change)
	r.result.Add(message.IngestResult{Outcome: message.Suppressed, Reason: reason})
}

// assignKeyReleases gives each delivery its part in releasing its dedupe key and idempotencyKey.
// A key is released when all the deliveries that share it have ended unsent.
func (r *renderer) assignKeyReleases(idempotencyKey string) {
	countByKey := map[string]int{}
	for _, d := range r.deliveries {
		countByKey[d.DedupeKey]++
	}
	for _, d := range r.deliveries {
		if d.DedupeKey != "" {
			d.Record.KeyRelease.DeliveryCount = countByKey[d.DedupeKey] // the journaled record shares the pointer
			d.Releases = []message.DedupeKeyRelease{*d.Record.KeyRelease}
		}
		if idempotencyKey != "" {
			d.Releases = append(d.Releases, message.DedupeKeyRelease{Key: idempotencyKey, EventID: d.Event.ID, RecordID: d.Record.ID, DeliveryCount: len(r.deliveries)})
		}
	}
}
