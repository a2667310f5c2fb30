package message

import "slices"

// Outcome classifies an IngestResult. If an event has several, the greatest is reported.
type Outcome uint8

// The outcomes, in ascending precedence.
const (
	NoRule       Outcome = iota
	Suppressed           // see IngestResult.Reason
	NoChannel            // a rule matched, but has no enabled channel
	Overloaded           // the channel's queue is full
	RenderFailed         // see IngestResult.Errors
	Accepted             // deliveries are stored
	ParseFailed          // see IngestResult.Errors
)

// The reasons that a sender is given for a Suppressed event. Its log records have the details.
const (
	ReasonCondition      = "condition not met"
	ReasonDuplicate      = "duplicate"
	ReasonCap            = "cap reached"
	ReasonSilenced       = "silenced"
	ReasonEmpty          = "empty message"
	ReasonNoRecipient    = "no recipient"
	ReasonAlarmNotSent   = "alert not sent"
	ReasonDelayCancelled = "delay cancelled"
	ReasonNotFiring      = "alert not firing"
)

// IngestResult is the pipeline's reply to the sender of an event.
type IngestResult struct {
	EventID string `msg:"i,omitempty"` // the root ID, which the sender was given
	Parts   int    `msg:"m,omitempty"` // how many results a split event gets

	Outcome     Outcome  `msg:"o"`
	Reason      string   `msg:"r,omitempty"`
	DuplicateOf string   `msg:"d,omitempty"`
	Channels    []string `msg:"c,omitempty"`
	Errors      []string `msg:"e,omitempty"`
}

// maxResultErrors keeps a response small when many records fail. The log has them all.
const maxResultErrors = 10

// Add merges the result of another rule, channel or part into r.
func (r *IngestResult) Add(other IngestResult) {
	// A failed condition is the least informative reason: most events fail some rule's.
	if other.Outcome > r.Outcome || other.Outcome == r.Outcome && r.Reason == ReasonCondition {
		r.Outcome, r.Reason, r.DuplicateOf = other.Outcome, other.Reason, other.DuplicateOf
	}
	for _, channel := range other.Channels {
		if !slices.Contains(r.Channels, channel) {
			r.Channels = append(r.Channels, channel)
		}
	}
	for _, errorText := range other.Errors {
		if len(r.Errors) < maxResultErrors && !slices.Contains(r.Errors, errorText) {
			r.Errors = append(r.Errors, errorText)
		}
	}
}
