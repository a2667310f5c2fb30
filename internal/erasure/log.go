package erasure

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/report"
	"github.com/tidings/tidings/internal/store"
)

// batchSize is the number of records that one transaction changes.
const batchSize = 250

// logEraser is the state of one erasure in the message log.
type logEraser struct {
	*Service
	person *person
	result report.Erasure

	erasedIDs      map[string]bool
	erasedEventIDs map[string]bool // of the events that have an erased record
	// lastEventID and lastParentID keep the records of one event, which are adjacent, from examining it repeatedly.
	lastEventID, lastParentID string
	eventHasAddress           bool
	// The records to delete, each after those that led to it, and the records and events to redact.
	deleteIDs, redactIDs, eventIDs []string
}

func newLogEraser(s *Service, p *person, dryRun bool) *logEraser {
	return &logEraser{
		Service: s, person: p, erasedIDs: map[string]bool{}, erasedEventIDs: map[string]bool{},
		result: report.Erasure{DryRun: dryRun, Contacts: p.listContactNames()},
	}
}

// eraseRecords deletes the person's records among those of the events since the given time, and redacts the others.
func (e *logEraser) eraseRecords(ctx context.Context, since time.Time) error {
	if !e.Journal.WaitUntilRecorded(ctx) {
		return errors.New("the message log is behind the journal, so recent records could be missed: try again")
	}
	e.lastEventID, e.lastParentID = "", ""
	// An address can be in any record. Otherwise an index finds the records, and their failure events follow.
	filters := []store.Filter{{}}
	if len(e.person.addresses) == 0 {
		filters = []store.Filter{{Ref: e.person.request.Ref, Contact: e.person.request.Contact}, {Source: message.BuiltinSource}}
	}
	for _, filter := range filters {
		filter.Since = since
		if err := e.Store.Walk(ctx, filter, func(stored *store.RecordWithEvent) error { return e.visitRecord(ctx, stored) }); err != nil {
			return err
		}
	}
	if err := e.eraseDecisions(ctx, since); err != nil {
		return err
	}
	return e.applyChanges(ctx)
}

func (e *logEraser) visitRecord(ctx context.Context, stored *store.RecordWithEvent) error {
	record := &stored.Record
	if record.EventID != e.lastEventID {
		e.lastEventID, e.eventHasAddress = record.EventID, redactDocument(&e.person.redactor, stored.Event) != nil
	}
	parentHasAddress, err := e.examineParent(ctx, record.EventID)
	if err != nil {
		return err
	}
	isOwn := e.person.ownsRecord(record) || e.isFailureOfErased(stored.Event) || e.eventHasAddress && isUnowned(record)
	switch {
	case isOwn:
		e.addDeletion(record)
	case e.eventHasAddress || redactDocument(&e.person.redactor, record) != nil:
		e.redactIDs, e.eventIDs = append(e.redactIDs, record.ID), append(e.eventIDs, record.EventID)
		e.result.Redacted++
	}
	if parentHasAddress {
		e.eventIDs = append(e.eventIDs, e.lastParentID)
	}
	return nil
}

// addDeletion adds record to deleteIDs, unless it was added before.
func (e *logEraser) addDeletion(record *message.LogRecord) {
	if e.erasedIDs[record.ID] {
		return
	}
	e.erasedIDs[record.ID], e.erasedEventIDs[record.EventID] = true, true
	e.deleteIDs = append(e.deleteIDs, record.ID)
	if e.result.Records++; record.IsActive() {
		e.result.Cancelled++
	}
}

// examineParent reports whether eventID is the first visited part of a split body that contains an address.
// The address may be in an item whose own records were deleted or pruned earlier.
func (e *logEraser) examineParent(ctx context.Context, eventID string) (hasAddress bool, err error) {
	parentID := message.RootID(eventID)
	if parentID == eventID || parentID == e.lastParentID || len(e.person.addresses) == 0 {
		return false, nil
	}
	e.lastParentID = parentID
	parent, err := e.Store.GetEvent(ctx, parentID)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return redactDocument(&e.person.redactor, parent) != nil, err
}

