package message

import "time"

//msgp:ignore IncidentStatuses

// IncidentStatus is the state of an incident.
type IncidentStatus string

// The statuses of an incident. An alert is only ever firing or resolved.
const (
	Firing       IncidentStatus = "firing"
	Acknowledged IncidentStatus = "acknowledged"
	Resolved     IncidentStatus = "resolved"
)

// IncidentStatuses lists every status of an incident.
var IncidentStatuses = []IncidentStatus{Firing, Acknowledged, Resolved}

// Incident is the summary of a group of alerts, which is the unit that is notified, acknowledged and escalated.
type Incident struct {
	ID string `msg:"i"` // a ULID with the time of its first alert
	// Version orders the states of the incident and of its alerts, which the journal may carry twice and in any order.
	Version  int64          `msg:"v"`
	RuleID   int64          `msg:"ri"`
	Rule     string         `msg:"r"`
	Team     string         `msg:"tm,omitempty"` // of the rule, at the last change
	SourceID int64          `msg:"si,omitempty"`
	Source   string         `msg:"s"`
	Status   IncidentStatus `msg:"u"`
	Title    string         `msg:"t"`           // the names of its alerts and the values of Group; untrusted text
	Severity string         `msg:"y,omitempty"` // the highest of its alerts
	Group    []GroupField   `msg:"g,omitempty"` // the fields of group_by that its alerts have

	AlertCount  int `msg:"n"` // including those that have resolved
	FiringCount int `msg:"f,omitempty"`

	// MuteReason is set if a silence or an inhibition mutes all its firing alerts.
	MuteReason string `msg:"m,omitempty"`
	// EscalationStep is the number, from 1, of the last step that ran. NextStepAt is zero unless another is due to.
	EscalationStep int       `msg:"e,omitempty"`
	NextStepAt     time.Time `msg:"te,omitempty"`

	AcknowledgedBy string    `msg:"ab,omitempty"`
	AcknowledgedAt time.Time `msg:"ta,omitempty"`
	ResolvedBy     string    `msg:"rb,omitempty"` // empty unless it was resolved by hand
	ResolvedAt     time.Time `msg:"tr,omitempty"`
	CreatedAt      time.Time `msg:"tc"`
	UpdatedAt      time.Time `msg:"tu"`
}

// GroupField is a path of group_by with its value.
type GroupField struct {
	Path  string `msg:"p" json:"path"`
	Value string `msg:"v" json:"value"`
}

// Alert is one failing thing in an incident. All its text is untrusted.
type Alert struct {
	ID       string         `msg:"i"` // a hash of its rule and the whole key
	Key      string         `msg:"k"` // the output of alert_key, truncated
	Status   IncidentStatus `msg:"u"`
	Name     string         `msg:"n"`
	Severity string         `msg:"y,omitempty"`
	Summary  string         `msg:"s,omitempty"`
	// MuteReason is set if a silence or an inhibition mutes it on every channel. The history does not have it.
	MuteReason string `msg:"m,omitempty"`

	// The latest event of the alert, and its fields as JSON.
	EventID   string `msg:"e"`
	EventName string `msg:"en,omitempty"`
	Fields    []byte `msg:"f,zerocopy"`

	StartedAt  time.Time `msg:"ts"`
	ResolvedAt time.Time `msg:"tr,omitempty"`
}

// TimelineKind classifies a [TimelineEntry].
type TimelineKind string

// The kinds of timeline entry.
const (
	TimelineOpened         TimelineKind = "opened"
	TimelineAlertFired     TimelineKind = "alert_fired"
	TimelineAlertResolved  TimelineKind = "alert_resolved"
	TimelineNotified       TimelineKind = "notified"
	TimelineMuted          TimelineKind = "muted"
	TimelineEscalated      TimelineKind = "escalated"
	TimelineStepSkipped    TimelineKind = "step_skipped"
	TimelineAcknowledged   TimelineKind = "acknowledged"
	TimelineUnacknowledged TimelineKind = "unacknowledged"
	TimelineSilenced       TimelineKind = "silenced"
	TimelineResolved       TimelineKind = "resolved"
)

