package pipeline_test

import (
	"context"
	"strings"
	"testing"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

func submitFromSource(t *testing.T, p *pipelinetest.Pipeline, source, payload string) {
	t.Helper()
	event := newEvent(payload)
	event.Source = source
	_, err := p.Ingester.Submit(event, 0)
	bustest.Must(t, err)
}

// startBlockingStage runs a stage that handles the payload "slow" until unblock is called. expectStarted checks the next payload.
func startBlockingStage(t *testing.T, p *pipelinetest.Pipeline) (expectStarted func(expected string), unblock func()) {
	started, unblocked := make(chan string, 8), make(chan struct{})
	handle := pipeline.HandleEach(func(_ *snapshot.Snapshot, e *message.Event, _ *message.Outbox) {
		started <- string(e.Payload)
		if string(e.Payload) == "slow" {
			<-unblocked
		}
	})
	p.Start(func(ctx context.Context) error {
		return p.Runner.Run(ctx, pipeline.Stage[*message.Event]{Name: "test", Input: p.Raw, Handle: handle, IsolatesSources: true})
	})
	return func(expected string) {
		t.Helper()
		if got := bustest.Receive(t, started); got != expected {
			t.Errorf("the stage handles %q, expected %q", got, expected)
		}
	}, func() { close(unblocked) }
}

func TestBlockedSourceDelaysOnlyItsOwnEvents(t *testing.T) {
	p := pipelinetest.New(t)
	otherProcess := p.Join()
	expectStarted, unblock := startBlockingStage(t, p)

	submitFromSource(t, p, "bulk", "slow")
	expectStarted("slow")
	submitFromSource(t, p, "bulk", "second")
	submitFromSource(t, p, "bulk", "third")
	submitFromSource(t, p, "alerts", "alert")
	expectStarted("alert")
	bustest.WaitUntil(t, "the other process isolates the source", func() bool { return otherProcess.Isolation.Contains("bulk") })
	unblock()
	expectStarted("second")
	expectStarted("third")
}

func TestFrameThatIsRedeliveredWhileQueuedIsHandledOnce(t *testing.T) {
	p := pipelinetest.New(t)
	expectStarted, unblock := startBlockingStage(t, p)
	submitFromSource(t, p, "bulk", "slow")
	expectStarted("slow")
	submitFromSource(t, p, "bulk", "second")
	bustest.WaitUntil(t, "both frames are fetched", func() bool {
		consumer, err := p.Raw.GetConsumerInfo(t.Context(), p.Raw.Name)
		return err == nil && consumer.NumAckPending == 2
	})

	// The server delivers both frames again, as it does after an outage that outlasts the ack deadline.
	_, err := p.JetStream.ResetConsumer(t.Context(), "TIDINGS_RAW", p.Raw.Name)
	bustest.Must(t, err)
	submitFromSource(t, p, "bulk", "third")
	submitFromSource(t, p, "alerts", "alert")
	expectStarted("alert")
	unblock()
	expectStarted("second")
	expectStarted("third")
	bustest.WaitUntil(t, "every frame is acknowledged", func() bool {
		consumer, err := p.Raw.GetConsumerInfo(t.Context(), p.Raw.Name)
		return err == nil && consumer.NumAckPending == 0
	})
}

func TestLargeEventsAreAcceptedWhileNoStageRuns(t *testing.T) {
	p := pipelinetest.New(t)
	payload := strings.Repeat("x", 12*bus.MaxFrameBytes)
	for range 2 { // together they exceed the pacer's budget
		submitFromSource(t, p, "bulk", payload)
	}
	raw := p.Read(p.Raw)
	for range 2 {
		if got := string(raw.Next().Payload); got != payload {
			t.Errorf("the stored payload has %d bytes, expected %d", len(got), len(payload))
		}
	}
}
