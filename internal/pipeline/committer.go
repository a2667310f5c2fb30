package pipeline

import (
	"context"
	"sync"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	// maxUncommitted is the number of commits in one outbox at which callers block, such as while the journal is full.
	maxUncommitted = 8192
	// commitDelay is how long an outbox collects commits, unless it is flushed.
	commitDelay = 20 * time.Millisecond
)

// Committer is a group commit: it collects the outputs of many goroutines in one outbox, so that they share its fsyncs.
type Committer struct {
	runner *Runner
	meter  *Meter
	flush  chan struct{}
	done   chan struct{}

	mu        sync.Mutex
	changed   sync.Cond
	out       *message.Outbox
	callbacks []func()
	openedAt  time.Time // when out got its first commit
	closed    bool
}

// NewCommitter starts a committer for a stage. After ctx has ended, each commit gets only a short grace period.
func (r *Runner) NewCommitter(ctx context.Context, stage string) *Committer {
	c := &Committer{
		runner: r, meter: r.metrics.GetMeter(stage), out: new(message.Outbox),
		flush: make(chan struct{}, 1), done: make(chan struct{}),
	}
	c.changed.L = &c.mu
	go c.run(ctx)
	return c
}

// Commit calls fill with the next outbox, and returns. onStored is called once that outbox is on disk, and must not
// block. If the process stops first it is not called, so the message that it would have acknowledged is redelivered.
func (c *Committer) Commit(fill func(*message.Outbox), onStored func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.callbacks) >= maxUncommitted || c.out.IsFull() {
		c.Flush()
		c.changed.Wait()
	}
	fill(c.out)
	c.callbacks = append(c.callbacks, onStored)
	if len(c.callbacks) == 1 {
		c.openedAt = time.Now()
		c.changed.Broadcast()
	}
}

// Flush has the current outbox stored without waiting for more commits.
func (c *Committer) Flush() {
	select {
	case c.flush <- struct{}{}:
	default:
	}
}

// Close stores the remaining commits. Commit must not be called afterwards.
func (c *Committer) Close() {
	c.mu.Lock()
	c.closed = true
	c.changed.Broadcast()
	c.mu.Unlock()
	<-c.done
}

func (c *Committer) run(ctx context.Context) {
	defer close(c.done)
	for c.waitUntilDue() {
		c.mu.Lock()
		out, callbacks, openedAt := c.out, c.callbacks, c.openedAt
		c.out, c.callbacks = new(message.Outbox), make([]func(), 0, len(callbacks))
		c.changed.Broadcast()
		c.mu.Unlock()

		if err := c.storeOutbox(ctx, out); err != nil {
			c.runner.log.Warn("results not committed before shutdown; their messages will be redelivered", "result_count", len(callbacks), "error", err)
			continue
		}
		for _, onStored := range callbacks {
			onStored()
		}
		c.meter.Observe(len(callbacks), time.Since(openedAt))
	}
}

func (c *Committer) storeOutbox(ctx context.Context, out *message.Outbox) error {
	ctx, cancel := retry.WithGracePeriod(ctx, bus.RequestTimeout)
	defer cancel()
	journalBatch, err := c.runner.storeOutbox(ctx, out)
	if err != nil {
		return err
	}
	return journalBatch.wait(ctx)
}

// waitUntilDue waits until the outbox should be stored, and reports false if it is empty and the committer is closed.
func (c *Committer) waitUntilDue() bool {
	c.mu.Lock()
	for len(c.callbacks) == 0 && !c.closed {
		c.changed.Wait()
	}
	openedAt, hasCommits := c.openedAt, len(c.callbacks) > 0
	c.mu.Unlock()
	select {
	case <-time.After(commitDelay - time.Since(openedAt)):
	case <-c.flush:
	}
	return hasCommits
}
