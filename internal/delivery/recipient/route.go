// Package recipient resolves a target to the people whom it reaches: addresses, contacts, tags and on-call schedules.
// [LoadContacts] reads what a batch of events needs, after which resolving is pure.
package recipient

import (
	"errors"
	"fmt"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

// Route is a target with the catalog objects that it refers to.
type Route struct {
	Target   *message.Target
	Rule     *snapshot.Rule
	Channel  *snapshot.Channel
	Entry    *snapshot.RuleChannel // the rule's entry for Channel, or the target's override
	Priority message.Priority
	// ContactName names the contact that the event is about. It is empty if the rule has none, or it rendered empty.
	ContactName string

	snap   *snapshot.Snapshot
	fields *fields.Set
}

// NewRoute resolves a target of the event in set. After an error, Rule and Channel are set if they exist.
func NewRoute(snap *snapshot.Snapshot, set *fields.Set, target *message.Target) (r Route, err error) {
	r = Route{Target: target, Rule: snap.Rule(target.RuleID), Channel: snap.Channel(target.ChannelID), ContactName: target.Contact, snap: snap, fields: set}
	switch {
	case r.Channel == nil:
		return r, errors.New("the channel was deleted")
	case r.Rule == nil:
		return r, errors.New("the rule was deleted")
	case target.Override != nil:
		r.Priority = target.Override.Priority
		if r.Entry, err = snap.CompileOverride(r.Rule, r.Channel, target.Override); err != nil {
			return r, err
		}
	default:
		r.Priority, r.Entry = r.Rule.Priority, r.Rule.FindChannel(r.Channel.Name)
		if r.Entry == nil {
			return r, errors.New("the channel was removed from the rule")
		}
	}
	if r.Rule.Contact != nil && r.ContactName == "" { // match has not named it, as for a resend
		if r.ContactName, err = r.Rule.RenderContactName(set); err != nil {
			return r, fmt.Errorf("contact: %w", err)
		}
	}
	return r, nil
}

// RuleFields returns the event's fields as the rule's own templates read them: with .Contact, if the rule has one.
func (r *Route) RuleFields(contacts *Contacts) *fields.Set {
	if r.Rule.Contact == nil {
		return r.fields
	}
	return r.fields.WithScope(contacts.Get(r.Rule, r.ContactName).NewScope())
}
