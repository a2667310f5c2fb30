// Package errkind classifies the errors that a caller can correct, independently of any transport.
package errkind

import (
	"errors"
	"fmt"
)

// Kind is the class of an [Error].
type Kind int

// The error kinds.
const (
	KindUnknown   Kind = iota // not classified, such as a database or NATS failure
	KindInvalid               // the input is invalid
	KindNotFound              // the requested object does not exist
	KindConflict              // the current state does not allow the operation
	KindForbidden             // the caller lacks the permission
	KindStale                 // the caller's version of the object is not the current one
)

// Error attaches a Kind to an error without changing its message.
type Error struct {
	Kind Kind
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Invalid classifies err as [KindInvalid].
func Invalid(err error) error { return &Error{KindInvalid, err} }

// Conflict classifies err as [KindConflict].
func Conflict(err error) error { return &Error{KindConflict, err} }

// Forbidden classifies err as [KindForbidden].
func Forbidden(err error) error { return &Error{KindForbidden, err} }

// Stalef formats an error of [KindStale].
func Stalef(format string, args ...any) error { return &Error{KindStale, fmt.Errorf(format, args...)} }

// NotFoundf formats an error of [KindNotFound].
func NotFoundf(format string, args ...any) error {
	return &Error{KindNotFound, fmt.Errorf(format, args...)}
}

// Of returns the kind of the first [Error] in err's tree, or [KindUnknown].
func Of(err error) Kind {
	if classified, ok := errors.AsType[*Error](err); ok {
		return classified.Kind
	}
	return KindUnknown
}
