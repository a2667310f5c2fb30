// Package timer provides durable timers. A timer fires at least once, within a second of its due time,
// across crashes and failover, so handlers must be idempotent.
//
// Each timer is a key of a KV bucket, which any process can set or cancel. A [Dispatcher] keeps an index of
// the due times in memory, so its cost depends on the timers that are due and not on those that wait.
// JetStream message schedules are not used, because the server stores and syncs each firing separately,
// which is several times slower, and cannot pass a group of timers together.
package timer

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/bus/kv"
)

// dueHeader holds Unix milliseconds. It is a header so that the index can be built without reading payloads.
const dueHeader = "Due"

// Never is the due time of a value that shares a bucket with timers, so that both can change in one commit.
// Such a value needs no TTL when it is deleted, because compaction removes its tombstone.
var Never = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

// Timer is a payload that is due at a time.
type Timer struct {
	// Key is a KV key of one or more dot-separated tokens. Timers with the same Due fire in the order of their last token.
	// The keys "anchor", "compact" and "compacted" are reserved.
	Key     string
	Due     time.Time
	Payload []byte // not empty
}

// Store holds the timers of one kind. It is safe for concurrent use.
type Store struct{ Bucket *kv.Bucket }

// Set stores timers, and replaces those with the same keys. It retries until ctx ends.
func (s *Store) Set(ctx context.Context, timers ...Timer) error {
	writes := make([]kv.Write, len(timers))
	for i, timer := range timers {
		if len(timer.Payload) == 0 { // KV would store it as a deletion
			return fmt.Errorf("set timer %s: the payload is empty", timer.Key)
		}
		writes[i] = Encode(timer)
	}
	return s.Bucket.Put(ctx, writes...)
}

// Cancel removes timers, and retries until ctx ends. A timer that is already with its handler still fires.
func (s *Store) Cancel(ctx context.Context, keys ...string) error {
	writes := make([]kv.Write, len(keys))
	for i, key := range keys {
		writes[i] = kv.Write{Key: key}
	}
	return s.Bucket.Put(ctx, writes...)
}

// ListPayloads returns, by key, the payloads of the waiting timers whose keys begin with the token keyPrefix.
func (s *Store) ListPayloads(ctx context.Context, keyPrefix string) (map[string][]byte, error) {
	entries, err := s.Bucket.ListFew(ctx, keyPrefix+".>")
	payloads := make(map[string][]byte, len(entries))
	for key, entry := range entries {
		payloads[key] = entry.Value
	}
	return payloads, err
}

// Encode returns the write that sets timer, for a caller that commits it together with other keys of the bucket.
func Encode(timer Timer) kv.Write {
	// Rounded up, so that no timer fires early.
	due := timer.Due.Add(time.Millisecond - 1).UnixMilli()
	return kv.Write{Key: timer.Key, Value: timer.Payload, Header: nats.Header{dueHeader: {strconv.FormatInt(due, 10)}}}
}

// Decode reverses [Encode].
func Decode(write kv.Write) Timer {
	due, _ := strconv.ParseInt(write.Header.Get(dueHeader), 10, 64) // without a due time it fires at once
	return Timer{Key: write.Key, Due: time.UnixMilli(due), Payload: write.Value}
}
