// Package incident is the stage that turns alerts into incidents, and incidents into notifications.
//
// [Machine] is the state machine. It has no clock and sends nothing: from the stored state and a batch of inputs, each
// with its own time, it computes the new state, the timers and the output, and commits them together. A redelivered
// input finds itself in the state, and has no effect. [Stage] connects the machine to the bus.
package incident

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/bus/timer"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	// prefetchCount is how many inputs share one round of reads.
	prefetchCount = 128
	// A batch takes no further input once it writes maxBatchWrites keys, changes maxIndexChanges entries or has decoded maxBatchBytes.
	maxIndexChanges = 2000
	maxBatchWrites  = 600
	maxBatchBytes   = 4 << 20
	// reservedWrites is the room that a commit leaves, beside an incident's pages, for its inhibitors and its output.
	reservedWrites = inhibitorShardCount + 100

	// maxConflictBackoff bounds the random delay that keeps two processes from conflicting repeatedly.
	maxConflictBackoff = 20 * time.Millisecond
)

// NotificationCounter applies a rule's caps to a notification, and returns the reason if one is reached. It must be idempotent.
type NotificationCounter func(context.Context, *snapshot.Snapshot, *snapshot.Rule, *message.Event) (reason string, err error)

// Machine applies inputs to the incidents in a bucket, against one snapshot.
type Machine struct {
	Snapshot *snapshot.Snapshot
	Bucket   incidents.Bucket
	Index    IndexStore // only Apply uses it
	// Now is when the output is due. Decisions use the times of the inputs.
	Now time.Time
	// AvailableSince is when Tidings last became able to receive events. resolve_timeout does not count the time before.
	AvailableSince    time.Time
	CountNotification NotificationCounter
	// OnAcknowledged, if set, is called with the age of each incident at its first acknowledgement.
	OnAcknowledged func(age time.Duration)
	// PostponeUndecodable sets a due timer again whose payload this release cannot decode. Only a durable Bucket can have one.
	PostponeUndecodable func(t timer.Timer, cause error) error
}

// Apply commits the leading inputs, and counts the others in out.RemainingCount. It adds the log records
// of alert events and the replies to out. Notifications and history follow when their timer fires; see [Machine.HandleTimers].
func (m Machine) Apply(ctx context.Context, inputs []*message.IncidentInput, out *message.Outbox) error {
	for conflictCount := 0; ; conflictCount++ {
		b := &batch{Machine: m, tx: beginTransaction(ctx, m.Bucket, m.Index), out: new(message.Outbox), incidents: map[string]*incident{}}
		appliedCount := b.applyInputs(inputs)
		b.saveIncidents()
		b.saveOutput()
		err := b.tx.commit()
		if err == nil {
			*out = *b.out
			out.RemainingCount = len(inputs) - appliedCount
			b.reportAcknowledgements()
			return nil
		}
		backoff := min(time.Duration(conflictCount)*time.Millisecond, maxConflictBackoff)
		if !errors.Is(err, kv.ErrConflict) || !retry.Sleep(ctx, rand.N(backoff+1)) {
			return err
		}
	}
}

// batch is one attempt to apply inputs.
type batch struct {
	Machine
	tx     *transaction
	out    *message.Outbox
	output incidents.Output

	incidents map[string]*incident // by ID
	touched   []*incident          // in the order of their first input
	// pending have had alert events of one instant, such as the parts of one body, and advance after the last of them.
	pending []*incident

	acknowledgementAges []time.Duration
}

// applyInputs returns how many of inputs fit in one commit, which is at least one.
func (b *batch) applyInputs(inputs []*message.IncidentInput) (appliedCount int) {
	defer b.advancePending()
	for i, input := range inputs {
		if i > 0 && (input.Action != message.UpdateAlerts || !input.Event.Time.Equal(inputs[i-1].Event.Time)) {
			b.advancePending()
		}
		if i%prefetchCount == 0 {
			b.prefetch(inputs[i:min(i+prefetchCount, len(inputs))])
		}
		if i > 0 && !b.hasRoomForInput(input) {
			return i
		}
		b.applyInput(input)
	}
	return len(inputs)
}

