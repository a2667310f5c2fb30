package api

import (
	"bufio"
	"context"
	"encoding/json/jsontext"
	"net/http"
	"net/url"
	"time"

	"github.com/tidings/tidings/internal/message"
)

// Incident is the summary of a group of alerts.
type Incident struct {
	ID       string                 `json:"id"`
	Version  int64                  `json:"version"` // of two states of an incident, the one with the higher version is later
	Status   message.IncidentStatus `json:"status"`
	Title    string                 `json:"title"`
	Severity string                 `json:"severity,omitempty"` // the highest of its alerts
	RuleID   int64                  `json:"rule_id"`
	Rule     string                 `json:"rule"`
	Source   string                 `json:"source"`
	Group    []message.GroupField   `json:"group,omitempty"`

	AlertCount  int `json:"alert_count"` // including those that have resolved
	FiringCount int `json:"firing_count"`

	MuteReason     string    `json:"mute_reason,omitempty"`
	EscalationStep int       `json:"escalation_step,omitempty"` // the last step that ran, from 1
	NextStepAt     time.Time `json:"next_step_at,omitzero"`

	AcknowledgedBy string    `json:"acknowledged_by,omitempty"`
	AcknowledgedAt time.Time `json:"acknowledged_at,omitzero"`
	ResolvedBy     string    `json:"resolved_by,omitempty"` // absent if its alerts resolved
	ResolvedAt     time.Time `json:"resolved_at,omitzero"`
	CreatedAt      time.Time `json:"created_at"`
	UpdatedAt      time.Time `json:"updated_at"`
}

// IncidentDetail is the response of GET /incidents/:id.
type IncidentDetail struct {
	Incident
	Alerts   []IncidentAlert `json:"alerts"`   // firing ones first, and then by start
	Timeline []TimelineEntry `json:"timeline"` // oldest first
}

// IncidentAlert is one alert of an incident.
type IncidentAlert struct {
	ID         string                 `json:"id"`
	Key        string                 `json:"key"`
	Status     message.IncidentStatus `json:"status"`
	Name       string                 `json:"name"`
	Severity   string                 `json:"severity,omitempty"`
	Summary    string                 `json:"summary,omitempty"`
	MuteReason string                 `json:"mute_reason,omitempty"`
	EventID    string                 `json:"event_id"` // of its latest event
	Event      string                 `json:"event"`
	Fields     jsontext.Value         `json:"fields,omitempty"`
	StartedAt  time.Time              `json:"started_at"`
	ResolvedAt time.Time              `json:"resolved_at,omitzero"`
}

// TimelineEntry is a notification, an escalation step, an action or another change of an incident.
type TimelineEntry struct {
	Time    time.Time            `json:"time"`
	Kind    message.TimelineKind `json:"kind"`
	Text    string               `json:"text"`
	Actor   string               `json:"actor,omitempty"`
	Comment string               `json:"comment,omitempty"`
	EventID string               `json:"event_id,omitempty"` // GET /events/:id has its log records
}

// IncidentCommand is the optional body of an action on an incident.
type IncidentCommand struct {
	Comment string `json:"comment,omitempty"`
}

// IncidentFilter selects incidents. Its zero value selects all.
type IncidentFilter struct {
	Statuses []message.IncidentStatus
	Rule     string
	Search   string // an ID, or text in the title or in an alert
}

// ListIncidents returns a page of the incidents that match filter, newest first.
func (c *Client) ListIncidents(ctx context.Context, filter IncidentFilter, page, pageSize int) (Page[Incident], error) {
	query := newQuery(map[string]string{"rule": filter.Rule, "q": filter.Search})
	for _, status := range filter.Statuses {
		query.Add("status", string(status))
	}
	return c.call[Page[Incident]](ctx, http.MethodGet, "/incidents", addPageParams(query, page, pageSize), nil)
}

// GetIncident returns an incident with its alerts and timeline.
func (c *Client) GetIncident(ctx context.Context, id string) (IncidentDetail, error) {
	return c.call[IncidentDetail](ctx, http.MethodGet, "/incidents/"+url.PathEscape(id), nil, nil)
}

// UpdateIncident acknowledges, unacknowledges, silences or resolves an incident, and returns its state. That is
// the earlier state if the action is stored but not applied yet, and a resolved incident stays resolved.
func (c *Client) UpdateIncident(ctx context.Context, id string, action message.IncidentAction, comment string) (Incident, error) {
	return c.call[Incident](ctx, http.MethodPost, "/incidents/"+url.PathEscape(id)+"/"+string(action), nil, IncidentCommand{Comment: comment})
}

// FollowIncidents opens a stream whose items have every new state of an incident, from the time it returns.
// The stream ends when ctx is cancelled, Close is called or the server stops.
func (c *Client) FollowIncidents(ctx context.Context) (*Stream, error) {
	body, err := c.sendRequest(ctx, http.MethodGet, "/incidents/stream", nil, nil)
	if err != nil {
		return nil, err
	}
	return &Stream{body: body, lines: bufio.NewReader(body)}, nil
}

// IncidentEvent is the type of the server-sent events that have an [Incident].
const IncidentEvent = "incident"
