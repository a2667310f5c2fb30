// Package replica is the copy of the contacts in KV, which lets the stages run without a database.
//
// Contacts are packed into [contact.ShardCount] encrypted values by the hash of their name, because each key costs
// the server memory and each write an fsync. Every read begins with the head key, which lists the latest changes,
// so a cached shard is never stale and no process needs a watch.
package replica

import (
	"context"
	"maps"
	"slices"

	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/platform/secret"
)

// shardsPerRead bounds the memory of a read.
const shardsPerRead = 128

// Replica implements [contact.Directory]. It is safe for concurrent use.
type Replica struct {
	bucket *kv.Bucket
	cipher *secret.Cipher
	cache  cache
}

// New returns the replica in bucket. It reads nothing until it is used.
func New(bucket *kv.Bucket, cipher *secret.Cipher) *Replica {
	return &Replica{bucket: bucket, cipher: cipher}
}

// Lookup implements [contact.Directory].
func (r *Replica) Lookup(ctx context.Context, names ...string) (map[string]*contact.Contact, error) {
	found := make(map[string]*contact.Contact, len(names))
	if len(names) == 0 {
		return found, nil
	}
	h, err := r.readHead(ctx)
	if err != nil {
		return nil, err
	}
	namesByShard := map[int][]string{}
	for _, name := range names {
		index := contact.ComputeShard(name)
		if !slices.Contains(namesByShard[index], name) {
			namesByShard[index] = append(namesByShard[index], name)
		}
	}
	for indexes := range slices.Chunk(slices.Collect(maps.Keys(namesByShard)), shardsPerRead) {
		shards, err := r.loadShards(ctx, h, indexes)
		if err != nil {
			return nil, err
		}
		for index, s := range shards {
			for _, name := range namesByShard[index] {
				if c := s.findContact(name); c != nil {
					found[name] = c
				}
			}
		}
	}
	return found, nil
}

// ListByTag implements [contact.Directory], in order of shard and then name. The cursor is the last name of a page.
func (r *Replica) ListByTag(ctx context.Context, tag, cursor string, limit int) (page contact.Page, err error) {
	h, err := r.readHead(ctx)
	if err != nil {
		return page, err
	}
	cursorIndex := 0
	if cursor != "" {
		cursorIndex = contact.ComputeShard(cursor)
	}
	for nextIndex := cursorIndex; ; {
		indexes := r.cache.listCandidates(h, tag, nextIndex, shardsPerRead)
		if len(indexes) == 0 {
			return page, nil
		}
		shards, err := r.loadShards(ctx, h, indexes)
		if err != nil {
			return contact.Page{}, err
		}
		for _, index := range indexes {
			for name, encoded := range shards[index].iterateEntries() {
				if index == cursorIndex && string(name) <= cursor || !hasTag(encoded, tag) {
					continue
				}
				if len(page.Contacts) == limit {
					page.NextCursor = page.Contacts[limit-1].Name
					return page, nil
				}
				page.Contacts = append(page.Contacts, decodeContact(string(name), encoded))
			}
			nextIndex = index + 1
		}
	}
}

// ReadAll calls visit with the contacts of a few shards at a time.
func (r *Replica) ReadAll(ctx context.Context, visit func([]*contact.Contact) error) error {
	h, err := r.readHead(ctx)
	if err != nil {
		return err
	}
	for indexes := range slices.Chunk(contact.ListShardIndexes(), shardsPerRead) {
		shards, err := r.loadShards(ctx, h, indexes)
		if err != nil {
			return err
		}
		var contacts []*contact.Contact
		for _, s := range shards {
			for name, encoded := range s.iterateEntries() {
				contacts = append(contacts, decodeContact(string(name), encoded))
			}
		}
		if err := visit(contacts); err != nil {
			return err
		}
	}
	return nil
}

// loadShards returns shards that are at least as new as h.
func (r *Replica) loadShards(ctx context.Context, h *head, indexes []int) (map[int]shard, error) {
	shards, missing := r.cache.getShards(h, indexes)
	keys := make([]string, len(missing))
	for i, index := range missing {
		keys[i] = formatShardKey(index)
	}
	entries, err := r.bucket.Get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	for i, index := range missing {
		if shards[index], err = decryptShard(entries[keys[i]].Value, r.cipher); err != nil {
			return nil, err
		}
		r.cache.putShard(h, index, shards[index])
	}
	return shards, nil
}
