package fields

import "time"

// Scope is what templates and conditions know beside the event, such as who reads the message.
type Scope struct {
	// Zone is the time zone in which times are printed. If it is nil, they are printed in the server's.
	Zone *time.Location
	// Locale is a BCP 47 tag such as de-AT, or empty. It selects a template's translation, and the format of numbers and dates.
	Locale string
	// Variables, such as Contact, hide the event's fields of the same name, even if their value is nil.
	// They are not part of [Set.Data]. A value that is expensive to compute may be a func() any, which is called once, on first use.
	Variables []Member
}

// WithScope returns a view of the same event in another scope, without parsing the event again.
// The view takes ownership of scope.Variables.
func (s *Set) WithScope(scope Scope) *Set {
	return &Set{event: s.event, data: s.Data(), body: s.body, parsed: true, scope: scope}
}

// Scope returns the scope of s.
func (s *Set) Scope() Scope { return s.scope }

// HasReadVariables reports whether any of the scope's variables was read.
// If none was, what has been rendered from s is the same for all values of the variables.
func (s *Set) HasReadVariables() bool { return s.hasReadVariables }

func (s *Set) lookupVariable(name string) (value any, found bool) {
	for i := range s.scope.Variables {
		variable := &s.scope.Variables[i]
		if variable.Key != name {
			continue
		}
		if compute, isLazy := variable.Value.(func() any); isLazy {
			variable.Value = compute()
		}
		s.hasReadVariables = true
		return variable.Value, true
	}
	return nil, false
}
