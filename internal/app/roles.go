package app

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/all"
)

// The roles that a process can have.
const (
	Edge   = "edge"
	Parse  = "parse"
	Match  = "match"
	Render = "render"
	Send   = "send"
	Record = "record"
	Admin  = "admin"
)

var allRoles = []string{Edge, Parse, Match, Render, Send, Record, Admin}

// Roles says which stages a process runs; "send:email" sends one channel type. Empty means all.
type Roles []string

// ParseRoles reads a comma-separated list.
func ParseRoles(list string) (Roles, error) {
	roles := Roles(strings.FieldsFunc(strings.ToLower(list), func(r rune) bool { return r == ',' || r == ' ' }))
	types := all.Types(all.Env{})
	for _, role := range roles {
		if name, ok := strings.CutPrefix(role, Send+":"); ok {
			if !slices.Contains(Roles{}.SendTypes(types), name) {
				return nil, fmt.Errorf("role %q: the channel types are %s", role, strings.Join(Roles{}.SendTypes(types), ", "))
			}
		} else if !slices.Contains(allRoles, role) {
			return nil, fmt.Errorf("%q is not a role: choose from %s, or send:TYPE", role, strings.Join(allRoles, ", "))
		}
	}
	return roles, nil
}

// Has reports whether the process has a role, or a part of it.
func (r Roles) Has(role string) bool {
	return len(r) == 0 || slices.ContainsFunc(r, func(own string) bool { return own == role || strings.HasPrefix(own, role+":") })
}

// Names returns the roles that the process has, in the pipeline's order.
func (r Roles) Names() []string {
	return slices.DeleteFunc(slices.Clone(allRoles), func(role string) bool { return !r.Has(role) })
}

// SendTypes returns the names of those types that the process sends to.
func (r Roles) SendTypes(types channels.Types) (names []string) {
	for _, t := range types {
		if len(r) == 0 || slices.Contains(r, Send) || slices.Contains(r, Send+":"+t.Name) {
			names = append(names, t.Name)
		}
	}
	return names
}