// TimelineEntry is one thing that happened to an incident.
type TimelineEntry struct {
	Sequence int64        `msg:"q"` // from 1
	Time     time.Time    `msg:"t"`
	Kind     TimelineKind `msg:"k"`
	Text     string       `msg:"x"`           // one English sentence, which may contain untrusted text
	Actor    string       `msg:"a,omitempty"` // of a command
	Comment  string       `msg:"c,omitempty"`
	EventID  string       `msg:"e,omitempty"` // of the alert or notification; the log has its records
}

// IncidentDetail is an incident with some or all of its alerts and timeline. In the journal, it has those that changed.
type IncidentDetail struct {
	Incident Incident        `msg:"i"`
	Alerts   []Alert         `msg:"a,omitempty"`
	Timeline []TimelineEntry `msg:"t,omitempty"` // oldest first
}

// IncidentRef marks an event as a notification of an incident.
type IncidentRef struct {
	ID     string         `msg:"i"`
	Status IncidentStatus `msg:"u"`
	// URL opens the incident's page. It is empty without server.public_url.
	URL  string `msg:"l,omitempty"`
	Step int    `msg:"s,omitempty"` // the number of the escalation step that it is, from 1
}

// IncidentAction says what an [IncidentInput] asks for.
type IncidentAction string

// The commands of an operator.
const (
	Acknowledge   IncidentAction = "acknowledge"
	Unacknowledge IncidentAction = "unacknowledge"
	Resolve       IncidentAction = "resolve"
	// SilenceIncident mutes the incident for [IncidentSilenceDuration]. Unlike a silence in the catalog, it needs no SQL.
	SilenceIncident IncidentAction = "silence"
)

// IncidentSilenceDuration is how long [SilenceIncident] lasts.
const IncidentSilenceDuration = time.Hour

// The actions that stages request.
const (
	UpdateAlerts IncidentAction = "alerts" // apply an event to its alerts
	WakeIncident IncidentAction = "wake"   // a timer is due, or a mute may have ended
	IndexAlerts  IncidentAction = "index"  // an inhibited_by changed, so recompute what the incident's alerts inhibit
	ForgetAlerts IncidentAction = "forget" // alerts have left the incident, so let their index entries expire
	ReportNobody IncidentAction = "nobody" // a step produced no delivery
	EraseContact IncidentAction = "erase"  // the contact named by Actor is being erased
)

// IncidentInput is one item of the incident stage's stream.
type IncidentInput struct {
	Action IncidentAction `msg:"a"`
	// Event is the alert event of UpdateAlerts. For other actions it has only an ID, a time, a revision and a reply subject.
	Event Event `msg:"e"`

	// For UpdateAlerts: what the event means to each rule, and the outcome of the rules without an incident.
	Alerts    []AlertUpdate `msg:"l,omitempty"`
	Decisions []LogRecord   `msg:"d,omitempty"`
	Result    IngestResult  `msg:"v"`
	// IdempotencyKey is the stored key of the event's idempotency key. It is released if a limit rejects the alert.
	IdempotencyKey string `msg:"y,omitempty"`

	IncidentID string   `msg:"i,omitempty"`
	Actor      string   `msg:"o,omitempty"`
	Comment    string   `msg:"c,omitempty"`
	IndexKeys  []string `msg:"k,omitempty"` // for ForgetAlerts
}

// Origin returns the input's event.
func (in *IncidentInput) Origin() *Event { return &in.Event }

// AlertUpdate is what one event means to one rule with an incident.
type AlertUpdate struct {
	RuleID   int64  `msg:"r"`
	Key      string `msg:"k"`
	Resolves bool   `msg:"b,omitempty"`
	// IsGrouped says that the rule has group_by. Group has those of its fields that the event has.
	IsGrouped bool         `msg:"i,omitempty"`
	Group     []GroupField `msg:"g,omitempty"`
	Contact   string       `msg:"c,omitempty"`
	Ref       string       `msg:"f,omitempty"`
	Note      string       `msg:"n,omitempty"`
	// IsUnselected says that the rule does not select the event, which only matters if it resolves one of the rule's alerts.
	IsUnselected bool `msg:"u,omitempty"`
}
