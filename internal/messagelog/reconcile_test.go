package messagelog

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

// reconcileFixture has a log and streams that no stage but record reads. Channel 1 is enabled, and channel 2 disabled.
type reconcileFixture struct {
	*Reconciler
	t        *testing.T
	pipeline *pipelinetest.Pipeline
}

func newReconcileFixture(t *testing.T) *reconcileFixture {
	t.Parallel()
	s, p := newServiceWithChannel(t)
	p.Put(&catalog.Channel{Name: "paused", Type: "log", Status: catalog.Disabled})
	return &reconcileFixture{Reconciler: &Reconciler{Service: s, Topology: p.Topology, Now: time.Now}, t: t, pipeline: p}
}

func (f *reconcileFixture) startRecordStage() {
	f.pipeline.StartHandler(f.pipeline.Journal, func(entry *message.JournalEntry, _ *message.Outbox) {
		if err := f.Service.db.Write(context.Background(), []*message.JournalEntry{entry}); err != nil {
			f.t.Error(err)
		}
	})
}

// addRecord logs a pending record of a minute ago with text as its content, and returns its delivery without storing it.
func (f *reconcileFixture) addRecord(text string, modify ...func(*message.LogRecord)) *message.Delivery {
	entries := newFailedEntries(1, text)
	event, record := entries[0].Event, entries[1].Record
	record.Status, record.Reason = message.Pending, ""
	for _, apply := range modify {
		apply(record)
	}
	requireNoError(f.t, f.Service.db.Write(f.t.Context(), entries))
	return &message.Delivery{Event: *event, Record: *record, ChannelType: "log", ReadyAt: event.Time}
}

func (f *reconcileFixture) expectRecoveredCount(isFull bool, expected int) {
	f.t.Helper()
	if count, err := f.reconcileChannels(f.t.Context(), isFull); count != expected || err != nil {
		f.t.Fatalf("reconcileChannels(isFull: %t) = %d, %v, expected %d", isFull, count, err, expected)
	}
}

// readDeliveries returns the deliveries in a stream, and fails the test if two have the same text.
func (f *reconcileFixture) readDeliveries(stream *bus.Stream) map[string]*message.Delivery {
	f.t.Helper()
	page, _, err := stream.Get(f.t.Context(), bus.Query{Subject: ">", FromSequence: 1, Limit: bus.MaxBatch})
	requireNoError(f.t, err)
	byText := map[string]*message.Delivery{}
	for _, msg := range page {
		d := new(message.Delivery)
		requireNoError(f.t, bus.Unmarshal(msg.Data, d))
		if byText[d.Record.Content.Text] != nil {
			f.t.Errorf("%q is stored twice", d.Record.Content.Text)
		}
		byText[d.Record.Content.Text] = d
	}
	return byText
}

func (f *reconcileFixture) expectQueued(expected ...string) {
	f.t.Helper()
	if got := slices.Sorted(maps.Keys(f.readDeliveries(f.pipeline.Queues.Stream))); !slices.Equal(got, expected) {
		f.t.Errorf("queued = %q, expected %q", got, expected)
	}
}

func (f *reconcileFixture) expectStatus(d *message.Delivery, expected message.Status) {
	f.t.Helper()
	stored, err := f.Service.db.GetRecord(f.t.Context(), d.Record.ID)
	if err != nil || stored.Record.Status != expected {
		f.t.Errorf("record = %+v, %v, expected status %s", stored, err, expected)
	}
}

func withStatus(status message.Status, nextAttemptIn time.Duration) func(*message.LogRecord) {
	return func(record *message.LogRecord) {
		record.Status, record.Version = status, 1
		if nextAttemptIn != 0 {
			record.NextAttemptAt = time.Now().Add(nextAttemptIn)
		}
	}
}

func onChannel(channelID int64) func(*message.LogRecord) {
	return func(record *message.LogRecord) { record.ChannelID = channelID }
}

func TestReconcileQueuesOnlyLostDeliveries(t *testing.T) {
	f := newReconcileFixture(t)
	f.startRecordStage()
	urgent := f.addRecord("queued")
	urgent.Priority = message.High
	f.pipeline.Store(&message.Outbox{
		Queued:    []*message.Delivery{urgent, f.addRecord("queued while disabled", onChannel(2))},
		FastPath:  []*message.Delivery{f.addRecord("on the fast path")},
		Retries:   []*message.Delivery{f.addRecord("in an overdue retry timer", withStatus(message.Retrying, -30*time.Second))},
		Scheduled: []*message.Delivery{f.addRecord("in an overdue timer")},
	})
	f.addRecord("lost pending")
	f.addRecord("lost retrying", withStatus(message.Retrying, -30*time.Second))
	f.addRecord("lost while disabled", onChannel(2))
	f.addRecord("lost behind a rate limit", withStatus(message.Pending, time.Hour), func(record *message.LogRecord) { record.Reason = delivery.RateLimitReason })
	f.addRecord("not yet due", withStatus(message.Retrying, time.Hour))
	f.addRecord("just updated", func(record *message.LogRecord) { record.UpdatedAt = time.Now().Add(time.Hour) })
	f.addRecord("failed permanently", withStatus(message.Failed, 0))

	f.expectRecoveredCount(true, 4)
	f.Now = func() time.Time { return time.Now().Add(time.Minute) }
	f.expectRecoveredCount(true, 0)
	f.expectQueued("lost behind a rate limit", "lost pending", "lost retrying", "lost while disabled", "queued", "queued while disabled")
}

