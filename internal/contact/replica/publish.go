package replica

import (
	"context"
	"encoding/json/v2"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/contact"
)

// Every lookup reads the head, so it lists only a few small changes.
const (
	maxListedChanges = 8
	maxListedShards  = 16
)

// LoadFunc returns all contacts of the shards with the given indexes.
type LoadFunc func(ctx context.Context, indexes []int) ([]*contact.Contact, error)

// GetVersion returns the version of the last complete Publish, or "" if there was none.
func (r *Replica) GetVersion(ctx context.Context) (string, error) {
	h, err := r.readHead(ctx)
	if errors.Is(err, ErrNotPublished) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return h.Version, nil
}

// Publish replaces the shards with the given indexes, and then sets the version. It calls load for a few shards at a time.
// Calls must be serialized across processes. After an error, publish the same shards again.
func (r *Replica) Publish(ctx context.Context, version string, indexes []int, load LoadFunc) error {
	h, err := r.readHead(ctx)
	if errors.Is(err, ErrNotPublished) {
		h, err = new(head), nil
	}
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(indexes, shardsPerRead) {
		contacts, err := load(ctx, chunk)
		if err != nil {
			return err
		}
		if err := r.writeShards(ctx, chunk, contacts); err != nil {
			return err
		}
	}
	latest := change{ID: rand.Uint64(), Shards: indexes}
	if len(indexes) > maxListedShards {
		h.Changes, latest.Shards = nil, nil
	}
	h.Version, h.Changes = version, append(h.Changes[max(0, len(h.Changes)+1-maxListedChanges):], latest)
	value, _ := json.Marshal(h) // strings and numbers always encode
	return r.bucket.Put(ctx, kv.Write{Key: headKey, Value: value})
}

func (r *Replica) writeShards(ctx context.Context, indexes []int, contacts []*contact.Contact) error {
	contactsByShard := map[int][]*contact.Contact{}
	for _, c := range contacts {
		index := contact.ComputeShard(c.Name)
		contactsByShard[index] = append(contactsByShard[index], c)
	}
	var writes []kv.Write
	var emptyKeys []string
	for _, index := range indexes {
		if members := contactsByShard[index]; len(members) > 0 {
			writes = append(writes, kv.Write{Key: formatShardKey(index), Value: encryptShard(members, r.cipher)})
		} else {
			emptyKeys = append(emptyKeys, formatShardKey(index))
		}
	}
	// Most shards of a small directory are empty, and need no tombstone.
	stored, err := r.bucket.Get(ctx, emptyKeys...)
	if err != nil {
		return err
	}
	for key, entry := range stored {
		if entry.Value != nil {
			writes = append(writes, kv.Write{Key: key})
		}
	}
	return r.bucket.Put(ctx, writes...)
}

// Rewrite is Publish for all shards, after which the server's files contain no earlier version of any.
func (r *Replica) Rewrite(ctx context.Context, version string, load LoadFunc) error {
	revision, err := r.bucket.StartNewBlock(ctx)
	if err != nil {
		return err
	}
	if err := r.Publish(ctx, version, contact.ListShardIndexes(), load); err != nil {
		return err
	}
	return r.bucket.PurgeThrough(ctx, revision)
}
