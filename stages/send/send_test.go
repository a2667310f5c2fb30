package send_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
)

func TestOnlyTemporaryFailuresUseRetries(t *testing.T) {
	busy, rejected := newFailure(channels.Temporary, "busy"), newFailure(channels.Permanent, "rejected")
	slow, absent := newFailure(channels.Throttled, "slow down"), newFailure(channels.NoSubscriber, "nobody")
	for name, c := range map[string]struct {
		responses         []error
		status            message.Status
		retries, attempts int
	}{
		"sent":       {[]error{nil}, message.Success, 0, 1},
		"recovers":   {[]error{busy, errors.New("unclassified"), nil}, message.Success, 2, 3},
		"gives up":   {[]error{busy, busy, busy, busy}, message.Failed, 3, 4},
		"permanent":  {[]error{rejected}, message.Failed, 0, 1},
		"throttled":  {[]error{slow, slow, slow, slow, busy, nil}, message.Success, 1, 6},
		"no one yet": {[]error{absent, absent, absent, absent, nil}, message.Success, 0, 1},
	} {
		for route, settings := range map[string]catalog.Channel{"fast path": {}, "queue": ordered} {
			t.Run(name+" by "+route, func(t *testing.T) {
				t.Parallel()
				f := newFixture(t)
				f.startStages()
				d := f.publish(f.createChannel("ops", settings), "m")[0]
				for _, response := range c.responses {
					f.expectAttempt("m", response)
				}
				if record := f.waitForStatus(d.Record.ID, c.status); record.RetryCount != c.retries || len(record.Attempts) != c.attempts {
					t.Errorf("%d retries and %d attempts, expected %d and %d", record.RetryCount, len(record.Attempts), c.retries, c.attempts)
				}
			})
		}
	}
}

func TestOrderedChannelKeepsOrderThroughRetriesAndRestarts(t *testing.T) {
	f := newFixture(t)
	stop := f.startStages()
	ops := f.createChannel("ops", ordered)
	list := f.publish(ops, "1", "2", "3")
	f.expectAttempt("1", nil)
	second := bustest.Receive(t, f.calls)
	ops.Status = catalog.Disabled // so that the retry cannot come before the restart
	f.Put(ops)
	second.response <- &channels.Failure{Wait: time.Second, Err: errors.New("busy")}
	f.waitForStatus(list[1].Record.ID, message.Retrying)
	stop()
	ops.Status = catalog.Enabled
	f.Put(ops)
	f.startStages()
	f.expectAttempt("2", nil)
	f.expectAttempt("3", nil)
	if record := f.waitForStatus(list[1].Record.ID, message.Success); record.RetryCount != 1 {
		t.Errorf("the restart changed the retries used to %d", record.RetryCount)
	}
}

// An ack is stored after the result, so a crash can lose the latest.
func TestOrderedChannelDoesNotRepeatWhenAcksAreLost(t *testing.T) {
	f := newFixture(t)
	stop := f.startStages()
	ops := f.createChannel("ops", ordered)
	f.publish(ops, "down", "up")
	f.expectAttempt("down", nil)
	f.expectAttempt("up", nil)
	stop()
	if err := f.Queues.Progress.Bucket.Put(t.Context(), kv.Write{Key: "cursor." + strconv.FormatInt(ops.ID, 10)}); err != nil {
		t.Fatal(err)
	}
	f.startStages()
	f.publish(ops, "news")
	f.expectAttempt("news", nil)
}

func TestHangingChannelDoesNotBlockOthers(t *testing.T) {
	f := newFixture(t)
	f.startStages()
	hanging, healthy := f.createChannel("hanging", catalog.Channel{Concurrency: 1}), f.createChannel("healthy", catalog.Channel{})
	list := f.publish(hanging, "h", "h", "h")
	stuck := bustest.Receive(t, f.calls)
	f.publish(healthy, "quick")
	f.expectAttempt("quick", nil)
	// The stuck one counts too if the stage came late to their frame.
	bustest.WaitUntil(t, "those behind it have moved to the queue", func() bool { return f.Capacity.GetBacklog().Queued[hanging.ID] >= 2 })
	stuck.response <- nil
	f.expectAttempt("h", nil)
	f.expectAttempt("h", nil)
	for _, d := range list {
		f.waitForStatus(d.Record.ID, message.Success)
	}
}

