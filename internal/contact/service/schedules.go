package service

import (
	"context"
	"fmt"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/store"
)

// CheckDeletable returns a conflict if a schedule has one of contacts, because its shifts would then reach nobody.
func (s *Contacts) CheckDeletable(ctx context.Context, contacts ...*contact.Contact) error {
	return rejectScheduled(ctx, s.db.Catalog(), contacts)
}

// removeContacts deletes contacts, unless a schedule has one of them.
func removeContacts(ctx context.Context, tx *store.ContactTx, contacts ...*contact.Contact) error {
	if err := rejectScheduled(ctx, tx.Catalog(), contacts); err != nil {
		return err
	}
	return tx.Remove(ctx, contacts...)
}

// rejectScheduled returns a conflict if a schedule has one of contacts.
func rejectScheduled(ctx context.Context, db store.CatalogReader, contacts []*contact.Contact) error {
	if len(contacts) == 0 {
		return nil
	}
	index, err := loadScheduleIndex(ctx, db)
	if err != nil {
		return err
	}
	for _, c := range contacts {
		if uses := index[c.Name]; len(uses) > 0 {
			return errkind.Conflict(uses[0].newInUseError(ctx, c.Name))
		}
	}
	return nil
}

// scheduleUse is a field of a schedule that names a contact.
type scheduleUse struct {
	schedule catalog.Object
	field    string
}

func (u scheduleUse) newInUseError(ctx context.Context, contactName string) error {
	user := catalog.Describe(u.schedule) + " in " + u.field
	if !access.FromContext(ctx).CanAccess(u.schedule.Head().Team) {
		user = "a schedule outside the team"
	}
	return fmt.Errorf("contact %q is used by %s: remove it from the schedule first", contactName, user)
}

// scheduleIndex has the uses of each contact by its name.
type scheduleIndex map[string][]scheduleUse

func loadScheduleIndex(ctx context.Context, db store.CatalogReader) (scheduleIndex, error) {
	records, err := db.ListAll(ctx, catalog.Schedules)
	if err != nil {
		return nil, err
	}
	index := scheduleIndex{}
	for _, record := range records {
		obj, err := catalog.Decrypt(record.Kind, record.Doc, nil) // a schedule has no credentials
		if err != nil {
			return nil, err
		}
		for _, ref := range obj.(*catalog.Schedule).ListContacts(time.Now()) {
			index[*ref.Name] = append(index[*ref.Name], scheduleUse{obj, ref.Field})
		}
	}
	return index, nil
}

// checkTeamChange returns an error if a schedule has old, which may be nil, and may not use it with the team of updated.
func (x scheduleIndex) checkTeamChange(ctx context.Context, old, updated *contact.Contact) error {
	if old == nil || old.Team == updated.Team {
		return nil
	}
	for _, use := range x[old.Name] {
		if !updated.IsVisibleTo(use.schedule.Head().Team) {
			return fielderror.Wrap("team", use.newInUseError(ctx, old.Name))
		}
	}
	return nil
}
