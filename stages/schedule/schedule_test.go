package schedule_test

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/bus/timer"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/delivery/queue"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
	"github.com/tidings/tidings/stages/schedule"
)

var epoch = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

// fixture runs the schedule stage with one channel, and a fake clock that starts at epoch.
type fixture struct {
	*pipelinetest.Pipeline
	t       testing.TB
	channel *catalog.Channel
	reader  *queue.Reader
	elapsed atomic.Int64
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{Pipeline: pipelinetest.New(t), t: t, channel: &catalog.Channel{Name: "ops", Type: "log", Status: catalog.Enabled}}
	f.Put(f.channel)
	var err error
	f.reader, err = f.Queues.Open(t.Context(), queue.Partition{ChannelID: f.channel.ID}, false, 100)
	bustest.Must(t, err)
	t.Cleanup(func() { f.reader.Close(t.Context()) })
	f.Start(schedule.Stage{
		Scheduled: f.Scheduled, Retries: f.Retries, Membership: f.Membership, Elections: f.RateLimitBucket, Catalog: f.Catalog,
		Capacity: f.Capacity, Watermark: f.NewWatermark(), Publisher: f.Publisher, Retrier: f.Conn.Retrier, Log: f.Options.Log,
		Now: func() time.Time { return epoch.Add(time.Duration(f.elapsed.Load())) },
	}.Run)
	return f
}

func (f *fixture) setClock(elapsed time.Duration) { f.elapsed.Store(int64(elapsed)) }

func (f *fixture) newDelivery(text, digest string, due time.Duration) *message.Delivery {
	event := message.Event{ID: message.NewEventID(epoch), Source: "shop", Time: epoch, Payload: []byte(text)}
	record := event.NewRecord(1, f.channel.ID, "", message.Pending, "")
	record.Content = message.Content{Format: message.Plain, Text: text}
	return &message.Delivery{Event: event, Record: record, ChannelType: "log", ReadyAt: epoch.Add(due), Digest: digest}
}

// expectQueued fails the test unless the next deliveries in the channel's queue have exactly these texts, in any order.
func (f *fixture) expectQueued(expected ...string) {
	f.t.Helper()
	var texts []string
	bustest.WaitUntil(f.t, "the deliveries are queued", func() bool {
		for _, item := range f.reader.Take(f.t.Context()) {
			texts = append(texts, item.Delivery.Record.Content.Text)
			item.Message.Ack()
		}
		return len(texts) >= len(expected)
	})
	slices.Sort(texts)
	if slices.Sort(expected); !slices.Equal(texts, expected) {
		f.t.Fatalf("queued %q, expected %q", texts, expected)
	}
}

func TestDeliveryIsQueuedWhenDue(t *testing.T) {
	f := newFixture(t)
	f.Store(&message.Outbox{Scheduled: []*message.Delivery{f.newDelivery("later", "", time.Hour), f.newDelivery("sooner", "", time.Minute)}})
	f.setClock(time.Minute)
	f.expectQueued("sooner")
	f.setClock(time.Hour)
	f.expectQueued("later")
}

func TestEachDigestBecomesOneSummaryPerRecipient(t *testing.T) {
	f := newFixture(t)
	var members []*message.Delivery
	for i, digest := range []string{"x", "y", "x", "y", "x", "x"} {
		members = append(members, f.newDelivery(digest+strconv.Itoa(i), digest, time.Minute))
	}
	members[4].Record.To = "another recipient"
	f.Store(&message.Outbox{Scheduled: members, Cancelled: []string{members[5].Record.Key()}})
	f.setClock(time.Minute)
	f.expectQueued("2 events\n\nx0\n\nx2", "2 events\n\ny1\n\ny3", "x4")
}

