package snapshot

import (
	"cmp"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/message"
)

// Request is the input of [Snapshot.NewEvent], independent of the transport.
type Request struct {
	ID   string // of the new event
	Time time.Time
	Body []byte
	// Header returns the value of a header, given its lower-case name. It is nil if there are no headers.
	Header func(name string) string

	Name           string // the event name, if the sender set one
	DefaultName    string // overrides the source's default_event
	ContentType    string // overrides the Content-Type header
	IdempotencyKey string // overrides the Idempotency-Key header
	ReplayOf       string // the ID of the event that is replayed
	Team           string // overrides the source's team
	IsTeamOnly     bool   // see [message.Event.IsTeamOnly]
}

// NewEvent builds the unparsed event for a request to source. It copies only the headers in source.Headers,
// so no credential is stored. The idempotency key is the first that is set of request.IdempotencyKey,
// the Idempotency-Key header and the preset's delivery ID. A replay has none.
func (s *Snapshot) NewEvent(source *Source, request Request) *message.Event {
	header := request.Header
	if header == nil {
		header = func(string) string { return "" }
	}
	event := &message.Event{
		ID: request.ID, Time: request.Time, Source: source.Name, SourceID: source.ID, Team: cmp.Or(request.Team, source.Team), IsTeamOnly: request.IsTeamOnly, Revision: s.Revision,
		Name: request.Name, DefaultName: request.DefaultName, ReplayOf: request.ReplayOf,
		Payload: request.Body, ContentType: cmp.Or(request.ContentType, header("content-type")),
	}
	if request.ReplayOf == "" {
		event.IdempotencyKey = cmp.Or(request.IdempotencyKey, header("idempotency-key"))
		if event.IdempotencyKey == "" && source.SenderPreset != nil {
			event.IdempotencyKey = source.SenderPreset.DeliveryID(header, request.Body)
			event.IdempotencyWindow = source.SenderPreset.RetryPeriod
		}
	}
	for _, name := range source.Headers {
		if value := header(name); value != "" {
			if event.Headers == nil {
				event.Headers = map[string]string{}
			}
			event.Headers[name] = value
		}
	}
	return event
}

// FindSource returns the source of event, even if it was renamed since.
// If it was deleted, the result is the source that has its name now, or nil.
func (s *Snapshot) FindSource(event *message.Event) *Source {
	var source *Source
	if event.SourceID != 0 {
		source = s.SourceByID(event.SourceID)
	} else {
		source = s.legacySources.get(event.Source)
	}
	if source == nil {
		return s.Source(event.Source)
	}
	return source
}

// ResolveSourceName returns the name by which rules and silences now refer to the source of event.
func (s *Snapshot) ResolveSourceName(event *message.Event) string {
	if source := s.FindSource(event); source != nil {
		return source.Name
	}
	return event.Source
}

// ResolveKeyScope returns the [Source.KeyScope] of the source of event.
func (s *Snapshot) ResolveKeyScope(event *message.Event) string {
	if source := s.FindSource(event); source != nil {
		return source.KeyScope
	}
	return event.Source
}

// NewHeaderFunc returns a [Request.Header] that looks names up in headers, ignoring case.
func NewHeaderFunc[V ~string](headers map[string]V) func(name string) string {
	return func(name string) string {
		for key, value := range headers {
			if strings.EqualFold(key, name) {
				return string(value)
			}
		}
		return ""
	}
}
