// Package contact defines the people whom rules address, and the [Directory] through which stages read them.
package contact

import (
	"encoding/json/jsontext"
	"maps"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/expr/fields"
)

// Contact is a person with the addresses at which channels reach them. Only Name is required.
type Contact struct {
	ID          int64                  `json:"id,omitzero"` // like the times, set only in API responses
	Name        string                 `json:"name"`
	Team        string                 `json:"team,omitempty"`
	DisplayName string                 `json:"display_name,omitempty"`
	Addresses   map[AddressKind]string `json:"addresses,omitempty"`
	Timezone    string                 `json:"timezone,omitempty"` // an IANA name such as Europe/Berlin
	Locale      string                 `json:"locale,omitempty"`   // a BCP 47 tag such as de-AT
	Tags        []string               `json:"tags,omitempty"`
	Attributes  jsontext.Value         `json:"attributes,omitzero"` // a JSON object
	CreatedAt   time.Time              `json:"created_at,omitzero"`
	UpdatedAt   time.Time              `json:"updated_at,omitzero"`
	ETag        string                 `json:"etag,omitempty"`
}

// IsVisibleTo reports whether a rule of team may address and read the contact. A rule without a team may use any.
func (c *Contact) IsVisibleTo(team string) bool { return team == "" || c.Team == "" || c.Team == team }

// GetETag returns c.ETag.
func (c *Contact) GetETag() string { return c.ETag }

// Clone returns a deep copy of the fields that users set, which excludes the ID and the times.
func (c *Contact) Clone() *Contact {
	return &Contact{
		Name: c.Name, Team: c.Team, DisplayName: c.DisplayName, Addresses: maps.Clone(c.Addresses),
		Timezone: c.Timezone, Locale: c.Locale, Tags: slices.Clone(c.Tags), Attributes: slices.Clone(c.Attributes),
	}
}

// Equal compares the fields that users set, of two normalized contacts.
func (c *Contact) Equal(other *Contact) bool {
	return c.Name == other.Name && c.Team == other.Team && c.DisplayName == other.DisplayName && maps.Equal(c.Addresses, other.Addresses) &&
		c.Timezone == other.Timezone && c.Locale == other.Locale && slices.Equal(c.Tags, other.Tags) && slices.Equal(c.Attributes, other.Attributes)
}

// HasTag reports whether the contact is a member of tag.
func (c *Contact) HasTag(tag string) bool { return slices.Contains(c.Tags, tag) }

// Zone returns the contact's time zone, or nil if it has none or c is nil.
func (c *Contact) Zone() *time.Location {
	if c == nil || c.Timezone == "" {
		return nil
	}
	zone, _ := LoadZone(c.Timezone) // validated when the contact was saved
	return zone
}

// ToVariable returns the value of .Contact in templates and conditions, which is nil if c is nil.
// Its fields have their JSON names. The value parses lazily, so goroutines must not share it.
func (c *Contact) ToVariable() any {
	if c == nil {
		return nil
	}
	addresses := make([]fields.Member, 0, len(c.Addresses))
	for _, kind := range slices.Sorted(maps.Keys(c.Addresses)) {
		addresses = append(addresses, fields.Member{Key: string(kind), Value: c.Addresses[kind]})
	}
	tags := make([]any, len(c.Tags))
	for i, tag := range c.Tags {
		tags[i] = tag
	}
	attributes := "{}"
	if len(c.Attributes) > 0 {
		attributes = string(c.Attributes)
	}
	return fields.NewObject([]fields.Member{
		{Key: "name", Value: c.Name},
		{Key: "display_name", Value: c.DisplayName},
		{Key: "addresses", Value: fields.NewObject(addresses)},
		{Key: "timezone", Value: c.Timezone},
		{Key: "locale", Value: c.Locale},
		{Key: "tags", Value: fields.NewList(tags)},
		{Key: "attributes", Value: fields.Parse(attributes)},
	})
}
