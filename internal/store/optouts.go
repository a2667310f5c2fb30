package store

import (
	"context"

	"github.com/uptrace/bun"
)

// OptOutState says what a row of opt_outs means.
type OptOutState int

// The states of a row.
const (
	Resubscribed OptOutState = iota
	OptedOut
	OptedOutByContact // an address of a contact that has opted out
)

// OptOutRow is the copy of one entry of the opt-out bucket. Its ID begins with the recipient's hash and a dot.
type OptOutRow struct {
	bun.BaseModel `bun:"table:opt_outs"`

	ID        string
	State     OptOutState
	Category  string
	CreatedAt int64 // Unix milliseconds
	ChangedAt int64
	Doc       []byte
}

// SaveOptOuts stores rows with distinct IDs, except those that are older than the stored ones.
func (s *Store) SaveOptOuts(ctx context.Context, rows []OptOutRow) error {
	if len(rows) == 0 {
		return nil
	}
	onConflict := s.dialectSQL(
		"ON CONFLICT DO UPDATE SET state = excluded.state, category = excluded.category, created_at = excluded.created_at,"+
			" doc = excluded.doc, changed_at = excluded.changed_at WHERE excluded.changed_at > changed_at",
		// MySQL assigns from left to right, so changed_at comes last.
		"AS new ON DUPLICATE KEY UPDATE state = IF(new.changed_at > opt_outs.changed_at, new.state, opt_outs.state),"+
			" category = IF(new.changed_at > opt_outs.changed_at, new.category, opt_outs.category),"+
			" created_at = IF(new.changed_at > opt_outs.changed_at, new.created_at, opt_outs.created_at),"+
			" doc = IF(new.changed_at > opt_outs.changed_at, new.doc, opt_outs.doc), changed_at = GREATEST(new.changed_at, opt_outs.changed_at)")
	return s.runWriteTx(ctx, func(ctx context.Context, tx bun.Tx) error {
		insert := s.newBulkInsert(ctx, tx, "INSERT INTO opt_outs (id, state, category, created_at, changed_at, doc)", onConflict)
		for _, row := range rows {
			insert.add(row.ID, int64(row.State), row.Category, row.CreatedAt, row.ChangedAt, row.Doc)
		}
		return insert.finish()
	})
}

// ListOptOutsAfter returns up to limit rows of any state, in order of ID, that follow afterID.
func (s *Store) ListOptOutsAfter(ctx context.Context, afterID string, limit int) (rows []OptOutRow, err error) {
	err = s.reader.NewSelect().Model(&rows).Where("id > ?", afterID).Order("id").Limit(int64(limit)).Scan(ctx)
	return rows, err
}

// ListOptOuts returns one page of opt-outs, newest first, and their total count. category and recipientHash are optional filters.
// Only the second finds the addresses that a contact's opt-out implies.
func (s *Store) ListOptOuts(ctx context.Context, category, recipientHash string, offset, limit int) (rows []OptOutRow, total int, err error) {
	query := s.reader.NewSelect().Model(&rows)
	if recipientHash == "" {
		query.Where("state = ?", OptedOut)
	} else {
		query.Where("id > ? AND id < ? AND state <> ?", recipientHash+".", recipientHash+"/", Resubscribed)
	}
	if category != "" {
		query.Where("category = ?", category)
	}
	rowCount, err := query.Order("created_at DESC", "id DESC").Offset(int64(offset)).Limit(int64(limit)).ScanAndCount(ctx)
	return rows, int(rowCount), err
}