func TestReconcileQueuesLostRedriveAndItsFallback(t *testing.T) {
	f := newReconcileFixture(t)
	f.startRecordStage()
	primary := f.addRecord("primary", withStatus(message.Failed, -30*time.Second))
	f.addRecord("fallback", onChannel(2), func(record *message.LogRecord) { record.Note = "fallback for " + primary.Record.ID })
	f.expectRecoveredCount(true, 2)
	queued := f.readDeliveries(f.pipeline.Queues.Stream)
	if d := queued["primary"]; d == nil || !d.Record.IsRedriving() {
		t.Errorf("primary = %+v, expected a redrive", d)
	}
	if d := queued["fallback"]; d == nil || !d.IsFallback || d.Replaces == nil || d.Replaces.ID != primary.Record.ID {
		t.Errorf("fallback = %+v, expected it to replace record %s", d, primary.Record.ID)
	}
}

func TestQuickPassFindsOldestRecordOfChannelWithBacklog(t *testing.T) {
	f := newReconcileFixture(t)
	f.startRecordStage()
	f.addRecord("lost")
	var backlog message.Outbox
	for i := range quickPassLimit {
		backlog.Queued = append(backlog.Queued, f.addRecord(fmt.Sprint(i)))
	}
	f.pipeline.Store(&backlog)
	f.expectRecoveredCount(false, 1)
	if queued := f.readDeliveries(f.pipeline.Queues.Stream); len(queued) != quickPassLimit+1 || queued["lost"] == nil {
		t.Errorf("%d deliveries are queued, expected %d including the lost one", len(queued), quickPassLimit+1)
	}
}

func TestReconcileSkipsRecordWhoseResultIsNotYetRecorded(t *testing.T) {
	f := newReconcileFixture(t)
	sent := f.addRecord("sent")
	var out message.Outbox
	out.AppendRecord(sent.Record.Next(message.Success, "", time.Now()))
	f.pipeline.Store(&out)
	overdue, err := f.listOverdue(t.Context(), store.Filter{Until: time.Now()}, 1)
	requireNoError(t, err)

	f.startRecordStage()
	requireNoError(t, f.removeStored(t.Context(), 1, overdue))
	if count, err := f.recoverRecords(t.Context(), overdue); len(overdue) != 1 || count != 0 || err != nil {
		t.Errorf("recovered %d of %d records, %v, expected 0 of 1", count, len(overdue), err)
	}
	f.expectQueued()
}

func TestReconcileWaitsForRender(t *testing.T) {
	f := newReconcileFixture(t)
	f.startRecordStage()
	d := f.addRecord("not yet stored by render")
	f.pipeline.Store(&message.Outbox{Matched: []*message.MatchedEvent{{Event: d.Event}}})
	if count, err := f.reconcileChannels(t.Context(), true); count != 0 || err == nil {
		t.Errorf("reconcileChannels = %d, %v, expected an error", count, err)
	}
	f.expectQueued()
}

func TestReconcileEndsRecordsThatMustNotBeSent(t *testing.T) {
	f := newReconcileFixture(t)
	f.startRecordStage()
	sent, ignored, orphaned := f.addRecord("sent"), f.addRecord("ignored"), f.addRecord("orphaned", onChannel(99))
	sent.Record = sent.Record.Next(message.Success, "", time.Now())
	f.pipeline.Store(&message.Outbox{Progress: []*message.Progress{sent.Progress(false)}, Cancelled: []string{ignored.Record.Key()}})

	f.expectRecoveredCount(true, 3)
	f.expectStatus(sent, message.Success)
	f.expectStatus(ignored, message.Ignored)
	f.expectStatus(orphaned, message.Failed)
	f.expectQueued()
}

func TestReconcileKeepsMembersOfDigestTogether(t *testing.T) {
	f := newReconcileFixture(t)
	f.startRecordStage()
	rule := &catalog.Rule{
		Name: "hourly", SourceName: "shop", Event: "*", TemplateName: "preset:default",
		Channels: []catalog.RuleChannel{{Name: "out"}}, Digest: &catalog.Digest{Window: 1e12},
	}
	f.pipeline.Put(rule)
	due := time.Now().Add(-30 * time.Second)
	for text, key := range map[string]string{"a1": "a", "a2": "a", "b": "b"} {
		f.addRecord(text, func(record *message.LogRecord) {
			record.RuleID, record.NextAttemptAt, record.Reason = rule.ID, due, "held for the digest "+key
		})
	}
	f.expectRecoveredCount(true, 3)
	timers := f.readDeliveries(f.pipeline.Scheduled.Timers.Bucket.Stream)
	if len(timers) != 3 {
		t.Fatalf("%d timers, expected 3", len(timers))
	}
	a1, a2, b := timers["a1"], timers["a2"], timers["b"]
	if a1.Digest != a2.Digest || a1.Digest == b.Digest || !a1.ReadyAt.Equal(a2.ReadyAt) {
		t.Errorf("digests = %q, %q, %q, expected only the first two to be equal and due together", a1.Digest, a2.Digest, b.Digest)
	}
}
