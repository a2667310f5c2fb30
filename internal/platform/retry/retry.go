// Package retry repeats an operation until a dependency is available again, and has the context helpers that this needs.
package retry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

const (
	initialBackoff = 25 * time.Millisecond
	maxBackoff     = time.Second
)

// Retrier retries operations with exponential backoff. It is safe for concurrent use.
type Retrier struct {
	log *slog.Logger

	mu      sync.Mutex
	failing map[*Stall]struct{} // one for each call of Do that is retrying
}

// New returns a Retrier that logs the first failure and the recovery of each operation.
func New(log *slog.Logger) *Retrier { return &Retrier{log: log, failing: map[*Stall]struct{}{}} }

type permanentError struct{ error }

// Permanent marks err as one that no retry can fix. [Retrier.Do] returns it at once.
func Permanent(err error) error { return permanentError{err} }

// Do calls attempt until it succeeds, returns a [Permanent] error, or ctx ends.
func (r *Retrier) Do(ctx context.Context, operation string, attempt func() error) error {
	backoff := initialBackoff
	var stall *Stall
	for failureCount := 0; ; failureCount++ {
		err := attempt()
		if err == nil {
			if failureCount > 0 {
				r.log.Info("operation succeeded after retries", "operation", operation, "failure_count", failureCount)
			}
			return nil
		}
		if permanent, ok := errors.AsType[permanentError](err); ok {
			return permanent.error
		}
		if stall == nil {
			stall = &Stall{Operation: operation}
			defer r.removeFailures(stall)
		}
		r.recordFailure(stall, err)
		if failureCount == 0 && ctx.Err() == nil {
			r.log.Warn("operation failed; retrying until it succeeds", "operation", operation, "error", err)
		}
		if !Sleep(ctx, backoff) {
			return fmt.Errorf("%s: %w", operation, err)
		}
		backoff = min(2*backoff, maxBackoff)
	}
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// WithGracePeriod returns a context that ends gracePeriod after ctx does, so that work in progress can finish.
func WithGracePeriod(ctx context.Context, gracePeriod time.Duration) (context.Context, context.CancelFunc) {
	extended, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		Sleep(extended, gracePeriod)
		cancel()
	})
	return extended, func() { stop(); cancel() }
}
