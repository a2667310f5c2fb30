package recipient

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/message"
)

// maxNotedProblems is how many people that a group message cannot mention are named in its record.
const maxNotedProblems = 3

// Recipient is whom one log record is for.
type Recipient struct {
	To string // see [message.LogRecord.To]
	// Name is that of the contact that is addressed, and Contact is nil unless it exists.
	Name    string
	Contact *contact.Contact
	// Mentioned are the contacts that a group message names, whether or not the channel can mention them.
	Mentioned []*contact.Contact
	Note      string // about the people that a group message cannot mention

	// Problem says why nothing can be sent. It is a fault of the catalog or the event if IsFault, and otherwise normal.
	Problem string
	IsFault bool
}

// IDVariant returns the variant of the recipient's [message.RecordID].
func (r *Recipient) IDVariant() string {
	switch {
	case r.Name != "":
		return "\n" + r.Name // contacts may share an address
	case r.Problem != "":
		return "\n\n" + r.Problem
	}
	return r.To
}

// Resolution is everybody that a route reaches.
type Resolution struct {
	Recipients []Recipient // may be empty
	// BroadcastTags have more than [MaxListedMembers] members, who are not in Recipients unless another entry names them.
	BroadcastTags []string
}

// Resolve returns the recipients of r, each of whom gets one record. It may reuse the memory of scratch.
func (r *Route) Resolve(contacts *Contacts, now time.Time, scratch []Recipient) (Resolution, error) {
	resolution := Resolution{Recipients: scratch[:0]}
	entries, err := r.listEntries(contacts, now)
	switch mode := r.Channel.Type.RecipientMode; {
	case err != nil:
		return resolution, err
	case mode == channels.Mentioned && len(entries) > 0:
		resolution.Recipients = append(resolution.Recipients, r.resolveMentions(contacts, entries))
	case mode == channels.Addressed && (len(entries) > 0 || r.Entry.To != nil):
		r.resolveEntries(contacts, entries, &resolution)
	case mode == channels.Addressed && r.Rule.Contact != nil:
		resolution.Recipients = append(resolution.Recipients, r.resolveRuleContact(contacts))
	default: // a group gets the message even if there is nobody to mention
		for _, address := range r.Channel.DefaultRecipients() {
			resolution.Recipients = append(resolution.Recipients, Recipient{To: address})
		}
	}
	return resolution, nil
}

// NewRecipient returns c as a recipient on the route's channel.
func (r *Route) NewRecipient(c *contact.Contact) Recipient {
	recipient := Recipient{To: c.FindAddress(r.Channel.Type), Name: c.Name, Contact: c}
	if recipient.To == "" {
		recipient.Problem = c.DescribeMissingAddress(r.Channel.Type)
	}
	return recipient
}

func (r *Route) resolveRuleContact(contacts *Contacts) Recipient {
	if r.ContactName == "" {
		return Recipient{Problem: `no recipient: the rule's "contact" rendered empty`}
	}
	return r.resolveContact(contacts, r.ContactName)
}

func (r *Route) resolveContact(contacts *Contacts, name string) Recipient {
	if c := contacts.Get(r.Rule, name); c != nil {
		return r.NewRecipient(c)
	}
	return Recipient{Name: name, Problem: contact.DescribeUnknown(name), IsFault: true}
}

// resolveEntries adds one recipient per person, however many entries name them.
func (r *Route) resolveEntries(contacts *Contacts, entries []message.ListedRecipient, resolution *Resolution) {
	recipients, seenNames, contactAddresses := resolution.Recipients, map[string]bool{}, map[string]bool{}
	add := func(recipient Recipient) {
		if recipient.Name == "" {
			recipients = append(recipients, recipient)
		} else if !seenNames[recipient.Name] {
			recipients = append(recipients, recipient)
			seenNames[recipient.Name], contactAddresses[recipient.To] = true, true
		}
	}
	ruleContact := contacts.Get(r.Rule, r.ContactName)
	for _, entry := range entries {
		switch entry.Kind {
		case message.AddressKind:
			if ruleContact != nil && ruleContact.FindAddress(r.Channel.Type) == entry.Name {
				add(r.NewRecipient(ruleContact))
			} else {
				add(Recipient{To: entry.Name})
			}
		case message.ContactKind:
			recipient := r.resolveContact(contacts, entry.Name)
			recipient.IsFault = recipient.Problem != "" // somebody was chosen for this channel, and is not reached
			add(recipient)
		case message.ScheduleKind:
			add(r.describeEmptySchedule(entry.Name))
		case message.TagKind:
			page := contacts.getFirstPage(r.Rule, entry.Name)
			if len(page.Contacts) == 0 && page.NextCursor == "" {
				add(Recipient{Problem: fmt.Sprintf("no recipient: no contact has the tag %q", entry.Name)})
			} else if page.NextCursor != "" && r.Channel.Type.RecipientMode == channels.Addressed {
				resolution.BroadcastTags = append(resolution.BroadcastTags, entry.Name)
				continue
			}
			for _, member := range page.Contacts {
				add(r.NewRecipient(member))
			}
		}
	}
	resolution.Recipients = slices.DeleteFunc(recipients, func(recipient Recipient) bool {
		return recipient.Name == "" && recipient.To != "" && contactAddresses[recipient.To]
	})
}

func (r *Route) describeEmptySchedule(name string) Recipient {
	if r.snap.FindScheduleForRule(r.Rule, name) == nil {
		return Recipient{Problem: fmt.Sprintf("schedule %q does not exist", name), IsFault: true}
	}
	return Recipient{Problem: fmt.Sprintf("nobody is on call in schedule %q", name), IsFault: true}
}

// resolveMentions returns the one recipient of a group message.
func (r *Route) resolveMentions(contacts *Contacts, entries []message.ListedRecipient) (group Recipient) {
	var people Resolution
	r.resolveEntries(contacts, entries, &people)
	var mentions, problems []string
	for _, person := range people.Recipients {
		if person.Contact != nil && len(group.Mentioned) < MaxListedMembers {
			group.Mentioned = append(group.Mentioned, person.Contact)
		}
		if person.Problem == "" {
			mentions = append(mentions, person.To)
		} else {
			problems = append(problems, strings.TrimPrefix(person.Problem, "no recipient: "))
		}
	}
	group.To = strings.Join(mentions, ",")
	if len(problems) > maxNotedProblems {
		problems = append(problems[:maxNotedProblems], fmt.Sprintf("and %d more", len(problems)-maxNotedProblems))
	}
	if len(problems) > 0 {
		group.Note = "not mentioned: " + strings.Join(problems, ", ")
	}
	return group
}
