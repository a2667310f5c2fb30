package erasure

import (
	"net/mail"
	"regexp"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/optout"
	"github.com/tidings/tidings/internal/report"
)

// person is the subject of an erasure.
type person struct {
	request   report.ErasureRequest
	names     []string // of contacts, including deleted ones
	contacts  []*contact.Contact
	addresses []optout.Recipient
	// redactor has only mail addresses and phone numbers, because a chat user ID may be an ordinary word or number.
	redactor redactor
}

// parseAddress returns a normalized mail address or phone number, or else a recipient without a kind.
func parseAddress(text string) optout.Recipient {
	if parsed, err := mail.ParseAddress(text); err == nil {
		return optout.Recipient{AddressKind: contact.Email, Address: parsed.Address}
	}
	if number, err := contact.NormalizeAddress(contact.Phone, text); err == nil {
		return optout.Recipient{AddressKind: contact.Phone, Address: number}
	}
	return optout.Recipient{Address: strings.TrimSpace(text)}
}

var mainlandPhonePattern = regexp.MustCompile(`^(?:\+86)?(1[3-9]\d{9})$`)

// listSpellings returns the forms in which a contact can have a normalized address.
func listSpellings(address string) []string {
	if match := mainlandPhonePattern.FindStringSubmatch(address); match != nil {
		return []string{"+86" + match[1], match[1]}
	}
	return []string{address}
}

// minBareDigits is the length from which a number without its plus sign is unlikely to be anything else.
const minBareDigits = 10

func (p *person) addAddress(recipient optout.Recipient) {
	p.addresses = append(p.addresses, recipient)
	switch recipient.AddressKind {
	case contact.Email:
		p.redactor.add(recipient.Address)
		p.redactor.add(strings.ReplaceAll(recipient.Address, "@", "%40")) // in a form or a link
	case contact.Phone:
		for _, number := range listSpellings(recipient.Address) {
			if len(number) > minBareDigits {
				number = strings.TrimPrefix(number, "+")
			}
			p.redactor.add(number)
		}
	}
}

func (p *person) listContactNames() []string {
	names := make([]string, len(p.contacts))
	for i, c := range p.contacts {
		names[i] = c.Name
	}
	return names
}

// listRecipients returns every identity under which the person may have opted out.
func (p *person) listRecipients() (recipients []optout.Recipient) {
	for _, name := range p.names {
		recipients = append(recipients, optout.Recipient{Contact: name})
	}
	for _, recipient := range p.addresses {
		if recipient.AddressKind != "" {
			recipients = append(recipients, recipient)
			continue
		}
		for _, kind := range contact.AddressKinds {
			if kind != contact.Phone { // any text would be reduced to its digits
				recipients = append(recipients, optout.Recipient{AddressKind: kind, Address: recipient.Address})
			}
		}
	}
	return recipients
}

// ownsRecord reports whether the record is addressed to the person, mentions them, or is about them.
func (p *person) ownsRecord(record *message.LogRecord) bool {
	return p.request.Ref != "" && record.Ref == p.request.Ref ||
		slices.ContainsFunc(p.names, record.HasContact) ||
		slices.ContainsFunc(p.addresses, func(r optout.Recipient) bool { return record.HasRecipient(r.Address) }) ||
		p.redactor.redactText([]byte(record.To+" "+record.Ref))
}
