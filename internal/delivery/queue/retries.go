package queue

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/timer"
	"github.com/tidings/tidings/internal/message"
)

// Retries holds the deliveries that wait for a retry or a redrive, so that they occupy no slot of their
// channel's queue. Each is a timer with the key <channel ID>.<status>.<record key>.
type Retries struct{ Timers *timer.Store }

// Add sets a timer for the NextAttemptAt of each delivery, and retries until ctx ends.
func (r *Retries) Add(ctx context.Context, deliveries []*message.Delivery) error {
	timers := make([]timer.Timer, len(deliveries))
	for i, d := range deliveries {
		key := fmt.Sprintf("%d.%s.%s", d.Record.ChannelID, d.Record.Status, d.Record.Key())
		timers[i] = timer.Timer{Key: key, Due: d.Record.NextAttemptAt, Payload: bus.Marshal(d)}
	}
	return r.Timers.Set(ctx, timers...)
}

// Advance makes up to limit of a channel's deliveries due now: those with the given status, or all if it is empty.
func (r *Retries) Advance(ctx context.Context, channelID int64, status message.Status, now func() time.Time, limit int) error {
	return r.Timers.Advance(ctx, strings.TrimSuffix(fmt.Sprintf("%d.%s", channelID, status), "."), now, limit)
}

// ListChannels returns the channels that have or recently had a timer.
func (r *Retries) ListChannels(ctx context.Context) ([]int64, error) {
	info, err := r.Timers.Bucket.Stream.GetInfo(ctx, ">")
	if err != nil {
		return nil, err
	}
	channelIDs := map[int64]bool{}
	for subject := range info.State.Subjects {
		if id, err := strconv.ParseInt(strings.Split(subject, ".")[2], 10, 64); err == nil { // after $KV and the bucket
			channelIDs[id] = true
		}
	}
	return slices.Collect(maps.Keys(channelIDs)), nil
}
