package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/tidings/tidings/internal/message"
)

const (
	// rowOverheadBytes estimates what a row of log_rows or log_events uses besides its document.
	rowOverheadBytes = 120
	// minRecordAge and minTombstoneAge keep PruneToSize from deleting a row that a late journal entry would recreate.
	minRecordAge    = 5 * time.Second
	minTombstoneAge = 24 * time.Hour
)

// PruneToSize does nothing unless the data exceeds maxBytes. It then deletes the oldest finished records, and
// their events, until the data is within 90% of maxBytes. isWithinLimit is false if the rest still exceeds maxBytes.
func (s *Store) PruneToSize(ctx context.Context, maxBytes int64, now time.Time) (isWithinLimit bool, err error) {
	usedBytes, err := s.measureUsedBytes(ctx, maxBytes)
	if err != nil || usedBytes <= maxBytes {
		return true, err
	}
	r := pruneRange{recordCutoff: now.Add(-minRecordAge), tombstoneCutoff: now.Add(-minTombstoneAge)}
	end := message.FirstIDAt(r.recordCutoff)
	for targetBytes := maxBytes - maxBytes/10; usedBytes > targetBytes && r.before < end; {
		r.after = r.before
		// A row can use up to twice its size in pages, so deleting the whole excess at once could delete too much.
		if r.before, err = s.findRangeEnd(ctx, r.after, (usedBytes-targetBytes)/2); err != nil {
			return false, err
		}
		r.before = min(r.before, end)
		freedBytes, err := s.deleteAndMeasureRange(ctx, r)
		if err != nil {
			return false, err
		}
		usedBytes -= freedBytes
		if !s.isMySQL() { // SQLite's exact page count is as cheap as the estimate
			if usedBytes, err = s.measureUsedBytes(ctx, maxBytes); err != nil {
				return false, err
			}
		}
	}
	return usedBytes <= maxBytes, s.deleteUnusedRoutes(ctx)
}

// measureUsedBytes returns the size of the data. A result within maxBytes may be an overestimate.
func (s *Store) measureUsedBytes(ctx context.Context, maxBytes int64) (int64, error) {
	if !s.isMySQL() {
		pages, err := s.readSQLitePages(ctx)
		return (pages.totalCount - pages.freeCount) * pages.size, err
	}
	// InnoDB's statistics include deleted rows until their purge, which a running dump delays. Pruning by them
	// could empty the log, so they only decide whether the rows need to be measured.
	if err := s.analyzeMySQLTables(ctx); err != nil {
		return 0, err
	}
	allocatedBytes, err := s.MeasureSize(ctx)
	if err != nil || allocatedBytes <= maxBytes {
		return allocatedBytes, err
	}
	return s.sumRowBytes(ctx, "", idUpperBound)
}

// findRangeEnd returns the end of the shortest ID range that follows after and contains minBytes or
// idBatchSize rows. It never ends between an event and its records or parts.
func (s *Store) findRangeEnd(ctx context.Context, after string, minBytes int64) (string, error) {
	var ids []string
	var sizes []int64
	err := s.reader.NewRaw("SELECT * FROM (SELECT id, LENGTH(doc) FROM log_rows WHERE id > ?0 ORDER BY id LIMIT ?1) AS records UNION ALL"+
		" SELECT * FROM (SELECT id, LENGTH(doc) FROM log_events WHERE id > ?0 ORDER BY id LIMIT ?1) AS events ORDER BY 1 LIMIT ?1",
		after, idBatchSize).Scan(ctx, &ids, &sizes)
	for i, id := range ids {
		minBytes -= sizes[i] + rowOverheadBytes
		if minBytes <= 0 || i == len(ids)-1 {
			return message.RootID(id) + idUpperBound, err
		}
	}
	return idUpperBound, err
}

func (s *Store) deleteAndMeasureRange(ctx context.Context, r pruneRange) (freedBytes int64, err error) {
	bytesBefore, err := s.sumRowBytes(ctx, r.after, r.before)
	if err != nil {
		return 0, err
	}
	if _, err := s.deleteRange(ctx, r); err != nil {
		return 0, err
	}
	bytesAfter, err := s.sumRowBytes(ctx, r.after, r.before)
	return bytesBefore - bytesAfter, err
}

// sumRowBytes estimates the size of the records and events with IDs strictly between after and before.
// It reads them in batches, so that no query times out.
func (s *Store) sumRowBytes(ctx context.Context, after, before string) (totalBytes int64, err error) {
	for _, table := range []string{"log_rows", "log_events"} {
		for lastID := (sql.NullString{String: after, Valid: true}); lastID.Valid; {
			var batchBytes sql.NullInt64
			err := s.reader.QueryRowContext(ctx, "SELECT MAX(id), SUM(size) FROM (SELECT id, LENGTH(doc) + ? AS size FROM "+table+
				" WHERE id > ? AND id < ? ORDER BY id LIMIT ?) AS batch", rowOverheadBytes, lastID.String, before, 4*idBatchSize).Scan(&lastID, &batchBytes)
			if err != nil {
				return 0, err
			}
			totalBytes += batchBytes.Int64
		}
	}
	return totalBytes, nil
}
