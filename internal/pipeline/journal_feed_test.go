package pipeline_test

import (
	"testing"
	"time"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

func TestJournalSubscribersShareFramesAndLearnOfGaps(t *testing.T) {
	t.Parallel()
	p := pipelinetest.New(t)
	gaps := make(chan struct{}, 10)
	subscribe := func() (<-chan *message.JournalEntry, func()) {
		received := make(chan *message.JournalEntry, 10)
		stop, err := p.JournalWriter.Subscribe(pipeline.JournalSubscriber{
			OnEntries: func(entries []*message.JournalEntry) { received <- entries[0] },
			OnGap:     func() { gaps <- struct{}{} },
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(stop)
		return received, stop
	}
	journalEvent := func() {
		var out message.Outbox
		out.AppendEvent(&message.Event{ID: message.NewEventID(time.Now())})
		p.Store(&out)
	}
	first, stopFirst := subscribe()
	second, stopSecond := subscribe()
	journalEvent()
	if <-first != <-second {
		t.Error("each subscriber decoded the frame")
	}
	stopFirst()
	journalEvent()
	<-second
	stopSecond()

	third, _ := subscribe()
	journalEvent()
	if <-third; len(first)+len(second)+len(gaps) > 0 {
		t.Errorf("stopped subscribers received %d and %d entries, and %d gaps were reported", len(first), len(second), len(gaps))
	}
	if err := p.Conn.NATS.ForceReconnect(); err != nil {
		t.Fatal(err)
	}
	bustest.WaitUntil(t, "the client has reconnected", func() bool { return p.Conn.NATS.IsConnected() && p.Conn.NATS.Stats().Reconnects > 0 })
	journalEvent()
	if <-third; len(gaps) != 1 {
		t.Errorf("%d gaps were reported after a reconnection, expected 1", len(gaps))
	}
}
