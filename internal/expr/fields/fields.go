// Package fields provides an event's fields to conditions and templates, so that both use the same values.
//
// A value is nil (missing or null), a bool, a string, a [Number], an [*Object], a [*List] or a time.Time.
// JSON is parsed lazily, one nesting level at a time, and the result is cached.
package fields

import (
	"strconv"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/tidings/tidings/internal/message"
)

// Set is a lazy view of one event's fields. It is not safe for concurrent use.
type Set struct {
	event      *message.Event
	data, body any
	parsed     bool

	scope            Scope
	hasReadVariables bool
}

// NewSet returns the fields of a parsed event.
func NewSet(event *message.Event) *Set { return &Set{event: event} }

// Event returns the event that s reads.
func (s *Set) Event() *message.Event { return s.event }

// Data returns all the fields as one value. It is usually an object, but a body may be any JSON.
func (s *Set) Data() any {
	if !s.parsed {
		s.data, s.parsed = Parse(msgp.UnsafeString(s.event.Fields())), true // an event's bytes never change
	}
	return s.data
}

// Get returns the scope's variable name, or else the top-level field, or else the built-in field (Body, Data, Event, Source, ID, Time).
func (s *Set) Get(name string) any {
	if value, found := s.lookupVariable(name); found {
		return value
	}
	if value := LookupChild(s.Data(), name); value != nil {
		return value
	}
	switch name {
	case "Body":
		if s.body == nil {
			s.body = strings.ToValidUTF8(string(s.event.Text()), "\uFFFD") // a form may carry a binary file
		}
		return s.body
	case "Data":
		return s.data
	case "Event":
		return s.event.Name
	case "Source":
		return s.event.Source
	case "ID":
		return s.event.ID
	case "Time":
		return s.event.Time
	}
	return nil
}

// Lookup returns the value at a dotted path such as alerts.0.labels.severity, or nil.
func (s *Set) Lookup(path string) any { return Lookup(s, path) }

// Lookup returns the value at a dotted path below parent, or nil.
// Keys may contain dots themselves, so it tries each dot as the end of a key, shortest key first.
func Lookup(parent any, path string) any {
	if set, ok := parent.(*Set); ok && len(set.scope.Variables) > 0 {
		// Otherwise an event's key "Contact.tier" would stand in for an attribute that the contact lacks.
		name, rest, hasRest := strings.Cut(path, ".")
		if variable, found := set.lookupVariable(name); found && hasRest {
			return Lookup(variable, rest)
		}
	}
	for end := range len(path) {
		if path[end] != '.' {
			continue
		}
		if child := LookupChild(parent, path[:end]); child != nil {
			if value := Lookup(child, path[end+1:]); value != nil {
				return value
			}
		}
	}
	return LookupChild(parent, path)
}

// LookupChild returns the value of key in a set, an object or a list, or nil. A list's keys are its indexes.
func LookupChild(parent any, key string) any {
	switch parent := parent.(type) {
	case *Set:
		return parent.Get(key)
	case *Object:
		return parent.Get(key)
	case *List:
		if index, err := strconv.Atoi(key); err == nil && index >= 0 && index < len(parent.Items()) {
			return parent.Items()[index]
		}
	}
	return nil
}
