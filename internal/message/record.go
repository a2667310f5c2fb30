package message

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/platform/text"
)

// Status is the state of a log record.
type Status string

// The statuses of a delivery.
const (
	Pending  Status = "pending"
	Retrying Status = "retrying"
	Success  Status = "success"
	Failed   Status = "failed"
	Expired  Status = "expired"
	Ignored  Status = "ignored"
	Merged   Status = "merged"
)

// The statuses of a decision not to send.
const (
	Unmatched Status = "unmatched"
	Filtered  Status = "filtered"
	Duplicate Status = "duplicate"
	Capped    Status = "capped"
	Silenced  Status = "silenced"
	Invalid   Status = "invalid"
	Rejected  Status = "rejected"
)

// Statuses lists every status.
var Statuses = []Status{
	Pending, Retrying, Success, Failed, Expired, Ignored, Merged,
	Unmatched, Filtered, Duplicate, Capped, Silenced, Invalid, Rejected,
}

// IsWaiting reports whether a record with this status is still to be sent.
func (s Status) IsWaiting() bool { return s == Pending || s == Retrying }

// precedence orders the statuses that concurrent writers can give one record.
// Having reached the provider takes precedence over everything, because the log reports what happened.
func (r *LogRecord) precedence() int {
	switch {
	case r.Status == Success, r.Status == Merged:
		return 5
	case r.Status == Ignored:
		return 4
	case r.IsRedriving():
		return 2
	case r.Status == Failed, r.Status == Expired, r.Status == Silenced:
		return 3
	case r.Status.IsWaiting():
		return 1
	default:
		return 0
	}
}

// IsRedriving reports whether the record failed for a temporary cause and will be tried again.
func (r *LogRecord) IsRedriving() bool { return r.Status == Failed && !r.NextAttemptAt.IsZero() }

// IsActive reports whether a stored delivery may still send the record's message.
func (r *LogRecord) IsActive() bool { return r.Status.IsWaiting() || r.IsRedriving() }

// LogRecord is one record of the message log: a delivery, or a decision not to send.
// The journal carries whole states of records, so they can arrive late, twice and in any order.
type LogRecord struct {
	ID        string `msg:"i"`
	EventID   string `msg:"e"`
	Source    string `msg:"s"`
	Event     string `msg:"n,omitempty"`
	RuleID    int64  `msg:"ri,omitempty"`
	Rule      string `msg:"r,omitempty"`
	ChannelID int64  `msg:"ci,omitempty"`
	Channel   string `msg:"c,omitempty"`
	Team      string `msg:"tm,omitempty"` // of the rule or, in a record without a rule, of the event
	Ref       string `msg:"f,omitempty"`
	To        string `msg:"o,omitempty"` // one recipient, or the people to mention, comma-separated

	// Contact is the name of the contact that To belongs to if IsToContact, and otherwise of the one that the event is about.
	Contact     string `msg:"co,omitempty"`
	IsToContact bool   `msg:"ct,omitempty"`
	// OtherContacts are the further contacts that the record mentions or is about.
	OtherContacts []string `msg:"cs,omitempty"`
	// Category is the rule's category if the record has one recipient, who can opt out of it.
	Category string `msg:"cg,omitempty"`
	// QuietZone is the time zone of quiet hours that specify no fixed one. It is empty for the channel's.
	QuietZone string `msg:"qz,omitempty"`

	Content Content `msg:"m"` // has no Format if nothing was rendered

	Status      Status `msg:"u"`
	ResendCount int    `msg:"rs,omitempty"`
	RetryCount  int    `msg:"rt,omitempty"` // retries used since the last resend
	// Version counts the states since the last resend. On a rejected record, it counts the requests.
	Version  int       `msg:"p,omitempty"`
	Response string    `msg:"a,omitempty"`
	Reason   string    `msg:"w,omitempty"` // the error, or the cause of a decision or a wait
	Note     string    `msg:"y,omitempty"` // becomes the Reason when there is no other
	Attempts []Attempt `msg:"t,omitempty"` // in the journal, just the one that led to this state

	// HasOtherMatch marks a record of failed conditions whose event another rule took. Whoever sees this record also sees that rule's.
	HasOtherMatch bool `msg:"om,omitempty"`

	ReplacedBy string `msg:"b,omitempty"` // the fallback record that delivered the message of this failed one
	// KeyRelease releases the record's dedupe key. The log has it so that an operator's action can release the key at once.
	KeyRelease *DedupeKeyRelease `msg:"k,omitempty"`
	IsSummary  bool              `msg:"g,omitempty"` // see Delivery.IsSummary; a resend needs it

	// The names of the API keys that last resent the record, and that ignored it since.
	ResentBy  string `msg:"ur,omitempty"`
	IgnoredBy string `msg:"ui,omitempty"`

	// EarlierSuccessAt is the time of the last success before a resend. Read it through [LogRecord.DeliveredAt].
	EarlierSuccessAt time.Time `msg:"td,omitempty"`

	NextAttemptAt time.Time `msg:"tn,omitempty"`
	CreatedAt     time.Time `msg:"tc"` // the event's time
	UpdatedAt     time.Time `msg:"tu"`
}

