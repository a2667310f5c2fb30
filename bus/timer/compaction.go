package timer

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/kv"
)

const (
	// minTombstones is how many tombstones are always tolerated.
	minTombstones = 1000
	// compactedKey tells every index that no waiting timer has a revision up to the one in its throughHeader.
	compactedKey  = "compacted"
	throughHeader = "Through"
	// requestKey asks for a compaction that purges the key itself, and so everything before it.
	requestKey = "compact"
)

// compaction removes tombstones by rewriting the waiting timers and then truncating the bucket's stream.
// A TTL on each tombstone would be simpler, but the server expires them with one fsync each while it locks the bucket.
// It starts once tombstones outnumber timers, so its amortized cost per timer is constant.
type compaction struct {
	throughRevision uint64
	remaining       []*entry // the timers at or before throughRevision
}

// RequestCompaction has the dispatcher remove the payloads of all fired and cancelled timers from the server's files.
func (s *Store) RequestCompaction(ctx context.Context) error {
	revision, err := s.Bucket.StartNewBlock(ctx)
	if err != nil || revision == 0 {
		return err
	}
	return s.Bucket.Put(ctx, kv.Write{Key: requestKey, Value: []byte{bus.FormatVersion}})
}

func (x *index) needsCompaction() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.requestRevision > 0 || x.tombstoneCount > max(len(x.byKey), minTombstones)
}

func (x *index) startCompaction() *compaction {
	x.mu.Lock()
	c := &compaction{throughRevision: x.lastRevision, remaining: slices.Collect(maps.Values(x.byKey))}
	x.mu.Unlock()
	slices.SortFunc(c.remaining, func(a, b *entry) int { return cmp.Compare(a.revision, b.revision) }) // for sequential reads
	return c
}

// applyCompaction drops the entries whose tombstones were purged before the watch read them. The caller holds x.mu.
func (x *index) applyCompaction(marker kv.Change) {
	x.tombstoneCount = 0
	throughRevision, _ := strconv.ParseUint(marker.Header.Get(throughHeader), 10, 64)
	if x.requestRevision <= throughRevision {
		x.requestRevision = 0
	}
	for _, e := range x.byKey {
		if e.revision <= throughRevision {
			x.deleteEntry(e)
		}
	}
}

// compactBatch does one short step, so that a compaction does not delay due timers.
func (d *Dispatcher) compactBatch(ctx context.Context, x *index) error {
	if d.compaction == nil {
		d.compaction = x.startCompaction()
	}
	c := d.compaction
	if len(c.remaining) == 0 {
		return d.finishCompaction(ctx)
	}
	count, size := 0, 0
	for count < min(len(c.remaining), softBatchCount) && size < softBatchBytes {
		size += c.remaining[count].payloadLen
		count++
	}
	timers, revisions, err := d.loadTimers(ctx, c.remaining[:count])
	if err != nil {
		return err
	}
	writes := make([]kv.Write, len(timers))
	for i, timer := range timers {
		writes[i] = Encode(timer)
		writes[i].Revision = revisions[i]
	}
	if err := d.Store.commitUnchanged(ctx, writes); err != nil {
		return err
	}
	c.remaining = c.remaining[count:]
	return nil
}

func (d *Dispatcher) finishCompaction(ctx context.Context) error {
	throughRevision := d.compaction.throughRevision
	marker := kv.Write{Key: compactedKey, Value: []byte{bus.FormatVersion}, Header: nats.Header{throughHeader: {strconv.FormatUint(throughRevision, 10)}}}
	if err := d.Store.Bucket.Put(ctx, marker); err != nil {
		return err
	}
	if err := d.Store.Bucket.PurgeThrough(ctx, throughRevision); err != nil {
		return err
	}
	d.compaction = nil
	return nil
}
