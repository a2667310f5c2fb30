package pipeline_test

import (
	"strconv"
	"testing"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

func TestFullOutboxIsStoredBeforeBatchContinues(t *testing.T) {
	p := pipelinetest.New(t)
	p.Put()
	var events []*message.Event
	for i := range 30 {
		events = append(events, newEvent(strconv.Itoa(i)))
	}
	p.Store(&message.Outbox{Raw: events})
	p.StartHandler(p.Raw, func(e *message.Event, out *message.Outbox) {
		if len(out.Parsed) >= 8 {
			t.Errorf("the handler was called with an outbox of %d MiB", len(out.Parsed))
		}
		e.Extracted = make([]byte, 1<<20)
		out.Parsed = append(out.Parsed, e)
	})
	parsed := p.Read(p.Parsed)
	for _, expected := range events {
		if got := parsed.Next(); got.ID != expected.ID {
			t.Fatalf("received event %s, expected %s", got.Payload, expected.Payload)
		}
	}
}
