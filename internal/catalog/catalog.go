// Package catalog defines the objects that operators configure: sources, templates, channels, rules
// and the other [Kinds], in the form used by the API and catalog files. Package snapshot compiles them.
package catalog

import "time"

// Object is a pointer to the struct of one of [Kinds], such as *Source.
type Object interface {
	Kind() Kind
	Head() *Header
}

// Header contains the fields common to all objects. IDs are never reused.
type Header struct {
	ID        int64     `json:"id,omitempty"`
	Name      string    `json:"name"`
	Team      string    `json:"team,omitempty"`
	CreatedAt time.Time `json:"created_at,omitzero"`
	UpdatedAt time.Time `json:"updated_at,omitzero"`
	ETag      string    `json:"etag,omitempty"` // set only in responses
}

// GetETag returns h.ETag.
func (h *Header) GetETag() string { return h.ETag }

// Head returns h.
func (h *Header) Head() *Header { return h }

// Key identifies an object.
type Key struct {
	Kind Kind
	ID   int64
}

// Values of the status field of a source or channel.
const (
	Disabled = 0
	Enabled  = 1
)

// KeyOf returns the key of obj.
func KeyOf(obj Object) Key { return Key{obj.Kind(), obj.Head().ID} }
