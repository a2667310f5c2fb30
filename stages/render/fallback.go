package render

import (
	"slices"
	"strings"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/delivery/recipient"
	"github.com/tidings/tidings/internal/message"
)

// deferredDelivery is accepted after all targets are rendered, because a full queue makes it fail over at once.
type deferredDelivery struct {
	*message.Delivery
	accept delivery.Change
}

// includesFallback reports whether one of targets has the fallback of another's channel.
func includesFallback(snap *snapshot.Snapshot, targets []message.Target) bool {
	return len(targets) > 1 && slices.ContainsFunc(targets, func(target message.Target) bool {
		channel := snap.Channel(target.ChannelID)
		if channel == nil || channel.Fallback == "" {
			return false
		}
		fallback := snap.ChannelNamed(channel.Fallback)
		return fallback != nil && slices.ContainsFunc(targets, func(other message.Target) bool { return other.ChannelID == fallback.ID })
	})
}

// acceptDeferred sets ReachedOnFallback in the deferred deliveries, and accepts them.
func (r *renderer) acceptDeferred() {
	type destination struct {
		ruleID, channelID int64
		to                string
	}
	isReached := map[destination]bool{}
	for _, d := range r.deferred {
		recipients := []string{d.Record.To}
		if r.Snapshot.Channel(d.Record.ChannelID).Type.RecipientMode != channels.Addressed {
			recipients = append(strings.Split(d.Record.To, ","), "") // those that it mentions, and the group
		}
		for _, to := range recipients {
			isReached[destination{d.Record.RuleID, d.Record.ChannelID, to}] = true
		}
	}
	for _, d := range r.deferred {
		if fallback := delivery.FindFallback(r.Snapshot, d.Delivery); fallback != nil {
			for _, redirection := range delivery.ListRedirections(r.Snapshot, d.Delivery, fallback) {
				to := redirection.To
				if redirection.Contact == "" && fallback.Type.RecipientMode != channels.Addressed {
					to = "" // a message for the group, whoever it mentions
				}
				if isReached[destination{d.Record.RuleID, fallback.ID, to}] {
					d.ReachedOnFallback = append(d.ReachedOnFallback, redirection.To)
				}
			}
		}
		r.acceptDelivery(d.Delivery, d.accept)
	}
}

// markBroadcastFallback sets ReachedOnFallback if the rule has the same "to" for the fallback, whose own broadcast then has d's contact.
func (r *renderer) markBroadcastFallback(route *recipient.Route, d *message.Delivery) {
	fallback := delivery.FindFallback(r.Snapshot, d)
	if fallback == nil || route.Target.Override != nil {
		return
	}
	if entry := route.Rule.FindChannel(fallback.Name); entry != nil && entry.Enabled && entry.To.Source() == route.Entry.To.Source() {
		for _, redirection := range delivery.ListRedirections(r.Snapshot, d, fallback) {
			d.ReachedOnFallback = append(d.ReachedOnFallback, redirection.To)
		}
	}
}
