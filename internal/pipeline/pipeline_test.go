package pipeline_test

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/delivery/queue"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

func newEvent(payload string) *message.Event {
	now := time.Now()
	return &message.Event{ID: message.NewEventID(now), Source: "shop", Time: now, Payload: []byte(payload)}
}

func readNextRecord(journal *pipelinetest.Reader[*message.JournalEntry]) *message.LogRecord {
	for {
		if entry := journal.Next(); entry.Record != nil {
			return entry.Record
		}
	}
}

func TestConcurrentSubmitsGetTheirOwnResults(t *testing.T) {
	p := pipelinetest.New(t)
	p.StartHandler(p.Raw, func(e *message.Event, out *message.Outbox) {
		out.CompleteEvent(e, message.IngestResult{Outcome: message.Suppressed, Reason: string(e.Payload)})
	})
	var senders sync.WaitGroup
	var lastSequence atomic.Uint64
	const eventCount = 500
	for i := range eventCount {
		senders.Go(func() {
			result, err := p.Ingester.Submit(newEvent(strconv.Itoa(i)), bustest.Timeout)
			if err != nil || !result.HasResult || result.Result.Reason != strconv.Itoa(i) {
				t.Errorf("event %d: %+v, %v", i, result, err)
			}
			lastSequence.Store(max(lastSequence.Load(), result.Sequence))
		})
	}
	senders.Wait()
	if frameCount := lastSequence.Load(); frameCount >= eventCount {
		t.Errorf("%d concurrent events were stored in %d frames, expected fewer", eventCount, frameCount)
	}
}

func TestSubmitStoresEventWhenResultTimesOut(t *testing.T) {
	p := pipelinetest.New(t)
	for _, timeout := range []time.Duration{0, time.Millisecond} {
		result, err := p.Ingester.Submit(newEvent("x"), timeout)
		if err != nil || result.HasResult || result.Stream != "TIDINGS_RAW" {
			t.Fatalf("timeout %s: %+v, %v", timeout, result, err)
		}
	}
	if got := p.Read(p.Raw).Next(); string(got.Payload) != "x" {
		t.Errorf("payload = %q", got.Payload)
	}
}

func TestStopUnblocksEverySubmit(t *testing.T) {
	p := pipelinetest.New(t).Join()
	submitted, submitErrors := make(chan struct{}, 1), make(chan error, 8)
	for range cap(submitErrors) {
		go func() {
			var err error
			for err == nil {
				_, err = p.Ingester.Submit(newEvent("late"), 0)
				select {
				case submitted <- struct{}{}:
				default:
				}
			}
			_, err = p.Ingester.Submit(newEvent("later"), 0)
			submitErrors <- err
		}()
	}
	bustest.Receive(t, submitted)
	p.Stop()
	for range cap(submitErrors) {
		if bustest.Receive(t, submitErrors) == nil {
			t.Error("Submit succeeded after Stop")
		}
	}
}

func TestResultsOfSplitEventAreCombined(t *testing.T) {
	p := pipelinetest.New(t)
	p.StartHandler(p.Raw, func(e *message.Event, out *message.Outbox) {
		for i, partResult := range []message.IngestResult{{}, {Outcome: message.Accepted, Channels: []string{"ops"}}, {}} {
			part := *e
			part.ID, part.Parts = message.PartID(e.ID, i), 3
			out.AddReply(&part, partResult)
		}
	})
	result, err := p.Ingester.Submit(newEvent("x"), bustest.Timeout)
	if err != nil || result.Result.Outcome != message.Accepted || len(result.Result.Channels) != 1 {
		t.Fatalf("%+v, %v", result, err)
	}
}

