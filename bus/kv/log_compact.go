package kv

import (
	"context"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	compactionInterval = 2 * time.Second
	// minGarbageBytes is the size of superseded and expired records that a log may always have.
	minGarbageBytes = 1 << 20
	// frameCostBytes is added to the size of each frame, so that compaction also merges small frames, which are slow to load.
	frameCostBytes = 1 << 10
	// framesPerStep bounds the time for which commits wait behind a compaction.
	framesPerStep = 64
)

// Run loads the index, and then keeps the stream within twice the size of the live records, until ctx ends.
// At least one process must call it, and any number may.
func (l *Log) Run(ctx context.Context) {
	for running := true; running; running = retry.Sleep(ctx, compactionInterval) {
		_ = l.conn.Retrier.Do(ctx, "compact "+l.Stream.Name, func() error { return l.compact(ctx) }) // fails only when ctx has ended
	}
}

// compact appends the live records of the oldest frames again and purges those frames, until at most half of the stream is garbage.
// A pass over the stream therefore frees more than it copies, whatever the TTLs are.
func (l *Log) compact(ctx context.Context) error {
	for {
		needsCompaction, err := l.needsCompaction(ctx)
		if err != nil || !needsCompaction {
			return err
		}
		if err := l.compactOldestFrames(ctx, framesPerStep); err != nil {
			return err
		}
	}
}

func (l *Log) needsCompaction(ctx context.Context) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.catchUp(ctx); err != nil {
		return false, err
	}
	state := l.info.State
	return int(state.Bytes+state.Msgs*frameCostBytes) > 2*l.index.live.bytes+minGarbageBytes, nil
}

func (l *Log) compactOldestFrames(ctx context.Context, frameCount int) error {
	lastSequence, err := l.rewriteOldestFrames(ctx, frameCount)
	if err != nil || lastSequence == 0 {
		return err
	}
	return l.Stream.PurgeThrough(ctx, "", lastSequence)
}

// rewriteOldestFrames returns the sequence through which the stream can be purged, or 0 if it has no frame.
func (l *Log) rewriteOldestFrames(ctx context.Context, frameCount int) (lastSequence uint64, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.catchUp(ctx); err != nil || l.info.State.Msgs == 0 {
		return 0, err
	}
	readIndex := l.index
	var frames []bus.Frame[*Record]
	err = l.visitFrames(ctx, readIndex.firstSequence, frameCount, func(frame bus.Frame[*Record]) {
		if frame.Sequence <= readIndex.lastSequence { // the index cannot judge a later frame
			frames, lastSequence = append(frames, frame), frame.Sequence
		}
	})
	if err != nil {
		return 0, err
	}
	return lastSequence, l.appendRecords(ctx, func() (live []*Record, err error) {
		if l.index != readIndex {
			return nil, bus.ErrStreamReset
		}
		for _, frame := range frames {
			for _, record := range frame.Items {
				if l.index.findSequence(record.Key) == frame.Sequence {
					live = append(live, record)
				}
			}
		}
		return live, nil
	})
}
