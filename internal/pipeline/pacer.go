package pipeline

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tidings/tidings/internal/message"
)

const (
	// maxPacedBytes is the size of the large events that one edge has in the pipeline at once. Each stage
	// and the NATS server hold several copies of an event, and a few events already use every core.
	maxPacedBytes = 4 << 20
	// pacingTimeout is how long an event without a result counts, so that events are accepted while a stage is stopped.
	pacingTimeout = 500 * time.Millisecond
)

// largeEventPacer admits large events as fast as the pipeline completes them. It is safe for concurrent use.
type largeEventPacer struct {
	budget *semaphore.Weighted

	mu    sync.Mutex
	sizes map[string]int64 // of the admitted events, by ID
}

func newLargeEventPacer() *largeEventPacer {
	return &largeEventPacer{budget: semaphore.NewWeighted(maxPacedBytes), sizes: map[string]int64{}}
}

// admit waits until the budget has room for event.
func (p *largeEventPacer) admit(event *message.Event) {
	id, size := event.ID, int64(min(len(event.Payload), maxPacedBytes))
	_ = p.budget.Acquire(context.Background(), size) // every holder times out
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sizes[id] = size
	time.AfterFunc(pacingTimeout, func() { p.release(id) })
}

// release ignores an event that is not admitted.
func (p *largeEventPacer) release(eventID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if size, isAdmitted := p.sizes[eventID]; isAdmitted {
		delete(p.sizes, eventID)
		p.budget.Release(size)
	}
}
