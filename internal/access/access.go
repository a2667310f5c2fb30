// Package access defines who makes a request, and what a role and a team allow. docs/teams.md is the reference.
package access

import (
	"context"
	"slices"
	"strings"
)

// Role is the permission level of an API key.
type Role string

// The roles. Each includes the permissions of those before it.
const (
	Viewer    Role = "viewer"    // reads and dry-runs
	Responder Role = "responder" // acknowledges, silences, resends and ignores
	Editor    Role = "editor"    // edits the catalog
	Admin     Role = "admin"     // manages API keys
)

// Roles lists the roles in ascending order of permissions.
var Roles = []Role{Viewer, Responder, Editor, Admin}

// Includes reports whether r has the permissions of required. It is false if either role is unknown.
func (r Role) Includes(required Role) bool {
	requiredLevel := slices.Index(Roles, required)
	return requiredLevel >= 0 && slices.Index(Roles, r) >= requiredLevel
}

// Principal is the identity of an API key.
type Principal struct {
	Name string
	Role Role
	Team string // empty if the key is not restricted to a team
}

// The built-in principals.
var (
	System    = Principal{Name: "tidings", Role: Admin}     // does the work that no request causes
	AdminKey  = Principal{Name: "admin_key", Role: Admin}   // server.admin_key
	ViewerKey = Principal{Name: "viewer_key", Role: Viewer} // server.viewer_key
)

// IsReservedName reports whether name could be mistaken for an actor that is not a named key.
func IsReservedName(name string) bool {
	return name == System.Name || name == AdminKey.Name || name == ViewerKey.Name ||
		name == "link" || strings.HasPrefix(name, "contact:") // visitors of a signed link
}

// CanAccess reports whether p may see and change what belongs to team, which is empty for an object without a team.
func (p Principal) CanAccess(team string) bool { return p.Team == "" || p.Team == team }

// CanReference reports whether the objects of p may refer to an object that belongs to team.
func (p Principal) CanReference(team string) bool { return team == "" || p.CanAccess(team) }

type principalKey struct{}

// NewContext returns a context for a request that p makes.
func NewContext(ctx context.Context, p Principal) context.Context {
	return context.WithValue(ctx, principalKey{}, p)
}

// FromContext returns the principal of the request that ctx belongs to, or [System] outside a request.
func FromContext(ctx context.Context) Principal {
	if p, ok := ctx.Value(principalKey{}).(Principal); ok {
		return p
	}
	return System
}
