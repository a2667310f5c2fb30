package optout

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"time"

	"github.com/tidings/tidings/internal/platform/secret"
)

// Origin says who requested an opt-out.
type Origin string

// The origins of an opt-out.
const (
	FromLink Origin = "link"
	FromAPI  Origin = "api"
)

// Entry is the stored state of one contact or address in one category.
// A recipient who subscribes again keeps an entry, so that an older copy cannot restore the opt-out.
type Entry struct {
	// ChangedAt increases with each write. Of two copies, the later one applies.
	ChangedAt time.Time `json:"changed_at"`
	// OptedOutAt is zero if the recipient has subscribed again. So are the following fields.
	OptedOutAt time.Time `json:"opted_out_at,omitzero"`
	Category   string    `json:"category,omitempty"`
	Origin     Origin    `json:"origin,omitempty"`
	// EncryptedRecipient is nil after an erasure.
	EncryptedRecipient []byte `json:"recipient,omitempty"`
	// AddressIDs are the entries that a contact's opt-out created for its addresses. Those have IsImplied.
	AddressIDs []string `json:"address_ids,omitempty"`
	IsImplied  bool     `json:"is_implied,omitzero"`
}

// IsOptedOut reports whether the entry stops messages.
func (e *Entry) IsOptedOut() bool { return !e.OptedOutAt.IsZero() }

// DecodeEntry parses a stored value. An absent value gives the zero entry.
func DecodeEntry(value []byte) (*Entry, error) {
	entry := new(Entry)
	if value == nil {
		return entry, nil
	}
	if err := json.Unmarshal(value, entry); err != nil {
		return nil, fmt.Errorf("decode an opt-out: %w", err)
	}
	return entry, nil
}

func (e *Entry) encode() []byte {
	value, _ := json.Marshal(e) // fails only for invalid UTF-8, which a category cannot contain
	return value
}

// OptOut is an entry as operators see it. After an erasure, its Recipient is empty.
type OptOut struct {
	ID string
	Subscription
	Origin    Origin
	CreatedAt time.Time
}

// Decrypt returns the opt-out that is stored under id.
func (e *Entry) Decrypt(id string, key secret.InstallationKey) (OptOut, error) {
	optOut := OptOut{ID: id, Category: e.Category, Origin: e.Origin, CreatedAt: e.OptedOutAt}
	if e.EncryptedRecipient == nil {
		return optOut, nil
	}
	plaintext, err := newCipher(key).Decrypt(e.EncryptedRecipient)
	if err != nil {
		return optOut, fmt.Errorf("opt-out %s was stored under another installation key", id)
	}
	return optOut, json.Unmarshal(plaintext, &optOut.Recipient)
}

func encryptRecipient(key secret.InstallationKey, recipient Recipient) []byte {
	recipient.Address = normalizeAddress(recipient.AddressKind, recipient.Address)
	plaintext, _ := json.Marshal(recipient, jsontext.AllowInvalidUTF8(true)) // strings always encode
	return newCipher(key).Encrypt(plaintext)
}

func newCipher(key secret.InstallationKey) *secret.Cipher {
	return secret.NewCipher(string(key.Derive("opt-out encryption", nil)))
}
