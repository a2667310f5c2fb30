package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/uptrace/bun"

	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/message"
)

// ErrRejected reports that some entries are permanently invalid. All other entries were stored.
var ErrRejected = errors.New("the log rejected entries")

// idBatchSize is the number of IDs that one statement looks up or deletes.
const idBatchSize = 500

// Write runs [LogTx.Write] in its own durable transaction. Retry after any error except [ErrRejected].
func (s *Store) Write(ctx context.Context, entries []*message.JournalEntry) error {
	b := s.newWriteBatch(entries)
	err := s.withWriteLock(ctx, b.save)
	if err == nil && len(b.rejections) > 0 {
		return fmt.Errorf("%w (%d); first error: %w", ErrRejected, len(b.rejections), b.rejections[0])
	}
	return err
}

// withWriteLock calls run in a transaction that holds the log's cross-process write lock.
func (s *Store) withWriteLock(ctx context.Context, run func(context.Context, bun.Tx) error) error {
	return s.runWriteTx(ctx, func(ctx context.Context, tx bun.Tx) error {
		// SQLite locks the file at BEGIN. MySQL takes its snapshot at the first non-locking read, which follows this lock.
		if s.isMySQL() {
			if _, err := tx.ExecContext(ctx, "SELECT id FROM log_lock FOR UPDATE"); err != nil {
				return err
			}
		}
		return run(ctx, tx)
	})
}

// writeBatch is the state of one Write call.
type writeBatch struct {
	store        *Store
	events       []*message.Event     // sorted by ID
	versions     []*message.LogRecord // sorted by ID, so that the versions of a record are adjacent
	incidents    []*message.IncidentDetail
	auditEntries []*audit.Entry
	bodies       []*message.SharedBody
	rejections   []error

	routes   routeResolver
	counts   countDeltas
	outcomes outcomeDeltas
	// indexedNames has the new rows of log_event_names by record ID, and staleNameIDs the rows to delete.
	indexedNames map[string]string
	staleNameIDs []string
	// contacts has the new rows of log_contacts by record ID, and staleContactIDs the records whose rows they replace.
	contacts        map[string][]string
	staleContactIDs []string
}

func (s *Store) newWriteBatch(entries []*message.JournalEntry) *writeBatch {
	b := &writeBatch{store: s, counts: countDeltas{}, outcomes: outcomeDeltas{}, indexedNames: map[string]string{}, contacts: map[string][]string{}}
	b.routes = routeResolver{store: s, resolved: map[route]storedRoute{}, isNameIndexed: map[string]bool{}}
	b.versions = make([]*message.LogRecord, 0, len(entries))
	for _, entry := range entries {
		switch {
		case entry.Event != nil:
			b.events = append(b.events, entry.Event)
		case entry.Incident != nil:
			b.incidents = append(b.incidents, entry.Incident)
		case entry.Audit != nil:
			b.addAuditEntry(entry.Audit)
		case entry.Body != nil:
			b.bodies = append(b.bodies, entry.Body)
		case entry.Record == nil:
			b.rejectOnError(errors.New("journal entry has neither an event nor a record"))
		case statusCode(entry.Record.Status) < 0:
			b.rejectOnError(fmt.Errorf("record %.70q has the unknown status %.20q", entry.Record.ID, entry.Record.Status))
		default:
			b.versions = append(b.versions, entry.Record)
		}
	}
	slices.SortFunc(b.events, func(a, b *message.Event) int { return strings.Compare(a.ID, b.ID) })
	slices.SortFunc(b.versions, func(a, b *message.LogRecord) int { return strings.Compare(a.ID, b.ID) })
	return b
}

func (b *writeBatch) save(ctx context.Context, tx bun.Tx) error {
	for _, save := range []func(context.Context, bun.Tx) error{b.saveEvents, b.saveBodies, b.saveIncidents, b.saveRecords, b.saveIndexedNames, b.saveContacts} {
		if err := save(ctx, tx); err != nil {
			return err
		}
	}
	if err := b.store.saveAuditEntries(ctx, tx, b.auditEntries); err != nil {
		return err
	}
	if err := b.store.saveCountDeltas(ctx, tx, b.counts); err != nil {
		return err
	}
	return b.store.saveOutcomeDeltas(ctx, tx, b.outcomes)
}

// rejectOnError records err as a rejection, and reports whether err is non-nil.
func (b *writeBatch) rejectOnError(err error) bool {
	if err != nil {
		b.rejections = append(b.rejections, err)
	}
	return err != nil
}

func (b *writeBatch) saveEvents(ctx context.Context, tx bun.Tx) error {
	insert := b.store.newBulkInsert(ctx, tx, b.store.insertIgnoreSQL()+" log_events (id, doc)", "")
	for _, event := range b.events {
		if _, err := parseIDTime(event.ID); b.rejectOnError(err) {
			continue
		}
		if doc, err := insert.encode(event.ID, event); !b.rejectOnError(err) {
			insert.add(event.ID, doc)
		}
	}
	return insert.finish()
}

func (s *Store) insertIgnoreSQL() string {
	return s.dialectSQL("INSERT OR IGNORE INTO", "INSERT IGNORE INTO")
}

