package optout

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/message"
)

// Finder is the read access to opt-outs. It reflects every opt-out that was confirmed before the call.
type Finder interface {
	// FindOptedOut returns those of subscriptions whose contact or address has opted out of the category.
	// A call with any subscription costs a round trip. An error is temporary.
	FindOptedOut(ctx context.Context, subscriptions ...Subscription) (map[Subscription]bool, error)
}

// FormatReason returns the reason of a record that an opt-out of category has silenced.
func FormatReason(category string) string {
	return fmt.Sprintf("the recipient opted out of category %q", category)
}

// GetSubscription returns the subscription that a delivery belongs to, if its Record.Category is set.
func GetSubscription(d *message.Delivery) Subscription {
	contactName := ""
	if d.Record.IsToContact {
		contactName = d.Record.Contact
	}
	return NewSubscription(d.Record.Category, contactName, d.ChannelType, d.Record.To)
}

// MarkDeliveries sets IsOptedOut on deliveries. It reads nothing unless one of them has a category.
func MarkDeliveries(ctx context.Context, finder Finder, deliveries ...*message.Delivery) error {
	var candidates []*message.Delivery
	var subscriptions []Subscription
	for _, d := range deliveries {
		if d.Record.Category != "" {
			candidates, subscriptions = append(candidates, d), append(subscriptions, GetSubscription(d))
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	optedOut, err := finder.FindOptedOut(ctx, subscriptions...)
	for i, d := range candidates {
		d.IsOptedOut = optedOut[subscriptions[i]]
	}
	return err
}

// Memory is a [Finder] for dry runs. The nil Memory is empty.
type Memory map[Subscription]bool

// Add opts a contact or an address out. c is the subscription's contact, or nil.
func (m Memory) Add(s Subscription, c *contact.Contact) {
	for _, identity := range listAllIdentities(s.Recipient, c) {
		m[formatMemoryKey(identity, s.Category)] = true
	}
}

// Remove reverts [Memory.Add].
func (m Memory) Remove(s Subscription, c *contact.Contact) {
	for _, identity := range listAllIdentities(s.Recipient, c) {
		delete(m, formatMemoryKey(identity, s.Category))
	}
}

// FindOptedOut implements [Finder].
func (m Memory) FindOptedOut(_ context.Context, subscriptions ...Subscription) (map[Subscription]bool, error) {
	optedOut := map[Subscription]bool{}
	for _, s := range subscriptions {
		optedOut[s] = slices.ContainsFunc(s.listIdentities(), func(identity Recipient) bool { return m[formatMemoryKey(identity, s.Category)] })
	}
	return optedOut, nil
}

func formatMemoryKey(identity Recipient, category string) Subscription {
	if identity.Address != "" {
		identity.Contact, identity.Address = "", normalizeAddress(identity.AddressKind, identity.Address)
	}
	return Subscription{Category: category, Recipient: identity}
}

// listAllIdentities returns what an opt-out by recipient applies to. c is its contact, or nil.
func listAllIdentities(recipient Recipient, c *contact.Contact) []Recipient {
	if c == nil {
		return recipient.listIdentities()
	}
	return append(recipient.listIdentities(), ListAddresses(c)...)
}
