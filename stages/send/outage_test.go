package send_test

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
)

var errUnavailable = errors.New("503 Service Unavailable")

// exhaustRetries fails the four attempts of one message, and waits until its redrive is stored.
func (f *fixture) exhaustRetries(d *message.Delivery) {
	f.t.Helper()
	for range 4 {
		f.expectAttempt(d.Record.Content.Text, errUnavailable)
	}
	f.waitForRecord(d.Record.ID, (*message.LogRecord).IsRedriving)
}

func (f *fixture) waitForRetryTimers(channel *catalog.Channel, count int) {
	f.t.Helper()
	bustest.WaitUntil(f.t, "the retry timers are set", func() bool {
		timers, err := f.Retries.Timers.ListPayloads(f.t.Context(), strconv.FormatInt(channel.ID, 10))
		return err == nil && len(timers) == count
	})
}

// advanceToProbe moves the clock to the open circuit's next probe.
func (f *fixture) advanceToProbe(channel *catalog.Channel) {
	f.t.Helper()
	bustest.WaitUntil(f.t, "the circuit is open", func() bool { return f.Circuits.Get(channel.ID).IsOpen() })
	f.advanceClock(f.Circuits.Get(channel.ID).NextProbeAt.Sub(f.now()))
}

func (f *fixture) openCircuit(channel *catalog.Channel) {
	f.t.Helper()
	_, err := f.Circuits.Open(f.t.Context(), channel.ID, errUnavailable.Error(), f.now())
	bustest.Must(f.t, err)
}

func TestFailedDeliveryIsRedrivenAtGrowingIntervals(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startStages()
	channel := f.createChannel("hook", catalog.Channel{})
	d := f.publish(channel, "m")[0]
	f.exhaustRetries(d)
	var record *message.LogRecord
	for attemptCount, expected := range []time.Duration{time.Minute, time.Minute, 2 * time.Minute} {
		record = f.waitForRecord(d.Record.ID, func(r *message.LogRecord) bool { return len(r.Attempts) == 4+attemptCount })
		if interval := record.NextAttemptAt.Sub(record.UpdatedAt); record.Status != message.Failed || interval < expected*9/10 || interval > expected*2 {
			t.Fatalf("status %s with a redrive after %s, expected failed and about %s", record.Status, interval, expected)
		}
		f.advanceClock(record.NextAttemptAt.Sub(f.now()))
		f.expectAttempt("m", []error{errUnavailable, errUnavailable, nil}[attemptCount])
	}
	if record = f.waitForStatus(d.Record.ID, message.Success); record.RetryCount != 3 {
		t.Errorf("retry_count = %d, expected 3", record.RetryCount)
	}
}

func TestRedriveStartsWhenAnotherMessageSucceeds(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startStages()
	channel := f.createChannel("hook", catalog.Channel{})
	f.exhaustRetries(f.publish(channel, "failed")[0])
	f.waitForRetryTimers(channel, 1)
	f.publish(channel, "later")
	f.expectAttempt("later", nil)
	f.expectAttempt("failed", nil)
}

func TestRedriveEndsAtMaxAgeAndReleasesTheDedupeKey(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startStages()
	d := f.publish(f.createChannel("hook", catalog.Channel{}), "m")[0]
	f.exhaustRetries(d)
	f.advanceClock(25 * time.Hour)
	record := f.waitForRecord(d.Record.ID, func(r *message.LogRecord) bool { return !r.IsActive() })
	if release := f.Read(f.Releases).Next(); record.Status != message.Failed || release.RecordID != d.Record.ID {
		t.Errorf("status = %s, release = %+v", record.Status, release)
	}
}

func TestChannelWithOwnBackoffKeepsExactlyItsAttempts(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startStages()
	channel := f.createChannel("hook", catalog.Channel{Backoff: []units.Duration{units.Duration(time.Millisecond)}})
	deliveries := f.publish(channel, slices.Repeat([]string{"m"}, 6)...)
	for range 2 * len(deliveries) {
		f.expectAttempt("m", errUnavailable)
	}
	for _, d := range deliveries {
		if record := f.waitForStatus(d.Record.ID, message.Failed); record.IsRedriving() || f.Circuits.Get(channel.ID).IsOpen() {
			t.Errorf("record = %+v, circuit = %+v", record, f.Circuits.Get(channel.ID))
		}
	}
}

