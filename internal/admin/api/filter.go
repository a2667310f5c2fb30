package api

import (
	"net/url"
	"strings"

	"github.com/tidings/tidings/internal/message"
)

// Filter selects log records. An empty field matches every record.
type Filter struct {
	Source   string
	Event    string
	Statuses []message.Status // any of these
	Channel  string           // exact name
	Rule     string           // exact name
	Ref      string
	Contact  string // exact name
	To       string // exact address
	EventID  string
	Since    string // a time in RFC 3339, or a duration before now such as 2h
	Until    string // same format as Since
	Search   string // case-insensitive substring of payload, content, ref or recipient

	// Where has conditions on the event's fields, such as labels.instance=db-2. All must be true.
	Where []string
	// HideFiltered excludes the filtered records of rules whose conditions failed, if another rule took the event.
	// A bulk action requires a further field.
	HideFiltered bool
}

// Query returns f as query parameters.
func (f Filter) Query() url.Values {
	statuses := make([]string, len(f.Statuses))
	for i, status := range f.Statuses {
		statuses[i] = string(status)
	}
	query := newQuery(map[string]string{
		"source": f.Source, "event": f.Event, "status": strings.Join(statuses, ","), "channel": f.Channel, "rule": f.Rule,
		"ref": f.Ref, "contact": f.Contact, "to": f.To, "event_id": f.EventID, "since": f.Since, "until": f.Until, "q": f.Search,
	})
	for _, expression := range f.Where {
		query.Add("where", expression)
	}
	if f.HideFiltered {
		query.Set("hide_filtered", "true")
	}
	return query
}
