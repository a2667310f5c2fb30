package catalog

import (
	"time"

	"github.com/tidings/tidings/internal/expr/condition"
	"github.com/tidings/tidings/internal/expr/template"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
)

// ParseMode selects how a source's request bodies are parsed into fields.
type ParseMode string

// The parse modes.
const (
	ParseJSON  ParseMode = "json"
	ParseRegex ParseMode = "regex"
	ParseText  ParseMode = "text"
)

// Source is a system that sends events.
type Source struct {
	Header
	APIKey  string `json:"api_key,omitempty"` // set only in requests, and in the response that creates or rotates the key
	KeyHash string `json:"-"`                 // stored instead of APIKey
	Status  int    `json:"status"`
	// LegacyName identifies the source in events and keys that were stored without a source ID.
	// It is the name that the source had then, and is empty for a source that was created later.
	LegacyName string `json:"-"`

	ParseMode    ParseMode `json:"parse_mode"`
	ParsePattern string    `json:"parse_pattern,omitempty"`
	RateLimit    *int      `json:"rate_limit,omitempty"` // requests per second; 0 for unlimited, nil for the default
	DefaultEvent string    `json:"default_event"`
	EventPath    string    `json:"event_path,omitempty"`
	EventHeader  string    `json:"event_header,omitempty"`
	Split        string    `json:"split,omitempty"`
	Preset       string    `json:"preset,omitempty"`
	Secret       string    `json:"secret,omitempty"`
	Stream       *Stream   `json:"stream,omitempty"`
}

// Stream is an external JetStream stream that a source consumes.
type Stream struct {
	Name    string `json:"name"`
	Subject string `json:"subject,omitempty"`
}

// Template renders an event as a message.
type Template struct {
	Header
	Content string            `json:"content"`
	Title   string            `json:"title,omitempty"`
	Link    string            `json:"link,omitempty"`
	Params  map[string]string `json:"params,omitempty"`
	Format  message.Format    `json:"format"`

	Attachments []Attachment                    `json:"attachments,omitempty"`
	Locales     map[string]template.Translation `json:"locales,omitempty"`
}

// Attachment renders a file for a mail.
type Attachment = template.AttachmentSpec

// Spec returns the input of [template.CompileMessage].
func (t *Template) Spec() template.Spec {
	return template.Spec{Content: t.Content, Title: t.Title, Link: t.Link, Params: t.Params, Format: t.Format, Attachments: t.Attachments, Locales: t.Locales}
}

// Channel is a delivery destination. Unset fields default from the channel type or the server settings.
type Channel struct {
	Header
	Type   string         `json:"type"`
	Config map[string]any `json:"config"` // numbers are json.Number
	Status int            `json:"status"`

	RateLimit    string           `json:"rate_limit,omitempty"`
	Backoff      []units.Duration `json:"backoff,omitzero"` // empty and non-nil disables retries
	Timeout      units.Duration   `json:"timeout,omitempty"`
	MaxAge       units.Duration   `json:"max_age,omitempty"`
	Ordered      *bool            `json:"ordered,omitempty"`
	Concurrency  int              `json:"concurrency,omitempty"`
	MergeBacklog *bool            `json:"merge_backlog,omitempty"`
	Fallback     string           `json:"fallback,omitempty"`
	Redrive      *bool            `json:"redrive,omitempty"`
	Timezone     string           `json:"timezone,omitempty"`
}

