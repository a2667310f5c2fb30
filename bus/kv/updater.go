package kv

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/platform/coalesce"
)

// burstLinger makes the commits of a burst fewer and larger. The server creates and syncs a temporary store for each.
const burstLinger = 20 * time.Millisecond

// Updater is [Bucket.Update] for many goroutines: concurrent updates share one read and one commit.
type Updater struct {
	Bucket  *Bucket
	updates coalesce.Group[*update]
}

type update struct {
	key    string
	change func(old []byte) (value []byte, ttl time.Duration, err error)
	err    error
}

// NewUpdater returns an Updater of bucket.
func NewUpdater(bucket *Bucket) *Updater {
	u := &Updater{Bucket: bucket}
	u.updates.MaxItems, u.updates.Linger, u.updates.Process = bus.MaxBatch, burstLinger, u.applyUpdates
	return u
}

// Update is [Bucket.Update]. It has no context, because the requests are shared; each has [bus.RequestTimeout].
// change runs on another goroutine, and must not block.
func (u *Updater) Update(key string, change func(old []byte) (value []byte, ttl time.Duration, err error)) error {
	call := &update{key: key, change: change}
	if err := u.updates.Do(call); err != nil {
		return err
	}
	return call.err
}

func (u *Updater) applyUpdates(updates []*update) error {
	ctx := context.Background()
	byKey := map[string][]*update{}
	for _, call := range updates {
		byKey[call.key] = append(byKey[call.key], call)
	}
	for len(byKey) > 0 {
		entries, err := u.Bucket.Get(ctx, slices.Collect(maps.Keys(byKey))...)
		if err != nil {
			return err
		}
		var writes []Write
		for key, calls := range byKey {
			if write, isChanged := applyChanges(key, entries[key], calls); isChanged {
				writes = append(writes, write)
			} else {
				delete(byKey, key)
			}
		}
		commitSize := len(writes)
		if commitSize < bus.MinBatch {
			commitSize = 1
		}
		for commit := range slices.Chunk(writes, commitSize) {
			if err := u.Bucket.Commit(ctx, commit...); errors.Is(err, ErrConflict) {
				continue // its keys stay in byKey, and are read again
			} else if err != nil {
				return err
			}
			for _, write := range commit {
				delete(byKey, write.Key)
			}
		}
	}
	return nil
}

// applyChanges passes the value of a key through its updates, in order.
func applyChanges(key string, old Entry, calls []*update) (write Write, isChanged bool) {
	write = Write{Key: key, Value: old.Value, Revision: old.Revision}
	for _, call := range calls {
		value, ttl, err := call.change(write.Value)
		if call.err = err; err == nil && value != nil {
			write.Value, write.TTL, isChanged = value, ttl, true
		}
	}
	return write, isChanged
}
