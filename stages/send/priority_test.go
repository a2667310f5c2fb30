package send_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
)

func (f *fixture) enqueue(channel *catalog.Channel, priority message.Priority, texts ...string) []*message.Delivery {
	deliveries := f.newDeliveries(channel, texts...)
	for _, d := range deliveries {
		d.Priority = priority
	}
	f.Store(&message.Outbox{Queued: deliveries})
	return deliveries
}

func TestHigherPriorityLeavesTheQueueFirst(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	channel := f.createChannel("ops", ordered)
	// With a consumer, the server shows when the delivery has been fetched.
	consumer, err := f.Queues.Stream.OpenConsumer(t.Context(), fmt.Sprint(channel.ID, "-high"), 1, 1)
	if err != nil {
		t.Fatal(err)
	}
	consumer.Close()
	f.startStages()
	f.enqueue(channel, message.Low, "low 1", "low 2")
	inProgress := bustest.Receive(t, f.calls)
	f.enqueue(channel, message.High, "high")
	bustest.WaitUntil(t, "the high priority delivery is fetched", func() bool {
		consumer, err := f.Queues.Stream.GetConsumerInfo(t.Context(), fmt.Sprint(channel.ID, "-high"))
		return err == nil && consumer.NumAckPending == 1
	})
	f.Put() // a round trip through the server, after which the worker has it
	inProgress.response <- nil
	f.expectAttempt("high", nil)
	f.expectAttempt("low 2", nil)
}

func TestHighPriorityUsesTheReservedQuotaAndIsNotMerged(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startStages()
	channel := f.createChannel("robot", catalog.Channel{RateLimit: "20/1h", Ordered: new(true)})
	f.Put(&catalog.Rule{
		Name: "page", SourceName: "shop", Event: "*", Enabled: true, Priority: "high", TemplateName: "t",
		Channels: []catalog.RuleChannel{{Name: "robot", Enabled: true}},
	})
	for range 18 {
		f.enqueue(channel, message.Normal, "warning")
		f.expectAttempt("warning", nil)
	}
	blocked := f.enqueue(channel, message.Normal, "warning")[0]
	f.waitForRecord(blocked.Record.ID, func(r *message.LogRecord) bool { return strings.Contains(r.Reason, "rate limit") })
	f.enqueue(channel, message.High, "page", "page", "page")
	for range 2 {
		if call := f.expectAttempt("page", nil); len(call.Merged) > 0 {
			t.Errorf("a high priority message was merged with %d others", len(call.Merged))
		}
	}
}

func TestSmallBacklogIsMergedIfItWouldWaitForQuota(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.enqueue(f.createChannel("robot", catalog.Channel{RateLimit: "20/1m"}), message.Normal, formatNumbers(25)...)
	f.startStages()
	if call := f.expectAttempt("0", nil); len(call.Merged) == 0 {
		t.Error("the last 5 of 25 messages would wait a minute, and 500 would not")
	}
}
