package delivery

import (
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/message"
)

// Redirection is one recipient of a message that moves to another channel, for a fallback or a resend.
type Redirection struct {
	To      string
	Contact string // the name of the contact that To belongs to, if any
	Problem string // if set, the channel cannot reach the recipient
}

// CopyAddresses returns the value of [message.Delivery.Contacts].
func CopyAddresses(contacts ...*contact.Contact) (copies []message.ContactAddresses) {
	for _, c := range contacts {
		addresses := make(map[string]string, len(c.Addresses))
		for kind, address := range c.Addresses {
			addresses[string(kind)] = address
		}
		copies = append(copies, message.ContactAddresses{Name: c.Name, Addresses: addresses})
	}
	return copies
}

// SelectAddresses returns the [message.Delivery.Contacts] of a redirected record: its recipient's, or else all of contacts.
func SelectAddresses(contacts []message.ContactAddresses, record *message.LogRecord) []message.ContactAddresses {
	if !record.IsToContact {
		return contacts
	}
	return slices.DeleteFunc(slices.Clone(contacts), func(c message.ContactAddresses) bool { return c.Name != record.Contact })
}

func restoreContact(stored message.ContactAddresses) *contact.Contact {
	c := &contact.Contact{Name: stored.Name, Addresses: map[contact.AddressKind]string{}}
	for kind, address := range stored.Addresses {
		c.Addresses[contact.AddressKind(kind)] = address
	}
	return c
}

// ListRedirections returns who gets d's message on target. The default recipients of target
// replace only those of d's own channel, and never a person that the rule addressed.
func ListRedirections(snap *snapshot.Snapshot, d *message.Delivery, target *snapshot.Channel) []Redirection {
	origin := snap.Channel(d.Record.ChannelID) // nil if it was deleted
	if isAddressedByRule(snap, &d.Record, origin) {
		return []Redirection{redirectPerson(d, origin, target)}
	}
	if target.Type.RecipientMode == channels.Mentioned {
		return []Redirection{{To: redirectMentions(d, origin, target)}}
	}
	var redirections []Redirection
	if target.Type.RecipientMode == channels.Addressed {
		for _, mentioned := range d.Contacts {
			redirections = append(redirections, redirectContact(restoreContact(mentioned), target))
		}
	}
	for _, to := range target.DefaultRecipients() {
		if !slices.ContainsFunc(redirections, func(r Redirection) bool { return r.To == to && r.Problem == "" }) {
			redirections = append(redirections, Redirection{To: to})
		}
	}
	return redirections
}

// isAddressedByRule reports whether record is for one person, as opposed to a group or the channel's default recipients.
func isAddressedByRule(snap *snapshot.Snapshot, record *message.LogRecord, origin *snapshot.Channel) bool {
	switch {
	case record.IsToContact:
		return true
	case record.To == "":
		return false
	case origin == nil:
		return true // it may have been
	}
	return origin.Type.RecipientMode == channels.Addressed &&
		(!slices.Contains(origin.DefaultRecipients(), record.To) || snap.HasRuleRecipient(record.RuleID, origin.Name))
}

// redirectPerson finds the recipient of d on target: at the contact's address, or else at the same address.
func redirectPerson(d *message.Delivery, origin, target *snapshot.Channel) Redirection {
	redirection := Redirection{Problem: "the recipient has no address for a channel of type " + target.Type.Name}
	if d.Record.IsToContact && len(d.Contacts) > 0 {
		c := restoreContact(d.Contacts[0])
		if target.Type.RecipientMode == channels.Mentioned {
			delete(c.Addresses, contact.Phone) // a phone number does not show that the contact uses the group's platform
		}
		if redirection = redirectContact(c, target); redirection.Problem == "" {
			return redirection
		}
	} else if d.Record.IsToContact {
		redirection.Contact = d.Record.Contact
	}
	address, isConverted := "", false
	if origin != nil {
		address, isConverted = origin.Type.ConvertAddress(d.Record.To, target.Type)
	} else if target.Type.RecipientMode == channels.Addressed && strings.ContainsAny(d.Record.To, "@+") {
		// The deleted channel's type is unknown, but a mail address or an international number is recognizable.
		_, err := target.Type.Address(d.Record.To)
		address, isConverted = d.Record.To, err == nil
	}
	if isConverted {
		redirection.To, redirection.Problem = address, ""
	}
	return redirection
}

func redirectContact(c *contact.Contact, target *snapshot.Channel) Redirection {
	redirection := Redirection{To: c.FindAddress(target.Type), Contact: c.Name}
	if redirection.To == "" {
		redirection.Problem = c.DescribeMissingAddress(target.Type)
	}
	return redirection
}

// redirectMentions returns whom a group message mentions on target.
func redirectMentions(d *message.Delivery, origin, target *snapshot.Channel) string {
	if origin != nil && origin.Type == target.Type {
		return d.Record.To
	}
	var mentions []string
	for _, mentioned := range d.Contacts {
		if address := restoreContact(mentioned).FindAddress(target.Type); address != "" {
			mentions = append(mentions, address)
		}
	}
	return strings.Join(mentions, ",")
}

// Redirect returns a new record, ready for Accept, with the same message for another channel and recipient.
func Redirect(record message.LogRecord, channel *snapshot.Channel, to Redirection, note string, now time.Time) message.LogRecord {
	record.ID = message.RecordID(record.EventID, record.RuleID, channel.ID, record.Key()+to.To+to.Contact)
	record.ChannelID, record.Channel, record.To, record.Note, record.UpdatedAt = channel.ID, channel.Name, to.To, note, now
	record.ResendCount, record.RetryCount, record.Version, record.Response = 0, 0, 0, ""
	record.EarlierSuccessAt = time.Time{}
	record.Status, record.NextAttemptAt, record.KeyRelease, record.ReplacedBy = message.Pending, time.Time{}, nil, ""
	contacts := record.ListContacts()
	record.Contact, record.OtherContacts = to.Contact, nil
	record.IsToContact = to.Contact != "" && channel.Type.RecipientMode == channels.Addressed
	for _, name := range contacts {
		record.AddContact(name)
	}
	return record
}
