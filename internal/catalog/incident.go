package catalog

import "github.com/tidings/tidings/internal/platform/units"

// Incident makes a rule treat its events as alerts, and notify about groups of them. A nil field has its default.
type Incident struct {
	AlertKey    string      `json:"alert_key,omitempty"`
	ResolveWhen []Condition `json:"resolve_when,omitempty"`

	GroupBy        []string        `json:"group_by,omitempty"`
	GroupWait      *units.Duration `json:"group_wait,omitempty"`
	GroupInterval  *units.Duration `json:"group_interval,omitempty"`
	RepeatInterval *units.Duration `json:"repeat_interval,omitempty"`

	ResolveDelay   units.Duration `json:"resolve_delay,omitempty"`
	ResolveTimeout units.Duration `json:"resolve_timeout,omitempty"`
	SendResolved   *bool          `json:"send_resolved,omitempty"`

	InhibitedBy      []Inhibition   `json:"inhibited_by,omitempty"`
	EscalationPolicy string         `json:"escalation_policy,omitempty"`
	AckTimeout       units.Duration `json:"ack_timeout,omitempty"`
}

// Inhibition mutes an alert while another one fires that meets Conditions and has the same values in the Equal fields.
type Inhibition struct {
	Conditions []Condition `json:"conditions"`
	Equal      []string    `json:"equal,omitempty"`
}
