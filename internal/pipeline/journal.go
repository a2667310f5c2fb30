package pipeline

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	// journalBatchDelay is how long a batch collects entries unless someone waits for it. It exceeds
	// commitDelay, so that under load each commit of send stores the entries of the other stages too.
	journalBatchDelay = 30 * time.Millisecond
	// maxJournalLag is how far a stage may run ahead of the journal, and so how much more a crash can repeat.
	maxJournalLag = 100 * time.Millisecond
	// Entries of up to smallAppendBytes may run ahead ten times as far, so that they do not wait for those of an isolated source.
	smallAppendBytes = 32 << 10
)

// JournalWriter writes the journal entries of all stages of a process. The entries share fsyncs, stay off the
// path to the sender's response, and reach subscribers in the order in which they were made.
type JournalWriter struct {
	conn       *bus.Conn
	stream     *bus.FrameStream[*message.JournalEntry]
	publisher  *Publisher
	membership *cluster.Membership
	opened     chan *journalBatch
	feed       journalFeed

	mu      sync.Mutex
	current *journalBatch // nil while there is nothing to write
}

// journalBatch is entries that are stored together.
type journalBatch struct {
	out        message.Outbox // only Journal is used
	openedAt   time.Time
	due        context.Context
	flush      context.CancelFunc // ends due
	stored     context.Context    // ends once the batch is on disk, and never otherwise
	markStored context.CancelFunc
}

func newJournalWriter(conn *bus.Conn, stream *bus.FrameStream[*message.JournalEntry], publisher *Publisher, membership *cluster.Membership) *JournalWriter {
	return &JournalWriter{conn: conn, stream: stream, publisher: publisher, membership: membership, opened: make(chan *journalBatch, 1)}
}

// append adds entries to the current batch. If lagging, the caller must wait for the batch before it continues.
func (w *JournalWriter) append(entries []*message.JournalEntry) (batch *journalBatch, lagging bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.current == nil {
		w.current = &journalBatch{openedAt: time.Now()}
		w.current.due, w.current.flush = context.WithTimeout(context.Background(), journalBatchDelay)
		w.current.stored, w.current.markStored = context.WithCancel(context.Background())
		w.opened <- w.current
	}
	batch = w.current
	previousSize := batch.out.Measure()
	batch.out.Journal = append(batch.out.Journal, entries...)
	if w.membership.HasPeers() {
		batch.flush() // so that another process cannot journal a later state of these records first
	}
	lag := time.Since(batch.openedAt)
	if batch.out.Measure()-previousSize <= smallAppendBytes {
		return batch, lag > 10*maxJournalLag
	}
	return batch, lag > maxJournalLag || batch.out.IsFull()
}

func (w *JournalWriter) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case batch := <-w.opened:
			<-batch.due.Done()
			w.mu.Lock()
			w.current = nil
			w.mu.Unlock()
			if w.publisher.storeOrFailItems(ctx, &batch.out) != nil {
				return // ctx has ended
			}
			batch.out = message.Outbox{} // an idle stage keeps a reference to its last batch
			batch.markStored()
		}
	}
}

// wait flushes the batch, which may be nil, and waits until it is stored.
func (b *journalBatch) wait(ctx context.Context) error {
	if b == nil {
		return nil
	}
	b.flush()
	select {
	case <-b.stored.Done():
		return nil
	case <-ctx.Done():
		return fmt.Errorf("publish to journal: %w", ctx.Err())
	}
}

// WaitUntilRecorded waits until SQL has everything that was journaled before the call. It reports
// false after a few seconds, since the record stage may be stopped or far behind.
func (w *JournalWriter) WaitUntilRecorded(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	if batch, _ := w.append(nil); batch.wait(ctx) != nil {
		return false
	}
	// A subscriber sees a frame before the stream has it, so the stream's last sequence cannot serve as the marker.
	emptyFrame, _ := w.stream.EncodeFrame("", nil)
	marker, err := w.stream.TryPublish(ctx, emptyFrame)
	for err == nil && retry.Sleep(ctx, 5*time.Millisecond) {
		if consumer, err := w.stream.GetConsumerInfo(ctx, w.stream.Name); err == nil && consumer.AckFloor.Stream >= marker.Sequence {
			return true
		}
	}
	return false
}
