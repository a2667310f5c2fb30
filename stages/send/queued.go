package send

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/delivery/circuit"
	"github.com/tidings/tidings/internal/delivery/queue"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	// recheckInterval is the longest that the head of a serial queue is postponed. The whole queue waits
	// behind it, so it must soon notice that it was ignored, or that its channel has a new credential.
	recheckInterval = 2 * time.Second
	// priorityYieldTime covers the time from one delivery of a serial partition to its next.
	priorityYieldTime = 100 * time.Millisecond
)

// partitionConsumer reads one partition of a channel's queue.
type partitionConsumer struct {
	worker     *worker
	partition  queue.Partition
	isSerial   bool
	onResult   func()         // called after each ack or nak
	unstarted  sync.WaitGroup // the fetched tasks that wait for the worker
	hasExpired atomic.Bool    // whether a delivery has expired since the last fetch
	// reportedWaitKey is the LogRecord.Key whose wait for the rate limit was journaled last.
	reportedWaitKey atomic.Value
}

func (c *partitionConsumer) openReader(ctx context.Context, channel *snapshot.Channel) (*queue.Reader, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return c.worker.Queues.Open(ctx, c.partition, c.isSerial, channel.Concurrency)
}

// consumePartition takes from a partition no faster than the channel's worker starts attempts, until it is empty or ctx ends.
func (c *partitionConsumer) consumePartition(ctx context.Context, channel *snapshot.Channel, reader *queue.Reader) {
	w := c.worker
	for c.waitUntilFetchable(ctx, channel) {
		items := reader.Take(ctx)
		if len(items) == 0 && (!reader.HasConsumer() || !w.Capacity.HasBacklog(w.Queues.Stream, c.partition.String())) {
			return
		}
		for _, item := range items {
			c.unstarted.Add(1)
			t := &queuedTask{Item: item, partitionConsumer: c}
			w.submit(channel, waitingTask{task: t, size: item.Delivery.Msgsize()})
		}
		c.unstarted.Wait()
	}
}

// waitUntilFetchable leaves a backlog unfetched while the provider is down or throttling, and reports false if ctx ended.
func (c *partitionConsumer) waitUntilFetchable(ctx context.Context, channel *snapshot.Channel) bool {
	w := c.worker
	hasExpired := c.hasExpired.Swap(false)
	for startedAt := time.Now(); ctx.Err() == nil; retry.Sleep(ctx, circuitPollInterval/5) {
		now, state := w.Now(), w.getCircuit(channel)
		if w.canFailOver(w.Catalog.Snapshot(), channel) && w.findFailoverReason(state, now) != "" {
			return true
		}
		// An occasional fetch lets deliveries expire, and continues as long as they do.
		isPaused := w.getRemainingPause(now) > 0 && time.Since(startedAt) < recheckInterval
		// A serial partition gives out only its head, and the retry partition has deliveries that pass an open circuit.
		isBlocked := state.IsOpen() && !state.IsProbeDue(now) && !c.isSerial && !c.partition.IsRetry && time.Since(startedAt) < circuit.ProbeInterval
		if hasExpired || !isPaused && !isBlocked {
			return true
		}
	}
	return false
}

type queuedTask struct {
	queue.Item
	*partitionConsumer
}

func (t *queuedTask) getDelivery() *message.Delivery { return t.Delivery }
func (t *queuedTask) markStarted()                   { t.unstarted.Done() }
func (t *queuedTask) isRetry() bool                  { return t.partition.IsRetry }

func (t *queuedTask) markWaitReported() (isNew bool) {
	key := t.Delivery.Record.Key()
	return t.isSerial && t.reportedWaitKey.Swap(key) != key
}

func (t *queuedTask) checkDeliverable(snap *snapshot.Snapshot, now time.Time) (delivery.Change, bool) {
	return delivery.CheckDeliverable(snap, t.Delivery, now)
}

func (t *queuedTask) computeWait(channel *snapshot.Channel, now time.Time) time.Duration {
	w, record := t.worker, &t.Delivery.Record
	switch {
	case w.ctx.Err() != nil:
		return time.Millisecond // left for another process, or the next start
	case !channel.Enabled:
		return recheckInterval // its reader is about to be closed
	case t.isSerial && w.isYielding(t.Delivery.Priority):
		return priorityYieldTime
	case channel.Rate.Limited() && record.Status == message.Pending:
		return 0 // the rate limit window knows whether the provider blocks the current credential
	case channel.Ordered && t.isSerial && record.Status != message.Retrying:
		return w.getRemainingPause(now) // the circuit decides when the head is tried
	}
	return max(record.NextAttemptAt.Sub(now), w.getRemainingPause(now))
}

// postpone shortens the wait to when the delivery must be checked again.
func (t *queuedTask) postpone(wait time.Duration) {
	switch channel := t.worker.Catalog.Snapshot().Channel(t.worker.channelID); {
	case channel == nil:
		wait = 0
	case t.isSerial:
		wait = min(wait, recheckInterval)
	case channel.Fallback != "":
		wait = min(wait, maxThrottleTime/10)
	case channel.MaxAge > 0:
		wait = min(wait, t.Delivery.ReadyAt.Add(channel.MaxAge).Sub(t.worker.Now()))
	}
	t.Message.NakWithDelay(max(wait, 0))
	t.onResult()
}

func (t *queuedTask) commit(change delivery.Change, merged ...*message.Delivery) {
	w, d := t.worker, t.Delivery
	if t.isSerial && t.PendingCount > 0 && change.Trigger == delivery.Succeed {
		w.yieldTo(d.Priority)
	}
	if change.Trigger == delivery.Expire {
		t.hasExpired.Store(true)
	}
	w.results.Commit(func(out *message.Outbox) {
		machine := w.newMachine(out)
		machine.Transition(d, change)
		for _, other := range merged {
			machine.Transition(other, delivery.Change{Trigger: delivery.Merge, Reason: "merged into " + d.Record.ID})
		}
	}, func() {
		if d.Record.IsActive() && d.Location == message.InQueue {
			t.postpone(d.Record.NextAttemptAt.Sub(w.Now()))
		} else {
			t.Message.Ack()
			t.onResult()
		}
	})
	if t.isSerial && t.PendingCount > 0 {
		w.results.Flush() // the next delivery waits for this ack
	}
}
