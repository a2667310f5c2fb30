package store

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/tidings/tidings/internal/message"
)

// LogTx is a transaction that holds the log's write lock.
type LogTx struct {
	store *Store
	tx    bun.Tx
}

// UpdateLog runs update under the write lock, and commits unless it returns an error. This provides
// an atomic read-modify-write across processes. Other writers block meanwhile, so update must be fast.
func (s *Store) UpdateLog(ctx context.Context, update func(LogTx) error) error {
	return s.withWriteLock(ctx, func(_ context.Context, tx bun.Tx) error { return update(LogTx{s, tx}) })
}

// Write applies journal entries without modifying them. Entries may be late, duplicated
// or out of order: a record's version never decreases, and a deleted record stays deleted.
func (t LogTx) Write(ctx context.Context, entries []*message.JournalEntry) error {
	return t.store.newWriteBatch(entries).save(ctx, t.tx)
}

// ReadRecords calls visit for each of ids that has a record, in the order given.
func (t LogTx) ReadRecords(ctx context.Context, ids []string, visit func(*RecordWithEvent) error) error {
	return readRecords(ctx, t.tx, ids, visit)
}

// LookupRecordID reports whether a record or a tombstone has the ID, and whether the record may still be sent.
func (t LogTx) LookupRecordID(ctx context.Context, id string) (exists, isActive bool, err error) {
	if err := t.tx.QueryRowContext(ctx, "SELECT COUNT(*) FROM log_rows WHERE id = ?", id).Scan(&exists); err != nil || !exists {
		return false, false, err
	}
	err = t.ReadRecords(ctx, []string{id}, func(stored *RecordWithEvent) error {
		isActive = stored.Record.IsActive()
		return nil
	})
	return true, isActive, err
}
