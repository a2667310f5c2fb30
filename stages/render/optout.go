package render

import (
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/delivery/recipient"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/optout"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// newUnsubscribeVariable returns .UnsubscribeURL, which is empty in a message that has no single recipient.
func (r *renderer) newUnsubscribeVariable(route *recipient.Route, to *recipient.Recipient) fields.Member {
	subscription, exists := route.GetSubscription(to)
	links := r.Snapshot.Links
	return fields.Member{Key: "UnsubscribeURL", Value: func() any {
		if !exists {
			return ""
		}
		return subscription.FormatURL(links)
	}}
}

// applyCategory gives a record its rule's category, and reports false if it has ended the record instead.
func (r *renderer) applyCategory(route *recipient.Route, to *recipient.Recipient, record *message.LogRecord) (isDeliverable bool) {
	subscription, exists := route.GetSubscription(to)
	record.Category = subscription.Category
	switch {
	case !exists:
		return true
	case r.contacts.IsOptedOut(subscription):
		r.Transition(&message.Delivery{Record: *record}, delivery.Change{Trigger: delivery.Silence, Reason: optout.FormatReason(record.Category)})
		r.result.Add(message.IngestResult{Outcome: message.Suppressed, Reason: message.ReasonSilenced})
		return false
	case r.Snapshot.Env.PublicURL == "":
		r.failRecord(*record, fielderror.Wrap("category", snapshot.ErrNoPublicURL))
		return false
	}
	return true
}
