package send

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/message"
)

const (
	// fastPathTimeout is how long a first attempt may wait for its worker before it moves to the channel's queue.
	fastPathTimeout = time.Second
	// maxFastPathBytes bounds the memory of the first attempts that wait, for all channels together.
	maxFastPathBytes = 32 << 20
)

// fastPathFrame is acknowledged once each of its deliveries has a stored result, or a copy in its queue.
type fastPathFrame struct {
	message        *bus.Message
	remainingCount atomic.Int32
}

func (f *fastPathFrame) completeDelivery() {
	if f.remainingCount.Add(-1) == 0 {
		f.message.Ack()
	}
}

// consumeFastPath passes the first attempts of one channel type to their workers. It never waits for a provider.
func (s *sender) consumeFastPath(ctx context.Context, channelType string) error {
	consumer, err := s.FastPath.OpenFrameConsumer(ctx, channelType)
	if err != nil && ctx.Err() != nil {
		return nil // the stage was stopped while it created the consumer
	} else if err != nil {
		return err
	}
	defer consumer.Close()
	for msgs := range consumer.Batches(ctx) {
		for _, msg := range msgs {
			if deliveries, err := s.FastPath.DecodeFrame(nil, msg.Data); err != nil {
				msg.SetAside(err)
			} else {
				s.dispatchFrame(msg, deliveries)
			}
		}
	}
	return nil
}

func (s *sender) dispatchFrame(msg *bus.Message, deliveries []*message.Delivery) {
	frame := &fastPathFrame{message: msg}
	frame.remainingCount.Store(int32(len(deliveries)))
	// The deliveries of an old frame may have been attempted or cancelled, and only the queue checks KV for that.
	arrivedAt := time.Now()
	isStale := msg.Redelivered || msg.StoredAt.Before(s.cancellations.Since) || arrivedAt.Sub(msg.StoredAt) > fastPathTimeout
	for _, d := range deliveries {
		d.Location = message.InFastPath
		t := &fastPathTask{worker: s.getWorker(d.Record.ChannelID), delivery: d, frame: frame, size: d.Msgsize()}
		channel := s.Catalog.WaitForRevision(s.ctx, d.Event.Revision).Channel(d.Record.ChannelID)
		if s.fastPathBytes.Add(int64(t.size)) > maxFastPathBytes || isStale || channel == nil {
			t.markStarted()
			t.postpone(0)
			continue
		}
		t.worker.submit(channel, waitingTask{task: t, size: t.size, arrivedAt: arrivedAt})
	}
}

type fastPathTask struct {
	worker   *worker
	delivery *message.Delivery
	frame    *fastPathFrame
	size     int
}

func (t *fastPathTask) getDelivery() *message.Delivery { return t.delivery }
func (t *fastPathTask) markStarted()                   { t.worker.fastPathBytes.Add(-int64(t.size)) }

func (*fastPathTask) isRetry() bool                            { return false }
func (*fastPathTask) markWaitReported() bool                   { return false }
func (*fastPathTask) probeAlternative(*snapshot.Snapshot, int) {}

func (t *fastPathTask) checkDeliverable(snap *snapshot.Snapshot, now time.Time) (delivery.Change, bool) {
	d := t.delivery
	if now.Sub(d.ReadyAt) <= fastPathTimeout && d.Record.Status.IsWaiting() && !d.IsSuperseded && !d.IsOptedOut && !d.ObeysQuietHours && snap.Channel(d.Record.ChannelID) != nil {
		return delivery.Change{}, true // match has just checked the silences
	}
	return delivery.CheckDeliverable(snap, d, now)
}

func (t *fastPathTask) computeWait(channel *snapshot.Channel, now time.Time) time.Duration {
	if !channel.Enabled || channel.IsSerial() { // it changed after render chose the fast path
		return recheckInterval
	}
	return t.worker.getRemainingPause(now)
}

func (*fastPathTask) collectMergeBatch(context.Context, *snapshot.Snapshot, *channels.Message, int) []*message.Delivery {
	return nil
}

func (t *fastPathTask) postpone(time.Duration) { t.commit(delivery.Change{Trigger: delivery.Enqueue}) }

func (t *fastPathTask) commit(change delivery.Change, _ ...*message.Delivery) {
	committer := t.worker.results
	if change.Trigger.StoresDelivery() {
		committer = t.worker.enqueues
	}
	t.worker.commitChange(committer, t.delivery, change, t.frame.completeDelivery)
}
