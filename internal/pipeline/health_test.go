package pipeline_test

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

func updateStream(t *testing.T, p *pipelinetest.Pipeline, name string, change func(*jetstream.StreamConfig)) {
	t.Helper()
	stream, err := p.JetStream.Stream(t.Context(), name)
	bustest.Must(t, err)
	config := stream.CachedInfo().Config
	change(&config)
	_, err = p.JetStream.UpdateStream(t.Context(), config)
	bustest.Must(t, err)
}

func TestStreamThatRejectsEventsIsAStallUntilItAcceptsThem(t *testing.T) {
	t.Parallel()
	p := pipelinetest.New(t)
	updateStream(t, p, "TIDINGS_RAW", func(c *jetstream.StreamConfig) { c.Subjects = []string{"elsewhere"} })
	if _, err := p.Ingester.Submit(newEvent("rejected"), 0); err == nil {
		t.Fatal("the event was stored")
	}
	bustest.WaitUntil(t, "the stall is reported", func() bool {
		return slices.ContainsFunc(p.Health.ListStalls(), func(s pipeline.Stall) bool {
			return s.Kind == pipeline.StallRetry && strings.Contains(s.Summary, "publish to raw")
		})
	})
	updateStream(t, p, "TIDINGS_RAW", func(c *jetstream.StreamConfig) { c.Subjects = []string{p.Raw.Subject("")} })
	bustest.WaitUntil(t, "the stall ends", func() bool { return len(p.Health.ListStalls()) == 0 })
}

func TestBacklogIsStalledOnlyWhileNothingReadsIt(t *testing.T) {
	t.Parallel()
	p := pipelinetest.New(t)
	p.Store(&message.Outbox{Raw: []*message.Event{newEvent("waiting")}})
	retention := bus.NewRetention(p.Raw.Stream)
	measure := func() time.Duration {
		usage, err := retention.Measure(t.Context())
		bustest.Must(t, err)
		return usage.StalledFor
	}
	bustest.WaitUntil(t, "the backlog is stalled", func() bool { return measure() > 0 })

	undecodable, _ := p.Raw.EncodeFrame("", []*message.Event{newEvent("set aside")})
	undecodable.Data[0] = 0xff
	bustest.Must(t, p.Raw.Publish(t.Context(), undecodable))
	p.Read(p.Raw).Next()
	bustest.WaitUntil(t, "a frame that is set aside is no stall", func() bool { return measure()+measure()+measure() == 0 })
}

func TestRejectedItemFailsAlone(t *testing.T) {
	t.Parallel()
	p := pipelinetest.New(t)
	for _, name := range []string{"TIDINGS_PARSED", "TIDINGS_JOURNAL"} {
		updateStream(t, p, name, func(c *jetstream.StreamConfig) { c.MaxMsgSize = 64 << 10 })
	}
	large, small := newEvent("large"), newEvent("small")
	large.Payload = make([]byte, 128<<10) // random, because frames are compressed
	_, _ = rand.Read(large.Payload)
	p.Store(&message.Outbox{Raw: []*message.Event{large, small}})
	p.StartHandler(p.Raw, func(e *message.Event, out *message.Outbox) { out.Parsed = append(out.Parsed, e) })

	if parsed := p.Read(p.Parsed).Next(); parsed.ID != small.ID {
		t.Errorf("parsed event %s, expected %s", parsed.ID, small.ID)
	}
	journal := p.Read(p.Journal)
	entry := journal.Next()
	for entry.Record == nil {
		entry = journal.Next()
	}
	if r := entry.Record; r.EventID != large.ID || r.Status != message.Failed || !strings.Contains(r.Reason, "NATS rejects the message") {
		t.Errorf("record = %+v", r)
	}
}

func TestDeletedConsumersAndStreamsAreCreatedAgain(t *testing.T) {
	t.Parallel()
	p := pipelinetest.New(t)
	raw := p.Read(p.Raw)
	expectEventToPass := func(payload string) {
		p.Store(&message.Outbox{Raw: []*message.Event{newEvent(payload)}})
		for string(raw.Next().Payload) != payload { // a new consumer repeats what has not been purged
			t.Log("an event was redelivered")
		}
	}
	expectEventToPass("before")
	bustest.Must(t, p.Raw.DeleteConsumer(t.Context(), "raw"))
	expectEventToPass("after the consumer was deleted")

	watchErr, caughtUp := make(chan error, 1), make(chan struct{}, 1)
	go func() {
		watchErr <- p.RejectionBucket.Watch(t.Context(), kv.Watcher{OnCaughtUp: func(uint64) { caughtUp <- struct{}{} }})
	}()
	bustest.Receive(t, caughtUp)
	for _, name := range []string{"TIDINGS_RAW", "KV_tidings_claims"} {
		bustest.Must(t, p.JetStream.DeleteStream(t.Context(), name))
	}
	expectEventToPass("after the stream was deleted")
	if err := bustest.Receive(t, watchErr); err == nil {
		t.Error("the watch of a deleted bucket ended without an error")
	}
	bustest.Must(t, p.RejectionBucket.Put(t.Context(), kv.Write{Key: "key", Value: []byte("value")}))
}
