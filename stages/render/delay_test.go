package render_test

import (
	"slices"
	"testing"
	"time"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/stages/render"
)

const delayKey = message.DelayKeyPrefix + "cart"

func newCancelEvent(start *message.MatchedEvent) *message.MatchedEvent {
	m := matched(`{}`, message.Target{})
	m.DelayCancellations = []message.DelayCancellation{{Key: delayKey, EventID: start.Event.ID, DueAt: start.Targets[0].ScheduledUntil, Reason: "paid"}}
	return m
}

func TestCancelledDelayFreesItsTimers(t *testing.T) {
	b := setUp(t, "text", "")
	target := message.Target{DedupeKey: delayKey, ScheduledUntil: time.Now().Add(time.Hour)}
	stored, unstored := matched(`{}`, target, robotID, hookID), matched(`{}`, target, robotID)
	out, _ := rendered(b, stored)
	b.Store(out)
	b.Store(&message.Outbox{Matched: []*message.MatchedEvent{newCancelEvent(stored), unstored, newCancelEvent(unstored)}})
	startStages(b)
	for journal, ignoredCount := b.Read(b.Journal), 0; ignoredCount < 3; {
		if record := journal.Next().Record; record != nil && record.Status == message.Ignored && record.Reason == "paid" {
			ignoredCount++
		}
	}
	bustest.WaitUntil(t, "the timers are removed", func() bool {
		timers, err := b.Scheduled.FindByDelayID(t.Context(), out.Scheduled[0].DelayID())
		return err == nil && len(timers) == 0
	})
}

func TestCancellationStopsDeliveryThatIsStoredAfterIt(t *testing.T) {
	b := setUp(t, "{{.text}}", "")
	target := message.Target{DedupeKey: delayKey, ScheduledUntil: time.Now()}
	cancelled, next := matched(`{"text":"cancelled"}`, target, robotID), matched(`{"text":"next"}`, target, robotID)
	out := new(message.Outbox)
	render.CancelDelay(delivery.Machine{Outbox: out}, newCancelEvent(cancelled).DelayCancellations[0], nil)
	b.Store(out)
	b.Store(&message.Outbox{Matched: []*message.MatchedEvent{cancelled, next}})
	startStages(b)
	for journal := b.Read(b.Journal); ; {
		if record := journal.Next().Record; record != nil && record.Status == message.Ignored && record.EventID == cancelled.Event.ID {
			break
		}
	}
	if got := take(t, b, robotID, 1); !slices.Equal(got, []string{": next"}) {
		t.Errorf("the queue has %q, expected only the delivery of the next delay", got)
	}
}
