package send

import "time"

// stateTracker keeps the states of one dedupe key in order within this process, for deliveries with TracksState.
// KV does that for what is read from a queue, but not for concurrent attempts or for results that are not committed yet.
// The worker's mutex guards it.
type stateTracker struct {
	running map[string]chan struct{} // by state key; closed when the latest started task has ended
	// The time of the latest delivered event, by state key, in two generations.
	recent, older map[string]time.Time
	rotatedAt     time.Time
}

// stateRetention outlasts the time from reading a delivery to its attempt.
const stateRetention = 2 * time.Minute

// startTask sets the channel that t must wait for before its attempt, and the one that it must close afterwards.
func (s *stateTracker) startTask(t *waitingTask) {
	if t.stateKey == "" {
		return
	}
	if s.running == nil {
		s.running = map[string]chan struct{}{}
	}
	t.previousDone, t.done = s.running[t.stateKey], make(chan struct{})
	s.running[t.stateKey] = t.done
}

func (s *stateTracker) endTask(t *waitingTask) {
	if t.done == nil {
		return
	}
	close(t.done)
	if s.running[t.stateKey] == t.done {
		delete(s.running, t.stateKey)
	}
}

func (s *stateTracker) markDelivered(stateKey string, eventTime, now time.Time) {
	if s.recent == nil || now.Sub(s.rotatedAt) > stateRetention {
		s.recent, s.older, s.rotatedAt = map[string]time.Time{}, s.recent, now
	}
	s.recent[stateKey] = eventTime
}

func (s *stateTracker) isSuperseded(stateKey string, eventTime time.Time) bool {
	return s.recent[stateKey].After(eventTime) || s.older[stateKey].After(eventTime)
}
