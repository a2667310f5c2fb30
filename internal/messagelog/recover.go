package messagelog

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/store"
)

const recoveredReason = "queued again because its delivery was missing from NATS; it may already have been sent"

// recoverAction stores the lost deliveries of records again.
type recoverAction struct {
	*Reconciler
	states map[string]recordState // by record ID, from before the search for their deliveries
}

func (a recoverAction) checkEligible(stored *store.RecordWithEvent) error {
	if !stored.Record.IsActive() || getState(&stored.Record) != a.states[stored.Record.ID] {
		return errConcurrentUpdate
	}
	return nil
}

func (a recoverAction) apply(ctx context.Context, tx store.LogTx, storedRecords []*store.RecordWithEvent) ([]actionResult, error) {
	opts := a.Service.opts
	if err := opts.Capacity.CheckAccepting(); err != nil {
		return nil, err
	}
	var out message.Outbox
	machine := delivery.Machine{Snapshot: opts.Catalog.Snapshot(), Outbox: &out, Now: a.Now()}
	deliveries := make([]*message.Delivery, len(storedRecords))
	for i, stored := range storedRecords {
		deliveries[i] = rebuildLostDelivery(machine.Snapshot, stored)
		if err := restoreFallback(ctx, tx, deliveries[i]); err != nil {
			return nil, err
		}
	}
	if err := a.Topology.Queues.Progress.Load(ctx, deliveries); err != nil {
		return nil, err
	}
	results := make([]actionResult, len(storedRecords))
	for i, d := range deliveries {
		results[i].skipReason = a.recoverDelivery(machine, d, storedRecords[i].Event != nil)
	}
	if err := a.Service.publish(ctx, &out); err != nil {
		return nil, err
	}
	return results, tx.Write(ctx, out.Journal)
}

// recoverDelivery stores d again, or ends it. If its channel's queue is full, it returns an error and leaves d for a later pass.
func (a recoverAction) recoverDelivery(machine delivery.Machine, d *message.Delivery, hasEvent bool) error {
	change, deliverable := delivery.CheckDeliverable(machine.Snapshot, d, machine.Now)
	switch {
	case !d.Record.IsActive(): // KV has the final status, which a restored database lacks
		d.Record.UpdatedAt = machine.Now
		machine.Outbox.AppendRecord(d.Record)
	case !hasEvent:
		change = delivery.Change{Trigger: delivery.Abandon, Reason: "its delivery was missing from NATS, and its event from the log"}
	case deliverable:
		change = delivery.Change{Trigger: delivery.Postpone, Reason: recoveredReason, NextAttemptAt: getDueTime(&d.Record)}
		if d.Digest != "" || isDelayed(machine, &d.Record) {
			change.Route = message.ToSchedule
		}
		if err := a.Service.opts.Capacity.Admit(d, change.Route); err != nil {
			return err
		}
	}
	machine.Transition(d, change)
	return nil
}

// isDelayed reports whether record waits for its rule's delay or quiet hours. In a queue, it would occupy a consumer slot until then.
func isDelayed(machine delivery.Machine, record *message.LogRecord) bool {
	rule := machine.Snapshot.Rule(record.RuleID)
	return rule != nil && (rule.Delay != nil || rule.HasQuietHours) && record.Status == message.Pending && record.NextAttemptAt.After(machine.Now)
}

// buildDelivery returns a delivery of record, from the log and the current catalog. event is nil if the log lacks it.
func buildDelivery(snap *snapshot.Snapshot, record message.LogRecord, event *message.Event, readyAt time.Time) *message.Delivery {
	d := &message.Delivery{Record: record, ReadyAt: readyAt, IsSummary: record.IsSummary}
	if event != nil {
		d.Event = *event
		d.Event.Revision, d.Event.ReplyTo = snap.Revision, ""
	}
	if channel := snap.Channel(record.ChannelID); channel != nil {
		d.ChannelType = channel.Type.Name
	}
	if release := record.KeyRelease; release != nil {
		d.DedupeKey = release.Key
	}
	if rule := snap.Rule(record.RuleID); rule != nil {
		d.Priority, d.TracksState = rule.Priority, d.DedupeKey != "" && rule.TracksState()
	}
	return d
}

// rebuildLostDelivery is buildDelivery for a record that still holds its dedupe key, and may still be scheduled.
func rebuildLostDelivery(snap *snapshot.Snapshot, stored *store.RecordWithEvent) *message.Delivery {
	record := stored.Record
	d := buildDelivery(snap, record, stored.Event, estimateReadyAt(&record))
	if release := record.KeyRelease; release != nil {
		d.Releases = []message.DedupeKeyRelease{*release}
	}
	rule := snap.Rule(record.RuleID)
	if rule == nil {
		return d
	}
	isScheduled := record.Version == 0 && !record.NextAttemptAt.IsZero()
	d.ObeysQuietHours = isScheduled && rule.HasQuietHours
	if isScheduled && rule.Digest != nil {
		d.Digest = message.Hash(strconv.FormatInt(rule.ID, 10), record.Reason) // the reason names the digest's key and due time
	}
	return d
}

// restoreFallback marks d as a fallback if its note says so, and links it to the record whose redrive it ends.
func restoreFallback(ctx context.Context, tx store.LogTx, d *message.Delivery) error {
	replacedID, hasPrefix := strings.CutPrefix(d.Record.Note, "fallback for ")
	if !hasPrefix || d.Record.ResendCount > 0 {
		return nil
	}
	d.IsFallback = true
	return tx.ReadRecords(ctx, []string{replacedID}, func(replaced *store.RecordWithEvent) error {
		if replaced.Record.IsRedriving() {
			d.Replaces = &replaced.Record
			d.Replaces.Content, d.Replaces.Attempts = message.Content{}, nil
		}
		return nil
	})
}

// estimateReadyAt returns the start of max_age, which the log does not store. The estimate is never too early.
func estimateReadyAt(record *message.LogRecord) time.Time {
	first := slices.IndexFunc(record.Attempts, func(a message.Attempt) bool { return a.Resend == record.ResendCount })
	switch {
	case first >= 0:
		return record.Attempts[first].At
	case record.NextAttemptAt.After(record.UpdatedAt):
		return record.NextAttemptAt
	}
	return record.UpdatedAt
}

// getDueTime returns the time before which a record must not be sent, or the zero time.
func getDueTime(record *message.LogRecord) time.Time {
	if strings.HasPrefix(record.Reason, delivery.RateLimitReason) {
		return time.Time{}
	}
	return record.NextAttemptAt
}
