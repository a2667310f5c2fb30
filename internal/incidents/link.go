package incidents

import (
	"github.com/oklog/ulid/v2"

	"github.com/tidings/tidings/internal/platform/link"
)

// AckLink is what the link to an incident's page carries.
type AckLink struct {
	IncidentID string
	Contact    string // in whose name the link acts; empty if it was not sent to one contact
}

// FormatURL returns the link, or "" if server.public_url is not set. It has the ID in binary, which saves 13 characters of an SMS.
func (a AckLink) FormatURL(links *link.Signer) string {
	id, err := ulid.ParseStrict(a.IncidentID)
	if err != nil {
		return ""
	}
	return links.FormatURL(link.Acknowledge, string(id.Bytes()), a.Contact)
}

// ParseAckToken returns the content of a link's token, or [link.ErrInvalid].
func ParseAckToken(links *link.Signer, token string) (a AckLink, err error) {
	var binaryID string
	var id ulid.ULID
	if links.ParseToken(link.Acknowledge, token, &binaryID, &a.Contact) != nil || id.UnmarshalBinary([]byte(binaryID)) != nil {
		return AckLink{}, link.ErrInvalid
	}
	a.IncidentID = id.String()
	return a, nil
}
