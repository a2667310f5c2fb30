package store

import (
	"context"
	"fmt"
	"time"

	"github.com/uptrace/bun"

	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
)

// SaveAuditEntries stores entries as part of the catalog change.
func (tx *CatalogTx) SaveAuditEntries(ctx context.Context, entries ...*audit.Entry) error {
	return tx.store.saveAuditEntries(ctx, tx.tx, entries)
}

// SaveAuditEntries stores entries as part of the change of contacts.
func (tx *ContactTx) SaveAuditEntries(ctx context.Context, entries ...*audit.Entry) error {
	return tx.store.saveAuditEntries(ctx, tx.tx, entries)
}

// SaveAuditEntries stores entries as part of the action on the log.
func (t LogTx) SaveAuditEntries(ctx context.Context, entries ...*audit.Entry) error {
	return t.store.saveAuditEntries(ctx, t.tx, entries)
}

func (b *writeBatch) addAuditEntry(encoded *message.AuditEntry) {
	entry := &audit.Entry{UID: encoded.UID}
	if err := catalog.Unmarshal(encoded.JSON, entry); !b.rejectOnError(err) {
		b.auditEntries = append(b.auditEntries, entry)
	}
}

func (s *Store) saveAuditEntries(ctx context.Context, tx bun.Tx, entries []*audit.Entry) error {
	insert := s.newBulkInsert(ctx, tx, "INSERT INTO audit_logs (uid, created, actor, action, kind, name, team, object_id, doc, revert_doc)",
		s.dialectSQL("ON CONFLICT (uid) DO UPDATE SET doc = excluded.doc", "AS saved ON DUPLICATE KEY UPDATE doc = saved.doc"))
	bufferedBytes := 0
	for _, e := range entries {
		doc := e.Marshal()
		insert.add(e.UID, e.CreatedAt.UnixMilli(), []byte(e.Actor), []byte(e.Action), []byte(e.Kind), []byte(e.Name), []byte(e.Team), e.ObjectID, doc, e.RevertDoc)
		if bufferedBytes += len(doc) + len(e.RevertDoc); bufferedBytes >= maxInsertBytes {
			insert.flush()
			bufferedBytes = 0
		}
	}
	return insert.finish()
}

// auditRow has the columns of audit_logs that an entry is read from.
type auditRow struct {
	ID             int64
	Doc, RevertDoc []byte
}

func (row auditRow) decode() (*audit.Entry, error) {
	entry := &audit.Entry{RevertDoc: row.RevertDoc}
	if err := catalog.Unmarshal(row.Doc, entry); err != nil {
		return nil, fmt.Errorf("audit entry %d: %w", row.ID, err)
	}
	entry.ID = row.ID
	return entry, nil
}

func decodeAuditRows(rows []auditRow) (entries []*audit.Entry, err error) {
	entries = make([]*audit.Entry, len(rows))
	for i, row := range rows {
		if entries[i], err = row.decode(); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// GetAuditEntry returns the entry with the given ID, including its RevertDoc, or [ErrNotFound].
func (s *Store) GetAuditEntry(ctx context.Context, id int64) (*audit.Entry, error) {
	var rows []auditRow
	if err := s.reader.NewRaw("SELECT id, doc, revert_doc FROM audit_logs WHERE id = ?", id).Scan(ctx, &rows); err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, ErrNotFound
	}
	return rows[0].decode()
}

// ListAuditEntries returns one page of the entries that match f, newest first, and the total match count.
func (s *Store) ListAuditEntries(ctx context.Context, f audit.Filter, offset, limit int) (entries []*audit.Entry, total int, err error) {
	applyFilter := func(query *bun.SelectQuery) *bun.SelectQuery {
		for column, value := range map[string]string{"actor": f.Actor, "action": f.Action, "kind": f.Kind, "name": f.Name, "team": f.Team} {
			if value != "" {
				query.Where("? = ?", bun.Ident(column), []byte(value))
			}
		}
		if !f.Since.IsZero() {
			query.Where("created >= ?", f.Since.UnixMilli())
		}
		if !f.Until.IsZero() {
			query.Where("created <= ?", f.Until.UnixMilli())
		}
		return query.Table("audit_logs")
	}
	if err := s.reader.NewSelect().Apply(applyFilter).ColumnExpr("COUNT(*)").Scan(ctx, &total); err != nil {
		return nil, 0, err
	}
	var rows []auditRow
	err = s.reader.NewSelect().Apply(applyFilter).Column("id", "doc").Order("id DESC").Offset(int64(offset)).Limit(int64(limit)).Scan(ctx, &rows)
	if err != nil {
		return nil, 0, err
	}
	entries, err = decodeAuditRows(rows)
	return entries, total, err
}

// PruneAuditEntries deletes the entries created before the given time, in small transactions.
func (s *Store) PruneAuditEntries(ctx context.Context, before time.Time) error {
	for {
		var ids []int64
		err := s.reader.NewRaw("SELECT id FROM audit_logs WHERE created < ? LIMIT ?", before.UnixMilli(), idBatchSize).Scan(ctx, &ids)
		if err != nil || len(ids) == 0 {
			return err
		}
		err = s.runWriteTx(ctx, func(ctx context.Context, tx bun.Tx) error {
			_, err := tx.ExecContext(ctx, "DELETE FROM audit_logs WHERE id IN ?", bun.Tuple(ids))
			return err
		})
		if err != nil {
			return err
		}
	}
}