// HasContact reports whether the record is addressed to the named contact, mentions it, or is about it.
func (r *LogRecord) HasContact(name string) bool {
	return r.Contact == name || slices.Contains(r.OtherContacts, name)
}

// ListContacts returns Contact and OtherContacts.
func (r *LogRecord) ListContacts() []string {
	if r.Contact == "" {
		return nil
	}
	return append([]string{r.Contact}, r.OtherContacts...)
}

// AddContact adds a contact that the record mentions or is about. It ignores an empty name.
func (r *LogRecord) AddContact(name string) {
	switch {
	case name == "" || r.HasContact(name):
	case r.Contact == "":
		r.Contact = name
	default:
		r.OtherContacts = append(slices.Clip(r.OtherContacts), name) // copies of the record share the array
	}
}

// HasRecipient reports whether address is the record's recipient, with or without its display name, or is mentioned.
func (r *LogRecord) HasRecipient(address string) bool {
	if !strings.Contains(r.To, address) {
		return false
	}
	return r.To == address || slices.ContainsFunc(SplitAddresses(r.To), func(to string) bool {
		return to == address || strings.HasSuffix(to, "<"+address+">")
	})
}

const duplicateReasonPrefix = "duplicate of event "

// FormatDuplicateReason returns the reason of a duplicate record. detail begins with a comma or a colon.
func FormatDuplicateReason(originalEventID, detail string) string {
	return duplicateReasonPrefix + originalEventID + detail
}

// FindOriginalEventID returns the event in a reason from [FormatDuplicateReason], or "".
func (r *LogRecord) FindOriginalEventID() string {
	rest, isDuplicate := strings.CutPrefix(r.Reason, duplicateReasonPrefix)
	if end := strings.IndexAny(rest, ",:"); isDuplicate && end >= 0 {
		return rest[:end]
	}
	return ""
}

// Attempt is one call to a provider.
type Attempt struct {
	At       time.Time     `msg:"t"`
	Duration time.Duration `msg:"d"`
	Resend   int           `msg:"r,omitempty"` // the record's ResendCount at the time
	Response string        `msg:"a,omitempty"`
	Error    string        `msg:"e,omitempty"` // in full; empty on success
}

// MaxAttempts is how many of its latest attempts a record keeps.
const MaxAttempts = 100

// NewRecord returns the first state of a record of e. Pass 0 for a record without a rule or a channel.
// For a record with a rule, the caller sets Rule and Team.
func (e *Event) NewRecord(ruleID, channelID int64, variant string, status Status, reason string) LogRecord {
	record := LogRecord{
		ID: RecordID(e.ID, ruleID, channelID, variant), EventID: e.ID, Source: e.Source, Event: e.Name,
		RuleID: ruleID, ChannelID: channelID, Status: status, Reason: reason, Note: e.Note,
		CreatedAt: e.Time, UpdatedAt: e.Time,
	}
	if ruleID == 0 {
		record.Team = e.Team
	}
	return record
}

// Key identifies one run of a record through its channel. Each resend starts a new run.
func (r *LogRecord) Key() string { return r.ID + "=" + strconv.Itoa(r.ResendCount) }

