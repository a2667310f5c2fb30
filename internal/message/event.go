// Package message defines what stages pass to each other and what the message log stores.
// It does not depend on NATS, SQL or HTTP.
//
// These types are stored, in MessagePack. A field may be added; a key is never reused.
package message

import (
	"bytes"
	"time"

	"golang.org/x/text/encoding/htmlindex"
)

// BuiltinSource is the source of the events that Tidings emits about itself.
const BuiltinSource = "tidings"

// QueryContentType marks a payload that is the query of a request without a body. It is a form in every parse mode.
const QueryContentType = "application/x-www-form-urlencoded; origin=query"

// Event is one accepted request, or one part of a split one. The edge sets the raw fields, and parse the name and data.
type Event struct {
	ID     string    `msg:"i"`
	Source string    `msg:"s"` // the source's name when the event was accepted or parsed
	Time   time.Time `msg:"t"` // when it was accepted; every decision uses this time, so a redelivery gets the same result
	// SourceID identifies the source across renames. It is 0 for the built-in source, and in events stored before the field existed.
	SourceID int64 `msg:"si,omitempty"`
	// Team is the team of the source or, in an event of the built-in source, of what it reports.
	Team string `msg:"tm,omitempty"`
	// IsTeamOnly restricts the event to the rules of Team. It is set if a key with a team submitted or replayed the event.
	IsTeamOnly bool `msg:"tl,omitempty"`
	// Name is set by the edge when the caller chose it, and otherwise by parse.
	Name string `msg:"n,omitempty"`
	// DefaultName overrides the source's default event name. It is the subject of a followed message.
	DefaultName string `msg:"d,omitempty"`

	Payload     []byte `msg:"p,zerocopy"` // byte for byte, after any decompression
	ContentType string `msg:"c,omitempty"`
	// Headers holds, under lower-case names, just those that the source's settings read. Never a credential.
	Headers        map[string]string `msg:"h,omitempty"`
	IdempotencyKey string            `msg:"k,omitempty"`
	ReplayOf       string            `msg:"o,omitempty"`
	// IdempotencyWindow, if set, shortens the time for which IdempotencyKey makes a repeat a duplicate.
	IdempotencyWindow time.Duration `msg:"kw,omitempty"`

	// IsTrackedAlert marks a change of an alert that was posted to the Alertmanager API.
	// The edge absorbs the alert's refreshes, and emits its recovery when they stop.
	IsTrackedAlert bool `msg:"ta,omitempty"`
	// IsAlertUpdate marks a tracked alert of which only the annotations changed. Only rules with an incident take it.
	IsAlertUpdate bool `msg:"au,omitempty"`

	Revision uint64 `msg:"v,omitempty"` // of the catalog; stages wait for at least this one
	ReplyTo  string `msg:"r,omitempty"` // the subject on which the edge waits for the IngestResult
	Parts    int    `msg:"m,omitempty"` // how many events its body was split into, if it was
	// HasErasedParts marks a split body from which an erasure has removed items.
	HasErasedParts bool `msg:"ep,omitempty"`

	// Incident is set if the event is a notification that the incident stage made.
	Incident *IncidentRef `msg:"in,omitempty"`

	Note    string `msg:"nt,omitempty"` // from parse, for each of the event's records
	Charset string `msg:"e,omitempty"`  // empty for UTF-8
	// The fields are a JSON value. An event carries its body once, so they are
	// the range FieldsAt of Text where that is possible, and in Extracted otherwise.
	FieldsAt  Span   `msg:"a"`
	Extracted []byte `msg:"x,omitempty,zerocopy"`
}

// Text returns the payload as UTF-8 without a byte order mark.
func (e *Event) Text() []byte {
	text := e.Payload
	if e.Charset != "" {
		// Parse sets Charset only after decoding the payload with it.
		if encoding, err := htmlindex.Get(e.Charset); err == nil {
			text, _ = encoding.NewDecoder().Bytes(text)
		}
	}
	return bytes.TrimPrefix(text, []byte("\uFEFF"))
}

// Fields returns the event's fields as JSON, or nothing if it has none.
func (e *Event) Fields() []byte {
	if len(e.Extracted) > 0 || e.FieldsAt.End == 0 {
		return e.Extracted
	}
	return e.Text()[e.FieldsAt.Start:e.FieldsAt.End]
}

// ShareLimit returns this event's part of a limit that is perEvent for one event, and perBody for all
// the parts of a split body together. Otherwise splitting would multiply every limit.
func (e *Event) ShareLimit(perEvent, perBody int) int { return min(perEvent, perBody/max(e.Parts, 1)) }

// Origin returns e. Every item of the pipeline has this method.
func (e *Event) Origin() *Event { return e }