func TestOpenCircuitSendsOnlyProbesAndDrainsAfterRecovery(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startStages()
	channel := f.createChannel("hook", catalog.Channel{})
	first := f.publish(channel, "m", "m")
	for range 8 {
		f.expectAttempt("m", errUnavailable)
	}
	f.waitForRetryTimers(channel, 2)
	waiting := f.publish(channel, slices.Repeat([]string{"m"}, 50)...)
	bustest.WaitUntil(t, "the others are queued", func() bool { return f.Capacity.GetBacklog().Queued[channel.ID] >= 50 })
	if len(f.calls) > 0 {
		t.Fatalf("%d attempts passed the open circuit", len(f.calls))
	}
	f.advanceToProbe(channel)
	f.expectAttempt("m", errUnavailable)
	f.waitForRetryTimers(channel, 3)
	f.advanceToProbe(channel)
	for range len(first) + len(waiting) {
		f.expectAttempt("m", nil)
	}
	for _, d := range waiting {
		if record := f.waitForStatus(d.Record.ID, message.Success); record.RetryCount != 0 {
			t.Errorf("a record that waited for the circuit used %d retries", record.RetryCount)
		}
	}
}

func TestOrderedChannelKeepsOrderThroughAnOutage(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startStages()
	channel := f.createChannel("ops", ordered)
	head := f.publish(channel, "1", "2", "3")[0]
	f.exhaustRetries(head)
	f.advanceToProbe(channel)
	f.expectAttempt("1", errUnavailable)
	f.expectAttempt("2", errUnavailable) // the alternative probe
	f.waitForRecord(head.Record.ID, func(r *message.LogRecord) bool { return len(r.Attempts) == 5 })
	f.advanceToProbe(channel)
	for _, text := range []string{"1", "2", "3"} {
		f.expectAttempt(text, nil)
	}
}

func TestPoisonMessageDoesNotKeepTheCircuitOpen(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startStages()
	channel := f.createChannel("ops", ordered)
	f.exhaustRetries(f.publish(channel, "poison", "2", "3")[0])
	f.advanceToProbe(channel)
	var delivered []string
	for len(delivered) < 2 {
		call := bustest.Receive(t, f.calls)
		if call.Text == "poison" {
			call.response <- errUnavailable
			continue
		}
		call.response <- nil
		delivered = append(delivered, call.Text)
	}
	if !slices.Equal(delivered, []string{"2", "3"}) {
		t.Errorf("delivered %q", delivered)
	}
}

func TestFallbackTakesOverAtOnceWhileTheCircuitIsOpen(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startStages()
	f.createChannel("spare", catalog.Channel{})
	primary := f.createChannel("sms", catalog.Channel{RateLimit: "1/1h", Fallback: "spare"})
	f.openCircuit(primary)
	deliveries := f.publish(primary, "m", "m", "m")
	for range deliveries {
		if call := f.expectAttempt("m", nil); call.Channel != "spare" {
			t.Fatalf("an attempt went to %s", call.Channel)
		}
	}
	for _, d := range deliveries {
		f.waitForRecord(d.Record.ID, func(r *message.LogRecord) bool { return r.Status == message.Failed && !r.IsRedriving() })
	}
	f.advanceClock(2 * time.Minute)
	f.waitForRetryTimers(primary, 0)
	if len(f.calls) > 0 {
		t.Error("a message was redriven after its fallback had delivered it")
	}
}

func TestFallbackTakesOverAfterAMinuteOfThrottling(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startStages()
	f.createChannel("spare", catalog.Channel{})
	d := f.publish(f.createChannel("primary", catalog.Channel{Ordered: new(true), Fallback: "spare"}), "m")[0]
	f.expectAttempt("m", channels.Throttledf(time.Hour, "429"))
	f.waitForRecord(d.Record.ID, func(r *message.LogRecord) bool { return len(r.Attempts) == 1 })
	f.advanceClock(time.Minute)
	if call := f.expectAttempt("m", nil); call.Channel != "spare" {
		t.Errorf("the attempt went to %s", call.Channel)
	}
}

