package pipeline_test

import (
	"errors"
	"testing"
	"time"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/delivery/queue"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

var serialPartition = queue.Partition{ChannelID: 7}

func openSerial(t *testing.T, queues *queue.Queues) *queue.Reader {
	t.Helper()
	reader, err := queues.Open(t.Context(), serialPartition, true, 1)
	if err != nil {
		t.Fatal(err)
	}
	return reader
}

func expectItem(t *testing.T, reader *queue.Reader, expected *message.Delivery, pendingCount int) queue.Item {
	t.Helper()
	items := reader.Take(t.Context())
	if len(items) != 1 || items[0].Delivery.Record.ID != expected.Record.ID || items[0].PendingCount != pendingCount {
		t.Fatalf("took %+v, expected record %s with %d behind it", items, expected.Record.ID, pendingCount)
	}
	return items[0]
}

func countConsumers(t *testing.T, p *pipelinetest.Pipeline) int {
	t.Helper()
	names, err := p.Queues.Stream.ListConsumers(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return len(names)
}

func TestSerialQueuePassesBetweenProcessesWithoutAConsumer(t *testing.T) {
	t.Parallel()
	p := pipelinetest.New(t)
	other, list := p.Join(), newDeliveries(7, 3, 10)
	p.Store(&message.Outbox{Queued: list})
	reader := openSerial(t, p.Queues)
	expectItem(t, reader, list[0], 2).Message.NakWithDelay(time.Millisecond)
	expectItem(t, reader, list[0], 2).Message.Ack()
	expectItem(t, reader, list[1], 1).Message.NakWithDelay(time.Hour)
	for _, queues := range []*queue.Queues{p.Queues, other.Queues} {
		if _, err := queues.Open(t.Context(), serialPartition, true, 1); !errors.Is(err, queue.ErrLeased) {
			t.Fatalf("a second reader got %v, expected ErrLeased", err)
		}
	}
	reader.Close(t.Context())
	bustest.WaitUntil(t, "two deliveries are measured", func() bool { return other.Capacity.GetBacklog().Queued[7] == 2 })

	reader = openSerial(t, other.Queues)
	expectItem(t, reader, list[1], 1).Message.Ack()
	expectItem(t, reader, list[2], 0).Message.Ack()
	if items := reader.Take(t.Context()); len(items) > 0 || countConsumers(t, p) > 0 {
		t.Errorf("took %d more deliveries with %d consumers, expected none", len(items), countConsumers(t, p))
	}
	reader.Close(t.Context())
	bustest.WaitUntil(t, "the stream is empty", func() bool { return p.Capacity.GetBacklog().Streams["queues"].Bytes == 0 })
}

func TestSerialQueueHasAConsumerOnlyDuringABacklog(t *testing.T) {
	t.Parallel()
	p := pipelinetest.New(t)
	list := newDeliveries(7, 50, 10)
	p.Store(&message.Outbox{Queued: list[:2]})
	reader := openSerial(t, p.Queues)
	first := expectItem(t, reader, list[0], 1)
	p.Store(&message.Outbox{Queued: list[2:]})
	first.Message.Ack()
	for i := 1; i < len(list); i++ {
		expectItem(t, reader, list[i], len(list)-1-i).Message.Ack()
	}
	reader.Close(t.Context())
	acceptAll := func(queue.Partition) bool { return true }
	if err := p.Queues.RemoveIdleConsumers(t.Context(), time.Now().Add(-time.Minute), acceptAll); err != nil || countConsumers(t, p) != 1 {
		t.Fatalf("%d consumers after a backlog, expected 1: %v", countConsumers(t, p), err)
	}
	bustest.WaitUntil(t, "the deliveries are purged", func() bool {
		info, err := p.Queues.Stream.GetInfo(t.Context(), "")
		return err == nil && info.State.Msgs == 0
	})
	rejectAll := func(queue.Partition) bool { return false }
	if err := p.Queues.RemoveIdleConsumers(t.Context(), time.Now(), rejectAll); err != nil || countConsumers(t, p) != 1 {
		t.Fatalf("%d consumers of an ineligible partition, expected 1: %v", countConsumers(t, p), err)
	}
	bustest.WaitUntil(t, "the consumer is removed", func() bool {
		return p.Queues.RemoveIdleConsumers(t.Context(), time.Now(), acceptAll) == nil && countConsumers(t, p) == 0
	})
	later := newDeliveries(7, 1, 10)
	p.Store(&message.Outbox{Queued: later})
	expectItem(t, openSerial(t, p.Queues), later[0], 0)
}

func TestCursorSkipsNothingInAStreamThatWasCreatedAgain(t *testing.T) {
	t.Parallel()
	p := pipelinetest.New(t)
	list := newDeliveries(7, 3, 10)
	p.Store(&message.Outbox{Queued: list[:1]})
	reader := openSerial(t, p.Queues)
	expectItem(t, reader, list[0], 0).Message.Ack()
	reader.Close(t.Context())

	info, err := p.Queues.Stream.GetInfo(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	if err := p.Conn.JetStream.DeleteStream(t.Context(), info.Config.Name); err != nil {
		t.Fatal(err)
	}
	if _, err := p.Conn.JetStream.CreateOrUpdateStream(t.Context(), info.Config); err != nil {
		t.Fatal(err)
	}
	p.Store(&message.Outbox{Queued: list[1:]})
	bustest.WaitUntil(t, "both deliveries are measured", func() bool { return p.Capacity.GetBacklog().Queued[7] == 2 })
	expectItem(t, openSerial(t, p.Queues), list[1], 1)
}
