package pipeline

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/message"
)

// JournalSubscriber receives the journal as it is written. Its functions run on one goroutine, and must not block.
type JournalSubscriber struct {
	// OnEntries receives the entries of a frame. All subscribers share them, so it must not modify them.
	OnEntries func([]*message.JournalEntry)
	// OnGap is called after frames were lost: the process fell behind, or it reconnected to NATS.
	OnGap func()
}

// journalFeed shares one NATS subscription, and one decoding of each frame, among the subscribers of a process.
type journalFeed struct {
	mu          sync.Mutex
	subscribers []*JournalSubscriber // replaced and never modified, so that they are called without mu
	unsubscribe context.CancelFunc

	dispatchMu sync.Mutex // a cancelled subscription may still be dispatching its last frame
}

// Subscribe passes each frame that any process journals from now on to subscriber, until stop is called.
func (w *JournalWriter) Subscribe(subscriber JournalSubscriber) (stop func(), err error) {
	if err := w.addSubscriber(&subscriber); err != nil {
		return nil, err
	}
	stop = sync.OnceFunc(func() { w.feed.remove(&subscriber) })
	if err := w.conn.NATS.FlushTimeout(bus.RequestTimeout); err != nil {
		stop()
		return nil, fmt.Errorf("subscribe to the journal: %w", err)
	}
	return stop, nil
}

func (w *JournalWriter) addSubscriber(subscriber *JournalSubscriber) error {
	w.feed.mu.Lock()
	defer w.feed.mu.Unlock()
	if len(w.feed.subscribers) == 0 {
		ctx, cancel := context.WithCancel(context.Background())
		if err := w.conn.Subscribe(ctx, w.stream.Subject(""), w.newFrameHandler(ctx)); err != nil {
			cancel()
			return err
		}
		w.feed.unsubscribe = cancel
	}
	w.feed.subscribers = append(slices.Clip(w.feed.subscribers), subscriber)
	return nil
}

func (f *journalFeed) remove(subscriber *JournalSubscriber) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.subscribers = slices.DeleteFunc(slices.Clone(f.subscribers), func(other *JournalSubscriber) bool { return other == subscriber })
	if len(f.subscribers) == 0 {
		f.unsubscribe()
	}
}

func (f *journalFeed) listSubscribers() []*JournalSubscriber {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.subscribers
}

// newFrameHandler returns the handler of a subscription that ends with ctx.
func (w *JournalWriter) newFrameHandler(ctx context.Context) nats.MsgHandler {
	knownLossCount := w.conn.NATS.Stats().Reconnects
	return func(frame *nats.Msg) {
		w.feed.dispatchMu.Lock()
		defer w.feed.dispatchMu.Unlock()
		subscribers := w.feed.listSubscribers()
		droppedCount, err := frame.Sub.Dropped()
		if err != nil || ctx.Err() != nil {
			return // the subscription has ended
		}
		entries, err := w.stream.DecodeFrame(nil, frame.Data)
		lossCount := w.conn.NATS.Stats().Reconnects + uint64(droppedCount)
		for _, subscriber := range subscribers {
			if err != nil || lossCount != knownLossCount {
				subscriber.OnGap()
			}
			if err == nil {
				subscriber.OnEntries(entries)
			}
		}
		knownLossCount = lossCount
	}
}
