package store

import (
	"time"

	"github.com/tidings/tidings/internal/expr/condition"
	"github.com/tidings/tidings/internal/message"
)

// Filter selects log records. A zero field matches every record, and names are compared byte for byte.
// Every field except Text, To and Where is evaluated without reading the records that it excludes.
type Filter struct {
	Source, Event, Rule, Channel string
	Team                         string
	ChannelID                    int64
	Statuses                     []message.Status // any of them
	Ref                          string
	Contact                      string    // the records that are addressed to the contact, mention it, or are about it
	To                           string    // a recipient's address; see [message.LogRecord.HasRecipient]
	EventID                      string    // the records of an event and of its split parts
	Since, Until                 time.Time // inclusive bounds on the event's accept time, in milliseconds
	Text                         string    // a case-insensitive substring of the payload, title, content, ref or recipient

	Where        condition.List // conditions on the fields of the record's event
	HideFiltered bool           // excludes the filtered records that have [message.LogRecord.HasOtherMatch]
}

// IsZero reports whether f matches every record, apart from those that HideFiltered excludes.
func (f Filter) IsZero() bool {
	return !f.hasRouteField() && len(f.Statuses) == 0 && f.Ref == "" && f.Contact == "" && f.EventID == "" &&
		f.Since.IsZero() && f.Until.IsZero() && !f.RequiresScan()
}

// RequiresScan reports whether f has a field that is evaluated by reading each record that the other fields select.
func (f Filter) RequiresScan() bool { return f.Text != "" || f.To != "" || len(f.Where) > 0 }

func (f Filter) hasRouteField() bool {
	return f.Source != "" || f.Event != "" || f.Rule != "" || f.Channel != "" || f.ChannelID != 0 || f.Team != ""
}

// timeRange returns the range from f.Since to f.Until.
func (f Filter) timeRange() timeRange {
	covered := allTime
	if !f.Since.IsZero() {
		covered.from = f.Since.UnixMilli()
	}
	if !f.Until.IsZero() {
		covered.to = f.Until.UnixMilli() + 1
	}
	return covered.intersect(allTime)
}
