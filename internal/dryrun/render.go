package dryrun

import (
	"context"

	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/delivery/recipient"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/optout"
	"github.com/tidings/tidings/stages/render"
)

// renderEvent loads the contacts and opt-outs of m and renders it. It expands each broadcast to at most maxMembers, or else completely if that is 0.
func renderEvent(ctx context.Context, machine delivery.Machine, directory contact.Directory, optOuts optout.Finder, m *message.MatchedEvent, maxMembers int) error {
	contacts, err := recipient.LoadContacts(ctx, machine.Snapshot, directory, []*message.MatchedEvent{m}, machine.Now)
	if err != nil {
		return err
	}
	if err := contacts.LoadOptOuts(ctx, machine.Snapshot, optOuts, []*message.MatchedEvent{m}, machine.Now); err != nil {
		return err
	}
	render.RenderEvent(machine, contacts, m)
	out := machine.Outbox
	for _, b := range out.Broadcasts {
		for b.PageSize = maxMembers; b != nil && (maxMembers == 0 || b.RecipientCount == 0); {
			machine.Outbox = new(message.Outbox)
			page, err := render.PageRenderer{Contacts: directory, OptOuts: optOuts}.RenderPage(ctx, machine, b)
			if err != nil {
				return err
			}
			out.Journal, out.Queued = append(out.Journal, machine.Outbox.Journal...), append(out.Queued, machine.Outbox.Queued...)
			out.Scheduled, b = append(out.Scheduled, machine.Outbox.Scheduled...), page.Next
		}
	}
	out.Broadcasts = nil
	return nil
}
