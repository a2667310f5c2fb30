// Package kv provides key-value stores that are read and written many keys at a time, for one fsync:
// [Bucket] is a JetStream KV bucket, and [Log] packs many keys into each message of a stream.
package kv

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/platform/retry"
)

// ErrConflict means that a key changed after it was read. Nothing was written: read and decide again.
var ErrConflict = errors.New("a key changed since it was read")

// Direct get returns Nats-UpTo-Sequence only if a key matches, so every read of a replicated bucket includes anchorKey.
const anchorKey = "anchor"

// Bucket is a KV bucket. Keys may hold only ASCII letters, digits and -/_=. It is safe for concurrent use.
type Bucket struct {
	Name   string
	Stream *bus.Stream

	conn   *bus.Conn
	prefix string
}

// Entry is a key's value. An absent key has the zero Entry; a deleted one keeps a Revision.
type Entry struct {
	Value    []byte
	Revision uint64
}

// Write is the change of one key.
type Write struct {
	Key      string
	Value    []byte        // empty deletes the key, and leaves a tombstone
	Revision uint64        // of the Entry that was read; only Commit checks it
	TTL      time.Duration // after which the value or tombstone is removed; 0 for never
	Header   nats.Header   // metadata, which Watch reports
	// IsUnconditional makes Commit ignore Revision. The write still depends on the others of its commit.
	IsUnconditional bool
}

// Open creates or updates a bucket.
func Open(ctx context.Context, conn *bus.Conn, name string) (*Bucket, error) {
	b := &Bucket{Name: name, conn: conn, prefix: "$KV." + name + "."}
	var err error
	b.Stream, err = conn.CreateCustomStream(ctx, jetstream.StreamConfig{
		Name: "KV_" + name, Subjects: []string{b.prefix + ">"},
		MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew, DenyDelete: true, AllowRollup: true,
		AllowDirect: true, AllowMsgTTL: true, AllowAtomicPublish: true, Duplicates: bus.DuplicateWindow,
	})
	if err != nil {
		return nil, err
	}
	b.Stream.SetAfterRecreate(b.writeAnchor)
	return b, b.writeAnchor(ctx)
}

func (b *Bucket) writeAnchor(ctx context.Context) error {
	if !b.conn.IsReplicated() {
		return nil
	}
	return b.Put(ctx, Write{Key: anchorKey, Value: []byte{bus.FormatVersion}})
}

// Get reads keys. It sees every write that was confirmed before the call.
func (b *Bucket) Get(ctx context.Context, keys ...string) (map[string]Entry, error) {
	if !b.conn.IsReplicated() || len(keys) == 0 {
		return b.getFromReplica(ctx, 0, keys)
	}
	// Any replica may respond to a read, but only the leader knows the last sequence.
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	leader, err := b.Stream.GetInfo(ctx, "")
	if err != nil {
		return nil, err
	}
	for {
		entries, err := b.getFromReplica(ctx, leader.State.LastSeq, keys)
		if !errors.Is(err, bus.ErrStaleReplica) || !retry.Sleep(ctx, time.Millisecond) {
			delete(entries, anchorKey)
			return entries, err
		}
	}
}

