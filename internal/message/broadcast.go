package message

import "strconv"

// Broadcast is a target whose tags have too many members to render with its event. It is expanded page by page.
type Broadcast struct {
	Event  Event  `msg:"e"`
	Target Target `msg:"t"`
	// Tags are expanded in order. A member of several tags belongs to the first.
	Tags []string `msg:"g"`
	// ExcludedContacts already have a record, because another entry of the rule's "to" names them.
	ExcludedContacts []string `msg:"x,omitempty"`

	// The position of the next page.
	TagIndex       int    `msg:"i,omitempty"`
	Cursor         string `msg:"c,omitempty"`
	RecipientCount int    `msg:"n,omitempty"` // of the earlier pages
	PageSize       int    `msg:"s,omitempty"` // 0 for the default
}

// Origin returns the broadcast's event.
func (b *Broadcast) Origin() *Event { return &b.Event }

// Key identifies the broadcast among all that are in progress.
func (b *Broadcast) Key() string {
	parts := []string{strconv.FormatInt(b.Target.RuleID, 10), strconv.FormatInt(b.Target.ChannelID, 10)}
	return b.Event.ID + "-" + Hash(append(parts, b.Tags...)...)
}
