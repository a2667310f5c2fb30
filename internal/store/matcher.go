package store

import (
	"slices"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/link"
	"github.com/tidings/tidings/internal/platform/text"
)

// Matcher evaluates a filter on events and records in memory. It is not safe for concurrent use.
type Matcher struct {
	filter Filter
	within timeRange
	finder *text.Finder // of filter.Text
}

// EventMatch is the part of a filter's result that depends on the event, and so is the same for all its records.
// The zero value stands for an event that is not available.
type EventMatch struct {
	HasText    bool // the payload contains Filter.Text
	MeetsWhere bool
}

// NewMatcher returns a matcher for f.
func NewMatcher(f Filter) *Matcher {
	return &Matcher{filter: f, within: f.timeRange(), finder: text.NewFinder(f.Text)}
}

// MatchEvent evaluates Text and Where on event, which may be nil.
func (m *Matcher) MatchEvent(event *message.Event) EventMatch {
	if event == nil {
		return EventMatch{}
	}
	return EventMatch{
		HasText:    m.filter.Text != "" && m.finder.Match(event.Text()),
		MeetsWhere: len(m.filter.Where) > 0 && m.filter.Where.Matches(fields.NewSet(event)),
	}
}

// MatchRecord reports whether the filter matches record. event is the result of [Matcher.MatchEvent] for the record's event.
func (m *Matcher) MatchRecord(record *message.LogRecord, event EventMatch) bool {
	f := &m.filter
	return (len(f.Where) == 0 || event.MeetsWhere) && m.matchFields(record) &&
		(f.Text == "" || event.HasText || m.containsText(record))
}

// filterVisitor returns visit restricted to the matching records. A record may have changed since its ID was selected.
func (m *Matcher) filterVisitor(visit func(*RecordWithEvent) error) func(*RecordWithEvent) error {
	return func(stored *RecordWithEvent) error {
		if !m.MatchRecord(&stored.Record, m.MatchEvent(stored.Event)) {
			return nil
		}
		return visit(stored)
	}
}

// matchFields evaluates every field of the filter except Text and Where.
func (m *Matcher) matchFields(record *message.LogRecord) bool {
	f := &m.filter
	return matchesOptional(f.Team, record.Team) &&
		matchesOptional(f.Source, record.Source) && matchesOptional(f.Event, record.Event) && matchesOptional(f.Rule, record.Rule) &&
		matchesOptional(f.Channel, record.Channel) && matchesOptional(f.ChannelID, record.ChannelID) && matchesOptional(f.Ref, record.Ref) &&
		(matchesOptional(f.EventID, record.EventID) || f.EventID == message.RootID(record.EventID)) &&
		(f.Contact == "" || record.HasContact(f.Contact)) && (f.To == "" || record.HasRecipient(f.To)) &&
		(len(f.Statuses) == 0 || slices.Contains(f.Statuses, record.Status)) &&
		(!f.HideFiltered || record.Status != message.Filtered || !record.HasOtherMatch) &&
		(m.within == allTime || m.isInTimeRange(record.ID))
}

func matchesOptional[T comparable](expected, value T) bool {
	var unset T
	return expected == unset || expected == value
}

func (m *Matcher) isInTimeRange(id string) bool {
	at, _ := parseIDTime(id)
	return m.within.contains(timeRange{at, at + 1})
}

func (m *Matcher) containsText(record *message.LogRecord) bool {
	for _, field := range []string{record.Ref, record.To, record.Content.Title, record.Content.Text} {
		if m.finder.MatchString(link.RemoveTokens(field)) {
			return true
		}
	}
	return false
}