// DeliveredAt returns when the provider last accepted the message, in any run, or the zero time.
func (r *LogRecord) DeliveredAt() time.Time {
	if r.Status == Success && r.UpdatedAt.After(r.EarlierSuccessAt) {
		return r.UpdatedAt
	}
	return r.EarlierSuccessAt
}

// Merge combines another state of the same record into r, and reports whether r changed.
// A record only moves forward, and keeps the attempts and the latest delivery time of both.
func (r *LogRecord) Merge(other *LogRecord) (changed bool) {
	attempts := r.Attempts
	for _, attempt := range other.Attempts {
		at, known := slices.BinarySearchFunc(attempts, attempt, func(a, b Attempt) int { return a.At.Compare(b.At) })
		if !known {
			attempts, changed = slices.Insert(slices.Clip(attempts), at, attempt), true
		}
	}
	deliveredAt := other.DeliveredAt()
	if other.Supersedes(r) {
		deliveredAt = r.DeliveredAt()
		*r, changed = *other, true
	}
	if deliveredAt.After(r.DeliveredAt()) { // the superseded state has the later delivery
		r.EarlierSuccessAt, changed = deliveredAt, true
	}
	r.Attempts = attempts[max(len(attempts)-MaxAttempts, 0):]
	return changed
}

// Supersedes reports whether r is a later state of the same record than other.
func (r *LogRecord) Supersedes(other *LogRecord) bool {
	return cmp.Or(
		cmp.Compare(r.ResendCount, other.ResendCount),
		cmp.Compare(r.precedence(), other.precedence()),
		cmp.Compare(r.Version, other.Version),
		r.UpdatedAt.Compare(other.UpdatedAt),
	) > 0
}

// JournalEntry is one item of the journal: an event, a state of a record, a change of an incident, or an audit entry. Exactly one is set.
type JournalEntry struct {
	Event    *Event          `msg:"e,omitempty"`
	Record   *LogRecord      `msg:"r,omitempty"`
	Incident *IncidentDetail `msg:"i,omitempty"`
	Audit    *AuditEntry     `msg:"a,omitempty"`
	Body     *SharedBody     `msg:"b,omitempty"` // of a broadcast, before the records that refer to it
}

// AuditEntry is an entry of the audit log, as package audit encodes it.
type AuditEntry struct {
	UID  string `msg:"i"`
	JSON []byte `msg:"j"`
}

// Truncate shrinks an entry that exceeds maxBytes. NATS would reject it on every attempt, which would stop the journal.
func (e *JournalEntry) Truncate(maxBytes int) {
	if e.Audit != nil || e.Msgsize() <= maxBytes {
		return
	}
	if e.Body != nil {
		*e = JournalEntry{} // its records then have no content, and a resend renders them again
		return
	}
	if e.Incident != nil {
		e.Incident = &IncidentDetail{Incident: e.Incident.Incident}
		return
	}
	if e.Event != nil {
		event := *e.Event
		event.Extracted = nil // parse derives it from Payload again
		if event.Msgsize() > maxBytes {
			event.Payload, event.FieldsAt = event.Payload[:min(len(event.Payload), maxBytes/2)], Span{}
			event.Headers, event.IdempotencyKey = nil, ""
		}
		e.Event = &event
		return
	}
	record := *e.Record
	record.Content, record.Attempts = Content{}, nil // a resend renders it again
	for _, field := range []*string{&record.Reason, &record.Note, &record.Response, &record.Ref, &record.To} {
		*field = text.TruncateRunes(*field, maxBytes/32)
	}
	e.Record = &record
}

// Origin returns nil: the journal cannot log its own failures.
func (*JournalEntry) Origin() *Event { return nil }

// Next returns the state that follows r. Outside tests, only the delivery state machine calls it.
func (r LogRecord) Next(status Status, reason string, now time.Time) LogRecord {
	r.Status, r.Reason, r.UpdatedAt = status, reason, now
	r.Version++
	r.Attempts, r.NextAttemptAt = nil, time.Time{}
	return r
}

// Resent returns the first state of r's next run, with no retries used.
func (r LogRecord) Resent(now time.Time) LogRecord {
	r.EarlierSuccessAt = r.DeliveredAt()
	r = r.Next(Pending, "", now)
	r.ResendCount++
	r.RetryCount, r.Version, r.Response, r.ReplacedBy = 0, 0, "", ""
	return r
}
