package store

import (
	"context"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/tidings/tidings/internal/message"
)

// Delete replaces one or more records with tombstones, so later journal entries for them are ignored.
// It does the same to each event that has no record left, including the parent of a split.
func (t LogTx) Delete(ctx context.Context, ids ...string) error {
	if err := t.store.unindexRecords(ctx, t.tx, ids); err != nil {
		return err
	}
	_, err := t.tx.ExecContext(ctx, "UPDATE log_rows SET status = ?, updated = ?, ref = NULL, doc = '' WHERE id IN ?",
		statusDeleted, time.Now().UnixMilli(), bun.Tuple(ids))
	if err != nil {
		return err
	}
	var eventIDs []string
	for _, id := range ids {
		eventIDs = append(eventIDs, eventIDOf(id), message.RootID(id))
	}
	slices.Sort(eventIDs)
	// The tombstone is written even if the event is not stored yet, because its journal entry may be late.
	tombstones := t.store.newBulkInsert(ctx, t.tx, "REPLACE INTO log_events (id, doc)", "")
	var unreferenced []string
	for _, id := range slices.Compact(eventIDs) {
		after, before := getRecordIDBounds(id)
		hasRecord, err := t.tx.NewSelect().Table("log_rows").Column("id").Where("id > ? AND id < ? AND status != ?", after, before, statusDeleted).Exists(ctx)
		if err != nil {
			return err
		}
		if !hasRecord {
			tombstones.add(id, "")
			unreferenced = append(unreferenced, id)
		}
	}
	if err := tombstones.finish(); err != nil {
		return err
	}
	return deleteBodies(ctx, t.tx, unreferenced)
}

// unindexRecords removes records from log_counts, log_outcomes, log_contacts and log_event_names. ids must not be empty.
func (s *Store) unindexRecords(ctx context.Context, tx bun.Tx, ids []string) error {
	var rows []struct {
		ID                     string
		Route, Status, Updated int64
	}
	if err := tx.NewRaw("SELECT id, route, status, updated FROM log_rows WHERE id IN ?", bun.Tuple(ids)).Scan(ctx, &rows); err != nil {
		return err
	}
	counts, outcomes := countDeltas{}, outcomeDeltas{}
	for _, row := range rows {
		at, _ := parseIDTime(row.ID) // validated when stored
		counts.add(at, row.Route, row.Status, -1)
		outcomes.decrement(row.Updated, row.Route, row.Status)
	}
	if err := s.saveCountDeltas(ctx, tx, counts); err != nil {
		return err
	}
	if err := s.saveOutcomeDeltas(ctx, tx, outcomes); err != nil {
		return err
	}
	if err := deleteByID(ctx, tx, "log_contacts", ids); err != nil {
		return err
	}
	return deleteByID(ctx, tx, "log_event_names", ids)
}

func deleteByID(ctx context.Context, tx bun.Tx, table string, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	_, err := tx.ExecContext(ctx, "DELETE FROM "+table+" WHERE id IN ?", bun.Tuple(ids))
	return err
}
