package bus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// maxSubjectPurges bounds the fsyncs of one [Retention.PurgeAcked].
const maxSubjectPurges = 32

// Usage is a measurement of a stream.
type Usage struct {
	Bytes, MaxBytes int64
	// Unacked counts the unacknowledged messages of each partition that has any messages.
	Unacked map[string]int
	// StalledFor is the longest time for which a partition has had a backlog and its consumer has not advanced.
	StalledFor time.Duration

	firstSequence, lastSequence uint64
	ackFloors                   map[string]uint64 // by partition: all messages up to this sequence are acknowledged
	ackedCounts                 map[string]int    // by partition: acknowledged messages that are still stored
}

// Retention measures a stream and purges its acknowledged messages, for one goroutine.
// Every process runs one per stream; purging twice is harmless.
type Retention struct {
	// GetCursors, if set, returns the last acknowledged messages of partitions that are read without a consumer.
	GetCursors func(ctx context.Context, partitions []string) (map[string]Position, error)

	stream               *Stream
	isGrowingQuickly     bool
	previousAckFloors    map[string]uint64
	previousLastSequence uint64
	purgedThrough        map[string]uint64           // by partition
	positions            map[string]consumerPosition // of the partitions that had a backlog at the previous measurement
}

// consumerPosition is how far a consumer has read and acknowledged, and since when.
type consumerPosition struct {
	deliveredSequence uint64
	ackPendingCount   int
	since             time.Time
}

// NewRetention returns the Retention of a stream from [Conn.CreateStream].
func NewRetention(stream *Stream) *Retention {
	return &Retention{stream: stream, purgedThrough: map[string]uint64{}}
}

// IsGrowingQuickly reports whether this process has published a mebibyte since the previous call. The server
// keeps every block that was written and read in the last 10 s in memory, unless the block is purged.
func (r *Retention) IsGrowingQuickly() bool {
	r.isGrowingQuickly = r.stream.publishedBytes.Swap(0) >= 1<<20
	return r.isGrowingQuickly
}

// Measure returns the stream's current usage.
func (r *Retention) Measure(ctx context.Context) (*Usage, error) {
	s := r.stream
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	info, err := s.GetInfo(ctx, "")
	if err != nil {
		return nil, err
	}
	usage := &Usage{
		Bytes: int64(info.State.Bytes), MaxBytes: info.Config.MaxBytes, Unacked: map[string]int{},
		firstSequence: info.State.FirstSeq, lastSequence: info.State.LastSeq, ackFloors: map[string]uint64{}, ackedCounts: map[string]int{},
	}
	switch {
	case info.State.Msgs == 0:
		r.positions = nil
		return usage, nil
	case !s.Partitioned:
		info.State.Subjects = map[string]uint64{s.Name: info.State.Msgs}
	default:
		if info, err = s.GetInfo(ctx, ">"); err != nil {
			return nil, err
		}
	}
	storedCounts := map[string]int{}
	for subject, count := range info.State.Subjects {
		storedCounts[parsePartition(subject)] = int(count)
	}
	consumed := storedCounts
	if r.GetCursors != nil {
		var unconsumed map[string]int
		if consumed, unconsumed, err = r.splitByConsumer(ctx, storedCounts, info.State.Consumers); err != nil {
			return nil, err
		}
		if err := r.measureCursors(ctx, usage, unconsumed); err != nil {
			return nil, err
		}
	}
	positions := map[string]consumerPosition{}
	for partition, count := range consumed {
		consumer, err := s.GetConsumerInfo(ctx, partition)
		if errors.Is(err, jetstream.ErrConsumerNotFound) {
			usage.Unacked[partition], usage.ackFloors[partition] = count, 0
			positions[partition] = consumerPosition{}
			continue
		}
		if err != nil {
			return nil, err
		}
		usage.Unacked[partition] = int(consumer.NumPending) + consumer.NumAckPending
		usage.ackFloors[partition] = consumer.AckFloor.Stream
		if consumer.NumAckPending == 0 {
			usage.ackFloors[partition] = consumer.Delivered.Stream // a filtered consumer's ack floor can lag indefinitely
		}
		// A reader that waits for more is healthy, however long its unacknowledged messages take or are set aside.
		if consumer.NumPending > 0 || consumer.NumAckPending > 0 && consumer.NumWaiting == 0 {
			positions[partition] = consumerPosition{deliveredSequence: consumer.Delivered.Stream, ackPendingCount: consumer.NumAckPending}
		}
	}
	if r.GetCursors != nil {
		r.raiseDrainedFloors(ctx, usage, consumed)
	}
	for partition, count := range storedCounts {
		usage.ackedCounts[partition] = count - usage.Unacked[partition]
	}
	usage.StalledFor = r.updatePositions(positions, time.Now())
	return usage, nil
}

