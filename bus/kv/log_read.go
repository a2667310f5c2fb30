package kv

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	// maxConcurrentReads bounds the frames that one Get requests at a time.
	maxConcurrentReads = 8
	// maxClockSkew is how far the time may move backwards, as it can when another server becomes the leader, without a new index.
	maxClockSkew = time.Minute
)

// Get reads keys. It sees every write that was confirmed before the call. The caller must not modify the values.
func (l *Log) Get(ctx context.Context, keys ...string) (map[string]Entry, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	lostSequences := map[uint64]bool{}
	for {
		if err := l.catchUp(ctx); err != nil {
			return nil, err
		}
		entries, uncached := map[string]Entry{}, map[uint64][]string{}
		for _, key := range keys {
			switch sequence := l.index.findSequence([]byte(key)); sequence {
			case 0:
			case l.cache.entries[key].Revision:
				entries[key] = l.cache.entries[key]
			default:
				entries[key] = Entry{Revision: sequence}
				if !lostSequences[sequence] {
					uncached[sequence] = append(uncached[sequence], key)
				}
			}
		}
		missingSequences, err := l.readValues(ctx, uncached, entries)
		if err != nil {
			return nil, err
		}
		if len(missingSequences) == 0 {
			return entries, nil
		}
		// A compaction has moved those records. If the index still has the same frame afterwards, the server has lost it.
		for _, sequence := range missingSequences {
			lostSequences[sequence] = true
		}
	}
}

// readValues adds the values of keys to entries and to the cache, and returns the sequences of the frames that no longer exist.
func (l *Log) readValues(ctx context.Context, keysBySequence map[uint64][]string, entries map[string]Entry) (missingSequences []uint64, err error) {
	sequences := slices.Sorted(maps.Keys(keysBySequence)) // so that the server loads each of its files once
	found := make([]map[string]Entry, len(sequences))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(maxConcurrentReads)
	for i, sequence := range sequences {
		reads.Go(func() (err error) {
			found[i], err = l.readFrameEntries(ctx, sequence, keysBySequence[sequence])
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	for i, sequence := range sequences {
		if found[i] == nil {
			missingSequences = append(missingSequences, sequence)
		}
		for key, entry := range found[i] {
			entries[key] = entry
			l.cache.put(key, entry)
		}
	}
	return missingSequences, nil
}

// readFrameEntries returns those of keys that one frame has, or nil if the frame no longer exists.
func (l *Log) readFrameEntries(ctx context.Context, sequence uint64, keys []string) (entries map[string]Entry, err error) {
	isRequested := make(map[string]bool, len(keys))
	for _, key := range keys {
		isRequested[key] = true
	}
	err = l.visitFrames(ctx, sequence, 1, func(frame bus.Frame[*Record]) {
		if frame.Sequence != sequence {
			return
		}
		entries = make(map[string]Entry, len(keys))
		for _, record := range frame.Items {
			if isRequested[string(record.Key)] {
				entries[string(record.Key)] = newEntry(record, sequence)
			}
		}
	})
	return entries, err
}

// newEntry copies the value, so that it does not keep its frame in memory.
func newEntry(record *Record, sequence uint64) Entry {
	return Entry{Value: bytes.Clone(record.Value), Revision: sequence}
}

// visitFrames calls visit with the next frames from fromSequence on, which the stream's leader has reported, and waits for a replica that is behind.
func (l *Log) visitFrames(ctx context.Context, fromSequence uint64, limit int, visit func(bus.Frame[*Record])) error {
	for deadline := time.Now().Add(bus.RequestTimeout); time.Now().Before(deadline); retry.Sleep(ctx, time.Millisecond) {
		hasResponse := !l.conn.IsReplicated()
		for frame, err := range l.frames.ReadFrames(ctx, fromSequence, limit) {
			if err != nil {
				return err
			}
			visit(frame)
			hasResponse = true
		}
		if hasResponse {
			return nil
		}
	}
	return fmt.Errorf("read sequence %d of %s: %w", fromSequence, l.Stream.Name, bus.ErrStaleReplica)
}

// catchUp adds every confirmed write to the index.
func (l *Log) catchUp(ctx context.Context) error {
	for hasGap := true; hasGap; {
		if err := l.refreshInfo(ctx); err != nil {
			return err
		}
		// A gap is a purge during the read. The live records of the purged frames follow l.info.State.LastSeq.
		hasGap = false
		for l.index.lastSequence < l.info.State.LastSeq {
			previousSequence := l.index.lastSequence
			err := l.visitFrames(ctx, previousSequence+1, bus.MaxBatch, func(frame bus.Frame[*Record]) {
				hasGap = hasGap || frame.Sequence != l.index.lastSequence+1
				l.applyFrame(frame.Sequence, frame.Items)
			})
			if err != nil {
				return err
			}
			if l.index.lastSequence == previousSequence {
				hasGap, l.index.lastSequence = true, l.info.State.LastSeq
			}
		}
	}
	return nil
}

// refreshInfo asks the stream's leader for its state and time. It starts a new index if either may have moved backwards.
func (l *Log) refreshInfo(ctx context.Context) error {
	reconnectCount := l.conn.NATS.Stats().Reconnects
	info, err := l.Stream.GetInfo(ctx, "")
	if err != nil {
		return err
	}
	now := l.getTime(info)
	switch {
	case l.index == nil, !info.Created.Equal(l.info.Created), info.State.LastSeq < l.index.lastSequence, l.index.now.Sub(now) > maxClockSkew,
		reconnectCount != l.reconnectCount && !l.conn.IsReplicated(): // a server that restarts can discard failed writes
		l.index, l.cache = newIndex(now), entryCache{}
	}
	l.info, l.reconnectCount = info, reconnectCount
	l.index.firstSequence = max(info.State.FirstSeq, 1)
	l.index.lastSequence = max(l.index.lastSequence, l.index.firstSequence-1)
	l.index.setTime(now)
	l.keyCount.Store(int64(l.index.live.keyCount))
	return nil
}
