// Package api defines the admin API's wire types, its Go client and its OpenAPI document.
// Catalog objects are encoded as the types of package catalog.
package api

import (
	"errors"
	"net/http"

	"github.com/tidings/tidings/internal/access"
)

// Prefix is the path prefix of every endpoint except /healthz, /readyz and /metrics.
const Prefix = "/api/v1"

// The default and maximum of the page_size parameter.
const (
	DefaultPageSize = 20
	MaxPageSize     = 500
)

// Page is one page of a list.
type Page[T any] struct {
	Data     []T `json:"data"`
	Total    int `json:"total"` // across all pages
	Page     int `json:"page"`  // 1-based
	PageSize int `json:"page_size"`
	// IsTotalLowerBound reports that a search of the message log stopped counting. Total then exceeds the end of the page.
	IsTotalLowerBound bool `json:"total_is_lower_bound,omitzero"`
}

// Error is the body of every error response.
type Error struct {
	Status  int    `json:"-"`     // HTTP status code
	Code    string `json:"error"` // stable, machine-readable error code
	Message string `json:"message"`
	// Field is the path of the invalid field or parameter, such as caps[0].limit, config.url or,
	// in a catalog document, rules[3].event. Message then begins with that path and a colon.
	Field string `json:"field,omitempty"`
	// Line is the first invalid line of an imported file. Message then lists the invalid lines instead.
	Line int `json:"line,omitzero"`
}

func (e *Error) Error() string { return e.Message }

// FieldPath returns Field, for packages that cannot import this one.
func (e *Error) FieldPath() string { return e.Field }

// StatusOf returns the HTTP status code of an [*Error], or 0 for any other error.
func StatusOf(err error) int {
	if apiErr, ok := errors.AsType[*Error](err); ok {
		return apiErr.Status
	}
	return 0
}

// IsNotFound reports whether err is a 404 response.
func IsNotFound(err error) bool { return StatusOf(err) == http.StatusNotFound }

// Role is the permission level of an API key.
type Role = access.Role

// The roles.
const (
	Viewer    = access.Viewer
	Responder = access.Responder
	Editor    = access.Editor
	Admin     = access.Admin
)

// Identity is the response of GET /whoami.
type Identity struct {
	Name     string `json:"name"` // of the API key
	Role     Role   `json:"role"`
	Team     string `json:"team,omitempty"`
	Version  string `json:"version"`  // of the server
	Timezone string `json:"timezone"` // used by templates, daily caps and quiet hours; the system zone is an offset such as UTC+08:00
}
