// Package heartbeat detects jobs that stop running, or that fail.
//
// [State] is a pure state machine. The state of each heartbeat is the payload of its durable timer, so one compare-and-swap
// stores a ping, the new deadline, and the events that remain to be published. A [Tracker] stores pings, and a [Monitor]
// handles the timers. Neither uses SQL.
package heartbeat

import (
	"fmt"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/report"
)

const (
	// clockTolerance is how early a cron job's ping may arrive and still count for the run, because clocks differ.
	clockTolerance = 2 * time.Second
	// maxPendingChanges bounds a state while its events cannot be published. It is even, so that down and up still alternate.
	maxPendingChanges = 64

	// A job that runs less often than frequentInterval is checked in spite of maxBriefDowntime, which a ping's retries outlast.
	frequentInterval = time.Hour
	maxBriefDowntime = 2 * time.Minute
)

// Why a heartbeat is down.
const (
	reasonMissed   = "missed"
	reasonTimedOut = "timed_out"
	reasonFailed   = "failed"
)

// reasonUnmonitored marks a heartbeat.up event that ends an [Alarm] although no run has succeeded.
const reasonUnmonitored = "unmonitored"

// State is what is known about one heartbeat. Call [State.Configure] before any other method.
type State struct {
	// CreatedAt and Timing identify the definition to which the other fields apply.
	CreatedAt time.Time `json:"created_at"`
	Timing    string    `json:"timing"`
	// Baseline is the time after which the next run is expected: the last run, an edit, or the end of an outage.
	Baseline time.Time `json:"baseline"`
	// LastOutageAt is the end of the last outage that Baseline accounts for.
	LastOutageAt time.Time `json:"last_outage_at,omitzero"`
	// DowntimeMS is the total length of the brief outages while the next ping was expected. The last one ended at LastOutageAt.
	DowntimeMS int64 `json:"downtime_ms,omitzero"`

	LastPingAt    time.Time `json:"last_ping_at,omitzero"`
	LastSuccessAt time.Time `json:"last_success_at,omitzero"`
	StartedAt     time.Time `json:"started_at,omitzero"` // of the run in progress
	LastRunMS     int64     `json:"last_run_ms,omitzero"`

	Down *Change `json:"down,omitzero"` // nil unless it is down
	// Pending are the changes whose events have not been published, oldest first.
	Pending     []Change `json:"pending,omitempty"`
	ChangeCount int      `json:"change_count,omitzero"`
	Alarm       *Alarm   `json:"alarm,omitzero"`
}

// Change is a transition to down or up. Each emits one event.
type Change struct {
	Sequence      int       `json:"sequence"`
	At            time.Time `json:"at"`
	Reason        string    `json:"reason,omitzero"` // empty after a successful run
	Detail        string    `json:"detail"`          // a clause for a message
	DueAt         time.Time `json:"due_at,omitzero"`
	LastSuccessAt time.Time `json:"last_success_at,omitzero"`
	ExitCode      int       `json:"exit_code,omitzero"`
	Output        string    `json:"output,omitzero"`
}

func (c Change) isDown() bool { return c.Reason != "" && c.Reason != reasonUnmonitored }

// Outage is a period in which Tidings may have been unable to accept pings.
type Outage struct {
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
}

// Configure adapts s, which may be the zero State, to the definition h, and reports whether that changed it.
// After an edit of the timing, the next run is expected after that edit. A heartbeat that is down stays down, unless it is disabled.
func (s *State) Configure(h *snapshot.Heartbeat) (changed bool) {
	timing := fmt.Sprint(h.Period, " ", h.Cron, " ", h.Zone, " ", h.GracePeriod, " ", h.Enabled)
	if !s.CreatedAt.Equal(h.CreatedAt) { // a restored or replaced database has reused the ID
		*s = State{CreatedAt: h.CreatedAt, Alarm: s.Alarm}
	}
	if s.Timing == timing {
		return false
	}
	s.Timing = timing
	s.expectRunAfter(h.UpdatedAt)
	if !h.Enabled {
		s.Down, s.Pending = nil, nil
	}
	return true
}

