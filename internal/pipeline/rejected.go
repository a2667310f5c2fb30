package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/message"
)

// rejectedEntryBytes is the size to which a rejected journal entry is truncated.
const rejectedEntryBytes = 16 << 10

// storeOrFailItems is storeChecked, except that an item that NATS rejects fails alone. That happens if a
// limit of the server or of a stream is lower than at startup. The other items may then be stored twice.
func (p *Publisher) storeOrFailItems(ctx context.Context, out *message.Outbox) error {
	if err := p.storeChecked(ctx, out); !errors.Is(err, bus.ErrRejected) {
		return err
	}
	remaining, failures := *out, new(message.Outbox)
	failItem := func(item Item, cause error) { failEvent(failures, item, cause) }
	failDelivery := func(item Item, cause error) {
		d := item.(*message.Delivery)
		delivery.Machine{Outbox: failures, Now: time.Now()}.Transition(d, delivery.Change{Trigger: delivery.Abandon, Reason: cause.Error()})
		for i := range d.Releases {
			failures.Releases = append(failures.Releases, &d.Releases[i])
		}
	}
	truncateEntry := func(item Item, _ error) {
		entry := item.(*message.JournalEntry)
		entry.Truncate(rejectedEntryBytes)
		failures.Journal = append(failures.Journal, entry)
	}
	getJournal := func(o *message.Outbox) *[]*message.JournalEntry { return &o.Journal }
	err := errors.Join(
		p.storeSingly(ctx, &remaining, func(o *message.Outbox) *[]*message.Event { return &o.Raw }, failItem),
		p.storeSingly(ctx, &remaining, func(o *message.Outbox) *[]*message.Event { return &o.Parsed }, failItem),
		p.storeSingly(ctx, &remaining, func(o *message.Outbox) *[]*message.MatchedEvent { return &o.Matched }, failItem),
		p.storeSingly(ctx, &remaining, func(o *message.Outbox) *[]*message.IncidentInput { return &o.Incidents }, failItem),
		p.storeSingly(ctx, &remaining, func(o *message.Outbox) *[]*message.Broadcast { return &o.Broadcasts }, failItem),
		p.storeSingly(ctx, &remaining, func(o *message.Outbox) *[]*message.Delivery { return &o.FastPath }, failDelivery),
		p.storeSingly(ctx, &remaining, func(o *message.Outbox) *[]*message.Delivery { return &o.Queued }, failDelivery),
		p.storeSingly(ctx, &remaining, func(o *message.Outbox) *[]*message.Delivery { return &o.Scheduled }, failDelivery),
		p.storeSingly(ctx, &remaining, func(o *message.Outbox) *[]*message.Delivery { return &o.Retries }, failDelivery),
		p.storeSingly(ctx, &remaining, getJournal, truncateEntry),
		p.storeSingly(ctx, failures, getJournal, truncateEntry),
		p.storeSingly(ctx, failures, getJournal, func(Item, error) {}), // truncated and still rejected: only logged
	)
	if err != nil {
		return err
	}
	return errors.Join(p.storeChecked(ctx, failures), p.storeChecked(ctx, &remaining))
}

// storeSingly takes the list that getList selects from out, stores each item on its own, and passes the rejected ones to fail.
func (p *Publisher) storeSingly[T Item](ctx context.Context, out *message.Outbox, getList func(*message.Outbox) *[]T, fail func(Item, error)) error {
	items := *getList(out)
	*getList(out) = nil
	for _, item := range items {
		var single message.Outbox
		*getList(&single) = []T{item}
		err := p.storeChecked(ctx, &single)
		if errors.Is(err, bus.ErrRejected) {
			p.log.Error("NATS rejected an item; the other items continue", "item_bytes", item.Msgsize(), "error", err)
			fail(item, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}
