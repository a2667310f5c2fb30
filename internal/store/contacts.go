package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json/v2"
	"maps"
	"slices"
	"strings"

	"github.com/uptrace/bun"

	"github.com/tidings/tidings/internal/contact"
)

// ContactReader reads contacts.
type ContactReader struct{ db bun.IDB }

// Contacts returns a reader of the committed contacts.
func (s *Store) Contacts() ContactReader { return ContactReader{s.reader} }

// Contacts returns a reader of the contacts in the same transaction as r.
func (r CatalogReader) Contacts() ContactReader { return ContactReader(r) }

// Catalog returns a reader of the catalog in the same transaction as r.
func (r ContactReader) Catalog() CatalogReader { return CatalogReader(r) }

// ContactState is the metadata of the contacts.
type ContactState struct {
	// Version is random, so that a restored database never repeats one with other contents. It is empty in a new database.
	Version string `json:"version"`
	// ChangedShards are the shards in which Version differs from PreviousVersion.
	PreviousVersion string `json:"previous_version"`
	ChangedShards   []int  `json:"changed_shards"`
	LastID          int64  `json:"last_id"`
}

// ReadState returns the state of the contacts.
func (r ContactReader) ReadState(ctx context.Context) (ContactState, error) {
	return r.readState(ctx, "")
}

func (r ContactReader) readState(ctx context.Context, lockClause string) (state ContactState, err error) {
	var doc []byte
	if err := r.db.QueryRowContext(ctx, "SELECT doc FROM contact_state WHERE id = 1"+lockClause).Scan(&doc); err != nil {
		return state, err
	}
	err = json.Unmarshal(doc, &state)
	return state, err
}

