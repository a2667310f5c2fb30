package kv

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/bus"
)

// MigrateBucket moves the keys of source that have no dot into the log, with their expiry times.
// A key that the log already has keeps its value, so the call can be interrupted, and run by several processes at once.
func (l *Log) MigrateBucket(ctx context.Context, source *Bucket) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer func() { // this process may never use the log again
		l.index = nil
		l.keyCount.Store(0)
	}()
	return l.conn.Retrier.Do(ctx, "migrate bucket "+source.Name, func() error {
		lastRevision, err := l.copyKeys(ctx, source)
		if err != nil || lastRevision == 0 {
			return err
		}
		if err := source.writeAnchor(ctx); err != nil { // the purge would remove it
			return err
		}
		return source.Stream.PurgeThrough(ctx, source.prefix+"*", lastRevision)
	})
}

// copyKeys returns the revision of the last key that has no dot, or 0 if there is none.
func (l *Log) copyKeys(ctx context.Context, source *Bucket) (lastRevision uint64, err error) {
	// With a subject filter, the server would count the remaining matches for each page.
	query := bus.Query{FromSequence: 1, Limit: bus.MaxBatch}
	for {
		page, _, err := source.Stream.Get(ctx, query)
		if err != nil || len(page) == 0 {
			return lastRevision, err
		}
		query.FromSequence = page[len(page)-1].Sequence + 1
		var records []*Record
		for _, msg := range page {
			if key := strings.TrimPrefix(msg.Subject, source.prefix); key != anchorKey && !strings.Contains(key, ".") {
				writtenAt := time.Unix(0, msg.GetPosition().StoredAt)
				ttlSeconds, _ := strconv.Atoi(msg.Header.Get(jetstream.MsgTTLHeader)) // 0 without a TTL
				records, lastRevision = append(records, newRecord(key, msg.Data, writtenAt, time.Duration(ttlSeconds)*time.Second)), msg.Sequence
			}
		}
		if len(records) == 0 {
			continue
		}
		err = l.appendRecords(ctx, func() ([]*Record, error) {
			records = slices.DeleteFunc(records, func(r *Record) bool { return l.index.findSequence(r.Key) != 0 })
			return records, nil
		})
		if err != nil {
			return 0, err
		}
	}
}
