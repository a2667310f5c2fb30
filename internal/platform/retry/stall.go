package retry

import (
	"slices"
	"time"
)

const (
	// stallThreshold is how long an operation must have been failing to count as stalled.
	stallThreshold = 5 * time.Second
	// failureExpiry exceeds maxBackoff plus a request timeout. An attempt that runs
	// longer without failing, as a watch does, has recovered although it has not returned.
	failureExpiry = 5 * time.Second
)

// Stall is a series of consecutive failures of one operation.
type Stall struct {
	Operation string
	Err       error // of the latest attempt

	firstFailedAt, lastFailedAt time.Time
}

// ListStalls returns the operations that have been failing for several seconds and are still being retried, oldest first.
func (r *Retrier) ListStalls() (stalls []Stall) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for stall := range r.failing {
		if stall.lastFailedAt.Sub(stall.firstFailedAt) >= stallThreshold && time.Since(stall.lastFailedAt) < failureExpiry {
			stalls = append(stalls, *stall)
		}
	}
	slices.SortFunc(stalls, func(a, b Stall) int { return a.firstFailedAt.Compare(b.firstFailedAt) })
	return stalls
}

func (r *Retrier) recordFailure(stall *Stall, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if now.Sub(stall.lastFailedAt) >= failureExpiry {
		stall.firstFailedAt = now
	}
	stall.Err, stall.lastFailedAt = err, now
	r.failing[stall] = struct{}{}
}

func (r *Retrier) removeFailures(stall *Stall) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.failing, stall)
}