// expectRunAfter stops waiting for the current run.
func (s *State) expectRunAfter(baseline time.Time) {
	s.Baseline, s.StartedAt, s.DowntimeMS = maxTime(s.Baseline, baseline), time.Time{}, 0
}

// ApplyPing records a ping. A disabled heartbeat records only its time.
func (s *State) ApplyPing(h *snapshot.Heartbeat, ping Ping) {
	s.LastPingAt = maxTime(s.LastPingAt, ping.At)
	switch {
	case !h.Enabled:
		return
	case ping.Signal == Start:
		s.StartedAt = ping.At
		return
	case ping.Signal == Failure && s.Down == nil:
		detail := "the job reported a failure"
		if ping.ExitCode != 0 {
			detail = fmt.Sprintf("the job exited with code %d", ping.ExitCode)
		}
		s.addChange(Change{At: ping.At, Reason: reasonFailed, Detail: detail, ExitCode: ping.ExitCode, Output: ping.Output})
	case ping.Signal == Success:
		s.LastSuccessAt = maxTime(s.LastSuccessAt, ping.At)
		if s.Down != nil {
			s.addChange(Change{At: ping.At, Detail: "a run succeeded after " + formatDuration(ping.At.Sub(s.Down.At)) + " down"})
		}
	}
	if !s.StartedAt.IsZero() {
		s.LastRunMS = max(ping.At.Sub(s.StartedAt).Milliseconds(), 0)
	}
	s.expectRunAfter(ping.At)
}

// CheckDeadline marks the heartbeat as down if its deadline has passed at now. outages are in chronological order.
func (s *State) CheckDeadline(h *snapshot.Heartbeat, now time.Time, outages []Outage) {
	s.applyOutages(h, outages)
	due, deadline := s.FindDeadline(h)
	if deadline.IsZero() || now.Before(deadline) {
		return
	}
	change := Change{At: now, Reason: reasonMissed, DueAt: due, Detail: "no run succeeded within " + formatDuration(h.GracePeriod) + " of its due time"}
	if due.Equal(s.StartedAt) {
		change.Reason, change.Detail = reasonTimedOut, "the job started, and did not finish within "+formatDuration(h.GracePeriod)
	} else if s.LastPingAt.IsZero() {
		change.Detail = "the job has never sent a ping"
	}
	if s.DowntimeMS > 0 {
		change.Detail += " (Tidings was unavailable for " + formatDuration(time.Duration(s.DowntimeMS)*time.Millisecond) + " then, and may have missed the ping)"
	}
	s.addChange(change)
}

// FindDeadline returns when the next run is due, or when the run in progress started, and the end of its grace period,
// which starts over after a brief outage. Both are zero while the heartbeat is down or disabled.
func (s *State) FindDeadline(h *snapshot.Heartbeat) (due, deadline time.Time) {
	if s.Down != nil || !h.Enabled {
		return due, deadline
	}
	if h.Cron == "" {
		due = h.FindNextRun(s.Baseline)
	} else if due = h.FindNextRun(s.Baseline.Add(clockTolerance)); due.IsZero() {
		return due, deadline // daylight saving time skips every run of the next five years
	}
	if !s.StartedAt.IsZero() && s.StartedAt.Before(due) {
		due = s.StartedAt
	}
	if s.DowntimeMS > 0 {
		return due, maxTime(due, s.LastOutageAt).Add(h.GracePeriod)
	}
	return due, due.Add(h.GracePeriod)
}

