package delivery

import (
	"context"
	"fmt"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/message"
)

// UpdateAddresses gives each delivery to a contact the address that the contact has now, or else a CancelReason.
// After a long delay, the stored address may belong to someone else.
func UpdateAddresses(ctx context.Context, snap *snapshot.Snapshot, directory contact.Directory, deliveries []*message.Delivery) error {
	var addressed []*message.Delivery
	var names []string
	for _, d := range deliveries {
		channel := snap.Channel(d.Record.ChannelID)
		if channel == nil || !d.Record.IsToContact || len(d.Contacts) == 0 || d.CancelReason != "" {
			continue
		}
		// A fallback may use the failed channel's address, which the contact does not list for this one.
		if restoreContact(d.Contacts[0]).FindAddress(channel.Type) == d.Record.To {
			addressed, names = append(addressed, d), append(names, d.Record.Contact)
		}
	}
	if len(names) == 0 {
		return nil
	}
	contacts, err := directory.Lookup(ctx, names...)
	if err != nil {
		return err
	}
	for _, d := range addressed {
		current := contacts[d.Record.Contact]
		if current == nil {
			d.CancelReason = fmt.Sprintf("contact %q was deleted or renamed while the message waited", d.Record.Contact)
		} else if address := current.FindAddress(snap.Channel(d.Record.ChannelID).Type); address == "" {
			d.CancelReason = fmt.Sprintf("contact %q no longer has an address for this channel", d.Record.Contact)
		} else {
			d.Record.To, d.Contacts = address, CopyAddresses(current)
		}
	}
	return nil
}
