package store

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"

	"github.com/uptrace/bun"

	"github.com/tidings/tidings/internal/message"
)

// RecordWithEvent is a log record, including its stored attempts, and its event.
type RecordWithEvent struct {
	Record message.LogRecord
	Event  *message.Event // nil if the event was not stored; may be shared between records
}

// Payload returns the raw body of the event, or nil if there is no event.
func (r *RecordWithEvent) Payload() []byte {
	if r.Event == nil {
		return nil
	}
	return r.Event.Payload
}

// GetRecord returns the log record with the given ID, or [ErrNotFound].
func (s *Store) GetRecord(ctx context.Context, id string) (found *RecordWithEvent, err error) {
	if isID(id) {
		err = readRecords(ctx, s.reader, []string{id}, func(record *RecordWithEvent) error {
			found = record
			return nil
		})
	}
	if found == nil && err == nil {
		return nil, ErrNotFound
	}
	return found, err
}

// GetEvent returns an event, or [ErrNotFound]. Filter{EventID: id} selects its records.
func (s *Store) GetEvent(ctx context.Context, id string) (*message.Event, error) {
	if !isID(id) {
		return nil, ErrNotFound
	}
	events, err := readEventSet(ctx, s.reader, []string{id})
	if err != nil {
		return nil, err
	}
	event, err := events.get(ctx, id)
	if event == nil && err == nil {
		return nil, ErrNotFound
	}
	return event, err
}

// List calls visit for one page of the records that match f, newest first, and returns the total match count.
// Records are streamed, so the caller need not hold every payload in memory. visit must not use the store.
func (s *Store) List(ctx context.Context, f Filter, offset, limit int, visit func(*RecordWithEvent) error) (total int, err error) {
	if f.RequiresScan() {
		total, _, err = s.scanPage(ctx, f, offset, limit, math.MaxInt, visit)
		return total, err
	}
	// A single transaction keeps the total consistent with the page.
	err = s.reader.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
		search, err := s.newSearch(ctx, tx, f)
		if err != nil {
			return err
		}
		if total, err = search.count(ctx); err != nil {
			return err
		}
		search.newestFirst, search.skip, search.remaining = true, max(offset, 0), min(limit, total-max(offset, 0))
		return search.readRecords(ctx, f.timeRange(), visit)
	})
	return total, err
}

// Search is [Store.List], except that it stops at the first match beyond the page if f requires
// a scan of more than 100,000 records. The total is then a lower bound, and exceeds offset+limit.
func (s *Store) Search(ctx context.Context, f Filter, offset, limit int, visit func(*RecordWithEvent) error) (total int, isLowerBound bool, err error) {
	if f.RequiresScan() {
		return s.scanPage(ctx, f, offset, limit, s.scans.exactTotalLimit, visit)
	}
	total, err = s.List(ctx, f, offset, limit, visit)
	return total, false, err
}

// Walk calls visit for every record that matches f, oldest first and in bounded memory, until visit returns an error.
// It holds no connection during visit, so visit may block or write. Events accepted after the call are excluded.
func (s *Store) Walk(ctx context.Context, f Filter, visit func(*RecordWithEvent) error) error {
	return s.walk(ctx, f, false, visit)
}

// WalkNewestFirst is [Store.Walk] in the opposite order.
func (s *Store) WalkNewestFirst(ctx context.Context, f Filter, visit func(*RecordWithEvent) error) error {
	return s.walk(ctx, f, true, visit)
}

func (s *Store) walk(ctx context.Context, f Filter, newestFirst bool, visit func(*RecordWithEvent) error) error {
	matcher := NewMatcher(f)
	if f.RequiresScan() {
		scan, err := s.newScan(ctx, f, newestFirst)
		if err != nil {
			return err
		}
		return scan.run(ctx, func(ids []string) error { return s.readMatching(ctx, matcher, ids, visit) })
	}
	search, within, err := s.newWalk(ctx, f, newestFirst)
	if err != nil {
		return err
	}
	return search.readRecords(ctx, within, matcher.filterVisitor(visit))
}