// isFailureOfErased reports whether event is a delivery.failed or delivery.expired event, which copies a record's fields.
func (e *logEraser) isFailureOfErased(event *message.Event) bool {
	return event != nil && event.Source == message.BuiltinSource && e.erasedIDs[gjson.GetBytes(event.Payload, "data.id").Str]
}

// applyChanges changes last what the search starts from, so that an erasure that is repeated after an error finds the rest again.
func (e *logEraser) applyChanges(ctx context.Context) error {
	deleteIDs, redactIDs, eventIDs := e.deleteIDs, e.redactIDs, slices.Compact(e.eventIDs)
	e.deleteIDs, e.redactIDs, e.eventIDs = nil, nil, nil
	if e.result.DryRun {
		return nil
	}
	slices.Reverse(deleteIDs)
	for _, step := range []struct {
		ids    []string
		change func(context.Context, store.LogTx, []string) error
	}{{deleteIDs, e.deleteRecords}, {eventIDs, e.redactEvents}, {redactIDs, e.redactRecords}} {
		for ids := range slices.Chunk(step.ids, batchSize) {
			if err := e.Store.UpdateLog(ctx, func(tx store.LogTx) error { return step.change(ctx, tx, ids) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *logEraser) redactRecords(ctx context.Context, tx store.LogTx, ids []string) error {
	return tx.ReadRecords(ctx, ids, func(stored *store.RecordWithEvent) error {
		return replaceRedacted(ctx, &e.person.redactor, &stored.Record, tx.ReplaceRecord)
	})
}

func (e *logEraser) redactEvents(ctx context.Context, tx store.LogTx, ids []string) error {
	for _, id := range ids {
		if err := e.redactEvent(ctx, tx, id); err != nil {
			return err
		}
	}
	return nil
}

// deleteRecords cancels and deletes records, and removes the parts that are then deleted from their parents.
func (e *logEraser) deleteRecords(ctx context.Context, tx store.LogTx, ids []string) error {
	var activeRecords []*message.LogRecord
	var activeKeys []string
	partsByID := map[string]*message.Event{}
	err := tx.ReadRecords(ctx, ids, func(stored *store.RecordWithEvent) error {
		if stored.Record.IsActive() {
			activeRecords, activeKeys = append(activeRecords, new(stored.Record)), append(activeKeys, stored.Record.Key())
		}
		if event := stored.Event; event != nil && event.ID != message.RootID(event.ID) {
			partsByID[event.ID] = event
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := e.MessageLog.CancelDeliveries(ctx, activeRecords); err != nil {
		return err
	}
	if err := e.Topology.RemoveTimers(ctx, activeKeys); err != nil {
		return err
	}
	if err := tx.Delete(ctx, ids...); err != nil {
		return err
	}
	for _, part := range partsByID {
		if err := e.removeFromParent(ctx, tx, part); err != nil {
			return err
		}
	}
	return nil
}

// redactEvent redacts an event, and the bodies that its records share.
func (e *logEraser) redactEvent(ctx context.Context, tx store.LogTx, id string) error {
	bodies, err := tx.ListBodies(ctx, id)
	if err != nil {
		return err
	}
	for _, body := range bodies {
		if err := replaceRedacted(ctx, &e.person.redactor, body, tx.ReplaceBody); err != nil {
			return err
		}
	}
	event, err := tx.FindEvent(ctx, id)
	if err != nil {
		return err
	}
	return replaceRedacted(ctx, &e.person.redactor, event, tx.ReplaceEvent)
}

// replaceRedacted calls replace with the redacted document, if it contains an address.
func replaceRedacted[T any, P document[T]](ctx context.Context, r *redactor, stored P, replace func(context.Context, P) error) error {
	if redacted := redactDocument(r, stored); redacted != nil {
		return replace(ctx, redacted)
	}
	return nil
}
