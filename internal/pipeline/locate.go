package pipeline

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/delivery/queue"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/retry"
)

// RemoveStored removes from recordIDs each record of a channel that has a delivery on the fast path, in a queue or in a timer.
// It stops reading once recordIDs is empty, so the oldest records of a long backlog cost one page.
// A delivery that moves from a timer to a queue during the call may be missed.
func (t *Topology) RemoveStored[V any](ctx context.Context, channelID int64, recordIDs map[string]V) error {
	var queues []cursor
	for _, partition := range queue.ListPartitions(channelID) {
		queues = append(queues, cursor{stream: t.Queues.Stream, subject: t.Queues.Stream.Subject(partition.String()), decode: decodeDelivery})
	}
	fastPath := []cursor{{stream: t.FastPath.Stream, subject: t.FastPath.Subject(">"), decode: t.FastPath.DecodeFrame}}
	retries := []cursor{{stream: t.Retries.Timers.Bucket.Stream, subject: fmt.Sprintf("$KV.*.%d.>", channelID), decode: decodeDelivery}}
	scheduled := []cursor{{stream: t.Scheduled.Timers.Bucket.Stream, subject: ">", decode: decodeDelivery}}
	// In the order in which deliveries move. Each is written to its destination before it is removed from its origin.
	for _, cursors := range [][]cursor{fastPath, queues, retries, scheduled} {
		for len(cursors) > 0 && len(recordIDs) > 0 {
			for i := range cursors {
				deliveries, err := cursors[i].readPage(ctx)
				if err != nil {
					return err
				}
				for _, d := range deliveries {
					delete(recordIDs, d.Record.ID)
				}
			}
			cursors = slices.DeleteFunc(cursors, func(c cursor) bool { return c.isAtEnd })
		}
	}
	return nil
}

// cursor reads the deliveries that are stored under a subject, without consuming them.
type cursor struct {
	stream  *bus.Stream
	subject string
	decode  func(deliveries []*message.Delivery, data []byte) ([]*message.Delivery, error)

	lastSequence uint64
	isAtEnd      bool
}

func (c *cursor) readPage(ctx context.Context) (deliveries []*message.Delivery, err error) {
	page, more, err := c.stream.Get(ctx, bus.Query{Subject: c.subject, FromSequence: c.lastSequence + 1, Limit: bus.MaxBatch})
	for _, msg := range page {
		deliveries, _ = c.decode(deliveries, msg.Data) // a tombstone or an undecodable message delivers nothing
		c.lastSequence = msg.Sequence
	}
	c.isAtEnd = !more
	return deliveries, err
}

func decodeDelivery(deliveries []*message.Delivery, data []byte) ([]*message.Delivery, error) {
	d := new(message.Delivery)
	if err := bus.Unmarshal(data, d); err != nil {
		return deliveries, err
	}
	return append(deliveries, d), nil
}

// WaitUntilRendered waits until render has stored the deliveries of all events that were matched before the call.
// Until then, a pending record may be ahead of its delivery. It reports false after a few seconds.
func (t *Topology) WaitUntilRendered(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	stream, err := t.Matched.GetInfo(ctx, "")
	for err == nil {
		consumer, err := t.Matched.GetConsumerInfo(ctx, t.Matched.Name)
		if err == nil && (consumer.AckFloor.Stream >= stream.State.LastSeq || consumer.NumPending == 0 && consumer.NumAckPending == 0) {
			return true
		}
		if !retry.Sleep(ctx, 20*time.Millisecond) {
			break
		}
	}
	return false
}
