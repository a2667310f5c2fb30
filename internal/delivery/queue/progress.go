package queue

import (
	"cmp"
	"context"
	"encoding/binary"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
)

// A delivery has two keys, so that an operator's cancellation and a sender's progress never overwrite each other.
// Most deliveries have neither: progress is first written at a failed attempt, or on leaving a serial queue.
const (
	progressPrefix = "progress."
	cancelPrefix   = "cancel."
	statePrefix    = "state." // see message.DeliveredState
	delayPrefix    = "delay." // see message.DelayCancellation

	// maxWaitTTL outlasts the longest schedule. It removes what was written for a delivery that had just finished.
	maxWaitTTL = 400 * units.Day
	// cancelledDelayRetention is how long the cancellation of a delay outlasts its due time.
	cancelledDelayRetention = units.Day
	// finishedTTL outlasts the redelivery of a message whose ack was lost.
	finishedTTL = 3 * time.Minute
	// cancellationRetention outlasts the time from taking a delivery to the end of its attempt.
	cancellationRetention = 10 * time.Minute
)

// ProgressStore holds what changed about deliveries after they were stored.
type ProgressStore struct {
	Bucket *kv.Bucket
	Bodies *Bodies
	// StateKey is [delivery.FormatStateKey] with the current snapshot.
	StateKey func(*message.Delivery) string
}

// Save writes the Cancelled, EndedRedrives, CancelledDelays, Progress and DeliveredStates lists of an outbox, and retries until ctx ends.
func (s *ProgressStore) Save(ctx context.Context, out *message.Outbox) error {
	var writes []kv.Write
	for _, key := range out.Cancelled {
		writes = append(writes, kv.Write{Key: cancelPrefix + key, Value: encodeCancellation(message.Ignored), TTL: maxWaitTTL})
	}
	for _, key := range out.EndedRedrives {
		writes = append(writes, kv.Write{Key: cancelPrefix + key, Value: encodeCancellation(message.Failed), TTL: maxWaitTTL})
	}
	for _, c := range out.CancelledDelays {
		value := append([]byte{bus.FormatVersion}, c.Reason...)
		writes = append(writes, kv.Write{Key: delayPrefix + c.DelayID(), Value: value, TTL: max(time.Until(c.DueAt), 0) + cancelledDelayRetention})
	}
	for _, progress := range out.Progress {
		if progress.StillStored {
			writes = append(writes, kv.Write{Key: progressPrefix + progress.Key, Value: bus.Marshal(progress), TTL: maxWaitTTL})
			continue
		}
		writes = append(writes, kv.Write{Key: progressPrefix + progress.Key, Value: bus.Marshal(progress), TTL: finishedTTL})
		if progress.IsCancelled {
			writes = append(writes, kv.Write{Key: cancelPrefix + progress.Key, Value: encodeCancellation(progress.Status), TTL: finishedTTL})
		}
	}
	for _, state := range out.DeliveredStates {
		value := binary.AppendVarint([]byte{bus.FormatVersion}, state.EventTime.UnixNano())
		writes = append(writes, kv.Write{Key: statePrefix + state.Key, Value: value, TTL: state.TTL})
	}
	return s.Bucket.Put(ctx, writes...)
}

// Load applies the stored progress, cancellations and delivered states to deliveries.
// It also attaches shared bodies. If a record is then no longer active, the journal already has its status.
func (s *ProgressStore) Load(ctx context.Context, deliveries []*message.Delivery) error {
	if err := s.Bodies.attach(ctx, deliveries); err != nil {
		return err
	}
	keys := make([]string, 0, 2*len(deliveries))
	for _, d := range deliveries {
		key := d.Record.Key()
		keys = append(keys, progressPrefix+key, cancelPrefix+key)
	}
	stateKeys := map[*message.Delivery]string{}
	for _, d := range deliveries {
		if id := d.DelayID(); id != "" {
			keys = append(keys, delayPrefix+id)
		}
		if isEscalationStep(d) {
			keys = append(keys, statePrefix+d.Event.Incident.ID)
		}
		for _, state := range d.ListStates() {
			if state.TracksState {
				stateKeys[state] = statePrefix + cmp.Or(s.StateKey(state), noToken)
				keys = append(keys, stateKeys[state])
			}
		}
	}
	entries, err := s.Bucket.Get(ctx, keys...)
	if err != nil {
		return err
	}
	for i, d := range deliveries {
		if value := entries[keys[2*i]].Value; value != nil {
			var progress message.Progress
			if bus.Unmarshal(value, &progress) == nil { // otherwise it repeats attempts, which is better than blocking the batch
				d.Record.ApplyProgress(&progress)
			}
			d.HasProgress = true
		}
		if value := entries[keys[2*i+1]].Value; value != nil {
			applyCancellation(d, value)
		}
		if value := entries[delayPrefix+d.DelayID()].Value; value != nil {
			d.CancelReason = string(value[1:])
		}
		for _, state := range d.ListStates() {
			d.IsSuperseded = d.IsSuperseded || isLaterState(entries[stateKeys[state]].Value, state)
		}
		d.IsAcknowledged = isEscalationStep(d) && isLaterState(entries[statePrefix+d.Event.Incident.ID].Value, d)
	}
	return nil
}

// isLaterState reports whether value, which may be nil, is a delivered state that follows the event of d.
func isLaterState(value []byte, d *message.Delivery) bool {
	if value == nil {
		return false
	}
	eventTime, _ := binary.Varint(value[1:])
	return eventTime > d.Event.Time.UnixNano()
}

// isEscalationStep reports whether an acknowledgement stops d. That is stored as a delivered state under the incident's ID.
func isEscalationStep(d *message.Delivery) bool {
	return d.Event.Incident != nil && d.Event.Incident.Step > 0 && d.Record.ResendCount == 0
}

// encodeCancellation returns the value of a cancel key: the format version, and then "f" if the record stays failed.
func encodeCancellation(status message.Status) []byte {
	if status == message.Failed {
		return []byte{bus.FormatVersion, 'f'}
	}
	return []byte{bus.FormatVersion}
}

func applyCancellation(d *message.Delivery, value []byte) {
	d.Record.Status, d.Record.NextAttemptAt, d.HasProgress, d.IsCancelled = message.Ignored, time.Time{}, true, true
	if len(value) > 1 {
		d.Record.Status = message.Failed
	}
}

// Cancellations are the recent cancellations by any process. They cover the time after
// [ProgressStore.Load], and the fast path, which does not read KV.
type Cancellations struct {
	// Since is when the subscription started. Earlier cancellations are unknown.
	Since time.Time

	keys  sync.Map
	count atomic.Int64
}

// WatchCancellations collects cancellations until ctx ends.
func (s *ProgressStore) WatchCancellations(ctx context.Context) (*Cancellations, error) {
	c := new(Cancellations)
	err := s.Bucket.Subscribe(ctx, cancelPrefix, func(key string, value []byte) {
		c.count.Add(1)
		c.keys.Store(key, value)
		time.AfterFunc(cancellationRetention, func() {
			c.keys.Delete(key)
			c.count.Add(-1)
		})
	})
	c.Since = time.Now()
	return c, err
}

// Apply gives d its final status if it was cancelled, and reports whether it was.
func (c *Cancellations) Apply(d *message.Delivery) (cancelled bool) {
	if c.count.Load() == 0 {
		return false
	}
	value, cancelled := c.keys.Load(d.Record.Key())
	if cancelled {
		applyCancellation(d, value.([]byte))
	}
	return cancelled
}
