package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/timer"
	"github.com/tidings/tidings/internal/message"
)

// heldStream is where storage format 1 kept scheduled deliveries.
const heldStream = "TIDINGS_HELD"

// MigrateHeldStream turns the scheduled deliveries of storage format 1 into timers, and deletes their stream.
// It can be interrupted, and run by several processes at once.
func (s *Scheduled) MigrateHeldStream(ctx context.Context, conn *bus.Conn) error {
	return conn.Retrier.Do(ctx, "migrate stream "+heldStream, func() error {
		err := s.moveHeldMessages(ctx, conn)
		if err == nil {
			err = conn.JetStream.DeleteStream(ctx, heldStream)
		}
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil
		}
		return err
	})
}

func (s *Scheduled) moveHeldMessages(ctx context.Context, conn *bus.Conn) error {
	stream, err := conn.OpenStream(ctx, heldStream)
	if err != nil {
		return err
	}
	for {
		info, err := stream.GetInfo(ctx, "")
		if err != nil || info.State.Msgs == 0 {
			return err
		}
		page, _, err := stream.Get(ctx, bus.Query{Subject: ">", FromSequence: info.State.FirstSeq, Limit: bus.MaxBatch})
		if err != nil || len(page) == 0 {
			return cmp.Or(err, bus.ErrStaleReplica)
		}
		timers := make([]timer.Timer, len(page))
		for i, msg := range page {
			// A message that cannot be decoded is kept too: its timer is due at once, and the schedule stage reports it.
			timers[i] = timer.Timer{Key: fmt.Sprintf("%s.%[1]s.%d", noToken, msg.Sequence), Payload: msg.Data}
			if d := new(message.Delivery); bus.Unmarshal(msg.Data, d) == nil {
				timers[i] = newScheduledTimer(d)
			}
		}
		if err := s.Timers.Set(ctx, timers...); err != nil {
			return err
		}
		if err := stream.PurgeThrough(ctx, "", page[len(page)-1].Sequence); err != nil {
			return err
		}
	}
}
