package contact

import (
	"context"
	"maps"
	"slices"
)

// Directory is the read access to contacts. It reflects every change whose API call has returned.
// An error is temporary, so a stage retries its batch. Callers must not modify the returned contacts.
type Directory interface {
	// Lookup returns the contacts with the given names, which may repeat. An unknown name has no entry.
	// A call with any name costs a round trip, so a stage makes one per batch.
	Lookup(ctx context.Context, names ...string) (map[string]*Contact, error)
	// ListByTag returns up to limit members of tag that follow cursor, which is empty for the first page.
	// A contact that is a member during the whole listing is on exactly one page.
	ListByTag(ctx context.Context, tag, cursor string, limit int) (Page, error)
}

// Page is a part of a tag's members, in an unspecified but stable order.
type Page struct {
	Contacts []*Contact
	// NextCursor is empty on the last page. It stays valid in any process, and after any change.
	NextCursor string
}

// FilterByTeam returns the page with only the contacts that a rule of team may use. It may then be empty without being the last.
func (p Page) FilterByTeam(team string) Page {
	if team != "" {
		p.Contacts = slices.DeleteFunc(slices.Clone(p.Contacts), func(c *Contact) bool { return !c.IsVisibleTo(team) })
	}
	return p
}

// Memory is a [Directory] of fixed contacts by name, for previews and tests. The nil Memory is empty.
type Memory map[string]*Contact

// NewMemory returns a directory of contacts.
func NewMemory(contacts ...*Contact) Memory {
	memory := make(Memory, len(contacts))
	for _, c := range contacts {
		memory[c.Name] = c
	}
	return memory
}

// Lookup implements [Directory].
func (m Memory) Lookup(_ context.Context, names ...string) (map[string]*Contact, error) {
	found := map[string]*Contact{}
	for _, name := range names {
		if c := m[name]; c != nil {
			found[name] = c
		}
	}
	return found, nil
}

// ListByTag implements [Directory], in order of name.
func (m Memory) ListByTag(_ context.Context, tag, cursor string, limit int) (page Page, err error) {
	for _, name := range slices.Sorted(maps.Keys(m)) {
		if name <= cursor || !m[name].HasTag(tag) {
			continue
		}
		if len(page.Contacts) == limit {
			page.NextCursor = page.Contacts[limit-1].Name
			break
		}
		page.Contacts = append(page.Contacts, m[name])
	}
	return page, nil
}
