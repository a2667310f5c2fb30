package recipient

import (
	"context"
	"fmt"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/optout"
)

// GetSubscription returns what a recipient can opt out of. There is nothing without a category,
// for a group, or for a channel's own device, whose address is a credential.
func (r *Route) GetSubscription(to *Recipient) (subscription optout.Subscription, exists bool) {
	if r.Rule.Category == "" || r.Channel.Type.RecipientMode != channels.Addressed || to.To == "" {
		return subscription, false
	}
	return optout.NewSubscription(r.Rule.Category, to.Name, r.Channel.Type.Name, to.To), true
}

// LoadOptOuts reads, with at most one lookup, which recipients of batch have opted out. Call it on the result of [LoadContacts].
func (c *Contacts) LoadOptOuts(ctx context.Context, snap *snapshot.Snapshot, finder optout.Finder, batch []*message.MatchedEvent, now time.Time) error {
	var subscriptions []optout.Subscription
	for _, m := range batch {
		for i := range m.Targets {
			if rule := snap.Rule(m.Targets[i].RuleID); rule == nil || rule.Category == "" {
				continue
			}
			if route, err := NewRoute(snap, fields.NewSet(&m.Event), &m.Targets[i]); err == nil {
				resolution, _ := route.Resolve(c, now, nil) // rendering reports the error
				subscriptions = route.appendSubscriptions(subscriptions, resolution.Recipients)
			}
		}
	}
	return c.findOptedOut(ctx, finder, subscriptions)
}

// LoadMemberOptOuts is [Contacts.LoadOptOuts] for one page of a broadcast.
func (c *Contacts) LoadMemberOptOuts(ctx context.Context, finder optout.Finder, route *Route, members []*contact.Contact) error {
	if route.Rule.Category == "" {
		return nil
	}
	recipients := make([]Recipient, len(members))
	for i, member := range members {
		recipients[i] = route.NewRecipient(member)
	}
	return c.findOptedOut(ctx, finder, route.appendSubscriptions(nil, recipients))
}

func (r *Route) appendSubscriptions(subscriptions []optout.Subscription, recipients []Recipient) []optout.Subscription {
	for i := range recipients {
		if subscription, exists := r.GetSubscription(&recipients[i]); exists {
			subscriptions = append(subscriptions, subscription)
		}
	}
	return subscriptions
}

func (c *Contacts) findOptedOut(ctx context.Context, finder optout.Finder, subscriptions []optout.Subscription) (err error) {
	if len(subscriptions) == 0 {
		return nil
	}
	if c.optedOut, err = finder.FindOptedOut(ctx, subscriptions...); err != nil {
		return fmt.Errorf("look up opt-outs: %w", err)
	}
	return nil
}

// IsOptedOut reports whether the subscription had ended when it was loaded. The send stage checks it again.
func (c *Contacts) IsOptedOut(subscription optout.Subscription) bool {
	return c != nil && c.optedOut[subscription]
}
