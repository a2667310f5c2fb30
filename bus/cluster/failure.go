package cluster

import (
	"maps"
	"time"
)

const (
	// failureTimeout equals the ack deadline of a consumer, after which the server too gives a process's work to another.
	failureTimeout = 5 * time.Second
	// maxEchoGap is the longest interval between this process's own heartbeats for which it trusts the absence of others.
	maxEchoGap = 4 * HeartbeatInterval
)

// failureDetector tells a failed peer from one that this process could not hear, because it was disconnected or paused itself.
type failureDetector struct {
	heardAt     map[string]time.Time // by node, within about failureTimeout
	echoedAt    time.Time            // when this process last received its own heartbeat
	trustedFrom time.Time            // from when the absence of a heartbeat counts
}

func (d *failureDetector) observeEcho(now time.Time) {
	switch {
	case d.echoedAt.IsZero(): // short, so that a restarted process soon takes over the work of its predecessor
		d.trustedFrom = now.Add(maxEchoGap)
	case now.Sub(d.echoedAt) > maxEchoGap: // the peers may need longer to reconnect
		d.trustedFrom = now.Add(failureTimeout)
	}
	d.echoedAt = now
	maps.DeleteFunc(d.heardAt, func(_ string, heardAt time.Time) bool { return now.Sub(heardAt) > failureTimeout })
}

func (d *failureDetector) hasFailed(node string, now time.Time) bool {
	isListening := now.Sub(d.echoedAt) <= maxEchoGap && now.After(d.trustedFrom)
	return isListening && now.Sub(d.heardAt[node]) > failureTimeout
}

// HasFailed reports whether this process has listened for 5 s without a heartbeat of node, or for the first second since it joined.
// It is slower than an [Election], for work whose repetition a user would notice.
func (m *Membership) HasFailed(node string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.failures.hasFailed(node, time.Now())
}
