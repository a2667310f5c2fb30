package delivery

import (
	"cmp"
	"strconv"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
)

// defaultStateTTL is how long a delivered state is kept for a channel without max_age.
const defaultStateTTL = 30 * units.Day

// FormatStateKey identifies the successive states that d's channel and recipient get for its dedupe key or incident. It is "" unless d.TracksState.
func FormatStateKey(snap *snapshot.Snapshot, d *message.Delivery) string {
	channel := snap.Channel(d.Record.ChannelID)
	if !d.TracksState || channel == nil {
		return ""
	}
	recipient := d.Record.To
	if channel.Type.RecipientMode != channels.Addressed {
		recipient = "" // the same group reads it, whoever is mentioned
	}
	subject := d.DedupeKey
	if d.Event.Incident != nil {
		subject = d.Event.Incident.ID
	}
	return message.Hash(subject, strconv.FormatInt(channel.ID, 10), recipient)
}

// SupersedeEarlierStates stops the waiting deliveries that would tell the channel and recipient of d an earlier state.
func (m Machine) SupersedeEarlierStates(d *message.Delivery) {
	for _, state := range d.ListStates() {
		if key := FormatStateKey(m.Snapshot, state); key != "" {
			// After max_age, every earlier delivery has expired.
			ttl := cmp.Or(m.Snapshot.Channel(d.Record.ChannelID).MaxAge, defaultStateTTL) + time.Hour
			m.Outbox.DeliveredStates = append(m.Outbox.DeliveredStates, message.DeliveredState{Key: key, EventTime: state.Event.Time, TTL: ttl})
		}
	}
}

func (m Machine) markDelivered(d *message.Delivery) {
	m.SupersedeEarlierStates(d)
	if d.Replaces != nil {
		m.markReplaced(d)
	}
}

// rescheduleMembers returns the members of a superseded summary to the schedule stage,
// which cancels the superseded ones and summarizes the others. Each keeps its keys.
func (m Machine) rescheduleMembers(summary *message.Delivery) {
	for _, member := range summary.Members {
		m.Transition(member, Change{Trigger: Postpone, Route: message.ToSchedule, NextAttemptAt: m.Now, Reason: "its digest is rebuilt"})
	}
}
