// Package optout keeps track of the recipients who do not want the messages of a category.
//
// The [Registry] is a KV bucket, so the edge writes it and the stages read it without SQL. Its keys are hashes
// under the installation key, which outlive the erasure of a contact. Package archive keeps the copy in SQL.
package optout

import (
	"encoding/base64"
	"maps"
	"net/mail"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/platform/link"
	"github.com/tidings/tidings/internal/platform/secret"
)

// Recipient is a contact, an address, or a contact at one of its addresses. The address need not be normalized.
type Recipient struct {
	Contact     string              `json:"contact,omitempty"`
	AddressKind contact.AddressKind `json:"address_kind,omitempty"`
	Address     string              `json:"address,omitempty"`
}

// Subscription is a recipient's relation to one category.
type Subscription struct {
	Category string
	Recipient
}

// NewSubscription returns the subscription of a message to an address on a channel type. contactName may be empty.
func NewSubscription(category, contactName, channelType, address string) Subscription {
	kind := contact.AddressKind(channelType)
	if kinds := contact.ListAddressKinds(channelType); len(kinds) > 0 {
		kind = kinds[0]
	}
	return Subscription{Category: category, Contact: contactName, AddressKind: kind, Address: normalizeAddress(kind, address)}
}

// FormatURL returns the link to the subscription's page, or "" if server.public_url is not set.
func (s Subscription) FormatURL(links *link.Signer) string {
	return links.FormatURL(link.Unsubscribe, s.Category, s.Contact, string(s.AddressKind), s.Address)
}

// ParseToken returns the subscription in the token of a link, or [link.ErrInvalid].
func ParseToken(links *link.Signer, token string) (s Subscription, err error) {
	err = links.ParseToken(link.Unsubscribe, token, &s.Category, &s.Contact, (*string)(&s.AddressKind), &s.Address)
	return s, err
}

// ListAddresses returns c at each of its addresses.
func ListAddresses(c *contact.Contact) (recipients []Recipient) {
	for _, kind := range slices.Sorted(maps.Keys(c.Addresses)) {
		recipients = append(recipients, Recipient{Contact: c.Name, AddressKind: kind, Address: c.Addresses[kind]})
	}
	return recipients
}

// Hash identifies the recipient's address or, if it has none, its contact. Hashes are stored, so their input must never change.
func (r Recipient) Hash(key secret.InstallationKey) string {
	if r.Address == "" {
		return computeHash(key, "contact:"+r.Contact)
	}
	return computeHash(key, string(r.AddressKind)+":"+normalizeAddress(r.AddressKind, r.Address))
}

// listIdentities returns the parts of r that each have their own entry: the contact, and then the address.
func (r Recipient) listIdentities() (identities []Recipient) {
	if r.Contact != "" {
		identities = append(identities, Recipient{Contact: r.Contact})
	}
	if r.Address != "" {
		identities = append(identities, r)
	}
	return identities
}

// formatID returns the KV key of an identity's entry, which is also its ID in SQL and in the API.
func formatID(key secret.InstallationKey, identity Recipient, category string) string {
	return identity.Hash(key) + "." + computeHash(key, "category:"+category)
}

var idPattern = regexp.MustCompile(`^[\w-]{16}\.[\w-]{16}$`)

// IsID reports whether text has the form of an entry's ID.
func IsID(text string) bool { return idPattern.MatchString(text) }

func computeHash(key secret.InstallationKey, text string) string {
	const hashBytes = 12
	return base64.RawURLEncoding.EncodeToString(key.Derive("opt-out", []byte(text))[:hashBytes])
}

var (
	// mainlandPhonePattern matches what Chinese providers take for a mainland mobile number. With +1, it is a North American one.
	mainlandPhonePattern = regexp.MustCompile(`^(?:(?:\+|00)?86)?(1[3-9]\d{9})$`)
	nonPhonePattern      = regexp.MustCompile(`\(0\)|[^\d+]`)
)

// normalizeAddress returns one text for all spellings of an address.
func normalizeAddress(kind contact.AddressKind, address string) string {
	address = strings.TrimSpace(address)
	switch {
	case address == "":
	case kind == contact.Email:
		if parsed, err := mail.ParseAddress(address); err == nil {
			address = parsed.Address
		}
		address = strings.ToLower(address)
		local, domain, _ := strings.CutLast(address, "@")
		if asciiDomain, err := idna.ToASCII(domain); err == nil && domain != "" {
			return local + "@" + asciiDomain
		}
	case kind == contact.Phone:
		number := nonPhonePattern.ReplaceAllString(address, "")
		if match := mainlandPhonePattern.FindStringSubmatch(number); match != nil {
			return "+86" + match[1]
		}
		return "+" + strings.TrimLeft(number, "+0")
	}
	return address
}
