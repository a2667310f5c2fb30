package edge

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
)

func withStream(stream, subject string) func(*catalog.Source) {
	return func(s *catalog.Source) { s.Stream = &catalog.Stream{Name: stream, Subject: subject} }
}

func (f *fixture) createOrdersStream() jetstream.Stream {
	return must(f.JetStream.CreateStream(f.t.Context(), jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"orders.>"}}))
}

func (f *fixture) publishOrder(subject, body string) {
	must(f.JetStream.Publish(f.t.Context(), subject, []byte(body)))
}

func TestFollowerPreservesOrderAcrossRestart(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.createOrdersStream()
	f.publishOrder("orders.eu.paid", "history")
	f.Put(newSource("shop", withStream("ORDERS", "orders.eu.*"), withRateLimit(20)))
	assertEvents := func(from, to int) {
		for i := from; i < to; i++ {
			if event := f.receiveEvent(); string(event.Payload) != fmt.Sprint(i) || event.DefaultName != "orders.eu.paid" || event.Source != "shop" {
				t.Fatalf("event %d = %q %+v", i, event.Payload, event)
			}
		}
	}
	for i := range 30 { // more than the limit
		f.publishOrder("orders.us.paid", "another subject")
		f.publishOrder("orders.eu.paid", fmt.Sprint(i))
	}
	assertEvents(0, 30)

	f.edge.Stop()
	for i := 30; i < 40; i++ {
		f.publishOrder("orders.eu.paid", fmt.Sprint(i))
	}
	startEdge(t, f.Services, 0)
	startEdge(t, f.Services, 0)
	assertEvents(30, 40)
}

func TestFollowerBatchesBacklog(t *testing.T) {
	t.Parallel()
	const messages = 1000
	f := newFixture(t)
	orders, shop := f.createOrdersStream(), newSource("shop", withStream("ORDERS", ""))
	for i := range messages {
		must(f.JetStream.PublishAsync("orders.paid", fmt.Append(nil, i)))
	}
	bustest.WaitUntil(t, "the backlog is stored", func() bool { return must(orders.Info(t.Context())).State.Msgs == messages })
	startEdge(t, f.Services, 0)
	f.Put(shop)
	for i := range messages {
		if event := f.receiveEvent(); string(event.Payload) != fmt.Sprint(i) {
			t.Fatalf("event %d = %q", i, event.Payload)
		}
	}
	if frames := must(f.JetStream.Stream(t.Context(), "TIDINGS_RAW")).CachedInfo().State.LastSeq; frames > messages/4 {
		t.Errorf("%d messages took %d frames", messages, frames)
	} else {
		t.Log(frames, "frames")
	}
}

func TestFollowerTracksSourceChanges(t *testing.T) {
	t.Parallel()
	shop := newSource("shop", withStream("ORDERS", ""))
	f := newFixture(t, shop)
	orders := f.createOrdersStream() // after the source
	f.publishOrder("orders.paid", "first")
	first := f.receiveEvent()

	// Without its consumer, the follower restarts from its original start time.
	consumer := fmt.Sprint("tidings-source-", shop.ID)
	bustest.WaitUntil(t, "the consumer is deleted", func() bool { return orders.DeleteConsumer(t.Context(), consumer) == nil })
	f.publishOrder("orders.paid", "second")
	event := f.receiveEvent()
	if string(event.Payload) == "first" { // unless JetStream deduplicated the frame
		if event.ID != first.ID {
			t.Errorf("one message became the events %s and %s", first.ID, event.ID)
		}
		event = f.receiveEvent()
	}
	if string(event.Payload) != "second" {
		t.Errorf("got %q", event.Payload)
	}

	disableSource(shop)
	f.Put(shop)
	f.publishOrder("orders.paid", "while disabled")
	f.Put(newSource("shop", withStream("ORDERS", "orders.*"), func(s *catalog.Source) { s.ID = shop.ID }))
	if event := f.receiveEvent(); string(event.Payload) != "while disabled" {
		t.Errorf("got %q", event.Payload)
	}

	f.Remove(shop)
	bustest.WaitUntil(t, "the consumer is deleted with its source", func() bool {
		_, err := orders.Consumer(t.Context(), consumer)
		return errors.Is(err, jetstream.ErrConsumerNotFound)
	})
}

func TestInternalStreamsCannotBeFollowed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	names, streams := f.JetStream.StreamNames(t.Context()), 0
	for name := range names.Name() {
		if streams++; snapshot.Validate(f.Options.Env, newSource("internal", withStream(name, ""))) == nil {
			t.Errorf("a source may follow %s", name)
		}
	}
	if streams == 0 {
		t.Errorf("no streams were listed: %v", names.Err())
	}
}

func TestFollowerLogsAndSkipsInvalidMessage(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	journal := f.Read(f.Journal)
	f.createOrdersStream()
	f.Put(newSource("shop", withStream("ORDERS", "")))
	f.publishOrder("orders.paid", strings.Repeat("x", testMaxBody+1))
	f.publishOrder("orders.paid", "next")
	if event := f.receiveEvent(); string(event.Payload) != "next" {
		t.Errorf("got %.20q", event.Payload)
	}
	journal.Next() // the record's event
	if record := journal.Next().Record; record.Status != message.Rejected || !strings.HasPrefix(record.Reason, "message 1 of stream ORDERS: body too large") {
		t.Errorf("record = %+v", record)
	}
}
