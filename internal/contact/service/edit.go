package service

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/store"
)

// Key identifies a contact by its Name, or by its ID if Name is empty.
type Key struct {
	ID   int64
	Name string
}

// List returns one page of the contacts that match filter, oldest first, and their total count.
func (s *Contacts) List(ctx context.Context, filter contact.Filter, offset, limit int) ([]*contact.Contact, int, error) {
	filter.Team = cmp.Or(access.FromContext(ctx).Team, filter.Team)
	contacts, total, err := s.db.Contacts().ListPage(ctx, filter, offset, limit)
	for _, c := range contacts {
		c.ETag = computeETag(c)
	}
	return contacts, total, err
}

// Get returns a contact.
func (s *Contacts) Get(ctx context.Context, key Key) (*contact.Contact, error) {
	return getContact(ctx, s.db.Contacts(), key)
}

func getContact(ctx context.Context, db store.ContactReader, key Key) (*contact.Contact, error) {
	var found []*contact.Contact
	var err error
	description := fmt.Sprintf("named %q", key.Name)
	if key.Name != "" {
		found, err = db.FindByNames(ctx, key.Name)
	} else {
		description = fmt.Sprintf("with id %d", key.ID)
		found, err = db.FindByID(ctx, key.ID)
	}
	if err != nil {
		return nil, err
	}
	if len(found) == 0 || !access.FromContext(ctx).CanAccess(found[0].Team) {
		return nil, errkind.NotFoundf("there is no contact %s", description)
	}
	found[0].ETag = computeETag(found[0])
	return found[0], nil
}

// Create saves a new contact, and sets its ID and times.
func (s *Contacts) Create(ctx context.Context, c *contact.Contact) error {
	return s.commit(ctx, func(tx *store.ContactTx) error { return saveContact(ctx, tx, c, nil) })
}

// Put creates c, or replaces the contact of the same name, and sets its ID and times.
func (s *Contacts) Put(ctx context.Context, c *contact.Contact) error {
	return s.commit(ctx, func(tx *store.ContactTx) error {
		old, err := getContact(ctx, tx.ContactReader, Key{Name: c.Name})
		if err != nil && errkind.Of(err) != errkind.KindNotFound {
			return err
		}
		return saveContact(ctx, tx, c, old)
	})
}

// Update changes the fields that the JSON object in patch has; see [contact.Contact.Patch].
func (s *Contacts) Update(ctx context.Context, key Key, patch []byte) (updated *contact.Contact, err error) {
	err = s.commit(ctx, func(tx *store.ContactTx) error {
		old, err := getContact(ctx, tx.ContactReader, key)
		if err != nil {
			return err
		}
		if updated, err = old.Patch(patch); err != nil {
			return errkind.Invalid(err)
		}
		return saveContact(ctx, tx, updated, old)
	})
	return updated, err
}

// Delete removes a contact. Its records stay in the message log.
func (s *Contacts) Delete(ctx context.Context, key Key) error {
	return s.commit(ctx, func(tx *store.ContactTx) error {
		old, err := getContact(ctx, tx.ContactReader, key)
		if err != nil {
			return err
		}
		if err := checkETag(ctx, old.Name, old); err != nil {
			return err
		}
		if err := removeContacts(ctx, tx, old); err != nil {
			return err
		}
		return saveAuditEntry(ctx, tx, old, nil)
	})
}

// saveContact validates and stores c, which replaces old, or is new if old is nil.
func saveContact(ctx context.Context, tx *store.ContactTx, c, old *contact.Contact) error {
	if err := c.Normalize(); err != nil {
		return errkind.Invalid(err)
	}
	if err := assignTeam(ctx, c); err != nil {
		return errkind.Forbidden(err)
	}
	if err := checkETag(ctx, c.Name, old); err != nil {
		return err
	}
	if old != nil && c.Equal(old) {
		*c = *old
		c.ETag = computeETag(c)
		return nil
	}
	if old == nil || old.Name != c.Name {
		owners, err := tx.FindByNames(ctx, c.Name)
		if err != nil {
			return err
		}
		if len(owners) > 0 {
			return errkind.Conflict(newNameTakenError(c.Name))
		}
	}
	if old != nil && old.Team != c.Team {
		schedules, err := loadScheduleIndex(ctx, tx.Catalog())
		if err != nil {
			return err
		}
		if err := schedules.checkTeamChange(ctx, old, c); err != nil {
			return errkind.Conflict(err)
		}
	}
	if old != nil && old.Name != c.Name {
		if err := removeContacts(ctx, tx, old); err != nil {
			return err
		}
	}
	setServerFields(c, old)
	if err := tx.Put(ctx, c); err != nil {
		return err
	}
	c.ETag = computeETag(c)
	return saveAuditEntry(ctx, tx, old, c)
}

// assignTeam makes c a contact of the caller's team, if the caller has one.
func assignTeam(ctx context.Context, c *contact.Contact) error {
	principal := access.FromContext(ctx)
	if c.Team = cmp.Or(c.Team, principal.Team); !principal.CanAccess(c.Team) {
		return fielderror.Wrap("team", fmt.Errorf("must be %q, the team of the API key", principal.Team))
	}
	return nil
}

func newNameTakenError(name string) error {
	return fielderror.Wrap("name", fmt.Errorf("a contact named %q already exists", name))
}