func TestPoisonItemFailsAloneAndOrderIsPreserved(t *testing.T) {
	p := pipelinetest.New(t)
	var events []*message.Event
	for i := range 9 {
		events = append(events, newEvent(strconv.Itoa(i)))
	}
	p.Store(&message.Outbox{Raw: events})
	p.StartHandler(p.Raw, func(e *message.Event, out *message.Outbox) {
		if string(e.Payload) == "4" {
			panic("poison")
		}
		out.Parsed = append(out.Parsed, e)
	})
	parsed, got := p.Read(p.Parsed), ""
	for range 8 {
		got += string(parsed.Next().Payload)
	}
	if got != "01235678" {
		t.Errorf("parsed %s", got)
	}
	record := readNextRecord(p.Read(p.Journal))
	if record.EventID != events[4].ID || record.Status != message.Failed || !strings.Contains(record.Reason, "poison") {
		t.Errorf("record = %+v", record)
	}
}

func TestStageRetriesWhileDependencyIsUnavailable(t *testing.T) {
	p := pipelinetest.New(t)
	p.Store(&message.Outbox{Raw: []*message.Event{newEvent("kept")}})
	callCount := 0
	p.Start(func(ctx context.Context) error {
		return p.Runner.Run(ctx, pipeline.Stage[*message.Event]{Name: "parse", Input: p.Raw,
			Handle: func(_ context.Context, _ *snapshot.Snapshot, batch []*message.Event, out *message.Outbox) error {
				if callCount++; callCount < 3 {
					out.Parsed = append(out.Parsed, newEvent("from a failed call"))
					return errors.New("unavailable")
				}
				out.Parsed = batch
				return nil
			}})
	})
	if got := p.Read(p.Parsed).Next(); string(got.Payload) != "kept" {
		t.Errorf("payload = %q", got.Payload)
	}
}

func TestLargeItemIsStoredAndOversizedItemFails(t *testing.T) {
	p := pipelinetest.New(t)
	large, oversized := newEvent(strings.Repeat("a", 4<<20)), newEvent(strings.Repeat("b", 4<<20))
	oversized.Extracted = make([]byte, 5<<20)
	p.Store(&message.Outbox{Parsed: []*message.Event{oversized, large, newEvent("small")}})
	parsed := p.Read(p.Parsed)
	if first, second := parsed.Next(), parsed.Next(); first.ID != large.ID || string(second.Payload) != "small" {
		t.Errorf("got %s and %s", first.ID, second.ID)
	}
	if record := readNextRecord(p.Read(p.Journal)); record.EventID != oversized.ID || !strings.Contains(record.Reason, "too large") {
		t.Errorf("record = %+v", record)
	}
}

func TestFullStreamAppliesBackpressureUntilDrained(t *testing.T) {
	p := pipelinetest.New(t, func(o *pipeline.Options) { o.MaxBytes = 10 << 20 })
	acceptedCount := 0
	for ; ; acceptedCount++ {
		randomBytes := make([]byte, 50<<10) // incompressible
		_, _ = rand.Read(randomBytes)
		if _, err := p.Ingester.Submit(newEvent(string(randomBytes)), 0); err != nil {
			break
		}
	}
	bustest.WaitUntil(t, "CheckAccepting names the full stream", func() bool {
		return p.Capacity.CheckAccepting() != nil && strings.Contains(p.Capacity.CheckAccepting().Error(), "raw stream is nearly full")
	})
	raw := p.Read(p.Raw)
	for range acceptedCount {
		raw.Next()
	}
	bustest.WaitUntil(t, "the acknowledged frames are purged", func() bool {
		return p.Capacity.CheckAccepting() == nil && p.Capacity.GetBacklog().Streams["raw"].Bytes == 0
	})
}

func newDeliveries(channelID int64, count, size int) (list []*message.Delivery) {
	for range count {
		event := newEvent(strings.Repeat("x", size))
		list = append(list, &message.Delivery{Event: *event, Record: event.NewRecord(1, channelID, "", message.Pending, "")})
	}
	return list
}

