package snapshot

import (
	"slices"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/platform/secret"
)

// APIKey returns the named key of the admin API whose value is key, expired or not, or nil.
func (s *Snapshot) APIKey(key string) *catalog.APIKey {
	return s.apiKeys.getByName(secret.HashKey(key))
}

func (s *Snapshot) putAPIKey(key *catalog.APIKey) error {
	switch {
	case key.Role == "":
		return fieldErrorf("role", "is required: one of %v", access.Roles)
	case !slices.Contains(access.Roles, key.Role):
		return fieldErrorf("role", "must be one of %v", access.Roles)
	case access.IsReservedName(key.Name):
		return fieldErrorf("name", "%q is reserved for a built-in actor of the audit log", key.Name)
	}
	s.apiKeys.put(catalog.Header{ID: key.ID, Name: key.KeyHash}, key)
	return nil
}
