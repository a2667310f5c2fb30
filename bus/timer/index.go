package timer

import (
	"cmp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/btree/v2"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/kv"
)

// A batch ends at the last group boundary within the soft limits, so that one atomic commit removes whole groups.
// A group that exceeds them is a batch of its own, up to the hard limits.
const (
	softBatchCount = bus.MaxBatch
	softBatchBytes = 4 << 20
	hardBatchCount = 10_000
	hardBatchBytes = 32 << 20
)

// entry is a timer without its payload.
type entry struct {
	due        int64 // Unix milliseconds
	key        string
	group, id  string // substrings of key
	revision   uint64
	payloadLen int
}

func (e *entry) sharesGroup(other *entry) bool {
	return e.group != "" && e.group == other.group && e.due == other.due
}

func compareEntries(a, b *entry) int {
	if a.due != b.due {
		return cmp.Compare(a.due, b.due)
	}
	return cmp.Or(strings.Compare(a.group, b.group), strings.Compare(a.id, b.id), strings.Compare(a.key, b.key))
}

// index orders the waiting timers by due time. It is safe for concurrent use.
type index struct {
	groupOf func(key string) string

	mu           sync.Mutex
	byKey        map[string]*entry
	byDue        *btree.Table[*entry]
	lastRevision uint64
	// tombstoneCount is an upper bound of the tombstones written since the last compaction ended.
	tombstoneCount int
	// requestRevision is the revision of requestKey, or 0 once a compaction has covered it.
	requestRevision uint64
}

func newIndex(groupOf func(key string) string) *index {
	return &index{groupOf: groupOf, byKey: map[string]*entry{}, byDue: btree.NewTableOptions(btree.TableOptions[*entry]{Compare: compareEntries})}
}

func (x *index) applyChange(change kv.Change) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.lastRevision = change.Revision
	switch change.Key {
	case compactedKey:
		x.applyCompaction(change)
		return
	case requestKey:
		x.requestRevision = change.Revision
		return
	}
	if old := x.byKey[change.Key]; old != nil {
		x.deleteEntry(old)
	}
	if change.Size == 0 {
		x.tombstoneCount++
		return
	}
	e := &entry{key: change.Key, revision: change.Revision, payloadLen: change.Size}
	e.due, _ = strconv.ParseInt(change.Header.Get(dueHeader), 10, 64) // without a due time it fires at once
	e.id = e.key[strings.LastIndexByte(e.key, '.')+1:]
	if x.groupOf != nil {
		e.group = x.groupOf(e.key)
	}
	x.byKey[e.key] = e
	x.byDue.Insert(e)
}

func (x *index) deleteEntry(e *entry) {
	x.byDue.Delete(e)
	delete(x.byKey, e.key)
}

func (x *index) setRevision(revision uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.lastRevision = revision
}

func (x *index) getRevision() uint64 {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.lastRevision
}

// remove drops the entries that have not been replaced since they were listed.
func (x *index) remove(entries []*entry) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, e := range entries {
		if x.byKey[e.key] == e {
			x.deleteEntry(e)
		}
	}
}

func (x *index) hasDue(now time.Time) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	for e := range x.byDue.All() {
		return e.due <= now.UnixMilli()
	}
	return false
}

// listDue returns the next batch of timers that are due at now, and reports whether more are due.
func (x *index) listDue(now time.Time) (batch []*entry, more bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	size, groupStart := 0, 0
	for e := range x.byDue.All() {
		if e.due > now.UnixMilli() {
			break
		}
		if len(batch) > 0 && !e.sharesGroup(batch[len(batch)-1]) {
			groupStart = len(batch)
		}
		if groupStart > 0 && (len(batch) >= softBatchCount || size >= softBatchBytes) {
			return batch[:groupStart], true
		}
		if len(batch) >= hardBatchCount || size >= hardBatchBytes {
			return batch, true
		}
		batch = append(batch, e)
		size += e.payloadLen
	}
	return batch, false
}

func (x *index) countTimers() int {
	x.mu.Lock()
	defer x.mu.Unlock()
	return len(x.byKey)
}
