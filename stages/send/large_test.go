package send_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
)

func TestLargeMessagesReduceConcurrency(t *testing.T) {
	f := newFixture(t)
	large, other := f.createChannel("large", catalog.Channel{}), f.createChannel("other", catalog.Channel{})
	f.startStages()
	text := strings.Repeat("x", 3<<19) // a delivery of the fixture holds its text three times
	posted := f.publish(large, text, text)
	first := bustest.Receive(t, f.calls)
	f.publish(other, "small") // it is dispatched after both
	f.expectAttempt("small", nil)
	first.response <- nil
	f.expectAttempt(text, nil)
	for _, d := range posted {
		f.waitForStatus(d.Record.ID, message.Success)
	}
}

func TestRetriesFinishWhenQueuesOverflow(t *testing.T) {
	f := newFixture(t, func(o *pipeline.Options) { o.MaxBytes = 40 << 20 }) // 12 MiB for the queues
	c := f.createChannel("flaky", catalog.Channel{})
	f.startStages()
	bustest.WaitUntil(t, "the queues are measured", func() bool { return f.Capacity.GetBacklog().Streams["queues"].MaxBytes > 0 })
	posted := f.publish(c, slices.Repeat([]string{strings.Repeat("x", 100_000)}, 80)...)
	go func() {
		tried := map[string]bool{}
		for {
			select {
			case providerCall := <-f.calls:
				if tried[providerCall.ID] {
					providerCall.response <- nil
				} else {
					providerCall.response <- newFailure(channels.Temporary, "busy")
				}
				tried[providerCall.ID] = true
			case <-t.Context().Done():
				return
			}
		}
	}()
	for ended := map[string]bool{}; len(ended) < len(posted); {
		if record := f.journal.Next().Record; !record.Status.IsWaiting() {
			if ended[record.ID] = true; record.Status != message.Success && !strings.Contains(record.Reason, "queue full") {
				t.Errorf("a record is %s: %s", record.Status, record.Reason)
			}
		}
	}
}