func (b *Bucket) getFromReplica(ctx context.Context, minLastSequence uint64, keys []string) (map[string]Entry, error) {
	entries := map[string]Entry{}
	for chunk := range slices.Chunk(keys, bus.MaxBatch) {
		query := bus.Query{MinLastSequence: minLastSequence}
		for _, key := range chunk {
			query.LastOf = append(query.LastOf, b.prefix+key)
		}
		if minLastSequence > 0 {
			query.LastOf = append(query.LastOf, b.prefix+anchorKey)
		}
		query.Limit = len(query.LastOf)
		if err := b.readPages(ctx, query, entries); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// List returns the keys that match a subject filter and are not deleted. A replica that is slightly behind may respond.
func (b *Bucket) List(ctx context.Context, filter string) (map[string]Entry, error) {
	entries := map[string]Entry{}
	err := b.readPages(ctx, bus.Query{Subject: b.prefix + filter, FromSequence: 1, Limit: bus.MaxBatch}, entries)
	maps.DeleteFunc(entries, func(_ string, entry Entry) bool { return entry.Value == nil })
	return entries, err
}

// ListFew is [Bucket.List] for a filter that usually matches few keys. The server finds those in its index, whereas List scans the bucket.
func (b *Bucket) ListFew(ctx context.Context, filter string) (map[string]Entry, error) {
	entries := map[string]Entry{}
	err := b.readPages(ctx, bus.Query{LastOf: []string{b.prefix + filter}, Limit: bus.MaxBatch}, entries)
	if errors.Is(err, bus.ErrTooManyResults) {
		return b.List(ctx, filter)
	}
	maps.DeleteFunc(entries, func(_ string, entry Entry) bool { return entry.Value == nil })
	return entries, err
}

func (b *Bucket) readPages(ctx context.Context, query bus.Query, entries map[string]Entry) error {
	for {
		page, more, err := b.Stream.Get(ctx, query)
		for _, msg := range page {
			entry := Entry{Revision: msg.Sequence}
			if len(msg.Data) > 0 {
				entry.Value = msg.Data
			}
			entries[strings.TrimPrefix(msg.Subject, b.prefix)] = entry
			query.FromSequence = msg.Sequence + 1
		}
		if !more {
			return err
		}
	}
}

// Put applies writes in order, whatever the keys hold now, and retries until ctx ends.
func (b *Bucket) Put(ctx context.Context, writes ...Write) error {
	msgs := make([]*nats.Msg, len(writes))
	for i, write := range writes {
		msgs[i] = b.encodeWrite(write)
	}
	return b.Stream.PublishBatch(ctx, msgs)
}

// Commit is a compare-and-swap of up to [bus.MaxBatch] distinct keys: it applies all writes or none. It makes
// one attempt; after an error other than ErrConflict the writes may or may not have been applied.
func (b *Bucket) Commit(ctx context.Context, writes ...Write) error {
	if len(writes) == 0 {
		return nil
	}
	msgs := make([]*nats.Msg, len(writes))
	for i, write := range writes {
		msgs[i] = b.encodeWrite(write)
		if !write.IsUnconditional {
			msgs[i].Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(write.Revision, 10))
		}
	}
	err := b.Stream.TryPublishAtomic(ctx, msgs)
	if errors.Is(err, bus.ErrSequenceMismatch) {
		return ErrConflict
	}
	if err != nil {
		return fmt.Errorf("write to %s: %w", b.Name, err)
	}
	return nil
}

func (b *Bucket) encodeWrite(write Write) *nats.Msg {
	msg := &nats.Msg{Subject: b.prefix + write.Key, Data: write.Value, Header: nats.Header{}}
	maps.Copy(msg.Header, write.Header)
	if len(write.Value) == 0 {
		msg.Header.Set("KV-Operation", "DEL")
	}
	if write.TTL > 0 {
		seconds := (write.TTL + time.Second - 1) / time.Second
		msg.Header.Set(jetstream.MsgTTLHeader, strconv.FormatInt(int64(seconds), 10))
	}
	return msg
}

// Update replaces a key's value with the result of change, and starts over on a conflict.
// If change returns a nil value, nothing is written.
func (b *Bucket) Update(ctx context.Context, key string, change func(old []byte) (value []byte, ttl time.Duration, err error)) error {
	return b.UpdateEntry(ctx, key, func(old Entry) ([]byte, time.Duration, error) { return change(old.Value) })
}

// UpdateEntry is [Bucket.Update] for a caller that needs the revision that it replaces.
func (b *Bucket) UpdateEntry(ctx context.Context, key string, change func(old Entry) (value []byte, ttl time.Duration, err error)) error {
	for {
		entries, err := b.getFromReplica(ctx, 0, []string{key}) // Commit detects a stale read
		if err != nil {
			return err
		}
		value, ttl, err := change(entries[key])
		if value == nil || err != nil {
			return err
		}
		err = b.Commit(ctx, Write{Key: key, Value: value, Revision: entries[key].Revision, TTL: ttl})
		if !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

// PurgeThrough removes every value and tombstone up to and including revision.
func (b *Bucket) PurgeThrough(ctx context.Context, revision uint64) error {
	if err := b.writeAnchor(ctx); err != nil {
		return err
	}
	return b.Stream.PurgeThrough(ctx, "", revision)
}