// newWalk returns a search for all the records that f selects, and the part of its time range that ends with the newest record.
func (s *Store) newWalk(ctx context.Context, f Filter, newestFirst bool) (*search, timeRange, error) {
	newest, err := readNewestRecordID(ctx, s.reader)
	if err != nil {
		return nil, timeRange{}, err
	}
	end, _ := parseIDTime(newest) // 0 for an empty log
	search, err := s.newSearch(ctx, s.reader, f)
	if err != nil {
		return nil, timeRange{}, err
	}
	search.newestFirst, search.remaining = newestFirst, math.MaxInt
	return search, f.timeRange().intersect(timeRange{0, end + 1}), nil
}

// readMatching calls visit for each of ids whose record matches now, in the order given.
func (s *Store) readMatching(ctx context.Context, matcher *Matcher, ids []string, visit func(*RecordWithEvent) error) error {
	for batch := range slices.Chunk(ids, recordBatchSize) {
		if err := readRecords(ctx, s.reader, batch, matcher.filterVisitor(visit)); err != nil {
			return err
		}
	}
	return nil
}

func readNewestRecordID(ctx context.Context, db bun.IDB) (string, error) {
	var id sql.NullString
	err := db.QueryRowContext(ctx, "SELECT MAX(id) FROM log_rows").Scan(&id)
	return id.String, err
}

// recordBatchSize is the number of records that one query reads.
const recordBatchSize = 250

// readRecords runs the search and calls visit for each matching record.
func (s *search) readRecords(ctx context.Context, within timeRange, visit func(*RecordWithEvent) error) error {
	var found []string
	s.visit = func(ids []string) error {
		for found = append(found, ids...); len(found) >= recordBatchSize; found = found[recordBatchSize:] {
			if err := readRecords(ctx, s.db, found[:recordBatchSize], visit); err != nil {
				return err
			}
		}
		return nil
	}
	if err := s.run(ctx, within); err != nil {
		return err
	}
	return readRecords(ctx, s.db, found, visit)
}

// readRecords calls visit for each of ids that has a record, in the order given.
func readRecords(ctx context.Context, db bun.IDB, ids []string, visit func(*RecordWithEvent) error) error {
	records, err := readDocumentSet(ctx, db, "log_rows", ids)
	if err != nil {
		return err
	}
	eventIDs := make([]string, len(ids))
	for i, id := range ids {
		eventIDs[i] = eventIDOf(id)
	}
	events, err := readEventSet(ctx, db, eventIDs)
	if err != nil {
		return err
	}
	var bodies message.BodyCache
	for i, id := range ids {
		doc, err := records.get(ctx, id)
		if err != nil {
			return err
		}
		if len(doc) == 0 {
			continue
		}
		record := new(RecordWithEvent)
		if err := decodeDocument(doc, &record.Record); err != nil {
			return fmt.Errorf("record %s: %w", id, err)
		}
		if err := unpackContent(ctx, db, &bodies, &record.Record.Content); err != nil {
			return err
		}
		if record.Event, err = events.get(ctx, eventIDs[i]); err != nil {
			return err
		}
		if err := visit(record); err != nil {
			return err
		}
	}
	return nil
}

// eventSet decodes events on demand. The records of an event are adjacent, so it caches only the last event.
type eventSet struct {
	docs documentSet
	last *message.Event
}

func readEventSet(ctx context.Context, db bun.IDB, ids []string) (*eventSet, error) {
	docs, err := readDocumentSet(ctx, db, "log_events", slices.Compact(slices.Clone(ids)))
	return &eventSet{docs: docs}, err
}

// get returns nil if the event does not exist or was deleted.
func (s *eventSet) get(ctx context.Context, id string) (*message.Event, error) {
	if s.last != nil && s.last.ID == id {
		return s.last, nil
	}
	doc, err := s.docs.get(ctx, id)
	if len(doc) == 0 {
		return nil, err
	}
	event := new(message.Event)
	if err := decodeDocument(doc, event); err != nil {
		return nil, fmt.Errorf("event %s: %w", id, err)
	}
	s.last = event
	return event, nil
}
