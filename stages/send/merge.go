package send

import (
	"context"
	"sort"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/optout"
)

const (
	// mergeThreshold is how much of a channel's quota a backlog must need for its messages to be merged.
	mergeThreshold = 2 * time.Minute
	// maxUnmergedWait merges a smaller backlog too if its last message would wait that long, so that it is not slower than a large one.
	maxUnmergedWait = 10 * time.Second
	maxMergeLimit   = 500
)

func (t *queuedTask) collectMergeBatch(ctx context.Context, snap *snapshot.Snapshot, m *channels.Message, remainingQuota int) (merged []*message.Delivery) {
	w, channel := t.worker, snap.Channel(t.worker.channelID)
	if !t.shouldMerge(channel, remainingQuota) {
		return nil
	}
	ahead, err := w.Queues.ReadAhead(ctx, t.partition, t.Sequence, int(w.mergeLimit.Load()))
	if err == nil {
		err = optout.MarkDeliveries(ctx, w.OptOuts, ahead...)
	}
	if err != nil {
		w.Log.Warn("cannot read ahead in a queue; the message is sent without merging", "channel", channel.Name, "error", err)
		return nil
	}
	var candidates []*channels.Message
	seen, now := map[string]bool{t.Delivery.Record.Key(): true}, w.Now() // a crash can queue a delivery twice
	for _, d := range ahead {
		if _, deliverable := delivery.CheckDeliverable(snap, d, now); deliverable && !seen[d.Record.Key()] {
			merged, candidates = append(merged, d), append(candidates, newChannelMessage(channel, d))
		}
		seen[d.Record.Key()] = true
	}
	fitCount := sort.Search(len(candidates), func(i int) bool {
		m.Merged = candidates[:i+1]
		return !channel.Notifier.Fits(m)
	})
	if fitCount == len(candidates) && len(ahead) >= t.PendingCount {
		w.isMerging[t.partition.Priority.Index()].Store(false)
	}
	m.Merged = candidates[:fitCount]
	if fitCount > 0 {
		// A provider that deduplicates by ID must not drop a batch that is larger than one it has seen.
		m.ID += "-" + message.Hash(candidates[fitCount-1].ID)[:8]
	}
	return merged[:fitCount]
}

// shouldMerge reports whether the head of the queue should include the messages behind it. Merging
// continues until the backlog is empty, whose last mergeThreshold would otherwise be sent one by one.
func (t *queuedTask) shouldMerge(channel *snapshot.Channel, remainingQuota int) bool {
	if !channel.MergeBacklog || !t.isSerial || t.Delivery.Priority == message.High {
		return false
	}
	pendingCount, isMerging := t.PendingCount, &t.worker.isMerging[t.partition.Priority.Index()]
	thresholdCount := float64(channel.Rate.Count) * float64(mergeThreshold) / float64(channel.Rate.Per)
	windowCount := (max(pendingCount-remainingQuota, 0) + channel.Rate.Count - 1) / channel.Rate.Count // needed beyond the current one
	isSlow := float64(windowCount)*float64(channel.Rate.Per) >= float64(maxUnmergedWait)
	isMerging.Store(pendingCount > 0 && (isMerging.Load() || isSlow || float64(pendingCount+1) > thresholdCount))
	return isMerging.Load() && t.worker.mergeLimit.Load() > 0
}

// increaseMergeLimit undoes one step of a bisection after each success.
func (w *worker) increaseMergeLimit() {
	if limit := w.mergeLimit.Load(); limit < maxMergeLimit {
		w.mergeLimit.Store(min(2*limit+1, maxMergeLimit))
	}
}