// applyOutages moves the baseline so that a ping that was lost in an outage causes no alarm.
// An outage at another time must not restart the wait, or regular restarts would hide a job that has stopped.
func (s *State) applyOutages(h *snapshot.Heartbeat, outages []Outage) {
	for _, outage := range outages {
		if !outage.Until.After(maxTime(s.Baseline, s.LastOutageAt)) {
			continue
		}
		due, deadline := s.FindDeadline(h)
		if deadline.IsZero() || !outage.From.Before(due.Add(h.GracePeriod)) { // not the extended deadline, which restarts could extend without end
			return
		}
		earliestPing := due.Add(-clockTolerance)
		if h.Cron == "" {
			earliestPing = due.Add(-h.GracePeriod) // a run may take less time than the previous one
		}
		downtime := time.Duration(s.DowntimeMS)*time.Millisecond + outage.Until.Sub(outage.From)
		switch isPingExpected := outage.Until.After(earliestPing) || h.Cron == "" && s.overlapsUsualRun(h, outage); {
		case isPingExpected && isCheckedDespiteDowntime(h, due, downtime):
			s.DowntimeMS = downtime.Milliseconds()
		case isPingExpected:
			s.expectRunAfter(outage.Until)
		case h.Cron == "": // a job may ping several times per period
			s.Baseline = s.Baseline.Add(outage.Until.Sub(maxTime(outage.From, s.Baseline)))
		}
		s.LastOutageAt = outage.Until
	}
}

// overlapsUsualRun reports whether outage is within the grace period of a whole number of periods after the last ping.
// An earlier outage moves the baseline, but the job keeps its own times.
func (s *State) overlapsUsualRun(h *snapshot.Heartbeat, outage Outage) bool {
	lastPingAt := maxTime(s.LastPingAt, h.UpdatedAt)
	period := h.FindNextRun(lastPingAt).Sub(lastPingAt)
	latestRunOffset := (outage.Until.Sub(lastPingAt) + h.GracePeriod).Truncate(period)
	return latestRunOffset > 0 && outage.From.Before(lastPingAt.Add(latestRunOffset+h.GracePeriod))
}

// isCheckedDespiteDowntime reports whether skipping the check of the run at due is a greater risk than a lost ping.
// It is if the next run is far away, and downtime is brief and at most a quarter of the grace period.
func isCheckedDespiteDowntime(h *snapshot.Heartbeat, due time.Time, downtime time.Duration) bool {
	return downtime <= min(maxBriefDowntime, h.GracePeriod/4) && h.FindNextRun(due).Sub(due) > frequentInterval
}

func (s *State) addChange(change Change) {
	s.ChangeCount++
	change.Sequence, change.LastSuccessAt = s.ChangeCount, s.LastSuccessAt
	if len(s.Pending) == maxPendingChanges {
		s.Pending = s.Pending[2:]
	}
	s.Pending, s.Down = append(s.Pending, change), nil
	if change.isDown() {
		s.Down = &change
	}
}

// getStatus returns the status at now. It has a value receiver, because it applies outages without storing the result.
func (s State) getStatus(h *snapshot.Heartbeat, now time.Time, outages []Outage) report.HeartbeatStatus {
	s.applyOutages(h, outages)
	status := report.HeartbeatStatus{
		ID: h.ID, Name: h.Name, Status: report.HeartbeatUp,
		LastPingAt: s.LastPingAt, LastSuccessAt: s.LastSuccessAt, StartedAt: s.StartedAt, LastRunMS: s.LastRunMS,
	}
	_, status.DeadlineAt = s.FindDeadline(h)
	s.StartedAt = time.Time{} // a run in progress is not late before it is due
	status.NextDueAt, _ = s.FindDeadline(h)
	switch {
	case !h.Enabled:
		status.Status = report.HeartbeatDisabled
	case s.Down != nil:
		status.Status, status.Reason, status.DownSince = report.HeartbeatDown, s.Down.Detail, s.Down.At
	case !status.NextDueAt.IsZero() && now.After(status.NextDueAt):
		status.Status = report.HeartbeatLate
	case s.LastSuccessAt.IsZero():
		status.Status = report.HeartbeatNew
	}
	return status
}

func maxTime(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
