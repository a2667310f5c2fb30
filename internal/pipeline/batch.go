package pipeline

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
)

// batch is frames that a stage handles and acknowledges together.
type batch[T Item] struct {
	*stageLoop[T]
	messages []*bus.Message
	items    []T
	// reportExpensive is called when the handler is slow or its output is large, possibly just after run has returned.
	reportExpensive func()
	journalBatch    *journalBatch // has the last journal entries of the items, if they made any
}

func (l *stageLoop[T]) newBatch(frames []*queuedFrame[T]) *batch[T] {
	b := &batch[T]{stageLoop: l, reportExpensive: func() {}}
	for _, frame := range frames {
		b.messages, b.items = append(b.messages, frame.message), append(b.items, frame.items...)
	}
	return b
}

// run returns how many items it completed.
func (b *batch[T]) run(ctx context.Context) int {
	if len(b.messages) == 0 {
		return 0
	}
	if err := b.processItems(ctx, b.items); err != nil {
		b.log.Warn("batch not committed before shutdown; it will be redelivered", "stage", b.Name, "frame_count", len(b.messages), "error", err)
		for _, msg := range b.messages {
			msg.NakWithDelay(0)
		}
		return 0
	}
	b.ackAfterJournal(b.messages)
	b.meter.Observe(len(b.items), time.Since(b.messages[0].StoredAt))
	return len(b.items)
}

func (b *batch[T]) ackAfterJournal(messages []*bus.Message) {
	pendingAcks := &b.pendingAcks // b would retain the items
	ackMessages := func() {
		defer pendingAcks.Done()
		for _, msg := range messages {
			msg.Ack()
		}
	}
	pendingAcks.Add(1)
	if b.journalBatch == nil {
		ackMessages()
	} else {
		context.AfterFunc(b.journalBatch.stored, ackMessages)
	}
}

func (b *batch[T]) processItems(ctx context.Context, items []T) error {
	var revision uint64
	for _, item := range items {
		if event := item.Origin(); event != nil {
			revision = max(revision, event.Revision)
		}
	}
	snap := b.catalog.WaitForRevision(ctx, revision)
	for len(items) > 0 {
		remainingCount, err := b.handleAndStore(ctx, snap, items)
		if err != nil {
			return err
		}
		items = items[len(items)-remainingCount:]
	}
	return nil
}

func formatStageOperation(stage string) string { return stage + " stage" }

// handleAndStore stores one outbox for the leading items.
func (b *batch[T]) handleAndStore(ctx context.Context, snap *snapshot.Snapshot, items []T) (remainingCount int, err error) {
	var out *message.Outbox
	var poisonErr error
	watchdog := time.AfterFunc(expensiveHandlerTime, b.reportExpensive)
	err = b.retrier.Do(ctx, formatStageOperation(b.Name), func() (err error) {
		out = new(message.Outbox)
		poisonErr = RecoverPanic(b.log, b.Name, func() { err = b.Handle(ctx, snap, items, out) })
		if errors.Is(err, bus.ErrRejected) {
			poisonErr, err = err, nil
		}
		return err
	})
	watchdog.Stop()
	switch {
	case err != nil:
		return 0, err
	case poisonErr != nil && len(items) > 1:
		// Bisection finds the poison item without an fsync for each of the others.
		half := len(items) / 2
		return 0, errors.Join(b.processItems(ctx, items[:half]), b.processItems(ctx, items[half:]))
	case poisonErr != nil:
		out = new(message.Outbox)
		failEvent(out, items[0], poisonErr)
	case out.Measure() >= expensiveOutputBytes:
		b.reportExpensive()
	}
	journalBatch, err := b.storeOutbox(ctx, out)
	b.journalBatch = cmp.Or(journalBatch, b.journalBatch)
	return out.RemainingCount, err
}
