package service

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"fmt"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/etag"
	"github.com/tidings/tidings/internal/store"
)

// maxBulkAuditEntries is the number of changes of one import or apply that get their own audit entries.
const maxBulkAuditEntries = 1000

// newAuditEntry describes the change from old to updated, which has its ID. One of them is nil for a creation or a deletion.
func newAuditEntry(ctx context.Context, old, updated *contact.Contact) *audit.Entry {
	latest, change := cmp.Or(updated, old), describeChange(old, updated)
	entry := audit.NewEntry(ctx, audit.Action(change.Action), string(catalog.Contacts), latest.Name, latest.Team)
	entry.ObjectID, entry.Changes, entry.IsRevertible = latest.ID, change.Fields, true
	if updated != nil {
		entry.After = updated.ToFields()
	}
	if old != nil {
		entry.Before = old.ToFields()
		if old.Team != entry.Team {
			entry.Team = "" // neither team may see the other's version
		}
	}
	return entry
}

// saveAuditEntry records the change from old to updated in tx.
func saveAuditEntry(ctx context.Context, tx *store.ContactTx, old, updated *contact.Contact) error {
	entry := newAuditEntry(ctx, old, updated)
	if entry.RevertOf, _ = ctx.Value(revertOfKey{}).(int64); entry.RevertOf != 0 {
		entry.Action = audit.Revert
	}
	return tx.SaveAuditEntries(ctx, entry)
}

// revertOfKey is the context key of the ID of the audit entry that is being reverted.
type revertOfKey struct{}

// bulkAudit collects the changes of an import or apply.
type bulkAudit struct {
	changes     [][2]*contact.Contact // old and updated
	changeCount int
}

func (b *bulkAudit) add(old, updated *contact.Contact) {
	if b.changeCount++; b.changeCount <= maxBulkAuditEntries {
		b.changes = append(b.changes, [2]*contact.Contact{old, updated})
	}
}

// save records the changes in tx, with one summary for those above the limit. The contacts must have their IDs.
func (b *bulkAudit) save(ctx context.Context, tx *store.ContactTx) error {
	var entries []*audit.Entry
	for _, change := range b.changes {
		entries = append(entries, newAuditEntry(ctx, change[0], change[1]))
	}
	if unlistedCount := b.changeCount - len(b.changes); unlistedCount > 0 {
		summary := audit.NewEntry(ctx, audit.Import, string(catalog.Contacts), "", access.FromContext(ctx).Team)
		summary.Details = map[string]any{"count": b.changeCount, "unlisted": unlistedCount}
		entries = append(entries, summary)
	}
	return tx.SaveAuditEntries(ctx, entries...)
}

// Revert restores the contact of a revertible audit entry to its state before that change, and returns it.
// If the change created the contact, Revert deletes it and returns nil.
func (s *Contacts) Revert(ctx context.Context, entry *audit.Entry) (*contact.Contact, error) {
	ctx = context.WithValue(ctx, revertOfKey{}, entry.ID)
	if entry.Before == nil {
		return nil, s.Delete(ctx, Key{ID: entry.ObjectID})
	}
	data, _ := json.Marshal(entry.Before) // cannot fail: it was decoded from JSON
	restored, err := contact.Decode(data)
	if err != nil {
		return nil, err
	}
	return restored, s.commit(ctx, func(tx *store.ContactTx) error {
		found, err := tx.FindByID(ctx, entry.ObjectID)
		if err == nil && len(found) == 0 && entry.After != nil {
			found, err = tx.FindByNames(ctx, entry.Name) // it may have been deleted, and restored with a new ID
		}
		switch {
		case err != nil:
			return err
		case len(found) == 0:
			return saveContact(ctx, tx, restored, nil)
		case !access.FromContext(ctx).CanAccess(found[0].Team):
			return errkind.NotFoundf("there is no contact with id %d", entry.ObjectID)
		}
		return saveContact(ctx, tx, restored, found[0])
	})
}

// computeETag returns the entity tag of a stored contact, or "" for nil.
func computeETag(c *contact.Contact) string {
	if c == nil {
		return ""
	}
	return etag.Compute(catalog.Contacts, c.ID, c.UpdatedAt.UnixNano())
}

// checkETag evaluates the request's If-Match header against stored, which is nil if no contact has the name.
func checkETag(ctx context.Context, name string, stored *contact.Contact) error {
	return etag.Check(ctx, fmt.Sprintf("contact %q", name), computeETag(stored))
}
