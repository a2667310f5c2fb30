package erasure

import (
	"context"
	"errors"
	"time"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/store"
)

// isUnowned reports whether record is nobody's message and about no contact, as an unmatched one is.
func isUnowned(record *message.LogRecord) bool { return record.Channel == "" && record.Contact == "" }

// eraseDecisions deletes the unowned records that alone would keep an event of the person, or a repeat of it, in the log.
func (e *logEraser) eraseDecisions(ctx context.Context, since time.Time) error {
	exclusiveEventIDs := map[string]bool{}
	for id := range e.erasedEventIDs {
		records, isShared, err := e.listUnownedRecords(ctx, id)
		if err != nil {
			return err
		}
		for _, record := range records {
			e.addDeletion(record)
		}
		if !isShared {
			exclusiveEventIDs[id] = true
		}
	}
	if len(exclusiveEventIDs) == 0 {
		return nil
	}
	filter := store.Filter{Statuses: []message.Status{message.Duplicate}, Since: since}
	return e.Store.Walk(ctx, filter, func(stored *store.RecordWithEvent) error {
		record := &stored.Record
		if !isUnowned(record) || record.Ref != "" { // with its own ref, it may be about somebody else
			return nil
		}
		if exclusiveEventIDs[record.FindOriginalEventID()] {
			e.addDeletion(record)
		}
		return nil
	})
}

// errSharedEvent ends the walk of listUnownedRecords, which would otherwise read a whole broadcast.
var errSharedEvent = errors.New("the event has a record of another recipient or contact")

// listUnownedRecords returns the records of an event that are not erased, or isShared if one of them is not unowned.
func (e *logEraser) listUnownedRecords(ctx context.Context, eventID string) (records []*message.LogRecord, isShared bool, err error) {
	err = e.Store.Walk(ctx, store.Filter{EventID: eventID}, func(stored *store.RecordWithEvent) error {
		switch record := stored.Record; {
		case record.EventID != eventID || e.erasedIDs[record.ID]:
		case isUnowned(&record):
			records = append(records, &record)
		default:
			return errSharedEvent
		}
		return nil
	})
	if errors.Is(err, errSharedEvent) {
		return nil, true, nil
	}
	return records, false, err
}