func TestDelayedDeliveryWaitsForCancelEventInBacklog(t *testing.T) {
	f := newFixture(t)
	rule := &catalog.Rule{
		Name: "reminder", SourceName: "shop", Event: "cart", TemplateName: "text", Enabled: true, Channels: []catalog.RuleChannel{{Name: "ops", Enabled: true}},
		Delay: &catalog.Delay{Key: "{{.id}}", Duration: units.Duration(time.Minute), CancelEvents: []string{"paid"}},
	}
	f.Put(rule)
	cancelled, kept := f.newDelivery("cancelled", "", time.Minute), f.newDelivery("kept", "", time.Minute)
	for _, d := range []*message.Delivery{cancelled, kept} {
		d.Record.RuleID, d.DedupeKey = rule.ID, message.DelayKeyPrefix+"key"
	}
	f.Store(&message.Outbox{
		Scheduled: []*message.Delivery{cancelled, kept, f.newDelivery("no delay", "", time.Minute)},
		Raw:       []*message.Event{{ID: message.NewEventID(epoch), Source: "shop", Name: "paid", Time: epoch}},
	})
	f.setClock(time.Minute)
	f.expectQueued("no delay")

	f.StartHandler(f.Raw, func(event *message.Event, out *message.Outbox) { out.Parsed = append(out.Parsed, event) })
	f.StartHandler(f.Parsed, func(event *message.Event, out *message.Outbox) {
		out.Matched = append(out.Matched, &message.MatchedEvent{Event: *event})
	})
	f.StartHandler(f.Matched, func(_ *message.MatchedEvent, out *message.Outbox) {
		out.CancelledDelays = []message.DelayCancellation{{Key: cancelled.DedupeKey, EventID: cancelled.Event.ID, Reason: "paid"}}
	})
	bustest.WaitUntil(t, "the delayed delivery has left its timer", func() bool {
		f.elapsed.Add(int64(time.Second))
		payloads, err := f.Scheduled.Timers.ListPayloads(t.Context(), kept.DelayID())
		return err == nil && len(payloads) == 0
	})
	f.expectQueued("kept")
}

func TestUndecodableTimerIsKeptAndBlocksNoOther(t *testing.T) {
	f := newFixture(t)
	undecodable := timer.Timer{Key: "newer._.0", Due: epoch.Add(time.Second), Payload: []byte{bus.FormatVersion + 1}}
	bustest.Must(t, f.Scheduled.Timers.Set(t.Context(), undecodable))
	f.Store(&message.Outbox{Scheduled: []*message.Delivery{f.newDelivery("same batch", "", time.Second), f.newDelivery("later", "", time.Hour)}})
	f.setClock(time.Second)
	f.expectQueued("same batch")
	f.setClock(time.Hour)
	f.expectQueued("later")
	payloads, err := f.Scheduled.Timers.ListPayloads(t.Context(), "newer")
	if err != nil || !slices.Equal(payloads[undecodable.Key], undecodable.Payload) {
		t.Errorf("stored payloads = %v (%v), expected the undecodable one", payloads, err)
	}
}

var (
	groupCount  = flag.Int("digest.groups", 50_000, "digest groups that are due together in BenchmarkReleaseDigests")
	memberCount = flag.Int("digest.members", 2, "deliveries per group in BenchmarkReleaseDigests")
)

// BenchmarkReleaseDigests measures from the due time until every summary is queued and journaled, and every timer is removed.
func BenchmarkReleaseDigests(b *testing.B) {
	f := newFixture(b)
	waitForTimerCount := func(expected int) {
		for f.Membership.ListPeers()[0].ScheduledCount != expected {
			time.Sleep(time.Millisecond)
		}
	}
	round := 0
	for b.Loop() {
		b.StopTimer()
		round++
		due := time.Duration(round) * time.Hour
		var members []*message.Delivery
		for i := range *groupCount * *memberCount {
			text := fmt.Sprintf("Disk usage of host-%d is above 90%%", i)
			members = append(members, f.newDelivery(text, strconv.Itoa(i%*groupCount), due))
		}
		f.Store(&message.Outbox{Scheduled: members})
		waitForTimerCount(len(members))
		b.StartTimer()
		f.setClock(due)
		waitForTimerCount(0)
	}
	info, err := f.Queues.Stream.GetInfo(b.Context(), "")
	bustest.Must(b, err)
	if expected := round * *groupCount; int(info.State.Msgs) != expected {
		b.Fatalf("%d summaries were queued, expected %d", info.State.Msgs, expected)
	}
	b.ReportMetric(float64(info.State.Msgs)/b.Elapsed().Seconds(), "groups/s")
}
