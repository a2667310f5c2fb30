package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/etag"
	"github.com/tidings/tidings/internal/report"
	"github.com/tidings/tidings/internal/store"
)

// saveAuditEntries records change, whose objects have their IDs. modified lists its stored objects, which tx must still have.
func (c *Catalog) saveAuditEntries(ctx context.Context, tx *store.CatalogTx, change changeSet, modified []catalog.Key) error {
	docs, err := tx.ReadDocuments(ctx, modified)
	if err != nil {
		return err
	}
	var entries []*audit.Entry
	add := func(key catalog.Key, obj catalog.Object) (err error) {
		var old catalog.Object
		if docs[key] != nil {
			if old, err = catalog.Decrypt(key.Kind, docs[key], c.cipher); err != nil {
				return err
			}
		}
		entry := c.newAuditEntry(ctx, old, obj)
		if entry.IsRevertible = key.Kind != catalog.APIKeys; entry.IsRevertible {
			entry.RevertDoc = docs[key]
		}
		if change.revertOf != 0 {
			entry.Action, entry.RevertOf = audit.Revert, change.revertOf
		}
		entries = append(entries, entry)
		return nil
	}
	for _, obj := range change.put {
		err = cmp.Or(err, add(catalog.KeyOf(obj), obj))
	}
	for _, key := range change.removed {
		err = cmp.Or(err, add(key, nil))
	}
	if err != nil {
		return err
	}
	return tx.SaveAuditEntries(ctx, entries...)
}

// newAuditEntry describes the change from old to obj. One of them is nil for a creation or a deletion.
func (c *Catalog) newAuditEntry(ctx context.Context, old, obj catalog.Object) *audit.Entry {
	latest := cmp.Or(obj, old)
	entry := audit.NewEntry(ctx, audit.Update, string(latest.Kind()), latest.Head().Name, latest.Head().Team)
	entry.ObjectID, entry.Before, entry.After = latest.Head().ID, c.getAuditFields(old), c.getAuditFields(obj)
	switch {
	case old == nil:
		entry.Action = audit.Create
	case obj == nil:
		entry.Action = audit.Delete
	default:
		entry.Changes = c.diffFields(old, obj)
		if old.Head().Team != entry.Team {
			entry.Team = "" // neither team may see the other's version
		}
	}
	return entry
}

// getAuditFields returns the editable fields of obj, which may be nil, with credentials masked and without a newly generated key.
func (c *Catalog) getAuditFields(obj catalog.Object) map[string]any {
	if obj == nil {
		return nil
	}
	fields := catalog.EditableFields(c.maskCredentials(obj))
	delete(fields, "api_key")
	delete(fields, "key")
	return fields
}

// Revert restores the object of a revertible audit entry to its state before that change, and returns it.
// If the change created the object, Revert deletes it and returns nil.
func (c *Catalog) Revert(ctx context.Context, entry *audit.Entry) (catalog.Object, error) {
	var restored catalog.Object
	err := c.commit(ctx, func(r reader) (change changeSet, err error) {
		if restored, change, err = c.planRevert(r, entry); errkind.Of(err) == errkind.KindInvalid {
			err = errkind.Conflict(fmt.Errorf("the earlier state of %s %q is no longer valid: %w", catalog.Kind(entry.Kind).Singular(), entry.Name, err))
		}
		change.revertOf = entry.ID
		return change, err
	})
	if err != nil || restored == nil {
		return nil, err
	}
	return c.prepareResponse(ctx, restored)
}

func (c *Catalog) planRevert(r reader, entry *audit.Entry) (restored catalog.Object, change changeSet, err error) {
	key := catalog.Key{Kind: catalog.Kind(entry.Kind), ID: entry.ObjectID}
	if len(entry.RevertDoc) == 0 {
		change, err = r.planDelete(key)
		return nil, change, err
	}
	if restored, err = catalog.Decrypt(key.Kind, entry.RevertDoc, c.cipher); err != nil {
		return nil, change, err
	}
	current, err := r.findRevertTarget(key, entry)
	if err != nil {
		return nil, change, err
	}
	if err := etag.Check(r.ctx, catalog.Describe(restored), computeETag(current)); err != nil {
		return nil, change, err
	}
	restored.Head().ID = 0 // a deleted object gets a new ID; planSave sets that of current
	if source, ok := restored.(*catalog.Source); ok {
		source.LegacyName = ""
		// Reverting another field must not reactivate an API key that has been rotated since.
		if current != nil && !slices.ContainsFunc(entry.Changes, func(c report.FieldChange) bool { return c.Field == "api_key" }) {
			source.KeyHash = ""
		}
	}
	change, err = c.planSave(r, restored, current)
	return restored, change, err
}

// findRevertTarget returns the stored object that reverting entry replaces, or nil if it creates one.
func (r reader) findRevertTarget(key catalog.Key, entry *audit.Entry) (catalog.Object, error) {
	current, err := r.decryptFirst(r.db.FindByKey(r.ctx, key))
	if current == nil && err == nil && entry.After != nil {
		current, err = r.findByName(key.Kind, entry.Name) // it may have been deleted, and restored with a new ID
	}
	if current != nil && !r.canAccess(current) {
		return nil, newNotFoundError(key)
	}
	return current, err
}
