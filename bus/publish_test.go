package bus_test

import (
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/bustest"
)

func TestPublishBatchIsNotRepeatedWhenItsConfirmationIsLost(t *testing.T) {
	server := bustest.StartServer(t)
	conn := server.ConnectBus()
	stream, err := conn.CreateStream(t.Context(), bus.StreamConfig{Name: "test", MaxBytes: 1 << 20, Partitioned: true})
	bustest.Must(t, err)
	msgs := make([]*nats.Msg, 10)
	for i := range msgs {
		msgs[i] = &nats.Msg{Subject: stream.Subject("a"), Data: []byte{byte(i)}}
	}
	// This responder is ahead of JetStream's fsync, so the publisher gets an error for a batch that is stored.
	var failOnce sync.Once
	bustest.Must(t, conn.Subscribe(t.Context(), stream.Subject("a"), func(msg *nats.Msg) {
		if msg.Reply != "" {
			failOnce.Do(func() { _ = msg.Respond([]byte(`{"error":{"code":503,"description":"timeout"}}`)) })
		}
	}))

	bustest.Must(t, stream.PublishBatch(t.Context(), msgs))

	info, err := stream.GetInfo(t.Context(), "")
	if err != nil || info.State.Msgs != uint64(len(msgs)) {
		t.Errorf("state = %+v, %v; expected %d messages", info, err, len(msgs))
	}
}
