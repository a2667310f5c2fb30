package recipient

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/optout"
)

// MaxListedMembers is the size up to which a tag is resolved with its event. A larger one is a broadcast.
// It exceeds what a group chat can mention, so that the sender reports the omission.
const MaxListedMembers = 64

// Contacts are the contacts and tags that one batch of events refers to. The nil Contacts has none.
type Contacts struct {
	byName         map[string]*contact.Contact
	firstPageByTag map[string]contact.Page
	optedOut       map[optout.Subscription]bool // see LoadOptOuts
}

// Get returns the named contact, or nil if it is unknown or belongs to another team than rule.
func (c *Contacts) Get(rule *snapshot.Rule, name string) *contact.Contact {
	if c == nil || c.byName[name] == nil || !c.byName[name].IsVisibleTo(rule.Team) {
		return nil
	}
	return c.byName[name]
}

func (c *Contacts) getFirstPage(rule *snapshot.Rule, tag string) contact.Page {
	if c == nil {
		return contact.Page{}
	}
	return c.firstPageByTag[tag].FilterByTeam(rule.Team)
}

// LoadContacts reads the contacts that the targets of batch need at now, with at most two lookups and one read per tag.
// An error comes from directory, which is not used if no target needs a contact.
func LoadContacts(ctx context.Context, snap *snapshot.Snapshot, directory contact.Directory, batch []*message.MatchedEvent, now time.Time) (*Contacts, error) {
	routes := listContactRoutes(snap, batch)
	c := &Contacts{byName: map[string]*contact.Contact{}, firstPageByTag: map[string]contact.Page{}}
	var names []string
	for i := range routes {
		names = c.appendMissing(names, routes[i].ContactName)
	}
	// A list of recipients may read the rule's contact, which is therefore loaded first.
	if err := c.lookup(ctx, directory, names); err != nil {
		return nil, err
	}
	names = nil
	for i := range routes {
		if !routes[i].Entry.HasReferences() && routes[i].Target.ResendRecord == nil {
			continue
		}
		entries, _ := routes[i].listEntries(c, now) // Resolve reports the error
		for _, entry := range entries {
			if entry.Kind == message.ContactKind {
				names = c.appendMissing(names, entry.Name)
			} else if _, isLoaded := c.firstPageByTag[entry.Name]; entry.Kind == message.TagKind && !isLoaded {
				page, err := directory.ListByTag(ctx, entry.Name, "", MaxListedMembers)
				if err != nil {
					return nil, fmt.Errorf("list the members of a tag: %w", err)
				}
				c.firstPageByTag[entry.Name] = page
			}
		}
	}
	return c, c.lookup(ctx, directory, names)
}

// LoadRuleContact reads only the contact that the event of route is about.
func LoadRuleContact(ctx context.Context, directory contact.Directory, route *Route) (*Contacts, error) {
	c := &Contacts{byName: map[string]*contact.Contact{}}
	return c, c.lookup(ctx, directory, c.appendMissing(nil, route.ContactName))
}

// listContactRoutes returns the routes of batch that can involve a contact.
func listContactRoutes(snap *snapshot.Snapshot, batch []*message.MatchedEvent) (routes []Route) {
	for _, m := range batch {
		var set *fields.Set
		for i := range m.Targets {
			target := &m.Targets[i]
			if rule := snap.Rule(target.RuleID); rule == nil || !rule.UsesContacts && target.Override == nil && target.ResendRecord == nil {
				continue
			}
			if set == nil {
				set = fields.NewSet(&m.Event)
			}
			if route, err := NewRoute(snap, set, target); err == nil {
				routes = append(routes, route)
			}
		}
	}
	return routes
}

// appendMissing appends name to names, unless it has been requested before.
func (c *Contacts) appendMissing(names []string, name string) []string {
	if _, isRequested := c.byName[name]; isRequested || name == "" {
		return names
	}
	c.byName[name] = nil
	return append(names, name)
}

func (c *Contacts) lookup(ctx context.Context, directory contact.Directory, names []string) error {
	if len(names) == 0 {
		return nil
	}
	found, err := directory.Lookup(ctx, names...)
	if err != nil {
		return fmt.Errorf("look up contacts: %w", err)
	}
	maps.Copy(c.byName, found)
	return nil
}
