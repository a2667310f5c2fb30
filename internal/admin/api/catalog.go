package api

import (
	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/platform/units"
)

// ChannelType describes a channel type: its config fields and its defaults.
type ChannelType struct {
	Type          string           `json:"type"`
	Label         string           `json:"label"`
	Fields        []channels.Field `json:"fields"`
	RateLimit     string           `json:"rate_limit"`
	Timeout       units.Duration   `json:"timeout"`
	Ordered       bool             `json:"ordered"`
	RecipientMode RecipientMode    `json:"audience"`
}

// RecipientMode defines how a channel type interprets a rule's "to".
type RecipientMode string

// The recipient modes.
const (
	Fixed     RecipientMode = "fixed"     // recipients are not supported
	Mentioned RecipientMode = "mentioned" // recipients are mentioned in one group message
	Addressed RecipientMode = "addressed" // each recipient gets a separate message
)

// Preset describes a built-in webhook sender and its template.
type Preset struct {
	Name        string           `json:"name"`
	Description string           `json:"description"`
	Template    catalog.Template `json:"template"`
}

// TestRequest is the optional body of a test send.
type TestRequest struct {
	Content string            `json:"content,omitempty"` // plain text that replaces the default message
	To      string            `json:"to,omitempty"`      // overrides the channel's first recipient, or lists users to mention
	Params  map[string]string `json:"params,omitempty"`  // parameters of a provider-side template
}

// TestResult is the outcome of a test send. A provider's rejection is reported here, not as an API error.
type TestResult struct {
	OK       bool   `json:"ok"`
	Response string `json:"response"`
	Error    string `json:"error,omitempty"`
	TookMS   int64  `json:"took_ms"`
}

// Catalog is the exported catalog, with credentials masked and without IDs and timestamps.
type Catalog struct {
	Sources   []*catalog.Source   `json:"sources"`
	Templates []*catalog.Template `json:"templates"`
	Channels  []*catalog.Channel  `json:"channels"`
	Rules     []*catalog.Rule     `json:"rules"`
	Silences  []*catalog.Silence  `json:"silences"`

	Schedules          []*catalog.Schedule         `json:"schedules,omitempty"`
	EscalationPolicies []*catalog.EscalationPolicy `json:"escalation_policies,omitempty"`
	Heartbeats         []*catalog.Heartbeat        `json:"heartbeats,omitempty"`
	Contacts           []*contact.Contact          `json:"contacts,omitzero"` // only on request
}