func TestWaitingRetriesDoNotBlockTheQueue(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startStages()
	channel := f.createChannel("hook", catalog.Channel{Concurrency: 64, Backoff: []units.Duration{units.Duration(10 * time.Minute)}})
	const count = 2100 // more than the consumer's pending slots
	f.Store(&message.Outbox{Queued: f.newDeliveries(channel, slices.Repeat([]string{"m"}, count)...)})
	for range count {
		f.expectAttempt("m", errUnavailable)
	}
	f.Store(&message.Outbox{Queued: f.newDeliveries(channel, "digest")})
	f.expectAttempt("digest", nil)
}

func TestOlderStateIsNotSentAfterANewerOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	stop := f.startStages()
	channel := f.createChannel("hook", catalog.Channel{Backoff: []units.Duration{units.Duration(time.Minute)}})
	states := f.newDeliveries(channel, "firing", "resolved")
	for _, d := range states {
		d.DedupeKey, d.TracksState = "db-1", true
	}
	f.Store(&message.Outbox{FastPath: states})
	f.expectAttempt("firing", errUnavailable)
	f.expectAttempt("resolved", nil)
	stop() // so that only KV knows the delivered state
	f.advanceClock(time.Minute)
	f.startStages()
	if record := f.waitForStatus(states[0].Record.ID, message.Ignored); !strings.Contains(record.Reason, "later state") {
		t.Errorf("reason = %q", record.Reason)
	}
}

func TestQueuedDeliveryWaitsWhenQuietHoursBegin(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	channel, now := f.createChannel("sms", ordered), f.now().UTC()
	rule := &catalog.Rule{Name: "r", SourceName: "shop", Event: "*", Enabled: true, QuietHours: &catalog.QuietHours{
		From: now.Add(-time.Hour).Format("15:04"), To: now.Add(time.Hour).Format("15:04"),
	}}
	f.Put(rule)
	deliveries := f.newDeliveries(channel, "quiet", "bypass")
	deliveries[0].Record.RuleID, deliveries[0].ObeysQuietHours = rule.ID, true
	f.Store(&message.Outbox{Queued: deliveries})
	f.startStages()
	f.expectAttempt("bypass", nil)
	f.advanceClock(time.Hour)
	f.expectAttempt("quiet", nil)
}

func TestRedrivesThatAlwaysFailDoNotOpenTheCircuit(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startStages()
	channel := f.createChannel("hook", catalog.Channel{})
	redriving := f.newDeliveries(channel, slices.Repeat([]string{"poison"}, 8)...)
	for _, d := range redriving {
		d.Record.Status, d.Record.Version, d.Record.NextAttemptAt = message.Failed, 4, f.now()
	}
	f.Store(&message.Outbox{Retries: redriving})
	for range redriving {
		f.expectAttempt("poison", errUnavailable)
	}
	for _, d := range redriving {
		f.waitForStatus(d.Record.ID, message.Failed)
	}
	if f.Circuits.Get(channel.ID).IsOpen() {
		t.Error("the circuit is open")
	}
}

func TestRedriveEndsAlthoughItsAttemptWasInProgress(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startStages()
	channel := f.createChannel("ops", ordered)
	head := f.publish(channel, "resent")[0]
	f.exhaustRetries(head)
	f.advanceToProbe(channel)
	probe := bustest.Receive(t, f.calls)
	f.Store(&message.Outbox{EndedRedrives: []string{head.Record.Key()}})
	probe.response <- errUnavailable
	f.waitForRecord(head.Record.ID, func(r *message.LogRecord) bool { return len(r.Attempts) == 5 })
	f.publish(channel, "next")
	f.advanceToProbe(channel)
	f.expectAttempt("next", nil)
}

func TestCircuitWithNothingToProbeCloses(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startStages()
	channel := f.createChannel("hook", catalog.Channel{})
	f.openCircuit(channel)
	f.advanceClock(6 * time.Minute)
	bustest.WaitUntil(t, "the circuit is closed", func() bool { return !f.Circuits.Get(channel.ID).ClosedAt.IsZero() })
}
