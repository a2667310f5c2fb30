package bus

import (
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

const (
	// maxHeadReads bounds the reads of one measurement. All messages of the other partitions count as unacknowledged.
	maxHeadReads       = 256
	maxConcurrentReads = 16
)

// splitByConsumer divides storedCounts into the partitions that have a consumer and those that have none.
func (r *Retention) splitByConsumer(ctx context.Context, storedCounts map[string]int, consumerCount int) (consumed, unconsumed map[string]int, err error) {
	var names []string
	if consumerCount > 0 {
		names, err = r.stream.ListConsumers(ctx)
	}
	consumed, unconsumed = map[string]int{}, maps.Clone(storedCounts)
	for _, name := range names {
		if count, hasMessages := storedCounts[name]; hasMessages {
			consumed[name] = count
			delete(unconsumed, name)
		}
	}
	return consumed, unconsumed, err
}

// measureCursors adds the partitions that have no consumer to usage. storedCounts has their numbers of messages.
func (r *Retention) measureCursors(ctx context.Context, usage *Usage, storedCounts map[string]int) error {
	cursors, err := r.GetCursors(ctx, slices.Collect(maps.Keys(storedCounts)))
	if err != nil {
		return err
	}
	maps.DeleteFunc(cursors, func(_ string, acked Position) bool { return acked.Sequence < max(usage.firstSequence, 1) })
	lastPositions := r.findLastPositions(ctx, slices.Collect(maps.Keys(cursors)), usage.lastSequence)
	var unread []string
	for partition, count := range storedCounts {
		acked, hasCursor := cursors[partition]
		_, wasMeasured := r.previousAckFloors[partition]
		usage.Unacked[partition], usage.ackFloors[partition] = count, 0
		switch {
		case hasCursor && acked == lastPositions[partition]:
			usage.Unacked[partition], usage.ackFloors[partition] = 0, usage.lastSequence
		case hasCursor, !wasMeasured: // the head of a new partition allows truncating the stream before it
			unread = append(unread, partition)
		}
	}
	slices.SortFunc(unread, func(a, b string) int { return storedCounts[b] - storedCounts[a] })

	var mu sync.Mutex
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(maxConcurrentReads)
	for _, partition := range unread[:min(len(unread), maxHeadReads)] {
		reads.Go(func() error {
			head, err := r.stream.ReadHead(ctx, partition, cursors[partition])
			mu.Lock()
			defer mu.Unlock()
			if head != nil {
				usage.Unacked[partition], usage.ackFloors[partition] = 1+head.PendingCount, head.Sequence-1
			} else if err == nil {
				usage.Unacked[partition], usage.ackFloors[partition] = 0, usage.lastSequence
			}
			return err
		})
	}
	return reads.Wait()
}

// raiseDrainedFloors moves the ack floor of each consumed partition that has no later message to the end of the stream.
// One truncation then replaces a purge for each.
func (r *Retention) raiseDrainedFloors(ctx context.Context, usage *Usage, consumed map[string]int) {
	drained := slices.DeleteFunc(slices.Collect(maps.Keys(consumed)), func(partition string) bool { return usage.Unacked[partition] > 0 })
	for partition, last := range r.findLastPositions(ctx, drained, usage.lastSequence) {
		if last.Sequence <= usage.ackFloors[partition] {
			usage.ackFloors[partition] = max(usage.ackFloors[partition], usage.lastSequence)
		}
	}
}

// findLastPositions returns the last message of partitions, as of lastSequence or later.
// It omits some after an error, or if the messages exceed a page.
func (r *Retention) findLastPositions(ctx context.Context, partitions []string, lastSequence uint64) map[string]Position {
	positions := map[string]Position{}
	for chunk := range slices.Chunk(partitions, MaxBatch) {
		query := Query{Limit: len(chunk), MinLastSequence: lastSequence}
		for _, partition := range chunk {
			query.LastOf = append(query.LastOf, r.stream.Subject(partition))
		}
		page, _, _ := r.stream.Get(ctx, query)
		for _, msg := range page {
			positions[parsePartition(msg.Subject)] = msg.GetPosition()
		}
	}
	return positions
}
