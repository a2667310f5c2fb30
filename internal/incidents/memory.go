package incidents

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/bus/timer"
)

// MemoryBucket is a [Bucket] for dry runs, whose timers fire when the caller says. It is not safe for concurrent use.
type MemoryBucket struct {
	entries  map[string]kv.Entry
	dueTimes map[string]time.Time // of the keys that are timers
	revision uint64
}

// Get implements [Bucket].
func (b *MemoryBucket) Get(_ context.Context, keys ...string) (map[string]kv.Entry, error) {
	entries := map[string]kv.Entry{}
	for _, key := range keys {
		entries[key] = b.entries[key]
	}
	return entries, nil
}

// ListPage implements [Bucket] for a filter that ends in ">".
func (b *MemoryBucket) ListPage(_ context.Context, filter string, fromRevision uint64, limit int) (changes []kv.Change, err error) {
	for key, entry := range b.entries {
		if entry.Revision >= fromRevision && strings.HasPrefix(key, strings.TrimSuffix(filter, ">")) {
			changes = append(changes, kv.Change{Key: key, Entry: entry, Size: len(entry.Value)})
		}
	}
	slices.SortFunc(changes, func(a, b kv.Change) int { return cmp.Compare(a.Revision, b.Revision) })
	return changes[:min(len(changes), limit)], nil
}

// Commit implements [Bucket]. With one writer, there are no conflicts.
func (b *MemoryBucket) Commit(_ context.Context, writes ...kv.Write) error {
	if b.entries == nil {
		b.entries, b.dueTimes = map[string]kv.Entry{}, map[string]time.Time{}
	}
	for _, write := range slices.SortedFunc(slices.Values(writes), func(a, b kv.Write) int { return strings.Compare(a.Key, b.Key) }) {
		b.revision++
		b.entries[write.Key] = kv.Entry{Value: write.Value, Revision: b.revision}
		delete(b.dueTimes, write.Key)
		if due := timer.Decode(write).Due; write.Value != nil && due.Before(timer.Never) {
			b.dueTimes[write.Key] = due
		}
	}
	return nil
}

// FindNextDue returns the earliest due time, or [timer.Never].
func (b *MemoryBucket) FindNextDue() time.Time {
	next := timer.Never
	for _, due := range b.dueTimes {
		if due.Before(next) {
			next = due
		}
	}
	return next
}

// TakeDueTimers removes and returns the timers with the earliest due time, in the order in which they were set, unless that time is after until.
func (b *MemoryBucket) TakeDueTimers(until time.Time) (due []timer.Timer) {
	next := b.FindNextDue()
	for key, dueTime := range b.dueTimes {
		if dueTime.Equal(next) && !next.After(until) {
			due = append(due, timer.Timer{Key: key, Due: dueTime, Payload: b.entries[key].Value})
		}
	}
	slices.SortFunc(due, func(x, y timer.Timer) int { return cmp.Compare(b.entries[x.Key].Revision, b.entries[y.Key].Revision) })
	for _, t := range due {
		delete(b.dueTimes, t.Key)
		delete(b.entries, t.Key)
	}
	return due
}
