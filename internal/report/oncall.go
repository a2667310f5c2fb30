package report

import "time"

// OnCall says who is on call in a schedule at one time. Its times are in the schedule's zone.
type OnCall struct {
	ScheduleID int64     `json:"schedule_id"`
	Schedule   string    `json:"schedule"`
	At         time.Time `json:"at"`
	Contacts   []string  `json:"contacts"`       // empty in a gap of the schedule
	Until      time.Time `json:"until,omitzero"` // when Contacts change; zero if they do not within a year
	Next       *Shift    `json:"next,omitempty"` // the next shift, which may follow a gap
}

// Shift is a period in which Contacts are on call.
type Shift struct {
	Contacts []string  `json:"contacts"`
	From     time.Time `json:"from"`
	Until    time.Time `json:"until,omitzero"` // zero if it does not end within a year
}

// HeartbeatState summarizes a heartbeat.
type HeartbeatState string

// The states of a heartbeat.
const (
	HeartbeatNew      HeartbeatState = "new"  // no run has succeeded or failed, and none is due yet
	HeartbeatUp       HeartbeatState = "up"   // the last run succeeded
	HeartbeatLate     HeartbeatState = "late" // a run is due, and its grace period has not ended
	HeartbeatDown     HeartbeatState = "down" // a run was missed or failed, and none has succeeded since
	HeartbeatDisabled HeartbeatState = "disabled"
)

// HeartbeatStatus is the current state of a heartbeat.
type HeartbeatStatus struct {
	ID            int64          `json:"id"`
	Name          string         `json:"name"`
	Status        HeartbeatState `json:"status"`
	Reason        string         `json:"reason,omitempty"` // why it is down
	DownSince     time.Time      `json:"down_since,omitzero"`
	LastPingAt    time.Time      `json:"last_ping_at,omitzero"`
	LastSuccessAt time.Time      `json:"last_success_at,omitzero"`
	StartedAt     time.Time      `json:"started_at,omitzero"`   // of the run in progress
	LastRunMS     int64          `json:"last_run_ms,omitempty"` // the duration of the last run that sent a start ping
	NextDueAt     time.Time      `json:"next_due_at,omitzero"`  // zero while it is down or disabled
	DeadlineAt    time.Time      `json:"deadline_at,omitzero"`  // when it goes down without a successful ping
}
