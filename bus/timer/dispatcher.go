package timer

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	// pollInterval is how often the index is compared with the clock. Polling also follows a clock that jumps.
	pollInterval = 50 * time.Millisecond
	// stopGracePeriod lets a batch finish at shutdown, so that it does not fire again at the next start.
	stopGracePeriod = 5 * time.Second
	resignTimeout   = time.Second
)

// Dispatcher passes due timers to a handler. Several processes may run one for the same Store:
// each keeps its index current, and only the leader of Election fires.
type Dispatcher struct {
	Store    *Store
	Election *cluster.Election
	Retrier  *retry.Retrier
	Now      func() time.Time
	// GroupOf is optional. Timers with the same due time and the same non-empty group are passed
	// in one batch, up to 10,000 timers or 32 MiB.
	GroupOf func(key string) string
	// Handle is called with batches in order of due time. After an error they stay due, and are passed again.
	// Otherwise they are removed, except those that were set again meanwhile.
	Handle func(ctx context.Context, due []Timer) error

	index      atomic.Pointer[index]
	compaction *compaction // nil unless one is in progress
}

// CountTimers returns how many timers wait, as far as the index knows.
func (d *Dispatcher) CountTimers() int {
	if x := d.index.Load(); x != nil {
		return x.countTimers()
	}
	return 0
}

// Run fires timers until ctx ends.
func (d *Dispatcher) Run(ctx context.Context) {
	d.index.Store(newIndex(d.GroupOf))
	var watcher sync.WaitGroup
	defer watcher.Wait()
	watcher.Go(func() {
		_ = d.Retrier.Do(ctx, "watch timers of "+d.Store.Bucket.Name, func() error {
			x := newIndex(d.GroupOf) // a new watch starts from the first key
			d.index.Store(x)
			return d.Store.Bucket.Watch(ctx, kv.Watcher{MetadataOnly: true, OnChange: x.applyChange, OnCaughtUp: x.setRevision})
		})
	})
	workCtx, cancel := retry.WithGracePeriod(ctx, stopGracePeriod)
	defer cancel()
	for busy := false; ctx.Err() == nil && (busy || retry.Sleep(ctx, pollInterval)); {
		_ = d.Retrier.Do(ctx, "fire timers of "+d.Store.Bucket.Name, func() (err error) { // fails only when ctx has ended
			busy, err = d.runStep(ctx, workCtx)
			return err
		})
	}
	resignCtx, cancel := context.WithTimeout(workCtx, resignTimeout)
	defer cancel()
	_ = d.Election.Resign(resignCtx) // after an error, a peer takes over once this process has exited
}

// runStep fires one batch and then, unless more timers are due, compacts one. It reports whether to run again without a pause.
// It waits for the index only until ctx ends, and for everything else until workCtx does.
func (d *Dispatcher) runStep(ctx, workCtx context.Context) (busy bool, err error) {
	x, now := d.index.Load(), d.Now()
	if !x.hasDue(now) && d.compaction == nil && !x.needsCompaction() {
		return false, nil
	}
	if isLeader, err := d.Election.TryLead(workCtx); !isLeader {
		d.compaction = nil
		return false, err
	}
	if isCurrent, err := d.waitForIndex(ctx, x); !isCurrent {
		return false, err
	}
	due, more := x.listDue(now)
	if err := d.fireBatch(workCtx, x, due); err != nil || more {
		return more, err
	}
	if d.compaction == nil && !x.needsCompaction() {
		return false, nil
	}
	return true, d.compactBatch(workCtx, x)
}

// waitForIndex waits until x has every write that was confirmed before the call. A group could be incomplete before that,
// such as at startup or after a compaction has rewritten some of its timers. It reports false if ctx or x's watch ended first.
func (d *Dispatcher) waitForIndex(ctx context.Context, x *index) (isCurrent bool, err error) {
	info, err := d.Store.Bucket.Stream.GetInfo(ctx, "")
	if err != nil {
		return false, err
	}
	for x.getRevision() < info.State.LastSeq {
		if d.index.Load() != x || !retry.Sleep(ctx, time.Millisecond) {
			return false, nil
		}
	}
	return true, nil
}

func (d *Dispatcher) fireBatch(ctx context.Context, x *index, due []*entry) error {
	timers, revisions, err := d.loadTimers(ctx, due)
	if err == nil && len(timers) > 0 {
		err = d.Handle(ctx, timers)
	}
	if err != nil {
		return err
	}
	tombstones := make([]kv.Write, len(timers))
	for i, timer := range timers {
		tombstones[i] = kv.Write{Key: timer.Key, Revision: revisions[i]}
	}
	err = d.Retrier.Do(ctx, "remove fired timers of "+d.Store.Bucket.Name, func() error { return d.Store.commitUnchanged(ctx, tombstones) })
	if err == nil {
		x.remove(due)
	}
	return err
}

// loadTimers reads the payloads of entries. It omits the timers that were cancelled or replaced after they were indexed.
func (d *Dispatcher) loadTimers(ctx context.Context, entries []*entry) (timers []Timer, revisions []uint64, err error) {
	keys := make([]string, len(entries))
	for i, e := range entries {
		keys[i] = e.key
	}
	stored, err := d.Store.Bucket.Get(ctx, keys...)
	for _, e := range entries {
		if current := stored[e.key]; current.Revision == e.revision {
			timers = append(timers, Timer{Key: e.key, Due: time.UnixMilli(e.due), Payload: current.Value})
			revisions = append(revisions, e.revision)
		}
	}
	return timers, revisions, err
}

// commitUnchanged applies those writes whose key still has the write's revision.
func (s *Store) commitUnchanged(ctx context.Context, writes []kv.Write) error {
	for chunk := range slices.Chunk(slices.Clone(writes), bus.MaxBatch) {
		err := s.Bucket.Commit(ctx, chunk...)
		for errors.Is(err, kv.ErrConflict) {
			keys := make([]string, len(chunk))
			for i, write := range chunk {
				keys[i] = write.Key
			}
			var stored map[string]kv.Entry
			if stored, err = s.Bucket.Get(ctx, keys...); err == nil {
				chunk = slices.DeleteFunc(chunk, func(write kv.Write) bool { return stored[write.Key].Revision != write.Revision })
				err = s.Bucket.Commit(ctx, chunk...)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
