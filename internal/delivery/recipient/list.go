package recipient

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/text"
)

const (
	maxEntries    = 1000 // for one rule and channel
	maxEntryBytes = 512
)

// listEntries returns the distinct entries of the route's "to", with each schedule replaced by the contacts on call.
// A schedule that has nobody on call, or does not exist, stays in the list.
func (r *Route) listEntries(contacts *Contacts, now time.Time) ([]message.ListedRecipient, error) {
	mode, resent := r.Channel.Type.RecipientMode, r.Target.ResendRecord
	switch {
	case mode == channels.Addressed && resent != nil && resent.IsToContact:
		return []message.ListedRecipient{{Kind: message.ContactKind, Name: resent.Contact}}, nil
	case mode == channels.Addressed && resent != nil && resent.To != "":
		return []message.ListedRecipient{{Name: resent.To}}, nil
	case mode == channels.Fixed || r.Entry.To == nil:
		return nil, nil
	}
	list, eventSpans, err := r.Entry.To.RenderList(r.RuleFields(contacts))
	if err != nil {
		return nil, err
	}
	var entries []message.ListedRecipient
	seen := map[message.ListedRecipient]bool{}
	add := func(entry message.ListedRecipient) {
		if !seen[entry] {
			entries, seen[entry] = append(entries, entry), true
		}
	}
	for entry := range message.ParseRecipients(list, eventSpans) {
		if len(entry.Name) > maxEntryBytes {
			// Truncated, it is still invalid, so its own record fails and the others are sent.
			entry.Name = text.TakeBytes(entry.Name, maxEntryBytes) + text.Ellipsis
		}
		onCall := r.listOnCall(entry, now)
		for _, name := range onCall {
			add(message.ListedRecipient{Kind: message.ContactKind, Name: name})
		}
		if len(onCall) == 0 {
			add(entry)
		}
		if len(entries) > maxEntries {
			return nil, fmt.Errorf("more than the limit of %d recipients", maxEntries)
		}
	}
	return entries, nil
}

// listOnCall returns who is on call when the message is due, if entry is a schedule.
func (r *Route) listOnCall(entry message.ListedRecipient, now time.Time) []string {
	if entry.Kind != message.ScheduleKind {
		return nil
	}
	schedule := r.snap.FindScheduleForRule(r.Rule, entry.Name)
	switch {
	case schedule == nil:
		return nil
	case r.Target.ResendRecord != nil:
		return schedule.ListOnCall(now)
	}
	return schedule.ListOnCall(cmp.Or(r.Target.OnCallAt, r.Target.ScheduledUntil, r.fields.Event().Time))
}
