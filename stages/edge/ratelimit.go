package edge

import (
	"sync"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
)

// toleranceDivisor bounds the error of the edges' combined count to 1/toleranceDivisor of a limit.
const toleranceDivisor = 20

// peerUsage exchanges request counts with the other edges, which share the same limits.
type peerUsage interface {
	PeerRequestCount(source string) (requests, edges int)
	SendHeartbeatEarly()
}

// limiter enforces each source's rate limit over a sliding window of one second.
//
// A request is allowed if the local count plus the counts that peers last reported is below the limit,
// so the quota follows the traffic and no request waits for a round trip.
// Edges report periodically, and immediately when a count drifts too far from the reported one.
type limiter struct {
	peers peerUsage
	now   func() time.Duration

	mu      sync.Mutex
	windows map[string]*slidingWindow // by the source's KeyScope
}

type slidingWindow struct {
	allowedAt     []time.Duration // oldest first
	reportedCount int
}

func newLimiter(peers peerUsage) *limiter {
	start := time.Now()
	return &limiter{peers: peers, now: func() time.Duration { return time.Since(start) }, windows: map[string]*slidingWindow{}}
}

func (l *limiter) allow(source *snapshot.Source) bool {
	if source.RequestsPerSecond <= 0 {
		return true
	}
	peerRequests, edges := l.peers.PeerRequestCount(source.KeyScope)

	l.mu.Lock()
	defer l.mu.Unlock()
	w := l.windows[source.KeyScope]
	if w == nil {
		w = new(slidingWindow)
		l.windows[source.KeyScope] = w
	}
	now := l.now()
	w.dropExpired(now)
	allowed := len(w.allowedAt)+peerRequests < source.RequestsPerSecond
	if allowed {
		w.allowedAt = append(w.allowedAt, now)
	}
	if drift := max(len(w.allowedAt)-w.reportedCount, w.reportedCount-len(w.allowedAt)); drift*edges*toleranceDivisor >= source.RequestsPerSecond {
		l.peers.SendHeartbeatEarly()
	}
	return allowed
}

func (w *slidingWindow) dropExpired(now time.Duration) {
	for len(w.allowedAt) > 0 && now-w.allowedAt[0] >= time.Second {
		w.allowedAt = w.allowedAt[1:]
	}
}

// reportUsage returns the number of requests allowed in the last second by source, and deletes the windows of idle sources.
func (l *limiter) reportUsage() map[string]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	counts, now := map[string]int{}, l.now()
	for source, w := range l.windows {
		w.dropExpired(now)
		if w.reportedCount = len(w.allowedAt); w.reportedCount > 0 {
			counts[source] = w.reportedCount
		} else {
			delete(l.windows, source)
		}
	}
	return counts
}
