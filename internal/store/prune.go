package store

import (
	"context"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/tidings/tidings/internal/message"
)

// pruneRange selects what one pass of pruning deletes.
type pruneRange struct {
	after, before string // exclusive bounds on IDs
	// Finished records and tombstones are deleted if their last update precedes the respective cutoff.
	recordCutoff, tombstoneCutoff time.Time
}

// Prune deletes the finished log records last updated before the given time, and older events that have no record left.
// It uses small transactions, so that other writers can acquire the write lock in between.
func (s *Store) Prune(ctx context.Context, before time.Time) error {
	deletedCount, err := s.deleteRange(ctx, pruneRange{before: message.FirstIDAt(before), recordCutoff: before, tombstoneCutoff: before})
	if err != nil || deletedCount == 0 {
		return err
	}
	return s.deleteUnusedRoutes(ctx)
}

// deleteRange deletes the finished records and incidents of r, and then its events that have no record left.
func (s *Store) deleteRange(ctx context.Context, r pruneRange) (deletedCount int, err error) {
	err = s.forEachIDBatch(ctx, "log_rows", r, func(ctx context.Context, tx bun.Tx, batch []string) error {
		ids, err := selectPrunableRecords(ctx, tx, r, batch)
		if err != nil || len(ids) == 0 {
			return err
		}
		if err := s.unindexRecords(ctx, tx, ids); err != nil {
			return err
		}
		deletedCount += len(ids)
		return deleteByID(ctx, tx, "log_rows", ids)
	})
	if err != nil {
		return deletedCount, err
	}
	if err := s.pruneIncidents(ctx, r); err != nil {
		return deletedCount, err
	}
	return deletedCount, s.forEachIDBatch(ctx, "log_events", r, pruneEvents)
}

func (s *Store) deleteUnusedRoutes(ctx context.Context) error {
	return s.withWriteLock(ctx, func(ctx context.Context, tx bun.Tx) error {
		_, err := tx.ExecContext(ctx, "DELETE FROM log_routes WHERE id NOT IN (SELECT route FROM log_counts WHERE level = ?)", topLevel)
		return err
	})
}

// forEachIDBatch calls prune, in a separate transaction, for each batch of the table's IDs in r.
func (s *Store) forEachIDBatch(ctx context.Context, table string, r pruneRange, prune func(context.Context, bun.Tx, []string) error) error {
	for after := r.after; ; {
		var ids []string
		err := s.reader.NewSelect().Table(table).Column("id").
			Where("id > ? AND id < ?", after, r.before).Order("id").Limit(idBatchSize).Scan(ctx, &ids)
		if err != nil || len(ids) == 0 {
			return err
		}
		after = ids[len(ids)-1]
		if err := s.withWriteLock(ctx, func(ctx context.Context, tx bun.Tx) error { return prune(ctx, tx, ids) }); err != nil {
			return err
		}
	}
}

// selectPrunableRecords returns the IDs, from the first to the last of batch, that r deletes.
func selectPrunableRecords(ctx context.Context, tx bun.Tx, r pruneRange, batch []string) (prunable []string, err error) {
	var ids, failedIDs []string
	var statuses []int64
	err = tx.NewSelect().Table("log_rows").Column("id", "status").Where("id BETWEEN ? AND ? AND NOT "+waitingCondition, batch[0], batch[len(batch)-1]).
		Where("updated < CASE status WHEN ? THEN ? ELSE ? END", statusDeleted, r.tombstoneCutoff.UnixMilli(), r.recordCutoff.UnixMilli()).
		Scan(ctx, &ids, &statuses)
	if err != nil {
		return nil, err
	}
	for i, id := range ids {
		if statusCodes[statuses[i]] == message.Failed {
			failedIDs = append(failedIDs, id)
		} else {
			prunable = append(prunable, id)
		}
	}
	// A failed record with a next attempt waits for redrive.
	failed, err := readDocumentSet(ctx, tx, "log_rows", failedIDs)
	if err != nil {
		return nil, err
	}
	for _, id := range failedIDs {
		doc, err := failed.get(ctx, id)
		if err != nil {
			return nil, err
		}
		var record message.LogRecord
		if isCorrupt := decodeDocument(doc, &record) != nil; isCorrupt || record.NextAttemptAt.IsZero() {
			prunable = append(prunable, id)
		}
	}
	return prunable, nil
}

// pruneEvents deletes those of ids that have no record. An event keeps a tombstone for as long as one of its records does.
func pruneEvents(ctx context.Context, tx bun.Tx, ids []string) error {
	var recordIDs []string
	var statuses []int64
	err := tx.NewSelect().Table("log_rows").Column("id", "status").
		Where("id > ? AND id < ?", ids[0], ids[len(ids)-1]+idUpperBound).Scan(ctx, &recordIDs, &statuses)
	if err != nil {
		return err
	}
	hasRecord := map[string]bool{} // false for an event that has only tombstones
	for i, recordID := range recordIDs {
		for _, id := range []string{eventIDOf(recordID), message.RootID(recordID)} {
			hasRecord[id] = hasRecord[id] || statuses[i] != statusDeleted
		}
	}
	var unreferenced, tombstoned []string
	for _, id := range ids {
		if isLive, isReferenced := hasRecord[id]; !isReferenced {
			unreferenced = append(unreferenced, id)
		} else if !isLive {
			tombstoned = append(tombstoned, id)
		}
	}
	if err := deleteBodies(ctx, tx, slices.Concat(unreferenced, tombstoned)); err != nil {
		return err
	}
	if err := deleteByID(ctx, tx, "log_events", unreferenced); err != nil || len(tombstoned) == 0 {
		return err
	}
	_, err = tx.ExecContext(ctx, "UPDATE log_events SET doc = '' WHERE id IN ? AND LENGTH(doc) > 0", bun.Tuple(tombstoned))
	return err
}
