package report

import "github.com/tidings/tidings/internal/catalog"

// ApplyOptions control how a catalog document is applied.
type ApplyOptions struct {
	DryRun bool // only report what would change
	Prune  bool // also delete the objects that are not in the document, except silences and contacts
	// PruneContacts also deletes the contacts that are not in the document.
	PruneContacts bool
}

// Diff lists the changes that applying a document made, or would make. It contains no stored credential.
type Diff struct {
	DryRun    bool     `json:"dry_run"`
	Changes   []Change `json:"changes"`
	Unchanged int      `json:"unchanged"`
}

// Action is the type of a [Change].
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
)

// Change is the creation, update or deletion of one object.
type Change struct {
	Action Action        `json:"action"`
	Kind   catalog.Kind  `json:"kind"`
	Name   string        `json:"name"`
	Fields []FieldChange `json:"fields,omitempty"`  // set for an update
	APIKey string        `json:"api_key,omitempty"` // generated for a new source; returned only once
}

// FieldChange is the change of one field, or of one key of a channel's config.
// Old and New are JSON values, nil if absent. For a credential, both are masked.
type FieldChange struct {
	Field string `json:"field"`
	Old   any    `json:"old,omitempty"`
	New   any    `json:"new,omitempty"`
}
