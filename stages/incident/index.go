package incident

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/platform/units"
)

// The index maps each alert and group to its incident. It is in the key log, where a batch of alerts costs one write and not one each.
// The log cannot share a commit with the bucket, so a commit stores its changes in [incidents.IndexChangesKey],
// and the next transaction that uses the index first copies them to the log.

const (
	// In the log, indexEntryPrefix begins the key of each entry, and indexRevisionKey has the revision of the changes that were copied last.
	indexEntryPrefix = "index."
	indexRevisionKey = "index_revision"

	// endedEntryTTL is longer than resolvedRetention, because a TTL also counts the downtime after which inputs are redelivered.
	endedEntryTTL = units.Day
)

// IndexStore stores the index. [*kv.Log] implements it and documents the methods.
type IndexStore interface {
	Get(ctx context.Context, keys ...string) (map[string]kv.Entry, error)
	Commit(ctx context.Context, writes ...kv.Write) error
}

// copyIndexChanges makes the index current as of the latest commit to the bucket. It returns [kv.ErrConflict] if another process did so meanwhile.
func (tx *transaction) copyIndexChanges() error {
	// In this order, the changes are never older than the revision, so the compare-and-swap keeps them from replacing later ones.
	entries, err := tx.index.Get(tx.ctx, indexRevisionKey)
	if err != nil {
		return err
	}
	copied := entries[indexRevisionKey]
	if entries, err = tx.bucket.Get(tx.ctx, incidents.IndexChangesKey); err != nil {
		return err
	}
	stored := entries[incidents.IndexChangesKey]
	revision := strconv.FormatUint(stored.Revision, 10)
	if stored.Value == nil || revision == string(copied.Value) {
		return nil
	}
	var changes incidents.IndexEntries
	if tx.decodeRecord(incidents.IndexChangesKey, stored.Value, &changes); tx.err != nil {
		return tx.err
	}
	writes := []kv.Write{{Key: indexRevisionKey, Value: []byte(revision), Revision: copied.Revision}}
	for key, entry := range changes.Entries {
		write := encodeIndexEntry(key, entry)
		write.IsUnconditional = true
		writes = append(writes, write)
	}
	return tx.index.Commit(tx.ctx, writes...)
}

func encodeIndexEntry(key string, entry incidents.IndexEntry) kv.Write {
	var ttl time.Duration
	if entry.ExpiresAt != 0 {
		ttl = endedEntryTTL
	}
	return kv.Write{Key: indexEntryPrefix + key, Value: incidents.Encode(&entry), TTL: ttl}
}

// prefetchIndex reads those of keys that are not cached, with one request.
func (tx *transaction) prefetchIndex(keys ...string) {
	isFirstRead := len(tx.indexEntries) == 0
	var storeKeys []string
	for _, key := range keys {
		if _, isRead := tx.indexEntries[key]; !isRead {
			tx.indexEntries[key], storeKeys = incidents.IndexEntry{}, append(storeKeys, indexEntryPrefix+key)
		}
	}
	if len(storeKeys) > 0 && isFirstRead && tx.err == nil {
		tx.err = tx.copyIndexChanges()
	}
	if len(storeKeys) == 0 || tx.err != nil {
		return
	}
	var stored map[string]kv.Entry
	stored, tx.err = tx.index.Get(tx.ctx, storeKeys...)
	for key, value := range stored {
		var entry incidents.IndexEntry
		tx.decodeRecord(key, value.Value, &entry)
		tx.indexEntries[key[len(indexEntryPrefix):]] = entry
	}
}

func (tx *transaction) getIndexEntry(key string) incidents.IndexEntry {
	tx.prefetchIndex(key)
	return tx.indexEntries[key]
}

func (tx *transaction) setIndexEntry(key string, entry incidents.IndexEntry) {
	tx.prefetchIndex(key) // this commit replaces the previous changes, so they must be in the log
	tx.indexEntries[key], tx.indexChanges.Entries[key] = entry, entry
	tx.create(incidents.IndexChangesKey, &tx.indexChanges)
}

// migrateIndexShards moves the index of storage format 3 from bucket to index. An entry that
// index already has keeps its value, so the call can be interrupted, and run by several processes at once.
func migrateIndexShards(ctx context.Context, bucket *kv.Bucket, index IndexStore) error {
	for fromRevision := uint64(1); ; {
		page, err := bucket.ListPage(ctx, incidents.IndexShardPrefix+">", fromRevision, bus.MaxBatch)
		if err != nil || len(page) == 0 {
			return err
		}
		fromRevision = page[len(page)-1].Revision + 1
		var keys []string
		var writes, deletions []kv.Write
		for _, change := range page {
			var shard incidents.IndexEntries
			if incidents.Decode(change.Value, &shard) != nil || change.Size == 0 {
				continue
			}
			deletions = append(deletions, kv.Write{Key: change.Key})
			for key, entry := range shard.Entries {
				writes, keys = append(writes, encodeIndexEntry(key, entry)), append(keys, indexEntryPrefix+key)
			}
		}
		existing, err := index.Get(ctx, keys...)
		if err == nil {
			err = index.Commit(ctx, slices.DeleteFunc(writes, func(write kv.Write) bool { return existing[write.Key].Revision != 0 })...)
		}
		if err == nil {
			err = bucket.Put(ctx, deletions...)
		}
		if err != nil {
			return err
		}
	}
}
