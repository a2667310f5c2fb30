package render

import (
	"context"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/delivery/queue"
	"github.com/tidings/tidings/internal/delivery/recipient"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/optout"
	"github.com/tidings/tidings/internal/pipeline"
)

// Stage holds the dependencies of the render stage.
type Stage struct {
	Runner    *pipeline.Runner
	Input     *bus.FrameStream[*message.MatchedEvent]
	Capacity  *pipeline.Capacity
	Scheduled *queue.Scheduled
	Contacts  contact.Directory
	OptOuts   optout.Finder
	Now       func() time.Time
}

// Run renders matched events until ctx ends.
func (s Stage) Run(ctx context.Context) error {
	return s.Runner.Run(ctx, pipeline.Stage[*message.MatchedEvent]{Name: "render", Input: s.Input, Handle: s.handleBatch, IsolatesSources: true})
}

func (s Stage) handleBatch(ctx context.Context, snap *snapshot.Snapshot, batch []*message.MatchedEvent, out *message.Outbox) error {
	machine := delivery.Machine{Snapshot: snap, Outbox: out, Now: s.Now(), Admit: s.Capacity.Admit}
	contacts, err := recipient.LoadContacts(ctx, snap, s.Contacts, batch, machine.Now)
	if err != nil {
		return err
	}
	if err := contacts.LoadOptOuts(ctx, snap, s.OptOuts, batch, machine.Now); err != nil {
		return err
	}
	for m := range out.UntilFull(batch) {
		var scheduled []*message.Delivery
		for _, key := range listRecoveredKeys(m) {
			found, err := s.Scheduled.FindByDedupeKey(ctx, key)
			if err != nil {
				return err
			}
			scheduled = append(scheduled, found...)
		}
		CancelRecoveredAlarms(machine, m, scheduled)
		RenderEvent(machine, contacts, m)
		for _, cancellation := range m.DelayCancellations { // after RenderEvent, because one may be for m's own deliveries
			found, err := s.Scheduled.FindByDelayID(ctx, cancellation.DelayID())
			if err != nil {
				return err
			}
			CancelDelay(machine, cancellation, found)
		}
	}
	return nil
}
