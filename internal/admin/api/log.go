package api

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/tidings/tidings/internal/message"
)

// LogRecord is one record of the message log: a delivery, or a decision not to send.
type LogRecord struct {
	ID        string `json:"id"`
	EventID   string `json:"event_id"`
	RuleID    int64  `json:"rule_id"` // 0 if it has no rule
	Rule      string `json:"rule"`
	Team      string `json:"team,omitempty"`
	ChannelID int64  `json:"channel_id"` // 0 if it has no channel
	Channel   string `json:"channel"`
	Source    string `json:"source"`
	Event     string `json:"event"`
	Ref       string `json:"ref"`
	To        string `json:"to"`
	Contact   string `json:"contact"` // the recipient, or else the contact that the event is about

	// Alert is the name and instance in the event's fields, such as "DiskFull on db-2". It identifies a decision, which has no Title.
	Alert string `json:"alert,omitempty"`

	Payload string `json:"payload"` // as text
	Title   string `json:"title"`
	Content string `json:"content"`
	// Truncated lists the fields that were truncated to limit the response size. [LogRecordDetail] has them in full.
	Truncated []string `json:"truncated,omitempty"`

	Status      message.Status `json:"status"`
	RetryCount  int            `json:"retry_count"`
	ResendCount int            `json:"resend_count"`
	Version     int            `json:"step"` // state changes since the last resend; for a rejected record, the request count
	Response    string         `json:"response"`
	ErrorMsg    string         `json:"error_msg"` // the error, or the reason for a decision or a delay

	// The names of the API keys that last resent the record, and that ignored it since.
	ResentBy  string `json:"resent_by,omitempty"`
	IgnoredBy string `json:"ignored_by,omitempty"`

	NextAttemptAt *time.Time `json:"next_attempt_at"`
	DeliveredAt   *time.Time `json:"delivered_at"` // the last success, which a resend does not clear
	CreatedAt     time.Time  `json:"created_at"`
	UpdatedAt     time.Time  `json:"updated_at"`
}

// Supersedes reports whether r is a later state of the same record than other.
// The live stream can deliver states more than once and out of order.
func (r *LogRecord) Supersedes(other *LogRecord) bool {
	toState := func(r *LogRecord) *message.LogRecord {
		return &message.LogRecord{ResendCount: r.ResendCount, Status: r.Status, Version: r.Version, UpdatedAt: r.UpdatedAt}
	}
	return toState(r).Supersedes(toState(other))
}

// LogRecordDetail is an untruncated log record with its attempts.
type LogRecordDetail struct {
	LogRecord
	PayloadBase64 []byte            `json:"payload_base64,omitempty"` // the exact bytes, if they are not UTF-8
	Format        message.Format    `json:"format,omitempty"`
	Link          string            `json:"link,omitempty"`
	Params        map[string]string `json:"params,omitempty"`
	Attachments   []Attachment      `json:"attachments,omitempty"`
	Attempts      []Attempt         `json:"attempts"` // oldest first
}

// Attachment describes a rendered file.
type Attachment struct {
	Name string `json:"name"`
	Size int    `json:"size"` // in bytes
}

func (a Attachment) String() string { return fmt.Sprintf("%s (%d bytes)", a.Name, a.Size) }

// DescribeAttachments converts files to their wire type.
func DescribeAttachments(files []message.Attachment) (attachments []Attachment) {
	for _, file := range files {
		attachments = append(attachments, Attachment{Name: file.Name, Size: len(file.Data)})
	}
	return attachments
}

// Attempt is one call to a provider.
type Attempt struct {
	At       time.Time `json:"at"`
	TookMS   int64     `json:"took_ms"`
	Resend   int       `json:"resend"` // the record's resend_count at the time of the attempt
	Response string    `json:"response"`
	Error    string    `json:"error"` // in full; empty on success
}

// Event is a stored event with its log records.
type Event struct {
	ID            string          `json:"id"`
	Source        string          `json:"source"`
	Event         string          `json:"event"`
	ContentType   string          `json:"content_type"`
	Payload       string          `json:"payload"`
	PayloadBase64 []byte          `json:"payload_base64,omitempty"` // the exact bytes, if they are not UTF-8
	Fields        json.RawMessage `json:"fields,omitempty"`         // as conditions and templates see them
	ReplayOf      string          `json:"replay_of,omitempty"`
	CreatedAt     time.Time       `json:"created_at"`
	Records       []LogRecord     `json:"rows"`      // without payload, and at most MaxPageSize
	RecordCount   int             `json:"row_count"` // total, including those not in Records
}

// ResendRequest is the optional body of a resend.
type ResendRequest struct {
	ToChannel string `json:"to_channel,omitempty"` // send to this channel instead, as a new record
}

// EventRequest is an event that an operator submits on behalf of a source.
type EventRequest struct {
	Event string `json:"event,omitempty"` // equivalent to the event query parameter
	Body  Body   `json:"body"`
}

// BehindEvent is the server-sent event that reports an unknown number of missing states: SQL has not yet stored
// all those from before the stream opened, or the server has lost part of the journal since.
const BehindEvent = "behind"

// MissedEvent is the server-sent event whose data is a [Missed]. Records use the default event type.
const MissedEvent = "missed"

// Missed is the number of records dropped for a slow reader since the last record that it received.
type Missed struct {
	Missed int `json:"missed"`
}
