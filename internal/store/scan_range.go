package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/message"
)

// maxScannedEventBytes is the size of the largest event that a range scan reads before it knows that a selected record needs it.
const maxScannedEventBytes = 2 << 10

// rangeScan evaluates a filter on a range of the primary key. It reads the events and then the records
// sequentially, and decodes each into the same value, which avoids the index lookups and allocations of [readRecords].
type rangeScan struct {
	*scan
	matcher       *Matcher
	after, before string // exclusive bounds on the record IDs

	eventMatches  map[string]EventMatch // without the zero results
	largeEventIDs map[string]bool
	matchingIDs   []string
	undecidedIDs  []string // of the records whose result depends on a large event or a shared body
}

// matchRange returns the IDs of the matching records strictly between after and before.
func (s *scan) matchRange(ctx context.Context, after, before string) ([]string, error) {
	r := rangeScan{
		scan: s, matcher: NewMatcher(s.filter), after: after, before: before,
		eventMatches: map[string]EventMatch{}, largeEventIDs: map[string]bool{},
	}
	err := s.withSlot(ctx, func() error {
		if err := r.matchEvents(ctx); err != nil {
			return err
		}
		return r.matchRecords(ctx)
	})
	if err != nil {
		return nil, err
	}
	ids, err := s.matchByID(ctx, r.undecidedIDs)
	ids = append(ids, r.matchingIDs...)
	if slices.Sort(ids); s.newestFirst {
		slices.Reverse(ids)
	}
	return ids, err
}

func (r *rangeScan) matchEvents(ctx context.Context) error {
	if r.filter.Text == "" && len(r.filter.Where) == 0 {
		return nil
	}
	query := r.db.NewSelect().Table("log_events").Where("id >= ? AND id < ?", eventIDOf(r.after), r.before)
	// The two kinds of value differ in their first byte: an ID starts with a digit, and a document with its version.
	column := fmt.Sprintf("CASE WHEN LENGTH(doc) > %d THEN %s ELSE doc END", maxScannedEventBytes, r.store.dialectSQL("CAST(id AS BLOB)", "id"))
	var event message.Event
	return r.store.scanDocuments(ctx, query, column, func(doc []byte) error {
		if doc[0] >= '0' {
			r.largeEventIDs[string(doc)] = true
			return nil
		}
		event = message.Event{}
		if err := decodeDocument(doc, &event); err != nil {
			return fmt.Errorf("event before %s: %w", r.before, err)
		}
		match := r.matcher.MatchEvent(&event)
		if match.MeetsWhere || match.HasText && len(r.filter.Where) == 0 {
			r.eventMatches[strings.Clone(event.ID)] = match
		}
		return nil
	})
}

func (r *rangeScan) matchRecords(ctx context.Context) error {
	if len(r.filter.Where) > 0 && len(r.eventMatches)+len(r.largeEventIDs) == 0 {
		return nil
	}
	var record message.LogRecord
	return r.store.scanDocuments(ctx, r.selectRecords(r.after, r.before), "doc", func(doc []byte) error {
		record = message.LogRecord{Attempts: record.Attempts[:0]}
		if err := decodeDocument(doc, &record); err != nil {
			return fmt.Errorf("record before %s: %w", r.before, err)
		}
		eventID := eventIDOf(record.ID)
		switch {
		case r.largeEventIDs[eventID], record.Content.BodyID != "" && r.filter.Text != "":
			r.undecidedIDs = append(r.undecidedIDs, strings.Clone(record.ID))
		case r.matcher.MatchRecord(&record, r.eventMatches[eventID]):
			r.matchingIDs = append(r.matchingIDs, strings.Clone(record.ID))
		}
		return nil
	})
}