func (b *batch) applyInput(input *message.IncidentInput) {
	switch input.Action {
	case message.UpdateAlerts:
		b.applyAlertEvent(input)
		return
	case message.ForgetAlerts:
		b.expireIndexEntries(input)
		return
	}
	b.out.AddReply(&input.Event, message.IngestResult{Outcome: message.Accepted})
	inc := b.findIncident(input.IncidentID)
	if stored := b.incidents[input.IncidentID]; stored != nil && input.Action == message.EraseContact {
		stored.eraseContact(input.Actor)
		return
	}
	if inc == nil {
		return
	}
	inc.touch(input.Event.Time)
	if inc.closeIfRuleEnded() {
		return
	}
	switch input.Action {
	case message.WakeIncident:
		inc.wake()
	case message.IndexAlerts:
		inc.indexInhibitors()
	case message.ReportNobody:
		inc.skipUnreachedStep(input.Event.ID)
	default:
		inc.applyCommand(input)
	}
}

func (b *batch) hasRoomForInput(input *message.IncidentInput) bool {
	if b.tx.countWrites() > maxBatchWrites || len(b.tx.indexChanges.Entries) > maxIndexChanges || b.tx.loadedBytes > maxBatchBytes {
		return false
	}
	inc := b.findIncident(input.IncidentID)
	return inc == nil || b.hasRoomForIncident(inc)
}

// hasRoomForIncident reports whether the commit can also rewrite all of inc.
func (b *batch) hasRoomForIncident(inc *incident) bool {
	return b.tx.countWrites()+len(inc.Pages)+reservedWrites < bus.MaxBatch && b.tx.loadedBytes <= 2*maxBatchBytes
}

// advancePending runs what the latest alert events made due. Where the commit has no room for that, a timer does.
func (b *batch) advancePending() {
	for _, inc := range b.pending {
		inc.isPending = false
		if inc.isOpen() && b.hasRoomForIncident(inc) {
			inc.advance()
		}
	}
	b.pending = b.pending[:0]
}

// prefetch reads what inputs probably need with three requests: index entries, then incidents, then pages.
func (b *batch) prefetch(inputs []*message.IncidentInput) {
	var updates []message.AlertUpdate
	var indexKeys, stateKeys, pageKeys []string
	for _, input := range inputs {
		updates = append(updates, input.Alerts...)
		if len(indexKeys) < maxIndexChanges {
			indexKeys = append(indexKeys, input.IndexKeys...)
		}
		if input.IncidentID != "" {
			stateKeys = append(stateKeys, incidents.StatePrefix+input.IncidentID)
			pageKeys = append(pageKeys, incidents.FormatPageKey(input.IncidentID, 0))
		}
	}
	for _, update := range updates {
		indexKeys = append(indexKeys, computeAlertKey(update), computeGroupKey(update))
	}
	b.tx.prefetchIndex(indexKeys...)

	var groupIncidentIDs []string // those that a new alert would join
	for _, update := range updates {
		entry := b.tx.getIndexEntry(computeAlertKey(update))
		if entry.IncidentID != "" && entry.ExpiresAt == 0 {
			pageKeys = append(pageKeys, incidents.FormatPageKey(entry.IncidentID, entry.PageIndex))
		} else if entry = b.tx.getIndexEntry(computeGroupKey(update)); entry.IncidentID != "" && !update.Resolves {
			groupIncidentIDs = append(groupIncidentIDs, entry.IncidentID)
		} else {
			continue
		}
		stateKeys = append(stateKeys, incidents.StatePrefix+entry.IncidentID)
	}
	b.tx.prefetch(stateKeys...)

	for _, id := range groupIncidentIDs {
		if inc := b.findIncident(id); inc != nil && inc.findFreePage() < len(inc.Pages) {
			pageKeys = append(pageKeys, incidents.FormatPageKey(id, inc.findFreePage()))
		}
	}
	b.tx.prefetch(pageKeys...)
}

// findIncident returns the open incident with that ID, or nil.
func (b *batch) findIncident(id string) *incident {
	inc := b.incidents[id]
	if inc == nil && id != "" {
		inc = b.addIncident(load[incidents.State](b.tx, incidents.StatePrefix+id))
	}
	if inc == nil || !inc.isOpen() {
		return nil
	}
	return inc
}

func (b *batch) addIncident(state *incidents.State) *incident {
	if state.Incident.ID == "" {
		return nil
	}
	inc := &incident{State: state, batch: b, rule: b.Snapshot.Rule(state.Incident.RuleID), stored: state.Incident}
	b.incidents[state.Incident.ID] = inc
	return inc
}

func (b *batch) saveIncidents() {
	for _, inc := range b.touched {
		inc.save()
	}
}

func (b *batch) reportAcknowledgements() {
	for _, age := range b.acknowledgementAges {
		if b.OnAcknowledged != nil {
			b.OnAcknowledged(age)
		}
	}
}
