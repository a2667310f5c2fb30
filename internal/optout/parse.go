package optout

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// ParseRecipient validates a contact name or an address that an operator entered. Both may be empty.
// Without kind, the address is a mail address or a phone number. An error is a [*fielderror.Error].
func ParseRecipient(contactName, kind, address string) (Recipient, error) {
	switch {
	case address == "" && kind != "":
		return Recipient{}, fielderror.Wrap("address", errors.New("is required with address_kind"))
	case address == "":
		return Recipient{Contact: contactName}, nil
	case contactName != "":
		return Recipient{}, fielderror.Wrap("address", errors.New("cannot be combined with contact, whose opt-out applies to all its addresses"))
	}
	recipient := Recipient{AddressKind: contact.AddressKind(kind), Address: address}
	if kind == "" {
		recipient.AddressKind = contact.Phone
		if strings.Contains(address, "@") {
			recipient.AddressKind = contact.Email
		}
	}
	if !slices.Contains(contact.AddressKinds, recipient.AddressKind) {
		return Recipient{}, fielderror.Wrap("address_kind", fmt.Errorf("must be one of %v", contact.AddressKinds))
	}
	if recipient.AddressKind == contact.Email {
		address = normalizeAddress(contact.Email, address) // removes a display name
	}
	_, err := contact.NormalizeAddress(recipient.AddressKind, address)
	return recipient, fielderror.Wrap("address", err)
}