func takeAndAck(t *testing.T, p *pipelinetest.Pipeline, channelID int64, count int) (ids []string) {
	t.Helper()
	reader, err := p.Queues.Open(t.Context(), queue.Partition{ChannelID: channelID}, false, 100)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close(t.Context())
	for len(ids) < count {
		items := reader.Take(t.Context())
		if len(items) == 0 {
			t.Fatalf("only %d of %d deliveries were received", len(ids), count)
		}
		for _, queued := range items {
			ids = append(ids, queued.Delivery.Record.ID)
			queued.Message.Ack()
		}
	}
	return ids
}

func TestQueueDropsDuplicatesInBatchAndPreservesOrder(t *testing.T) {
	p := pipelinetest.New(t)
	list := newDeliveries(7, 30, 10)
	p.Store(&message.Outbox{Queued: list[:10]})
	p.Store(&message.Outbox{Queued: list})
	for i, id := range takeAndAck(t, p, 7, len(list)) {
		if id != list[i].Record.ID {
			t.Fatalf("delivery %d is %s, expected %s", i, id, list[i].Record.ID)
		}
	}
}

func TestRetentionKeepsUnackedMessages(t *testing.T) {
	p := pipelinetest.New(t)
	p.Store(&message.Outbox{Queued: append(newDeliveries(1, 3, 10), newDeliveries(2, 50, 10<<10)...)})
	takeAndAck(t, p, 2, 50)
	bustest.WaitUntil(t, "only the unread queue is left", func() bool {
		backlog := p.Capacity.GetBacklog()
		return backlog.Queued[1] == 3 && len(backlog.Queued) == 1 && backlog.Streams["queues"].Bytes < 10<<10
	})
	takeAndAck(t, p, 1, 3)
	bustest.WaitUntil(t, "the stream is empty", func() bool { return p.Capacity.GetBacklog().Streams["queues"].Bytes == 0 })
}

func TestFullQueueLeavesStorageForOtherChannels(t *testing.T) {
	p := pipelinetest.New(t, func(o *pipeline.Options) { o.MaxBytes = 10 << 20 })
	p.Store(&message.Outbox{Queued: newDeliveries(1, 150, 10<<10)})
	bustest.WaitUntil(t, "the queue of channel 1 is full", func() bool {
		return errors.Is(p.Capacity.Admit(newDeliveries(1, 1, 10<<10)[0], message.ToFastPath), delivery.ErrQueueFull)
	})
	if err := errors.Join(p.Capacity.Admit(newDeliveries(2, 1, 10<<10)[0], message.ToFastPath), p.Capacity.CheckAccepting()); err != nil {
		t.Errorf("another channel is rejected: %v", err)
	}
}

func TestAdmitReservesStorageImmediatelyAndOnce(t *testing.T) {
	p := pipelinetest.New(t)
	bustest.WaitUntil(t, "the queues are measured", func() bool { return p.Capacity.GetBacklog().Streams["queues"].MaxBytes > 0 })
	d := newDeliveries(1, 1, 100<<10)[0]
	bustest.WaitUntil(t, "the delivery is counted before it is stored", func() bool { // a concurrent measurement can reset the count
		return p.Capacity.Admit(d, message.ToQueue) == nil && p.Capacity.GetBacklog().Queued[1] == 1
	})
	p.Store(&message.Outbox{Queued: []*message.Delivery{d}})
	if bytes := p.Capacity.GetBacklog().Streams["queues"].Bytes; bytes > 150<<10 {
		t.Errorf("a delivery of 100 KiB counts as %d bytes", bytes)
	}
}

func TestStartReportsUnsuitableServerConfiguration(t *testing.T) {
	p := pipelinetest.New(t)
	for expected, configure := range map[string]func(*pipeline.Options){
		"max_payload":           func(o *pipeline.Options) { o.MaxBody = 7 << 20 },
		"not part of a cluster": func(o *pipeline.Options) { o.Replicas = 3 },
	} {
		options := p.Options
		configure(&options)
		if _, err := pipeline.Start(t.Context(), p.Conn.NATS, options); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("error = %v, expected one that contains %q", err, expected)
		}
	}
}