// Rule routes matching events to channels, subject to deduplication, caps, a delay, a digest and quiet hours.
type Rule struct {
	Header
	SourceName   string        `json:"source_name"`
	Event        string        `json:"event"`
	TemplateName string        `json:"template_name"`
	Channels     []RuleChannel `json:"channels"`
	Conditions   []Condition   `json:"conditions,omitempty"`
	Enabled      bool          `json:"enabled"`
	Otherwise    bool          `json:"otherwise,omitempty"`
	Ref          string        `json:"ref,omitempty"`
	Contact      string        `json:"contact,omitempty"`
	Priority     string        `json:"priority,omitempty"`
	Category     string        `json:"category,omitempty"` // of messages that recipients can opt out of

	Dedupe     *Dedupe     `json:"dedupe,omitempty"`
	Caps       []Cap       `json:"caps,omitempty"`
	Delay      *Delay      `json:"delay,omitempty"`
	Digest     *Digest     `json:"digest,omitempty"`
	QuietHours *QuietHours `json:"quiet_hours,omitempty"`
	Bypass     []Condition `json:"bypass,omitempty"`
	Incident   *Incident   `json:"incident,omitempty"`

	// A request may give these instead of the names. They are never stored.
	SourceID   int64   `json:"source_id,omitempty"`
	TemplateID int64   `json:"template_id,omitempty"`
	ChannelIDs []int64 `json:"channel_ids,omitempty"`
}

// RuleChannel is one of a rule's channels. In JSON it may also be a string, which is the name, or a number, which is the ID.
type RuleChannel struct {
	// ID is set in responses. In a request it selects the channel if Name is empty, as does ChannelID. Neither is stored.
	ID        int64 `json:"id,omitempty"`
	ChannelID int64 `json:"channel_id,omitempty"`

	Name         string      `json:"name"`
	Enabled      bool        `json:"enabled"`
	TemplateName string      `json:"template_name,omitempty"`
	To           string      `json:"to,omitempty"`
	QuietHours   *QuietHours `json:"quiet_hours,omitempty"` // replaces the rule's
}

// Condition is a test of one event field.
type Condition = condition.Spec

// Dedupe allows one event per key in each window, plus any event whose state has changed.
type Dedupe struct {
	Key    string         `json:"key"`
	Window units.Duration `json:"window"`
	State  string         `json:"state,omitempty"`
}

// Cap limits the number of events per key and period.
type Cap struct {
	Name  string `json:"name,omitempty"`
	Key   string `json:"key,omitempty"`
	Limit Limit  `json:"limit"`
	Per   string `json:"per"` // "day", or a duration
}

// Limit is a cap's limit: an integer, which is a number in JSON, or a template that renders one.
type Limit string

// Delay schedules an event's messages for a later time. Exactly one of Duration and Until is set.
type Delay struct {
	Key          string         `json:"key,omitempty"`
	Duration     units.Duration `json:"duration,omitempty"`
	Until        string         `json:"until,omitempty"`
	Restart      bool           `json:"restart,omitempty"`
	CancelEvents []string       `json:"cancel_events,omitempty"`
}

// Digest aggregates the events with the same key into one message per window.
type Digest struct {
	Key          string         `json:"key,omitempty"`
	Window       units.Duration `json:"window"`
	TemplateName string         `json:"template_name,omitempty"`
}

// QuietHours is a daily time window during which deliveries are deferred.
type QuietHours struct {
	From     string   `json:"from"`
	To       string   `json:"to"`
	Days     []string `json:"days,omitempty"`
	Timezone string   `json:"timezone,omitempty"`
}

// Silence suppresses the messages that it matches. An omitted field matches everything.
type Silence struct {
	Header
	Comment    string      `json:"comment,omitempty"`
	Author     string      `json:"author,omitempty"` // free text, because several people may share an API key
	SourceName string      `json:"source_name,omitempty"`
	Event      string      `json:"event,omitempty"`
	Conditions []Condition `json:"conditions,omitempty"`
	Channels   []string    `json:"channels,omitempty"`
	From       time.Time   `json:"from,omitzero"`
	Until      time.Time   `json:"until,omitzero"`

	// The names of the API keys that created the silence and last changed it. The server assigns them.
	CreatedBy string `json:"created_by,omitempty"`
	UpdatedBy string `json:"updated_by,omitempty"`
}

// Kind returns Sources.
func (*Source) Kind() Kind { return Sources }

// Kind returns Templates.
func (*Template) Kind() Kind { return Templates }

// Kind returns Channels.
func (*Channel) Kind() Kind { return Channels }

// Kind returns Rules.
func (*Rule) Kind() Kind { return Rules }

// Kind returns Silences.
func (*Silence) Kind() Kind { return Silences }
