package send

import (
	"context"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/message"
)

// task is a delivery together with the stored message that carries it: a frame of the fast path, or a message of its queue.
// Each task ends with one call of postpone or commit.
type task interface {
	getDelivery() *message.Delivery
	// markStarted is called when the task stops waiting for its worker.
	markStarted()
	// checkDeliverable is [delivery.CheckDeliverable].
	checkDeliverable(snap *snapshot.Snapshot, now time.Time) (end delivery.Change, deliverable bool)
	// computeWait returns how long the attempt must wait, apart from the rate limit.
	computeWait(channel *snapshot.Channel, now time.Time) time.Duration
	// collectMergeBatch adds waiting messages to m if the channel's backlog calls for it, and returns their deliveries.
	collectMergeBatch(ctx context.Context, snap *snapshot.Snapshot, m *channels.Message, remainingQuota int) []*message.Delivery
	// probeAlternative may try another waiting message after the task has failed as a probe.
	probeAlternative(snap *snapshot.Snapshot, probeCount int)
	// isRetry reports whether the task has returned from a retry timer.
	isRetry() bool
	// markWaitReported reports whether the task's wait for the rate limit is still to be journaled.
	markWaitReported() (isNew bool)

	// postpone leaves the delivery unchanged in its channel's queue, for about wait.
	postpone(wait time.Duration)
	// commit stores a transition, and marks the merged deliveries as sent with it. It then acks or naks the message.
	commit(change delivery.Change, merged ...*message.Delivery)
}
