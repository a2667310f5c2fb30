package delivery_test

import (
	"slices"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/message"
)

func TestRedriveEmitsEachFailureEventOnceAndStartsOneFallback(t *testing.T) {
	machine := newMachine(t)
	d, channel := newDelivery(machine, "ops", "ops@example.com"), machine.Snapshot.ChannelNamed("ops")
	var intervalMinutes []int
	for len(intervalMinutes) < 100 {
		change, deliverable := delivery.CheckDeliverable(machine.Snapshot, d, machine.Now)
		if deliverable {
			change = delivery.DecideTemporaryFailure(channel, d, "HTTP 503", machine.Now)
		}
		if machine.Transition(d, change) == nil {
			break
		}
		if len(machine.Outbox.Releases) != 0 {
			t.Fatalf("the dedupe key was released during the redrive, at %s", machine.Now)
		}
		intervalMinutes = append(intervalMinutes, int(d.Record.NextAttemptAt.Sub(machine.Now)/time.Minute))
		machine.Now = d.Record.NextAttemptAt
	}

	// The sum is the first that reaches the default max_age of 24 hours.
	expectedMinutes := append([]int{1, 1, 2, 4, 8, 16}, slices.Repeat([]int{30}, 47)...)
	if !slices.Equal(intervalMinutes, expectedMinutes) {
		t.Errorf("intervals in minutes are %v, expected %v", intervalMinutes, expectedMinutes)
	}
	if d.Record.Status != message.Failed || d.Record.IsRedriving() {
		t.Errorf("status is %s with next attempt at %s, expected failed with none", d.Record.Status, d.Record.NextAttemptAt)
	}
	out := machine.Outbox
	if len(out.Queued) != 1 || len(out.Releases) != 1 {
		t.Errorf("got %d fallbacks and %d releases, expected 1 of each", len(out.Queued), len(out.Releases))
	}
	names := formatList(out.Raw, func(e *message.Event) string { return e.Name })
	if names != "delivery.failed, delivery.expired" || out.Raw[0].IdempotencyKey == out.Raw[1].IdempotencyKey {
		t.Errorf("emitted %s, expected delivery.failed and delivery.expired, with different idempotency keys", names)
	}
}
