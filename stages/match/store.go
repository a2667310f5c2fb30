package match

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/platform/retry"
)

// KeyStore stores the history of idempotency, dedupe, cap, delay and digest keys. [*kv.Log] implements it and documents the methods.
type KeyStore interface {
	Get(ctx context.Context, keys ...string) (map[string]kv.Entry, error)
	Commit(ctx context.Context, writes ...kv.Write) error
}

// historyByKey holds the histories that one commit may change.
type historyByKey map[string]*keyHistory

// maxConflictBackoff bounds the random delay that keeps two processes from conflicting repeatedly.
const maxConflictBackoff = 20 * time.Millisecond

// updateHistories calls update for each of count items in order, with the histories of the keys that getKeys returns,
// and stores those that changed. Items share one read and one commit (one fsync), up to bus.MaxBatch keys.
// After a conflict it reads the histories again and repeats update for those items.
func updateHistories(ctx context.Context, store KeyStore, count int, getKeys func(i int) []string, update func(i int, histories historyByKey)) error {
	for start := 0; start < count; {
		histories, end := historyByKey{}, start
		for ; end < count && (end == start || len(histories)+len(getKeys(end)) <= bus.MaxBatch); end++ {
			for _, key := range getKeys(end) {
				histories[key] = nil
			}
		}
		for conflicts := 0; ; conflicts++ {
			if err := histories.read(ctx, store); err != nil {
				return err
			}
			for i := start; i < end; i++ {
				update(i, histories)
			}
			err := histories.commit(ctx, store)
			if err == nil {
				break
			}
			backoff := min(time.Duration(conflicts)*time.Millisecond, maxConflictBackoff)
			if !errors.Is(err, kv.ErrConflict) || !retry.Sleep(ctx, rand.N(backoff+1)) {
				return err
			}
		}
		start = end
	}
	return nil
}

func (h historyByKey) read(ctx context.Context, store KeyStore) error {
	if len(h) == 0 {
		return nil
	}
	keys := slices.Collect(maps.Keys(h))
	entries, err := store.Get(ctx, keys...)
	for _, key := range keys {
		h[key] = decodeHistory(entries[key])
	}
	return err
}

func (h historyByKey) commit(ctx context.Context, store KeyStore) error {
	var writes []kv.Write
	for key, history := range h {
		if history.changed {
			writes = append(writes, kv.Write{Key: key, Value: history.encode(), Revision: history.revision, TTL: history.computeTTL()})
		}
	}
	// Only an event with more than bus.MaxBatch keys needs several commits. If a later one
	// conflicts, the retry finds the event in the histories already committed, as a redelivery would.
	for chunk := range slices.Chunk(writes, bus.MaxBatch) {
		if err := store.Commit(ctx, chunk...); err != nil {
			return err
		}
	}
	return nil
}