func TestQueuedDeliveriesAreCancelledAndSilenced(t *testing.T) {
	f := newFixture(t)
	f.startStages()
	list := f.publish(f.createChannel("ops", ordered), "first", "cancelled", "silenced", "last")
	first := bustest.Receive(t, f.calls)
	f.Store(&message.Outbox{Cancelled: []string{list[1].Record.Key()}})
	f.Put(&catalog.Silence{Name: "maintenance", Event: "silenced"})
	first.response <- nil
	f.expectAttempt("last", nil)
	if record := f.waitForStatus(list[2].Record.ID, message.Silenced); !strings.Contains(record.Reason, "maintenance") {
		t.Errorf("reason = %q", record.Reason)
	}
}

func TestQueuedDeliveryExpiresAtMaxAge(t *testing.T) {
	f := newFixture(t)
	f.startStages()
	const maxAge = 10 * time.Minute
	list := f.newDeliveries(f.createChannel("ops", catalog.Channel{RateLimit: "1/1h", MergeBacklog: new(false), MaxAge: units.Duration(maxAge)}), "sent", "stale")
	list[1].ReadyAt = time.Now().Add(2*time.Second - maxAge) // it expires while it waits for quota
	f.Store(&message.Outbox{Queued: list})
	f.expectAttempt("sent", nil)
	if record := f.waitForStatus(list[1].Record.ID, message.Expired); !strings.Contains(record.Reason, "max_age of 10m") {
		t.Errorf("reason = %q", record.Reason)
	}
	if release := f.Read(f.Releases).Next(); release.RecordID != list[1].Record.ID {
		t.Errorf("release = %+v", release)
	}
}

func TestRequestWithoutDecorationWaitsForRateLimit(t *testing.T) {
	f := newFixture(t)
	f.startStages()
	rejection := &channels.Failure{Class: channels.Permanent, Rejected: channels.Mentions, Err: errors.New("unknown user")}
	waiting := f.publish(f.createChannel("hourly", catalog.Channel{RateLimit: "1/1h"}), "waits")[0]
	f.expectAttempt("waits", rejection)
	f.waitForRecord(waiting.Record.ID, func(r *message.LogRecord) bool { return strings.Contains(r.Reason, "rate limit") })

	sent := f.publish(f.createChannel("fast", catalog.Channel{RateLimit: "1/1s"}), "sent")[0]
	f.expectAttempt("sent", rejection)
	if call := f.expectAttempt("sent", nil); call.Omitted != channels.Mentions {
		t.Errorf("the second request omitted %q, expected mentions", call.Omitted)
	}
	f.waitForStatus(sent.Record.ID, message.Success)
}

func TestDisabledChannelPausesAndDeletedChannelFails(t *testing.T) {
	f := newFixture(t)
	f.startStages()
	paused, deleted := f.createChannel("paused", catalog.Channel{}), f.createChannel("deleted", ordered)
	paused.Status, deleted.Status = catalog.Disabled, catalog.Disabled
	f.Put(paused, deleted)
	kept, lost := f.publish(paused, "kept")[0], f.publish(deleted, "lost")[0]
	f.Remove(deleted)
	if record := f.waitForStatus(lost.Record.ID, message.Failed); record.Reason != "the channel was deleted" {
		t.Errorf("reason = %q", record.Reason)
	}
	bustest.WaitUntil(t, "the paused record is queued", func() bool { return f.Capacity.GetBacklog().Queued[paused.ID] == 1 })
	paused.Status = catalog.Enabled
	f.Put(paused)
	f.expectAttempt("kept", nil)
	f.waitForStatus(kept.Record.ID, message.Success)
}

