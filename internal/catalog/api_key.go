package catalog

import (
	"time"

	"github.com/tidings/tidings/internal/access"
)

// APIKeys is the kind of [APIKey]. It is not one of [Kinds], because catalog files do not contain keys.
const APIKeys Kind = "api_keys"

// APIKey is a named key of the admin API. It is stored and published like the other objects,
// so that every process can check it without the database.
type APIKey struct {
	Header
	Role      access.Role `json:"role"`
	ExpiresAt time.Time   `json:"expires_at,omitzero"`
	Key       string      `json:"key,omitempty"` // set only in the response that creates it
	KeyHash   string      `json:"-"`             // stored instead of Key
}

// Kind returns APIKeys.
func (*APIKey) Kind() Kind { return APIKeys }

// IsExpired reports whether the key is no longer valid at now.
func (k *APIKey) IsExpired(now time.Time) bool {
	return !k.ExpiresAt.IsZero() && !now.Before(k.ExpiresAt)
}
