package channels

import (
	"fmt"
	"time"
)

// Class is the category of a failure, which determines whether and when the delivery is retried.
type Class uint8

// The failure classes.
const (
	Temporary    Class = iota // retried; counts as an attempt
	Permanent                 // not retried
	Throttled                 // retried after Wait; does not count as an attempt
	NoSubscriber              // no subscriber is connected; retried after Wait without recording an attempt
	Declined                  // the receiver declined the message; the log record becomes "ignored"
)

// Failure is a classified error. Any other error from a sender counts as Temporary.
type Failure struct {
	Class Class
	Wait  time.Duration
	Err   error
	// Rejected holds the possible causes of a Permanent failure. The message is sent again without each of them in turn.
	Rejected Decoration
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// ResponseError is an error message that quotes a provider's response. It has the size limit of a response.
type ResponseError string

func (e ResponseError) Error() string { return string(e) }

// NewRejection returns the entry of a provider's error table for a permanent failure that causes may have produced.
func NewRejection(causes Decoration) Failure { return Failure{Class: Permanent, Rejected: causes} }

// Permanentf returns a failure that is not retried.
func Permanentf(format string, args ...any) error {
	return &Failure{Class: Permanent, Err: fmt.Errorf(format, args...)}
}

// Temporaryf returns a failure that is retried.
func Temporaryf(format string, args ...any) error {
	return &Failure{Class: Temporary, Err: fmt.Errorf(format, args...)}
}

// Throttledf returns a rate limit failure that delays the next attempt by wait.
func Throttledf(wait time.Duration, format string, args ...any) error {
	return &Failure{Class: Throttled, Wait: wait, Err: fmt.Errorf(format, args...)}
}
