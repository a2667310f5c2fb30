package service

import (
	"context"
	"iter"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/contact/importer"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/report"
	"github.com/tidings/tidings/internal/store"
)

// batchSize is the number of contacts that a bulk operation holds in memory.
const batchSize = 512

// ImportOptions control [Contacts.Import].
type ImportOptions struct {
	DryRun     bool
	OnProgress func(report.ContactImport) // if set, is called with the counts so far after each batch
}

// Import creates or updates the contact of each row, in one transaction. If a row is invalid, it changes nothing,
// and returns an [*importer.Errors] that lists the invalid rows.
func (s *Contacts) Import(ctx context.Context, rows iter.Seq[importer.Row], options ImportOptions) (report.ContactImport, error) {
	result := report.ContactImport{DryRun: options.DryRun}
	var garbage garbageLimiter
	defer garbage.release()
	err := s.runBulk(ctx, options.DryRun, func(w *bulkWriter) (err error) {
		if w.schedules, err = loadScheduleIndex(ctx, w.db.Catalog()); err != nil {
			return err
		}
		w.onChange = func(old, _ *contact.Contact) {
			if old == nil {
				result.Created++
			} else {
				result.Updated++
			}
		}
		batch := make([]importer.Row, 0, batchSize)
		flush := func() error {
			err := w.upsert(ctx, batch)
			garbage.add(len(batch))
			batch, result.Unchanged = batch[:0], w.unchangedCount
			if options.OnProgress != nil {
				options.OnProgress(result)
			}
			return err
		}
		for row := range rows {
			if batch = append(batch, row); len(batch) < batchSize {
				continue
			}
			if err := flush(); err != nil {
				return err
			}
		}
		if err := flush(); err != nil || w.rowErrors.Count == 0 {
			return err
		}
		return errkind.Invalid(&w.rowErrors)
	})
	return result, err
}

// bulkWriter compares batches of contacts with the stored ones, and writes those that differ.
type bulkWriter struct {
	db       store.ContactReader
	tx       *store.ContactTx                    // nil in a dry run
	onChange func(old, updated *contact.Contact) // old is nil for a new contact
	// schedules is nil for a catalog document, which may also change them, so that the catalog service checks them.
	schedules scheduleIndex

	unchangedCount int
	rowErrors      importer.Errors
	audit          bulkAudit
}

func (s *Contacts) runBulk(ctx context.Context, dryRun bool, run func(*bulkWriter) error) error {
	if dryRun {
		return run(&bulkWriter{db: s.db.Contacts()})
	}
	return s.commit(ctx, func(tx *store.ContactTx) error {
		w := &bulkWriter{db: tx.ContactReader, tx: tx}
		if err := run(w); err != nil {
			return err
		}
		return w.audit.save(ctx, tx)
	})
}

// upsert adds invalid rows to w.rowErrors, and writes nothing once there is one.
func (w *bulkWriter) upsert(ctx context.Context, rows []importer.Row) error {
	stored, err := w.findStored(ctx, rows)
	if err != nil {
		return err
	}
	var changed []*contact.Contact
	for _, row := range rows {
		if row.Err != nil {
			w.rowErrors.Add(row.Line, row.Err)
			continue
		}
		old := stored[row.Contact.Name]
		if old != nil && !access.FromContext(ctx).CanAccess(old.Team) {
			w.rowErrors.Add(row.Line, newNameTakenError(old.Name))
			continue
		}
		c, err := row.MergeWith(old)
		if err == nil {
			err = assignTeam(ctx, c)
		}
		if err == nil {
			err = w.schedules.checkTeamChange(ctx, old, c)
		}
		switch {
		case err != nil:
			w.rowErrors.Add(row.Line, err)
		case old != nil && c.Equal(old):
			w.unchangedCount++
		default:
			w.onChange(old, c)
			w.audit.add(old, c)
			setServerFields(c, old)
			changed = append(changed, c)
		}
	}
	if w.tx == nil || w.rowErrors.Count > 0 {
		return nil
	}
	return w.tx.Put(ctx, changed...)
}

func (w *bulkWriter) findStored(ctx context.Context, rows []importer.Row) (contact.Memory, error) {
	var names []string
	for _, row := range rows {
		if row.Err == nil {
			names = append(names, row.Contact.Name)
		}
	}
	if len(names) == 0 {
		return nil, nil
	}
	found, err := w.db.FindByNames(ctx, names...)
	return contact.NewMemory(found...), err
}