func parsePartition(subject string) string { return subject[strings.LastIndexByte(subject, '.')+1:] }

// updatePositions stores positions, and returns the longest time for which one has been unchanged.
func (r *Retention) updatePositions(positions map[string]consumerPosition, now time.Time) (stalledFor time.Duration) {
	for partition, current := range positions {
		previous, hadBacklog := r.positions[partition]
		current.since = previous.since
		if !hadBacklog || current != previous {
			current.since = now
		}
		positions[partition] = current
		stalledFor = max(stalledFor, now.Sub(current.since))
	}
	r.positions = positions
	return stalledFor
}

// PurgeAcked removes acknowledged messages. Unless the stream is growing quickly, they must have been acknowledged at the
// previous measurement, so that a server that restarts still has the IDs of the messages that may be published again.
// Truncating the front of a stream is cheap. Purging by subject is not, so it is done only for partitions that are ahead of the slowest,
// and first for those with the most acknowledged messages.
func (r *Retention) PurgeAcked(ctx context.Context, usage *Usage) error {
	purgeable := maps.Clone(usage.ackFloors)
	if !r.isGrowingQuickly {
		for partition, floor := range purgeable {
			previousFloor, wasMeasured := r.previousAckFloors[partition]
			if !wasMeasured { // it had no message
				previousFloor = r.previousLastSequence
			}
			purgeable[partition] = min(floor, previousFloor)
		}
	}
	r.previousAckFloors, r.previousLastSequence = usage.ackFloors, usage.lastSequence
	if len(usage.ackFloors) == 0 {
		return nil
	}
	front, slowest := usage.lastSequence, usage.lastSequence
	for partition, floor := range usage.ackFloors {
		front, slowest = min(front, purgeable[partition]), min(slowest, floor)
	}
	if front >= usage.firstSequence {
		if err := r.stream.PurgeThrough(ctx, "", front); err != nil {
			return err
		}
	}
	var ahead []string
	for partition, floor := range purgeable {
		if floor > slowest && floor != r.purgedThrough[partition] { // floor is lower in a stream that was created again
			ahead = append(ahead, partition)
		}
	}
	slices.SortFunc(ahead, func(a, b string) int { return usage.ackedCounts[b] - usage.ackedCounts[a] })
	for _, partition := range ahead[:min(len(ahead), maxSubjectPurges)] {
		if err := r.stream.PurgeThrough(ctx, r.stream.Subject(partition), purgeable[partition]); err != nil {
			return err
		}
		r.purgedThrough[partition] = purgeable[partition]
	}
	return nil
}

// PurgeThrough removes the messages up to and including sequence: those of subject, or all if subject is empty.
func (s *Stream) PurgeThrough(ctx context.Context, subject string, sequence uint64) error {
	if s.conn.CheckPurge != nil {
		if err := s.conn.CheckPurge(); err != nil {
			return fmt.Errorf("purge %s: %w", s.Name, err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 10*RequestTimeout)
	defer cancel()
	// The server's bound is exclusive, and it reads 0 as "everything", which sequence+1 never is.
	return s.handle.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(sequence+1))
}
