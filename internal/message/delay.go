package message

import (
	"strings"
	"time"
)

// DelayKeyPrefix starts the stored key of a delay. That key is the DedupeKey of the delay's targets
// and deliveries, so it is released in the same way. A rule cannot have both kinds of key.
const DelayKeyPrefix = "l"

// MaxBacklogWait is how long after its due time a delayed delivery waits for earlier events, which may cancel it.
// The limit keeps a stage that has stopped from withholding it indefinitely.
const MaxBacklogWait = time.Hour

// DelayCancellation tells render that a cancel event or a restart ended a delay.
type DelayCancellation struct {
	Key     string    `msg:"k"`
	EventID string    `msg:"e"` // of the event that started the delay
	DueAt   time.Time `msg:"d"`
	Reason  string    `msg:"w"` // for the records of the delay's deliveries
	// RecordID identifies the cancel event's own record in MatchedEvent.Decisions. It is empty for a restart, and after DueAt.
	RecordID string `msg:"i,omitempty"`
}

// DelayID returns the [Delivery.DelayID] of the deliveries that c cancels.
func (c *DelayCancellation) DelayID() string { return Hash(c.Key, c.EventID) }

// DelayID identifies the deliveries that one event scheduled under one delay key. It is "" if d has no delay key.
func (d *Delivery) DelayID() string {
	if !strings.HasPrefix(d.DedupeKey, DelayKeyPrefix) {
		return ""
	}
	return Hash(d.DedupeKey, d.Event.ID)
}
