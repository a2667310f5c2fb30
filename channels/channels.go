// Package channels defines the contract between the send stage and the providers, and the schema of their settings.
//
// A provider is one package that exports a [Type] and is listed in package all. Its [Sender] makes a single attempt and
// classifies the failure; the send stage schedules retries.
package channels

import (
	"context"
	"strconv"
	"time"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
)

// Type describes a channel type: its settings, defaults and constructor.
type Type struct {
	Name   string
	Label  string // the provider's display name
	Fields []Field

	// Defaults for the channels of this type.
	Rate        units.Rate
	Ordered     bool
	Concurrency int
	Timeout     time.Duration // of one attempt; 0 for DefaultTimeout
	NoMaxAge    bool          // max_age does not apply to its deliveries

	// HasTokenBucket means that Rate is the size of a token bucket and the time that it takes to refill.
	HasTokenBucket bool

	SendsAttachments bool // other types ignore Message.Attachments
	IsVoiceCall      bool // an incident does not use it for recoveries or acknowledgements

	RecipientMode RecipientMode
	// Address validates a recipient of an Addressed type and normalizes it to the provider's format. The sender gets exactly
	// one element in Message.To: the result of Address, or the empty string from Notifier.Recipients.
	Address func(to string) (string, error)
	// ToE164 and FromE164 are set for types that address phones. They convert a result of Address to
	// the international format and back, and return "" for a number that they cannot convert with certainty.
	ToE164, FromE164 func(number string) string

	// New validates a channel's settings and constructs its notifier, without network access. Callers use [Type.Open], which
	// adds the validation and redaction that all types share.
	New func(Config) (*Notifier, error)
	// Inherits reports whether a channel with the configured settings takes the named setting from the server's defaults. If
	// it is nil, every channel does.
	Inherits func(name string, configured, defaults Config) bool
}

// DefaultTimeout is the timeout of one attempt, unless the channel or its type sets another.
const DefaultTimeout = 10 * time.Second

// Types is the list of channel types that a server supports.
type Types []*Type

// Lookup returns the type with the given name, or nil.
func (ts Types) Lookup(name string) *Type {
	for _, t := range ts {
		if t.Name == name {
			return t
		}
	}
	return nil
}

// RecipientMode defines how a type interprets a rule's "to" field.
type RecipientMode uint8

// The recipient modes.
const (
	Fixed     RecipientMode = iota // the type has no recipients
	Mentioned                      // recipients are mentioned in a single group message
	Addressed                      // each recipient gets a separate message and log record
)

// Field describes one setting, for validation, masking and forms. A name such as oauth2.client_id is a member of an object.
type Field struct {
	Name     string    `json:"name"`
	Kind     FieldKind `json:"type"`
	Help     string    `json:"help"`
	Required bool      `json:"required,omitempty"`
	Secret   bool      `json:"secret,omitempty"` // masked in API responses and redacted from errors
	Options  []string  `json:"options,omitempty"`
	Default  string    `json:"default,omitempty"`
	Example  string    `json:"example,omitempty"`
	// Validate, if set, replaces ParseURL as the validation of a URL setting.
	Validate func(string) error `json:"-"`
}

// FieldKind is the data type of a setting.
type FieldKind string

// The data types of settings.
const (
	String FieldKind = "string"
	Text   FieldKind = "text" // a string of several lines
	URL    FieldKind = "url"
	Int    FieldKind = "int"
	Bool   FieldKind = "bool"
	List   FieldKind = "list" // of strings
	Map    FieldKind = "map"  // of strings to strings
)

// Notifier is a channel that is ready to send. It is safe for concurrent use.
type Notifier struct {
	Sender

	// Credential is the key of the provider's rate limit, such as a robot token. Channels with the same Credential share one
	// rate limiter. If it is empty, the channel has its own.
	Credential string
	// Recipients are the defaults of an Addressed channel, used when the rule specifies none. If the default recipient is a
	// credential, the list holds one empty string, so that no log record contains it.
	Recipients []string
	// Fits reports whether a message, including Message.Merged, can be sent without truncation. It is nil if the provider
	// does not support merging.
	Fits func(*Message) bool
	// Preview returns a message's text as it would be sent. It is nil if the provider has no markup dialect.
	Preview func(*Message) string
	// Secrets are redacted from responses and errors, in addition to the settings marked Secret.
	Secrets []string
}

// Sender delivers messages to one provider.
type Sender interface {
	// Send makes one attempt, which counts as one request against the provider's rate limit, and returns by the deadline of
	// ctx. It returns the provider's response; an error should be a [*Failure].
	Send(ctx context.Context, m *Message) (response string, err error)
}

// Message is the input of a [Sender].
type Message struct {
	ID          string // the log record ID; unchanged by retries and resends
	ResendCount int
	Channel     string // the channel's name
	Event       *message.Event
	Zone        *time.Location // the channel's, or else the server's; nil for time.Local
	message.Content

	// To holds one recipient for an Addressed type, and any number for a Mentioned type. It comes from untrusted event data.
	// If it is empty, the channel's default recipients apply.
	To []string
	// UnsubscribeURL is the recipient's link to opt out, if the rule has a category.
	UnsubscribeURL string
	// Merged are further messages to send in the same request, after this one, in order and untruncated.
	Merged []*Message

	// Omitted is what the provider has rejected in this attempt, and Rejection is the text of those errors.
	Omitted   Decoration
	Rejection string
	// LimitRequest, if set, gets each request that sends the message again without a rejected decoration. It calls request if
	// the rate limit allows it, and otherwise returns how long to wait. The attempt then ends as Throttled.
	LimitRequest func(request func()) (wait time.Duration)
}

// IdempotencyID returns the key by which a provider deduplicates requests. Retries use the same key; a resend uses a new
// one, because the recipient must get the message again.
func (m *Message) IdempotencyID() string {
	id := m.ID
	if m.ResendCount > 0 {
		id += "-" + strconv.Itoa(m.ResendCount)
	}
	if m.Omitted != 0 { // the provider may have stored the key of the request that it rejected
		id += "-d" + strconv.Itoa(int(m.Omitted))
	}
	return id
}
