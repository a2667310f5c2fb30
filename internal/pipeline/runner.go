package pipeline

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/catalog/replica"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	// stopGracePeriod is how long a batch in progress may take to be stored after its stage is told to stop.
	stopGracePeriod = bus.DrainTimeout + bus.RequestTimeout

	// maxBatchBytes is how much a stage decodes and handles at once, unless one frame holds more.
	maxBatchBytes = 1 << 20
	// maxDelayedBatchBytes replaces it for a stage with a MaxBatchDelay.
	maxDelayedBatchBytes = 4 << 20
)

// Item is an input of a stage.
type Item interface {
	bus.Item
	Origin() *message.Event
}

// Handler turns a batch into an outbox. The snapshot is at least as new as the revision of each event.
//
// An error means that a dependency is unavailable: the outbox is dropped, and the handler is called with the
// same batch until it succeeds. A bad item is not an error but a log record. The items that the handler leaves
// (see [message.Outbox.UntilFull]) are passed again once the outbox is stored. After a panic or
// a [bus.ErrRejected], the batch is bisected, and the item that causes it is logged as failed.
type Handler[T Item] func(ctx context.Context, snap *snapshot.Snapshot, batch []T, out *message.Outbox) error

// HandleEach returns a Handler for a function that handles one item at a time and cannot fail.
func HandleEach[T Item](handle func(*snapshot.Snapshot, T, *message.Outbox)) Handler[T] {
	return func(_ context.Context, snap *snapshot.Snapshot, batch []T, out *message.Outbox) error {
		for item := range out.UntilFull(batch) {
			handle(snap, item, out)
		}
		return nil
	}
}

// Stage is an actor that consumes one stream.
type Stage[T Item] struct {
	Name   string
	Input  *bus.FrameStream[T]
	Handle Handler[T]
	// MaxBatchDelay is for a stage that gains from large batches. The stage waits a millisecond for each item of its
	// previous batch, up to this limit: almost nothing under a light load, and nothing while it has a backlog.
	MaxBatchDelay time.Duration
	// IsolatesSources lets the events of an expensive source be overtaken by those of others.
	// Handle is then called concurrently, but never with events of the same source.
	IsolatesSources bool
}

// Runner runs stages. It is safe for concurrent use.
type Runner struct {
	catalog   *replica.Replica
	publisher *Publisher
	journal   *JournalWriter
	isolation *Isolation
	metrics   *Metrics
	retrier   *retry.Retrier
	log       *slog.Logger
}

// Run is a stage's loop: fetch the waiting frames, handle them, store the outbox, and only then acknowledge.
// When ctx ends it drains its input briefly and returns nil; the rest stays on disk.
func (r *Runner) Run[T Item](ctx context.Context, stage Stage[T]) error {
	if r.catalog.WaitForRevision(ctx, 0) == nil {
		return nil
	}
	consumer, err := stage.Input.OpenFrameConsumer(ctx, "")
	if err != nil {
		return err
	}
	defer consumer.Close()
	workCtx, cancel := retry.WithGracePeriod(ctx, stopGracePeriod)
	defer cancel()
	loop := &stageLoop[T]{Stage: stage, Runner: r, meter: r.metrics.GetMeter(stage.Name)}
	if stage.IsolatesSources {
		loop.runInLanes(ctx, workCtx, consumer)
	} else {
		loop.runInOrder(ctx, workCtx, consumer)
	}
	if lastBatch, _ := r.journal.append(nil); lastBatch.wait(workCtx) == nil {
		loop.pendingAcks.Wait()
	}
	return nil
}

// stageLoop is the state of one running stage. The next batch does not wait for the journal; only the acks do.
type stageLoop[T Item] struct {
	Stage[T]
	*Runner
	meter       *Meter
	pendingAcks sync.WaitGroup
}

// runInOrder handles one batch at a time. workCtx outlasts ctx.
func (l *stageLoop[T]) runInOrder(ctx, workCtx context.Context, consumer *bus.Consumer) {
	maxBytes := maxBatchBytes
	if l.MaxBatchDelay > 0 {
		maxBytes = maxDelayedBatchBytes
	}
	var nextBatchAt time.Time
	for frames := range consumer.Batches(ctx) {
		frames = fillBatch(ctx, consumer, frames, time.Until(nextBatchAt))
		startedAt, itemCount := time.Now(), 0
		for len(frames) > 0 {
			frameCount := bus.CountFramesWithin(frames, maxBytes)
			itemCount += l.newBatch(l.decodeFrames(frames[:frameCount])).run(workCtx)
			clear(frames[:frameCount])
			frames = frames[frameCount:]
		}
		nextBatchAt = startedAt.Add(min(l.MaxBatchDelay, time.Duration(itemCount)*time.Millisecond))
	}
}

// decodeFrames sets aside the messages that cannot be decoded.
func (l *stageLoop[T]) decodeFrames(messages []*bus.Message) (frames []*queuedFrame[T]) {
	for _, msg := range messages {
		if items, err := l.Input.DecodeFrame(nil, msg.Data); err != nil {
			msg.SetAside(err)
		} else {
			frames = append(frames, &queuedFrame[T]{message: msg, items: items, size: bus.GetDecodedSize(msg.Data)})
		}
	}
	return frames
}

// fillBatch waits for delay and adds the frames that arrived meanwhile, unless there is a backlog already.
func fillBatch(ctx context.Context, consumer *bus.Consumer, frames []*bus.Message, delay time.Duration) []*bus.Message {
	if delay <= 0 || frames[len(frames)-1].PendingCount > 0 ||
		bus.CountFramesWithin(frames, maxDelayedBatchBytes) < len(frames) || !retry.Sleep(ctx, delay) {
		return frames
	}
	return append(frames, consumer.Fetch(ctx, 0)...)
}

// storeOutbox is [Publisher.Publish], except that the journal entries may not be on disk when it returns.
// The input must stay unacknowledged until their batch is, which is nil if there are none.
func (r *Runner) storeOutbox(ctx context.Context, out *message.Outbox) (batch *journalBatch, err error) {
	r.publisher.failOversized(out)
	if len(out.Journal) > 0 {
		var lagging bool
		batch, lagging = r.journal.append(out.Journal)
		out.Journal = nil
		// A delivery's progress in KV must not be ahead of the journal.
		if lagging || len(out.Progress) > 0 || len(out.Cancelled)+len(out.EndedRedrives)+len(out.CancelledDelays) > 0 {
			if err := batch.wait(ctx); err != nil {
				return nil, err
			}
		}
	}
	return batch, r.publisher.storeOrFailItems(ctx, out)
}