func TestChannelDeletionEmitsNoFailureForSentDeliveries(t *testing.T) {
	f := newFixture(t)
	c := f.createChannel("hook", catalog.Channel{Concurrency: 1})
	list := f.publish(c, "waiting", "sent") // before the stage runs, so they move to the queue
	stop := f.startStages()
	f.expectAttempt("waiting", &channels.Failure{Wait: time.Hour, Err: errors.New("busy")})
	f.expectAttempt("sent", nil)
	stop()
	f.Remove(c)
	f.startStages()
	f.waitForStatus(list[0].Record.ID, message.Failed)

	// A release follows from the same failures as a failure event.
	releases := f.Read(f.Releases)
	if release := releases.Next(); release.RecordID != list[0].Record.ID {
		t.Errorf("release = %+v", release)
	}
	f.Store(&message.Outbox{Releases: []*message.DedupeKeyRelease{{Key: "the end"}}})
	if release := releases.Next(); release.Key != "the end" {
		t.Errorf("the record that was sent counts as failed: %+v", release)
	}
}

func TestFallbackHasNoFallback(t *testing.T) {
	f := newFixture(t)
	f.startStages()
	primary := f.createChannel("primary", catalog.Channel{Fallback: "spare"})
	f.createChannel("spare", catalog.Channel{Fallback: "primary"})
	d := f.publish(primary, "m")[0]
	f.expectAttempt("m", newFailure(channels.Permanent, "rejected"))
	fallbackCall := f.expectAttempt("m", newFailure(channels.Permanent, "rejected too"))
	if f.waitForStatus(fallbackCall.ID, message.Failed); fallbackCall.Channel != "spare" || len(f.records) != 2 || f.records[d.Record.ID].Status != message.Failed {
		t.Errorf("the fallback went to %s, and the records are %v", fallbackCall.Channel, f.records)
	}
	if release := f.Read(f.Releases).Next(); release.RecordID != d.Record.ID {
		t.Errorf("release = %+v", release)
	}
}

func formatNumbers(n int) (texts []string) {
	for i := range n {
		texts = append(texts, fmt.Sprint(i))
	}
	return texts
}

// A rate of 120 an hour is four in two minutes, so more than four waiting are merged.
var merging = catalog.Channel{RateLimit: "120/1h", MergeBacklog: new(true)}

func TestBacklogIsMergedInOrder(t *testing.T) {
	f := newFixture(t)
	list := f.publish(f.createChannel("ops", merging), formatNumbers(24)...)
	f.Store(&message.Outbox{Cancelled: []string{list[3].Record.Key()}})
	f.startStages()
	var got []string
	for _, head := range []string{"0", "11", "21"} {
		got = append(got, head)
		for _, merged := range f.expectAttempt(head, nil).Merged {
			got = append(got, merged.Text)
		}
	}
	if expected := strings.Replace(strings.Join(formatNumbers(24), " "), " 3 ", " ", 1); strings.Join(got, " ") != expected {
		t.Errorf("sent %v", got)
	}
	if record := f.waitForStatus(list[20].Record.ID, message.Merged); record.Reason != "merged into "+list[11].Record.ID {
		t.Errorf("reason = %q", record.Reason)
	}
}

func TestRejectedMessageDoesNotFailMergedMessages(t *testing.T) {
	f := newFixture(t)
	list := f.publish(f.createChannel("ops", merging), formatNumbers(20)...)
	f.startStages()
	for delivered := 0; delivered < len(list)-1; {
		c := bustest.Receive(t, f.calls)
		var response error
		for _, m := range append([]*channels.Message{c.Message}, c.Merged...) {
			if m.Text == "6" {
				response = newFailure(channels.Permanent, "moderated")
			}
		}
		if c.response <- response; response == nil {
			delivered += 1 + len(c.Merged)
		}
	}
	f.waitForStatus(list[6].Record.ID, message.Failed)
}

func TestFastPathDeliveryExpiresAtMaxAge(t *testing.T) {
	f := newFixture(t)
	f.startStages()
	channel, then := f.createChannel("ops", catalog.Channel{}), time.Now().Add(-48*time.Hour)
	event := message.Event{ID: message.NewEventID(then), Source: "shop", Time: then}
	d := &message.Delivery{Event: event, Record: event.NewRecord(1, channel.ID, "", message.Pending, ""), ChannelType: "fake", ReadyAt: then}
	f.Store(&message.Outbox{FastPath: []*message.Delivery{d}})
	f.waitForStatus(d.Record.ID, message.Expired)
}
