package render

import (
	"slices"
	"time"

	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/message"
)

// CancelDelay makes the deliveries of a delay ignored. It searches scheduled, and the outbox for those that are not stored yet.
// The outbox also gets c itself, which stops a delivery that is stored later or has just left its timer.
func CancelDelay(machine delivery.Machine, c message.DelayCancellation, scheduled []*message.Delivery) {
	out := machine.Outbox
	out.CancelledDelays = append(out.CancelledDelays, c)
	unstoredCount, seen := len(out.Scheduled), map[string]bool{}
	for i, d := range slices.Concat(out.Scheduled, scheduled) {
		if d.DedupeKey != c.Key || d.Event.ID != c.EventID || seen[d.Record.ID] {
			continue
		}
		seen[d.Record.ID] = true
		if !d.Record.Status.IsWaiting() {
			continue
		}
		d.Releases = nil // match has ended the delay in its key's history
		machine.Transition(d, delivery.Change{Trigger: delivery.Cancel, Reason: c.Reason})
		// The timer is set again, with the final status, so that the schedule stage frees its storage now and not at the due time.
		d.ReadyAt = machine.Now
		if i >= unstoredCount {
			out.AppendDelivery(d, message.ToSchedule)
		}
	}
}

// annotateLateCancellation extends the record of a cancel event that was accepted before the due time but is rendered too late.
func annotateLateCancellation(record *message.LogRecord, cancellations []message.DelayCancellation, now time.Time) {
	for _, c := range cancellations {
		if c.RecordID == record.ID && now.Sub(c.DueAt) >= message.MaxBacklogWait {
			record.Reason += "; processed after that time, so the message may have been sent"
		}
	}
}
