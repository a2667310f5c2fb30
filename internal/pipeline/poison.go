package pipeline

import (
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/message"
)

// A poison item is one that panics its stage or that no NATS message can hold. It becomes
// a failed log record, because retrying it would stop the stage.

// RecoverPanic runs work and returns its panic as an error. Otherwise one
// event could end the process, be redelivered, and end it again.
func RecoverPanic(log *slog.Logger, stage string, work func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error in %s: %v", stage, cause)
			log.Error("recovered from a panic", "error", err, "stack", string(debug.Stack()))
		}
	}()
	work()
	return nil
}

// failOversized leaves only items in out that NATS can store. Capacity.Admit has already checked the deliveries.
func (p *Publisher) failOversized(out *message.Outbox) {
	out.Parsed, out.Matched = p.removeOversized(out, out.Parsed), p.removeOversized(out, out.Matched)
	out.Incidents = p.removeOversized(out, out.Incidents)
	out.Broadcasts = p.removeOversized(out, out.Broadcasts)
	for _, entry := range out.Journal {
		entry.Truncate(p.topology.maxItemBytes)
	}
}

func (p *Publisher) removeOversized[T Item](out *message.Outbox, items []T) []T {
	return slices.DeleteFunc(items, func(item T) bool {
		err := p.topology.checkItemSize(item.Msgsize())
		if err != nil {
			failEvent(out, item, err)
		}
		return err != nil
	})
}

// failEvent completes the event of a poison item with a failed record.
func failEvent(out *message.Outbox, item Item, cause error) {
	if item.Origin() == nil {
		return
	}
	event := *item.Origin()
	event.Extracted = nil // it may be what is too large
	d := &message.Delivery{Record: event.NewRecord(0, 0, "", message.Pending, "")}
	if m, ok := item.(*message.MatchedEvent); ok {
		out.Releases = append(out.Releases, m.FindUnusedKeys(nil)...)
		if len(m.Targets) > 0 && m.Targets[0].ResendRecord != nil { // an event that only cancels has no target
			d.Record = *m.Targets[0].ResendRecord
		}
	}
	out.CompleteEvent(&event, message.IngestResult{Outcome: message.RenderFailed, Errors: []string{cause.Error()}})
	delivery.Machine{Outbox: out, Now: time.Now()}.Transition(d, delivery.Change{Trigger: delivery.Abandon, Reason: cause.Error()})
}
