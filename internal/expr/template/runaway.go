package template

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// A template may reach the step limit runawayBurst times, and then once per runawayInterval.
	runawayBurst    = 3
	runawayInterval = 5 * time.Second
	// reducedLimitDivisor gives the step limit of a template that has exceeded that rate.
	reducedLimitDivisor = 50
)

// runawayGuard reduces the step limit of a template that keeps reaching it, so that its failures become cheap.
// Only a rendering that exceeds the reduced limit calls it. The zero value is ready, and it is safe for concurrent use.
type runawayGuard struct {
	mu              sync.Mutex
	failures        *rate.Limiter // nil before the first
	maxSuccessSteps int
}

// selectLimit returns fullLimit unless the template is running away. Even then, the limit leaves room for
// more than any rendering that has succeeded, and for work that is proportional to the event.
func (g *runawayGuard) selectLimit(fullLimit, eventBytes int, now time.Time) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.failures == nil || g.failures.TokensAt(now) >= 1 {
		return fullLimit
	}
	return min(fullLimit, max(fullLimit/reducedLimitDivisor, 2*g.maxSuccessSteps, 4*eventBytes))
}

func (g *runawayGuard) recordSuccess(steps int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.maxSuccessSteps = max(g.maxSuccessSteps, steps)
}

// recordFailure counts a rendering that reached the full limit.
func (g *runawayGuard) recordFailure(now time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.failures == nil {
		g.failures = rate.NewLimiter(rate.Every(runawayInterval), runawayBurst)
	}
	g.failures.AllowN(now, 1)
}
