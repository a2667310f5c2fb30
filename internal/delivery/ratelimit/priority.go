package ratelimit

import (
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
)

const (
	// priorityGrace is how long a free slot is kept for a higher priority, whose delivery has to be redelivered first.
	priorityGrace = 500 * time.Millisecond
	// reservedFraction is the part of a rate limit, as 1/reservedFraction, that only high priority may use.
	reservedFraction = 10
)

// reservations are the windows that a high priority rule uses in one snapshot.
type reservations struct {
	snap       *snapshot.Snapshot
	windowKeys map[string]bool
}

// computeRate returns the part of a channel's rate limit that a priority may use.
func (l *Limiter) computeRate(snap *snapshot.Snapshot, channel *snapshot.Channel, priority message.Priority) units.Rate {
	rate := channel.Rate
	if priority == message.High || rate.Count < reservedFraction {
		return rate
	}
	cached := l.reservations.Load()
	if cached == nil || cached.snap != snap {
		cached = findReservations(snap)
		l.reservations.Store(cached)
	}
	if cached.windowKeys[formatWindowKey(channel)] {
		rate.Count -= rate.Count / reservedFraction
	}
	return rate
}

func findReservations(snap *snapshot.Snapshot) *reservations {
	r := &reservations{snap: snap, windowKeys: map[string]bool{}}
	for _, rule := range snap.Rules() {
		if !rule.Enabled || rule.Priority != message.High {
			continue
		}
		for _, entry := range rule.Channels {
			if channel := snap.ChannelNamed(entry.Name); channel != nil && entry.Enabled {
				r.windowKeys[formatWindowKey(channel)] = true
			}
		}
	}
	return r
}

// computePriorityWait returns how long a priority must yield to the higher ones that wait.
func (w *window) computePriorityWait(priority message.Priority, now time.Time) (wait time.Duration) {
	for _, until := range w.waitingUntil[:priority.Index()] {
		wait = max(wait, time.UnixMilli(until).Sub(now))
	}
	return wait
}

// markWaiting makes lower priorities yield until shortly after readyAt, and reports whether that changed the window.
func (w *window) markWaiting(priority message.Priority, readyAt time.Time) bool {
	if priority == message.Low || w.waitingUntil[priority.Index()] >= readyAt.Add(priorityGrace/2).UnixMilli() {
		return false
	}
	w.waitingUntil[priority.Index()] = readyAt.Add(priorityGrace).UnixMilli()
	return true
}
