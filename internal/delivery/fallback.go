package delivery

import (
	"slices"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
)

// FindFallback returns the enabled channel that takes over if d fails, or nil.
func FindFallback(snap *snapshot.Snapshot, d *message.Delivery) *snapshot.Channel {
	channel := snap.Channel(d.Record.ChannelID)
	if d.IsFallback || channel == nil || channel.Fallback == "" {
		return nil
	}
	if fallback := snap.ChannelNamed(channel.Fallback); fallback != nil && fallback.Enabled && !IsRecoveryCall(&d.Event, fallback) {
		return fallback
	}
	return nil
}

// IsRecoveryCall reports whether sending event to channel would phone somebody only to say that an incident has resolved.
func IsRecoveryCall(event *message.Event, channel *snapshot.Channel) bool {
	return event.Incident != nil && event.Incident.Status == message.Resolved && channel.Type.IsVoiceCall
}

// fallBack queues the message of a failed delivery on its channel's fallback, once per recipient, and returns the first that waits.
func (m Machine) fallBack(d *message.Delivery) (first *message.Delivery) {
	fallback := FindFallback(m.Snapshot, d)
	if fallback == nil {
		return nil
	}
	newDelivery := func(to Redirection) *message.Delivery {
		record := Redirect(d.Record, fallback, to, "fallback for "+d.Record.ID, m.Now)
		record.Category = ResolveCategory(m.Snapshot, &record, fallback)
		return &message.Delivery{
			Event: d.Event, Record: record,
			ChannelType: fallback.Type.Name, ReadyAt: m.Now, IsFallback: true, IsSummary: d.IsSummary,
			DedupeKey: d.DedupeKey, Priority: d.Priority, TracksState: d.TracksState, ObeysQuietHours: d.ObeysQuietHours,
		}
	}
	redirections := ListRedirections(m.Snapshot, d, fallback)
	if len(redirections) == 0 {
		redirections = []Redirection{{Problem: "the recipient has no address for a channel of type " + fallback.Type.Name}}
	}
	for _, to := range redirections {
		replacement := newDelivery(to)
		if to.Problem != "" {
			if to.Contact == "" {
				replacement.Record.To = d.Record.To
			}
			m.Transition(replacement, Change{Trigger: Abandon, Reason: replacement.Record.Note + ": " + to.Problem})
			continue
		}
		if slices.Contains(d.ReachedOnFallback, to.To) {
			m.Transition(replacement, Change{Trigger: Filter, Reason: replacement.Record.Note + ": the rule sends its own message to this channel and recipient"})
			continue
		}
		replacement.Replaces = new(d.Record)
		replacement.Replaces.Content = message.Content{} // the same as the replacement's
		if m.Transition(replacement, Change{Trigger: Accept, Reason: replacement.Record.Note}) != nil && first == nil {
			first = replacement
		}
	}
	if first != nil && !d.Record.IsRedriving() {
		first.Releases, first.Record.KeyRelease = d.Releases, d.Record.KeyRelease
	}
	return first
}

// markReplaced notes on the failed record that d, its fallback, was delivered, and stops that record's redrive.
func (m Machine) markReplaced(d *message.Delivery) {
	replaced := &message.Delivery{
		Event: d.Event, Record: *d.Replaces, DedupeKey: d.DedupeKey, TracksState: d.TracksState, Location: message.Elsewhere,
	}
	replaced.Record.Content, replaced.Record.ReplacedBy = d.Record.Content, d.Record.ID
	change := Change{Trigger: Abandon, Reason: AppendLastReason("delivered by its fallback as record "+d.Record.ID, &replaced.Record)}
	if replaced.Record.IsRedriving() {
		change.Trigger = EndRedrive
	}
	m.Transition(replaced, change)
	m.markDelivered(replaced) // so that its channel does not get an earlier state when it recovers
}