func (r ContactReader) queryContacts(ctx context.Context, clauses string, args ...any) ([]*contact.Contact, error) {
	rows, err := r.db.QueryContext(ctx, "SELECT doc FROM contacts "+clauses, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	contacts := []*contact.Contact{}
	for rows.Next() {
		var doc []byte
		if err := rows.Scan(&doc); err != nil {
			return nil, err
		}
		c := new(contact.Contact)
		if err := json.Unmarshal(doc, c); err != nil {
			return nil, err
		}
		contacts = append(contacts, c)
	}
	return contacts, rows.Err()
}

// FindByID returns the contact with the given ID, or an empty slice.
func (r ContactReader) FindByID(ctx context.Context, id int64) ([]*contact.Contact, error) {
	return r.queryContacts(ctx, "WHERE id = ?", id)
}

// FindByNames returns the contacts that have one of names, which must not be empty.
func (r ContactReader) FindByNames(ctx context.Context, names ...string) ([]*contact.Contact, error) {
	keys := make([][]byte, len(names))
	for i, name := range names {
		keys[i] = []byte(name)
	}
	return r.queryContacts(ctx, "WHERE name IN (?)", bun.List(keys))
}

// FindByAddress returns the contacts that have the address, in any letter case, among a few that have it as a name.
func (r ContactReader) FindByAddress(ctx context.Context, address string) ([]*contact.Contact, error) {
	return r.queryContacts(ctx, "WHERE INSTR(search_text, ?) > 0", joinLines(strings.ToLower(address)))
}

// ListShards returns the contacts in the shards with the given indexes.
func (r ContactReader) ListShards(ctx context.Context, indexes []int) ([]*contact.Contact, error) {
	return r.queryContacts(ctx, "WHERE shard IN (?)", bun.List(indexes))
}

// ListAfter returns up to limit contacts whose ID is above id, in order of ID.
func (r ContactReader) ListAfter(ctx context.Context, id int64, limit int) ([]*contact.Contact, error) {
	return r.queryContacts(ctx, "WHERE id > ? ORDER BY id LIMIT ?", id, limit)
}

// ListPage returns one page of the contacts that match filter, in order of ID, and their total count.
func (r ContactReader) ListPage(ctx context.Context, filter contact.Filter, offset, limit int) (contacts []*contact.Contact, total int, err error) {
	where, args := "WHERE TRUE", []any{}
	addCondition := func(value, condition string, arg []byte) {
		if value != "" {
			where, args = where+" AND "+condition, append(args, arg)
		}
	}
	addCondition(filter.Name, "name = ?", []byte(filter.Name))
	addCondition(filter.Team, "team = ?", []byte(filter.Team))
	addCondition(filter.Tag, "INSTR(tags, ?) > 0", joinLines(filter.Tag))
	addCondition(filter.Text, "INSTR(search_text, ?) > 0", []byte(strings.ToLower(filter.Text)))
	if err := r.db.QueryRowContext(ctx, "SELECT COUNT(*) FROM contacts "+where, args...).Scan(&total); err != nil {
		return nil, 0, err
	}
	contacts, err = r.queryContacts(ctx, where+" ORDER BY id LIMIT ? OFFSET ?", append(args, limit, offset)...)
	return contacts, total, err
}

// joinLines puts a newline on both sides of each value, so that INSTR can match a whole one.
func joinLines(values ...string) []byte { return []byte("\n" + strings.Join(values, "\n") + "\n") }

// ContactTx is a transaction that holds the cross-process contact lock.
type ContactTx struct {
	ContactReader
	// State is as of the start of the transaction, except for LastID.
	State ContactState

	store         *Store
	tx            bun.Tx
	changedShards map[int]bool
	insert        *bulkInsert
}

// EditContacts acquires the contact lock and runs edit. Unless edit returns an error,
// it commits, with a new version if a contact changed or the database is new.
func (s *Store) EditContacts(ctx context.Context, edit func(*ContactTx) error) error {
	return s.runWriteTx(ctx, func(ctx context.Context, db bun.Tx) (err error) {
		tx := &ContactTx{ContactReader: ContactReader{db}, store: s, tx: db, changedShards: map[int]bool{}}
		if tx.State, err = tx.readState(ctx, s.dialectSQL("", " FOR UPDATE")); err != nil {
			return err
		}
		if err := edit(tx); err != nil || len(tx.changedShards) == 0 && tx.State.Version != "" {
			return err
		}
		doc, _ := json.Marshal(ContactState{ // strings and numbers always encode
			Version: rand.Text(), PreviousVersion: tx.State.Version, ChangedShards: slices.Sorted(maps.Keys(tx.changedShards)), LastID: tx.State.LastID,
		})
		_, err = db.ExecContext(ctx, "UPDATE contact_state SET doc = ? WHERE id = 1", doc)
		return err
	})
}

// Put inserts or replaces contacts, and assigns an ID to those that have none. To rename a contact, call Remove first.
func (tx *ContactTx) Put(ctx context.Context, contacts ...*contact.Contact) error {
	if tx.insert == nil { // each prepares a statement, whose memory is held until the transaction ends
		tx.insert = tx.store.newBulkInsert(ctx, tx.tx, "REPLACE INTO contacts (id, name, shard, team, tags, search_text, doc)", "")
	}
	for _, c := range contacts {
		if c.ID == 0 {
			tx.State.LastID++
			c.ID = tx.State.LastID
		}
		doc, err := json.Marshal(c)
		if err != nil {
			return err
		}
		shard := contact.ComputeShard(c.Name)
		tx.changedShards[shard] = true
		searchText := joinLines(slices.AppendSeq([]string{c.Name, c.DisplayName}, maps.Values(c.Addresses))...)
		tx.insert.add(c.ID, []byte(c.Name), shard, append([]byte{}, c.Team...), joinLines(c.Tags...), bytes.ToLower(searchText), doc)
	}
	return tx.insert.finish()
}

// Remove deletes stored contacts.
func (tx *ContactTx) Remove(ctx context.Context, contacts ...*contact.Contact) error {
	if len(contacts) == 0 {
		return nil
	}
	ids := make([]int64, len(contacts))
	for i, c := range contacts {
		ids[i], tx.changedShards[contact.ComputeShard(c.Name)] = c.ID, true
	}
	_, err := tx.db.ExecContext(ctx, "DELETE FROM contacts WHERE id IN (?)", bun.List(ids))
	return err
}