func (b *writeBatch) saveRecords(ctx context.Context, tx bun.Tx) error {
	if err := b.routes.resolve(ctx, tx, b.versions); err != nil {
		return err
	}
	newest, err := readNewestRecordID(ctx, tx)
	if err != nil {
		return err
	}
	insert := b.store.newBulkInsert(ctx, tx, "REPLACE INTO log_rows (id, route, status, updated, ref, doc)", "")
	var record message.LogRecord
	for remaining := b.versions; len(remaining) > 0; {
		// Most records are newer than every stored record, and need no lookup.
		var ids []string
		end := 0
		for ; end < len(remaining) && (end < idBatchSize || remaining[end].ID == remaining[end-1].ID); end++ {
			if id := remaining[end].ID; id <= newest && isID(id) {
				ids = append(ids, id)
			}
		}
		stored, err := readDocumentSet(ctx, tx, "log_rows", slices.Compact(ids))
		if err != nil {
			return err
		}
		for versions := range groupByRecordID(remaining[:end]) {
			doc, err := stored.get(ctx, versions[0].ID)
			if err != nil {
				return err
			}
			if err := b.saveRecord(ctx, tx, insert, &record, doc, versions); err != nil {
				return err
			}
		}
		remaining = remaining[end:]
	}
	return insert.finish()
}

// groupByRecordID yields each run of consecutive versions with the same record ID.
func groupByRecordID(versions []*message.LogRecord) iter.Seq[[]*message.LogRecord] {
	return func(yield func([]*message.LogRecord) bool) {
		for from, to := 0, 1; to <= len(versions); to++ {
			if to == len(versions) || versions[to].ID != versions[from].ID {
				if !yield(versions[from:to]) {
					return
				}
				from = to
			}
		}
	}
}

// saveRecord merges versions into the stored document, which is nil for a new record. It uses record as scratch space.
// An invalid record is a rejection; only a database failure is an error.
func (b *writeBatch) saveRecord(ctx context.Context, tx bun.Tx, insert *bulkInsert, record *message.LogRecord, stored []byte, versions []*message.LogRecord) error {
	at, err := parseIDTime(versions[0].ID)
	if isDeleted := stored != nil && len(stored) == 0; b.rejectOnError(err) || isDeleted {
		return nil
	}
	var oldRoute storedRoute
	var oldContacts []string
	changed, oldStatus, oldUpdated := stored == nil, int64(statusDeleted), int64(0)
	if stored == nil {
		*record, versions = *versions[0], versions[1:]
	} else {
		*record = message.LogRecord{}
		if err := decodeDocument(stored, record); err != nil {
			b.rejectOnError(fmt.Errorf("%s: %w", versions[0].ID, err))
			return nil
		}
		// The stored version has a route of its own after a rename. Resolving it may write, which a failed transaction must not.
		if insert.err != nil {
			return insert.err
		}
		if err := b.routes.resolve(ctx, tx, []*message.LogRecord{record}); err != nil {
			return err
		}
		oldRoute, oldStatus, oldUpdated = b.routes.resolved[newRoute(record)], recordStatusCode(record), record.UpdatedAt.UnixMilli()
		oldContacts = record.ListContacts()
	}
	for _, version := range versions {
		changed = record.Merge(version) || changed
	}
	if !changed {
		return nil
	}
	doc, err := insert.encode(record.ID, record)
	if b.rejectOnError(err) {
		return nil
	}
	route, status := b.routes.resolved[newRoute(record)], recordStatusCode(record)
	insert.add(record.ID, route.id, status, record.UpdatedAt.UnixMilli(), encodeIndexKey(record.Ref), doc)
	b.counts.add(at, oldRoute.id, oldStatus, -1)
	b.counts.add(at, route.id, status, +1)
	b.outcomes.decrement(oldUpdated, oldRoute.id, oldStatus)
	b.outcomes.increment(record, route.id, status)
	if route.isNameIndexed {
		b.indexedNames[record.ID] = record.Event
	} else if oldRoute.isNameIndexed {
		b.staleNameIDs = append(b.staleNameIDs, record.ID)
	}
	if contacts := record.ListContacts(); !slices.Equal(contacts, oldContacts) {
		b.contacts[record.ID] = contacts
		if len(oldContacts) > 0 {
			b.staleContactIDs = append(b.staleContactIDs, record.ID)
		}
	}
	return nil
}

func (b *writeBatch) saveIndexedNames(ctx context.Context, tx bun.Tx) error {
	insert := b.store.newBulkInsert(ctx, tx, "REPLACE INTO log_event_names (id, name_key)", "")
	for _, id := range slices.Sorted(maps.Keys(b.indexedNames)) {
		insert.add(id, encodeIndexKey(b.indexedNames[id]))
	}
	if err := insert.finish(); err != nil {
		return err
	}
	return deleteByID(ctx, tx, "log_event_names", b.staleNameIDs)
}

func (b *writeBatch) saveContacts(ctx context.Context, tx bun.Tx) error {
	if err := deleteByID(ctx, tx, "log_contacts", b.staleContactIDs); err != nil {
		return err
	}
	insert := b.store.newBulkInsert(ctx, tx, b.store.insertIgnoreSQL()+" log_contacts (id, contact_key)", "")
	for _, id := range slices.Sorted(maps.Keys(b.contacts)) {
		for _, name := range b.contacts[id] {
			insert.add(id, encodeIndexKey(name))
		}
	}
	return insert.finish()
}
