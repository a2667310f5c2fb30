// Package coalesce merges concurrent calls into batches, so that they share a round trip or an fsync.
package coalesce

import (
	"sync"
	"time"
)

// busyItemCount is the size of a batch that indicates a burst.
const busyItemCount = 8

// Group processes one batch at a time. A batch has the items that arrived during the previous one, so a single call is not delayed.
// It is safe for concurrent use.
type Group[T any] struct {
	// MaxItems is the size limit of a batch.
	MaxItems int
	// Linger is how long the next batch collects further items after one with at least busyItemCount, if a batch has a high fixed cost.
	Linger time.Duration
	// Process must return within a bounded time, because callers cannot cancel it.
	Process func(items []T) error

	mu        sync.Mutex
	waiting   []*batch[T]
	isRunning bool
}

type batch[T any] struct {
	items []T
	err   error
	done  chan struct{}
}

// Do adds item to a batch, and returns the result of that batch.
func (g *Group[T]) Do(item T) error {
	g.mu.Lock()
	if len(g.waiting) == 0 || len(g.waiting[len(g.waiting)-1].items) == g.MaxItems {
		g.waiting = append(g.waiting, &batch[T]{done: make(chan struct{})})
	}
	b := g.waiting[len(g.waiting)-1]
	b.items = append(b.items, item)
	if !g.isRunning {
		g.isRunning = true
		go g.processBatches()
	}
	g.mu.Unlock()
	<-b.done
	return b.err
}

func (g *Group[T]) processBatches() {
	for b := g.takeBatch(); b != nil; b = g.takeBatch() {
		b.err = g.Process(b.items)
		close(b.done)
		if len(b.items) >= busyItemCount && len(b.items) < g.MaxItems {
			time.Sleep(g.Linger)
		}
	}
}

func (g *Group[T]) takeBatch() *batch[T] {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.waiting) == 0 {
		g.waiting, g.isRunning = nil, false
		return nil
	}
	b := g.waiting[0]
	g.waiting[0], g.waiting = nil, g.waiting[1:]
	return b
}
