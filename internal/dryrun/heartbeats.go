package dryrun

import (
	"fmt"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/heartbeat"
	"github.com/tidings/tidings/internal/message"
)

// heartbeatSimulator runs the heartbeats of a catalog on a [Simulator]'s clock, as if they were created at its start.
type heartbeatSimulator struct {
	pipeline *Simulator
	states   map[*snapshot.Heartbeat]*heartbeat.State
}

func newHeartbeatSimulator(pipeline *Simulator) *heartbeatSimulator {
	s := &heartbeatSimulator{pipeline: pipeline, states: map[*snapshot.Heartbeat]*heartbeat.State{}}
	for _, h := range pipeline.snap.Heartbeats() {
		s.states[h] = new(heartbeat.State)
		s.states[h].Configure(h)
		s.states[h].Baseline = pipeline.Now()
	}
	return s
}

// advance is [Simulator.Advance], and also emits the event of each missed run at its deadline.
func (s *heartbeatSimulator) advance(d time.Duration) (records []message.LogRecord) {
	end := s.pipeline.Now().Add(d)
	for {
		h, deadline := s.findFirstDeadline(end)
		records = append(records, s.pipeline.Advance(deadline.Sub(s.pipeline.Now()))...)
		if h == nil {
			return records
		}
		s.states[h].CheckDeadline(h, deadline, nil)
		records = append(records, s.postChanges(h)...)
	}
}

// findFirstDeadline returns the heartbeat with the earliest deadline before end, or nil and end.
// A deadline at end itself waits, so that a ping of the same step is in time.
func (s *heartbeatSimulator) findFirstDeadline(end time.Time) (first *snapshot.Heartbeat, earliest time.Time) {
	earliest = end
	for _, h := range s.pipeline.snap.Heartbeats() {
		if _, deadline := s.states[h].FindDeadline(h); !deadline.IsZero() && deadline.Before(earliest) {
			first, earliest = h, deadline
		}
	}
	return first, earliest
}

// expireDeadlines emits the events of the runs whose deadline is now.
func (s *heartbeatSimulator) expireDeadlines() (records []message.LogRecord) {
	for _, h := range s.pipeline.snap.Heartbeats() {
		s.states[h].CheckDeadline(h, s.pipeline.Now(), nil)
		records = append(records, s.postChanges(h)...)
	}
	return records
}

// sendPing applies a ping to path, which is what follows /ping/ in its URL.
func (s *heartbeatSimulator) sendPing(path string, body []byte) ([]message.LogRecord, error) {
	name, suffix, _ := strings.Cut(path, "/")
	h := s.pipeline.snap.Heartbeat(name)
	if h == nil {
		return nil, fmt.Errorf("the file has no heartbeat named %q", name)
	}
	ping, err := heartbeat.ParsePing(suffix, body, s.pipeline.Now())
	if err != nil {
		return nil, err
	}
	s.states[h].ApplyPing(h, ping)
	return s.postChanges(h), nil
}

func (s *heartbeatSimulator) postChanges(h *snapshot.Heartbeat) (records []message.LogRecord) {
	state := s.states[h]
	for _, change := range state.Pending {
		records = append(records, s.pipeline.Post(*heartbeat.NewEvent(s.pipeline.snap, h, change, s.pipeline.Now()))...)
	}
	state.Pending = nil
	return records
}
