package report

import (
	"time"

	"github.com/tidings/tidings/internal/message"
)

// EventPage is one page of events, newest first. It has a cursor and no total, because the log counts only records.
type EventPage struct {
	Data       []EventSummary `json:"data"`
	NextBefore string         `json:"next_before,omitempty"` // the before parameter of the next page, if there is one
}

// EventSummary describes an event as its sender posted it, by the log records that a filter selected.
type EventSummary struct {
	ID        string                 `json:"id"`
	Source    string                 `json:"source"`
	Event     string                 `json:"event"`           // of the first part, if the body was split
	Alert     string                 `json:"alert,omitempty"` // likewise
	PartCount int                    `json:"part_count"`      // 0 if the body was not split
	Statuses  map[message.Status]int `json:"statuses"`        // record counts
	ReplayOf  string                 `json:"replay_of,omitempty"`
	CreatedAt time.Time              `json:"created_at"`
}
