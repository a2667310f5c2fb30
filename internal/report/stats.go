package report

import "time"

// Stats is the state of the whole installation, at most a second old.
type Stats struct {
	Time            time.Time      `json:"time"`
	CatalogRevision uint64         `json:"catalog_revision"` // increases with every catalog change
	Held            int            `json:"held"`             // deliveries that wait for a delay, a digest or quiet hours
	Stages          []StageStats   `json:"stages"`           // edge, parse, match, render, send, record
	Channels        []ChannelStats `json:"channels"`         // sorted by name
	Incidents       IncidentStats  `json:"incidents"`
}

// IncidentStats counts the open incidents by status.
type IncidentStats struct {
	Firing       int `json:"firing"`
	Acknowledged int `json:"acknowledged"`
}

// StageStats is the throughput and backlog of one stage, summed over all processes.
type StageStats struct {
	Name    string  `json:"name"`
	Count   uint64  `json:"count"`   // items handled since the running processes started
	Rate    float64 `json:"rate"`    // items per second over the last few seconds
	Backlog uint64  `json:"backlog"` // unprocessed input: deliveries for send, frames for the other stages
}

// Health is the summary status of a channel.
type Health string

// The health statuses.
const (
	Idle      Health = "idle"      // no send in the last hour, and no backlog
	Healthy   Health = "ok"        // its last attempt succeeded
	Throttled Health = "throttled" // it has a backlog, and its rate limit is exhausted
	Waiting   Health = "waiting"   // it has a backlog, and no success or failure in the last hour
	Failing   Health = "failing"   // its last attempt failed
	Disabled  Health = "disabled"  // its deliveries stay queued until it is enabled
)

// The states of a circuit breaker.
const (
	CircuitOpen   = "open"
	CircuitClosed = "closed"
)

// ChannelStats is the state of one channel.
type ChannelStats struct {
	ID     int64  `json:"id"`
	Name   string `json:"name"`
	Type   string `json:"type"`
	Health Health `json:"health"`

	Backlog       uint64  `json:"backlog"`                // deliveries in its queue
	OldestWaiting float64 `json:"oldest_waiting_seconds"` // 0 if no record is pending or retrying

	// Counts of the last hour, by the time of the result. Failures includes failed, expired and retrying records.
	Successes   int       `json:"successes"`
	Failures    int       `json:"failures"`
	LastError   string    `json:"last_error,omitempty"`
	LastErrorAt time.Time `json:"last_error_at,omitzero"`

	// Circuit is "open" while the channel gets only probes, "closed" otherwise, and absent if the channel has no redrive.
	Circuit         string    `json:"circuit,omitempty"`
	CircuitOpenedAt time.Time `json:"circuit_opened_at,omitzero"`

	RateLimit string `json:"rate_limit"`           // such as 20/1m, or none
	QuotaLeft *int   `json:"quota_left,omitempty"` // sends that the rate limit allows now; absent without a rate limit
}
