// Package fielderror attaches the path of an invalid field to a validation error.
package fielderror

import (
	"errors"
	"strings"
)

// Error is a validation error for the field at a path such as caps[0].limit or config.url.
type Error struct {
	Field string
	Err   error
}

func (e *Error) Error() string { return e.Field + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Wrap returns err as an [*Error] for the field at path, or nil if err is nil.
// If err already has a field path, path becomes its prefix.
func Wrap(path string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*Error](err); ok {
		return &Error{Field: JoinPath(path, inner.Field), Err: inner.Err}
	}
	return &Error{Field: path, Err: err}
}

// JoinPath appends field, which is a name or an index such as [0], to path.
func JoinPath(path, field string) string {
	if path == "" || field == "" || strings.HasPrefix(field, "[") {
		return path + field
	}
	return path + "." + field
}
