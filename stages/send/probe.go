package send

import (
	"context"
	"slices"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/delivery/circuit"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/retry"
)

// idleCircuitTimeout closes a circuit that has had no message to probe with, so that it does not report an outage indefinitely.
const idleCircuitTimeout = 5 * time.Minute

// supplyProbes keeps open circuits probed when all their deliveries wait on timers: while no task takes a probe that is due,
// it makes the channel's longest-waiting timers fire. Their number doubles, because a fallback may have ended their redrives.
func (s *sender) supplyProbes(ctx context.Context) {
	var limits map[int64]int
	for retry.Sleep(ctx, 2*circuitPollInterval) {
		previousLimits := limits
		limits = map[int64]int{}
		for channelID, state := range s.Circuits.ListOpen() {
			channel := s.Catalog.Snapshot().Channel(channelID)
			isOverdue := state.IsProbeDue(s.Now().Add(-2 * circuitPollInterval))
			switch {
			case !isOverdue || channel == nil || !channel.Enabled || !s.servesChannel(channel):
			case state.IsProbeDue(s.Now().Add(-idleCircuitTimeout)) && previousLimits[channelID] == bus.MaxBatch:
				s.getWorker(channelID).closeCircuit(channel)
			default:
				limits[channelID] = min(max(2*previousLimits[channelID], 1), bus.MaxBatch)
				s.advanceTimers(ctx, channelID, "", limits[channelID])
			}
		}
	}
}

// allowsAlternative protects an ordered channel's order. The provider may have recovered during a slow probe, such as
// one that timed out, and would then take the alternative first. So only two of about five minutes' slow probes have one.
func allowsAlternative(channel *snapshot.Channel, probe attemptResult, state circuit.State) bool {
	return !channel.Ordered || probe.endedAt.Sub(probe.startedAt) < time.Second || state.ProbeCount%32 >= 28
}

// probeAlternative follows every second failed probe with another message of the same partition, alternately the
// next and the newest. So messages that the provider always fails cannot keep the circuit open for the others.
// It does so at once, because a provider that recovered between the two would break an ordered channel's order.
func (t *queuedTask) probeAlternative(snap *snapshot.Snapshot, probeCount int) {
	w, ctx := t.worker, context.Background()
	var candidates []*message.Delivery
	switch { // after a read error there is no candidate, and a later probe tries again
	case t.PendingCount == 0 || t.isRetry() || w.canFailOver(snap, snap.Channel(w.channelID)) || w.ctx.Err() != nil:
		// No delivery waits unfetched, each has its turn anyway, or the stage is stopping.
	case probeCount%4 == 1 && t.isSerial: // in other partitions, the next one is the next probe
		candidates, _ = w.Queues.ReadAhead(ctx, t.partition, t.Sequence, 16)
	case probeCount%4 == 3:
		candidates, _ = w.Queues.ReadNewest(ctx, t.partition, t.Sequence)
	}
	index := slices.IndexFunc(candidates, func(d *message.Delivery) bool {
		isLoaded := w.loadOptOut(d)
		_, deliverable := delivery.CheckDeliverable(snap, d, w.Now())
		return isLoaded && deliverable
	})
	if index < 0 {
		return
	}
	d, channel := candidates[index], snap.Channel(w.channelID)
	result, wait, err := w.attempt(snap, channel, d, nil)
	if wait > 0 || err != nil || result.failure != nil {
		return // it stays in its queue, unchanged
	}
	w.markStateDelivered(snap, d)
	stored := make(chan struct{})
	w.commitChange(w.results, d, result.decideChange(channel, d), func() { close(stored) })
	select {
	case <-stored: // only now may the circuit close, or the queue could send it again
		w.updateProviderHealth(channel, d, result, false)
	case <-w.ctx.Done():
	}
}
