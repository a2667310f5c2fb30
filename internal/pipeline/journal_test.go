package pipeline_test

import (
	"context"
	"crypto/rand"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

// blockJournal makes the server reject every write to the journal until unblock is called.
func blockJournal(t *testing.T, p *pipelinetest.Pipeline) (unblock func()) {
	t.Helper()
	stream, err := p.JetStream.Stream(t.Context(), "TIDINGS_JOURNAL")
	if err != nil {
		t.Fatal(err)
	}
	setMaxBytes := func(bytes int64) {
		config := stream.CachedInfo().Config
		config.MaxBytes = bytes
		if _, err := p.JetStream.UpdateStream(t.Context(), config); err != nil {
			t.Fatal(err)
		}
	}
	setMaxBytes(1)
	return func() { setMaxBytes(-1) }
}

func TestAckWaitsForJournalButIngestResultDoesNot(t *testing.T) {
	p := pipelinetest.New(t)
	p.Put()
	unblock := blockJournal(t, p)
	p.StartHandler(p.Raw, func(e *message.Event, out *message.Outbox) {
		if out.AddReply(e, message.IngestResult{}); string(e.Payload) == "logged" {
			out.AppendEvent(e)
		}
	})
	logged, unlogged := newEvent("logged"), newEvent("unlogged")
	for _, event := range []*message.Event{logged, unlogged} {
		if result, err := p.Ingester.Submit(event, bustest.Timeout); err != nil || !result.HasResult {
			t.Fatalf("result = %+v, %v", result, err)
		}
	}
	var state *jetstream.ConsumerInfo
	hasPendingAtMost := func(count int) func() bool {
		return func() bool {
			consumer, err := p.JetStream.Consumer(t.Context(), "TIDINGS_RAW", "raw")
			if err == nil {
				state = consumer.CachedInfo()
			}
			return err == nil && state.NumAckPending <= count
		}
	}
	bustest.WaitUntil(t, "the event without journal entries is acknowledged", hasPendingAtMost(1))
	if state.AckFloor.Stream != 0 {
		t.Error("an event was acknowledged before its journal entry was stored")
	}

	unblock()
	if got := p.Read(p.Journal).Next().Event; got.ID != logged.ID {
		t.Errorf("the journal has event %s", got.Payload)
	}
	bustest.WaitUntil(t, "both are acknowledged", hasPendingAtMost(0))
}

func TestStageBlocksWhileJournalRejectsWrites(t *testing.T) {
	p := pipelinetest.New(t)
	p.Put()
	unblock := blockJournal(t, p)
	defer unblock()
	p.StartHandler(p.Raw, func(e *message.Event, out *message.Outbox) { out.CompleteEvent(e, message.IngestResult{}) })
	bustest.WaitUntil(t, "an event gets no ingest result", func() bool {
		result, err := p.Ingester.Submit(newEvent("logged"), time.Second)
		return err == nil && !result.HasResult
	})
}

// An operator who is told that ignoring a record failed must not find it marked as ignored later.
func TestFailedPublishIsNotJournaledLater(t *testing.T) {
	p := pipelinetest.New(t)
	unblock := blockJournal(t, p)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := p.Publisher.Publish(ctx, &message.Outbox{Journal: []*message.JournalEntry{{Event: newEvent("rejected")}}}); err == nil {
		t.Fatal("Publish succeeded while the journal rejected writes")
	}
	// The last attempt may still be in flight. The server responds to this request after it.
	if _, err := p.Conn.NATS.Request("_tidings.journal", []byte("too large"), bustest.Timeout); err != nil {
		t.Fatal(err)
	}
	unblock()
	p.Store(&message.Outbox{Journal: []*message.JournalEntry{{Event: newEvent("accepted")}}})
	if got := p.Read(p.Journal).Next().Event; string(got.Payload) != "accepted" {
		t.Errorf("the journal has %q", got.Payload)
	}
}

func TestOversizedJournalEntriesAreTruncated(t *testing.T) {
	p := pipelinetest.New(t)
	randomBytes := make([]byte, 9<<20) // incompressible
	_, _ = rand.Read(randomBytes)
	event := newEvent("payload")
	event.Extracted = randomBytes
	record := event.NewRecord(0, 0, "", message.Invalid, string(randomBytes))
	p.Store(&message.Outbox{Journal: []*message.JournalEntry{{Event: event}, {Record: &record}}})
	journal := p.Read(p.Journal)
	if got := journal.Next().Event; string(got.Payload) != "payload" || len(got.Extracted) > 0 {
		t.Errorf("payload = %q, with %d extracted bytes", got.Payload, len(got.Extracted))
	}
	if got := journal.Next().Record; got.ID != record.ID || got.Status != message.Invalid {
		t.Errorf("record %s has status %s", got.ID, got.Status)
	}
}
