package incident

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/bus/timer"
	"github.com/tidings/tidings/internal/incidents"
)

// inhibitorShardCount is small, because one commit may write every inhibitor shard.
const inhibitorShardCount = 128

// transaction caches the records that a batch reads, and commits those that it changes, all or none.
//
// After a failed read, records appear empty and commit returns the error. Reads are not a snapshot, but
// commit fails if any other transaction has committed since this one began, so no inconsistent result is stored.
type transaction struct {
	ctx    context.Context
	bucket incidents.Bucket
	index  IndexStore
	err    error

	totals         incidents.Totals
	totalsRevision uint64

	values      map[string][]byte // read, and not decoded yet
	records     map[string]bus.Item
	loadedBytes int
	changed     map[string]bool        // the keys of the records to write
	writes      map[string]timer.Timer // timers and deletions, which take precedence over changed

	indexEntries map[string]incidents.IndexEntry // those that were read, with indexChanges applied
	indexChanges incidents.IndexEntries
}

func beginTransaction(ctx context.Context, bucket incidents.Bucket, index IndexStore) *transaction {
	tx := &transaction{
		ctx: ctx, bucket: bucket, index: index,
		indexEntries: map[string]incidents.IndexEntry{}, indexChanges: incidents.IndexEntries{Entries: map[string]incidents.IndexEntry{}},
		values: map[string][]byte{}, records: map[string]bus.Item{}, changed: map[string]bool{}, writes: map[string]timer.Timer{},
	}
	entries, err := bucket.Get(ctx, incidents.TotalsKey)
	tx.err, tx.totalsRevision = err, entries[incidents.TotalsKey].Revision
	tx.decodeRecord(incidents.TotalsKey, entries[incidents.TotalsKey].Value, &tx.totals)
	return tx
}

// prefetch reads those of keys that are not cached, with one request. It reorders keys.
func (tx *transaction) prefetch(keys ...string) {
	keys = slices.DeleteFunc(keys, func(key string) bool {
		_, isRead := tx.values[key]
		return isRead || tx.records[key] != nil
	})
	if len(keys) == 0 || tx.err != nil {
		return
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)
	var entries map[string]kv.Entry
	entries, tx.err = tx.bucket.Get(tx.ctx, keys...)
	for _, key := range keys {
		tx.values[key] = entries[key].Value
	}
}

// load returns the record at key, which is empty if there is none. A caller that changes it must call markChanged.
func load[T any, P interface {
	*T
	bus.Item
}](tx *transaction, key string) P {
	if record := tx.records[key]; record != nil {
		return record.(P)
	}
	tx.prefetch(key)
	record := P(new(T))
	tx.decodeRecord(key, tx.values[key], record)
	tx.records[key] = record
	tx.loadedBytes += record.Msgsize()
	delete(tx.values, key)
	return record
}

func (tx *transaction) decodeRecord(key string, value []byte, record bus.Item) {
	if err := incidents.Decode(value, record); err != nil && tx.err == nil {
		tx.err = fmt.Errorf("%w: decode %s: %w", bus.ErrRejected, key, err) // fails only the inputs that need it
	}
}

// create caches a new record, which saves the read of a key that cannot exist.
func (tx *transaction) create(key string, record bus.Item) {
	tx.records[key] = record
	tx.markChanged(key)
}

func (tx *transaction) markChanged(key string) { tx.changed[key] = true }

func (tx *transaction) setTimer(key string, due time.Time, payload []byte) {
	delete(tx.changed, key)
	tx.writes[key] = timer.Timer{Key: key, Due: due, Payload: payload}
}

func (tx *transaction) deleteKey(key string) { tx.setTimer(key, timer.Never, nil) }

func (tx *transaction) countWrites() int { return len(tx.changed) + len(tx.writes) }

// commit returns [kv.ErrConflict] if another transaction has committed first.
func (tx *transaction) commit() error {
	if tx.err != nil || tx.countWrites() == 0 {
		return tx.err
	}
	if count := tx.countWrites(); count >= bus.MaxBatch {
		return fmt.Errorf("%w: the event changes %d keys of incidents, and one commit allows %d", bus.ErrRejected, count+1, bus.MaxBatch)
	}
	totals := timer.Encode(timer.Timer{Key: incidents.TotalsKey, Due: timer.Never, Payload: incidents.Encode(&tx.totals)})
	totals.Revision = tx.totalsRevision
	writes := append(make([]kv.Write, 0, 1+tx.countWrites()), totals)
	for key := range tx.changed {
		tx.writes[key] = timer.Timer{Key: key, Due: timer.Never, Payload: incidents.Encode(tx.records[key])}
	}
	for _, t := range tx.writes {
		write := timer.Encode(t)
		write.IsUnconditional = true
		writes = append(writes, write)
	}
	return tx.bucket.Commit(tx.ctx, writes...)
}

func formatInhibitorShardKey(key string) string {
	return incidents.InhibitorPrefix + strconv.Itoa(int(crc32.ChecksumIEEE([]byte(key))%inhibitorShardCount))
}

func (tx *transaction) getInhibitor(key string) incidents.Inhibitor {
	return load[incidents.InhibitorShard](tx, formatInhibitorShardKey(key)).Entries[key]
}

// setInhibitor removes an inhibitor whose count is 0.
func (tx *transaction) setInhibitor(key string, inhibitor incidents.Inhibitor) {
	shard := load[incidents.InhibitorShard](tx, formatInhibitorShardKey(key))
	if shard.Entries == nil {
		shard.Entries = map[string]incidents.Inhibitor{}
	}
	shard.Entries[key] = inhibitor
	if inhibitor.Count <= 0 {
		delete(shard.Entries, key)
	}
	tx.markChanged(formatInhibitorShardKey(key))
}
