package queue

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/timer"
	"github.com/tidings/tidings/internal/message"
)

// noToken takes the place of an absent dedupe key or digest in a timer key.
const noToken = "_"

// Scheduled holds the deliveries that wait for a delay, a digest or the end of quiet hours, outside their
// channel's queue so that they never block it. Each is a timer with the key <dedupe key>.<digest group>.<record key>.
// The DelayID replaces a delay key, so that a search does not read the tombstones of that key's earlier delays.
type Scheduled struct {
	Timers   *timer.Store
	Progress *ProgressStore
}

// Add sets a timer for the ReadyAt of each delivery, and retries until ctx ends.
func (s *Scheduled) Add(ctx context.Context, deliveries []*message.Delivery) error {
	timers := make([]timer.Timer, len(deliveries))
	for i, d := range deliveries {
		timers[i] = newScheduledTimer(d)
	}
	return s.Timers.Set(ctx, timers...)
}

func newScheduledTimer(d *message.Delivery) timer.Timer {
	key := cmp.Or(d.DelayID(), hashDedupeKey(d.DedupeKey)) + "." + cmp.Or(HashDigestGroup(d), noToken) + "." + d.Record.Key()
	due := d.ReadyAt
	if d.Record.NextAttemptAt.After(due) { // quiet hours began while it was queued
		due = d.Record.NextAttemptAt
	}
	return timer.Timer{Key: key, Due: due, Payload: bus.Marshal(d)}
}

// HashDigestGroup identifies the deliveries that become one summary with d. It returns "" outside a digest.
func HashDigestGroup(d *message.Delivery) string {
	if d.Digest == "" {
		return ""
	}
	recipient := d.Record.To
	if d.Record.IsToContact { // contacts may share an address
		recipient += "\n" + d.Record.Contact
	}
	return message.Hash(d.Digest, strconv.FormatInt(d.Record.ChannelID, 10), recipient)
}

// ParseDigestGroup returns the HashDigestGroup in a timer key.
func ParseDigestGroup(timerKey string) string {
	_, rest, _ := strings.Cut(timerKey, ".")
	group, _, _ := strings.Cut(rest, ".")
	return strings.TrimPrefix(group, noToken)
}

func hashDedupeKey(dedupeKey string) string {
	if dedupeKey == "" {
		return noToken
	}
	return message.Hash(dedupeKey)
}

// FindByDedupeKey returns the scheduled deliveries of a dedupe key, with their progress applied.
func (s *Scheduled) FindByDedupeKey(ctx context.Context, dedupeKey string) ([]*message.Delivery, error) {
	return s.findByKeyPrefix(ctx, hashDedupeKey(dedupeKey))
}

// FindByDelayID returns the scheduled deliveries of a delay, with their progress applied.
func (s *Scheduled) FindByDelayID(ctx context.Context, delayID string) ([]*message.Delivery, error) {
	return s.findByKeyPrefix(ctx, delayID)
}

func (s *Scheduled) findByKeyPrefix(ctx context.Context, keyPrefix string) (deliveries []*message.Delivery, err error) {
	payloads, err := s.Timers.ListPayloads(ctx, keyPrefix)
	if err != nil {
		return nil, err
	}
	for _, payload := range payloads {
		if d := new(message.Delivery); bus.Unmarshal(payload, d) == nil { // the schedule stage reports the others
			deliveries = append(deliveries, d)
		}
	}
	return deliveries, s.Progress.Load(ctx, deliveries)
}
