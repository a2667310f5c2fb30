package send_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/platform/units"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
	"github.com/tidings/tidings/stages/schedule"
	"github.com/tidings/tidings/stages/send"
)

// providerCall is an attempt that waits for the test to respond.
type providerCall struct {
	*channels.Message
	response chan error
}

type mockProvider struct {
	calls chan providerCall
	ended <-chan struct{}
}

func (p mockProvider) Send(ctx context.Context, m *channels.Message) (string, error) {
	c := providerCall{m, make(chan error, 1)}
	p.calls <- c
	select {
	case err := <-c.response:
		return "responded", err
	case <-ctx.Done():
		return "", ctx.Err()
	case <-p.ended:
		return "", errors.New("the test has ended")
	}
}

type fixture struct {
	*pipelinetest.Pipeline
	t           *testing.T
	clockOffset atomic.Int64
	calls       chan providerCall
	journal     *pipelinetest.Reader[*message.JournalEntry]
	records     map[string]*message.LogRecord
}

func newFixture(t *testing.T, configure ...func(*pipeline.Options)) *fixture {
	f := &fixture{t: t, calls: make(chan providerCall, 1000), records: map[string]*message.LogRecord{}}
	fake := &channels.Type{Name: "fake", Concurrency: 4, New: func(channels.Config) (*channels.Notifier, error) {
		return &channels.Notifier{Sender: mockProvider{f.calls, t.Context().Done()}, Fits: func(m *channels.Message) bool { return len(m.Merged) < 10 }}, nil
	}}
	f.Pipeline = pipelinetest.New(t, append(configure, func(o *pipeline.Options) {
		o.Env.Types, o.Env.Backoff = channels.Types{fake}, []time.Duration{time.Millisecond, time.Millisecond, time.Millisecond}
	})...)
	f.journal = f.Read(f.Journal)
	return f
}

// now is the stages' clock, which advanceClock moves ahead of the real one.
func (f *fixture) now() time.Time { return time.Now().Add(time.Duration(f.clockOffset.Load())) }

func (f *fixture) advanceClock(d time.Duration) { f.clockOffset.Add(int64(d)) }

func (f *fixture) startStages() (stop func()) {
	stopSchedule := f.Start(schedule.Stage{
		Scheduled: f.Scheduled, Retries: f.Retries, Membership: f.Membership, Elections: f.RateLimitBucket, Catalog: f.Catalog,
		Capacity: f.Capacity, Watermark: f.NewWatermark(), Publisher: f.Publisher, Retrier: f.Conn.Retrier, Log: f.Options.Log, Now: f.now,
	}.Run)
	stopSend := f.Start(send.Stage{
		ChannelTypes: []string{"fake"}, FastPath: f.FastPath, Queues: f.Queues, Retries: f.Retries, RateLimiter: f.RateLimiter,
		Circuits: f.Circuits, Catalog: f.Catalog, Capacity: f.Capacity, Isolation: f.Isolation, Runner: f.Runner, Publisher: f.Publisher, Registry: f.Metrics.Registry, Log: f.Options.Log, Now: f.now,
	}.Run)
	return func() { stopSend(); stopSchedule() }
}

func (f *fixture) createChannel(name string, c catalog.Channel) *catalog.Channel {
	c.Name, c.Type, c.Status, c.Timeout = name, "fake", catalog.Enabled, units.Duration(bustest.Timeout)
	f.Put(&c)
	return &c
}

func (f *fixture) newDeliveries(c *catalog.Channel, texts ...string) (list []*message.Delivery) {
	snap := f.Catalog.Snapshot()
	for _, text := range texts {
		now := f.now()
		event := message.Event{ID: message.NewEventID(now), Source: "shop", Name: text, Time: now, Revision: snap.Revision}
		record := event.NewRecord(1, c.ID, "", message.Pending, "")
		record.Channel, record.Content = c.Name, message.Content{Format: message.Plain, Text: text}
		list = append(list, &message.Delivery{Event: event, Record: record, ChannelType: "fake", ReadyAt: now, Releases: []message.DedupeKeyRelease{{Key: "claim", RecordID: record.ID}}})
	}
	return list
}

// publish stores deliveries as render would, and returns them.
func (f *fixture) publish(c *catalog.Channel, texts ...string) []*message.Delivery {
	list := f.newDeliveries(c, texts...)
	if f.Catalog.Snapshot().Channel(c.ID).IsSerial() {
		f.Store(&message.Outbox{Queued: list})
	} else {
		f.Store(&message.Outbox{FastPath: list})
	}
	return list
}

// expectAttempt responds to the next attempt, which must be for text.
func (f *fixture) expectAttempt(text string, response error) providerCall {
	f.t.Helper()
	c := bustest.Receive(f.t, f.calls)
	if c.response <- response; c.Text != text {
		f.t.Fatalf("the provider was sent %q, expected %q", c.Text, text)
	}
	return c
}

// waitForRecord merges journal entries until a record meets a condition.
func (f *fixture) waitForRecord(id string, condition func(*message.LogRecord) bool) *message.LogRecord {
	f.t.Helper()
	for f.records[id] == nil || !condition(f.records[id]) {
		if record := f.journal.Next().Record; record != nil && f.records[record.ID] == nil {
			f.records[record.ID] = record
		} else if record != nil {
			f.records[record.ID].Merge(record)
		}
	}
	return f.records[id]
}

func (f *fixture) waitForStatus(id string, status message.Status) *message.LogRecord {
	f.t.Helper()
	return f.waitForRecord(id, func(r *message.LogRecord) bool { return r.Status == status })
}

func newFailure(class channels.Class, text string) error {
	return &channels.Failure{Class: class, Wait: time.Millisecond, Err: errors.New(text)}
}

var ordered = catalog.Channel{Ordered: new(true)}
