package service

import (
	"context"
	"slices"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/contact/importer"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/report"
	"github.com/tidings/tidings/internal/store"
)

// Apply creates or replaces the contacts of a catalog document in one transaction.
// With options.PruneContacts it deletes all others.
func (s *Contacts) Apply(ctx context.Context, contacts []*contact.Contact, options report.ApplyOptions) (diff report.Diff, err error) {
	rows := make([]importer.Row, len(contacts))
	for i, c := range contacts {
		rows[i] = importer.Row{Line: i, Contact: c}
	}
	err = s.runBulk(ctx, options.DryRun, func(w *bulkWriter) error {
		w.onChange = func(old, c *contact.Contact) { diff.Changes = append(diff.Changes, describeChange(old, c)) }
		for batch := range slices.Chunk(rows, batchSize) {
			if err := w.upsert(ctx, batch); err != nil {
				return err
			}
		}
		if w.rowErrors.Count > 0 {
			first := w.rowErrors.First[0]
			return errkind.Invalid(fielderror.Wrap(catalog.ObjectPath(catalog.Contacts, first.Line), first.Err))
		}
		diff.Unchanged = w.unchangedCount
		if !options.PruneContacts {
			return nil
		}
		return w.prune(ctx, contact.NewMemory(contacts...))
	})
	return diff, err
}

// prune deletes the contacts that are not in kept.
func (w *bulkWriter) prune(ctx context.Context, kept contact.Memory) error {
	return scanContacts(ctx, w.db, func(batch []*contact.Contact) error {
		pruned := slices.DeleteFunc(batch, func(c *contact.Contact) bool { return kept[c.Name] != nil })
		for _, c := range pruned {
			w.onChange(c, nil)
			w.audit.add(c, nil)
		}
		if w.tx == nil {
			return nil
		}
		return removeContacts(ctx, w.tx, pruned...)
	})
}

// Export returns all contacts without IDs and times, oldest first.
func (s *Contacts) Export(ctx context.Context) ([]*contact.Contact, error) {
	exported := []*contact.Contact{}
	err := scanContacts(ctx, s.db.Contacts(), func(batch []*contact.Contact) error {
		for _, c := range batch {
			exported = append(exported, c.Clone())
		}
		return nil
	})
	return exported, err
}

// scanContacts calls visit with each batch of the contacts that the caller may access.
func scanContacts(ctx context.Context, db store.ContactReader, visit func([]*contact.Contact) error) error {
	principal := access.FromContext(ctx)
	for lastID := int64(0); ; {
		batch, err := db.ListAfter(ctx, lastID, batchSize)
		if err != nil || len(batch) == 0 {
			return err
		}
		lastID = batch[len(batch)-1].ID
		if err := visit(slices.DeleteFunc(batch, func(c *contact.Contact) bool { return !principal.CanAccess(c.Team) })); err != nil {
			return err
		}
	}
}

// describeChange describes a creation if old is nil, a deletion if updated is nil, and otherwise an update.
func describeChange(old, updated *contact.Contact) report.Change {
	switch {
	case old == nil:
		return report.Change{Action: report.Create, Kind: catalog.Contacts, Name: updated.Name}
	case updated == nil:
		return report.Change{Action: report.Delete, Kind: catalog.Contacts, Name: old.Name}
	}
	return report.Change{Action: report.Update, Kind: catalog.Contacts, Name: old.Name, Fields: report.ListChanges(old.ToFields(), updated.ToFields())}
}
