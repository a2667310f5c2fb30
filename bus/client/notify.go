package client

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// notifyTimeout bounds the wait for a lost reply. Tidings responds much sooner.
const notifyTimeout = 30 * time.Second

// Event is what a publisher sends.
type Event struct {
	Source string
	Name   string // if empty, the name comes from the body or the source's settings
	// Data is the body. A string or a []byte is sent as it is, and anything else as JSON.
	Data any
	// IdempotencyKey makes it safe to send the event again after a lost response.
	IdempotencyKey string
}

// Receipt is the response to an ingested event, over HTTP and NATS alike. The admin API
// returns it for a replay or a test event. Fields that do not apply are omitted from the JSON.
type Receipt struct {
	// Error and Message are the code and the cause of a response with a status of 400 or more.
	Error      string `json:"error,omitzero"`
	Message    string `json:"message,omitzero"`
	RetryAfter int    `json:"retry_after,omitzero"` // in seconds, with status 429

	Matched     bool     `json:"matched,omitzero"`
	Filtered    bool     `json:"filtered,omitzero"`
	Reason      string   `json:"reason,omitzero"`
	DuplicateOf string   `json:"duplicate_of,omitzero"`
	Channels    []string `json:"channels,omitzero"`
	Accepted    bool     `json:"accepted,omitzero"`
	Errors      []string `json:"errors,omitempty"` // of rules that failed while others delivered
	Sent        *int     `json:"sent,omitzero"`    // 0 if a rule matched but has no enabled channel; otherwise nil

	ID       string `json:"id,omitzero"` // of the event, if it was stored
	ReplayOf string `json:"replay_of,omitzero"`

	// NATS replies and the results of a batch have Status. Stream, Sequence and Duplicate make a NATS reply a JetStream publish acknowledgement.
	Status    int    `json:"status,omitzero"`
	Stream    string `json:"stream,omitzero"`
	Sequence  uint64 `json:"seq,omitzero"`
	Duplicate bool   `json:"duplicate,omitzero"`
}

// Error is a response with a status of 400 or more.
type Error struct {
	Status  int    `json:"status"`
	Code    string `json:"error"`
	Message string `json:"message"`
}

func (e *Error) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("tidings answered %d %s: %s", e.Status, e.Code, e.Message), ": ")
}

// Notify sends an event and returns its ingest result. If the error is nil, the event is on disk.
// If Tidings rejects it or cannot process it, the error is an [*Error]; after any other error, it may or may not be stored.
func (c *Client) Notify(ctx context.Context, event Event) (Receipt, error) {
	request, err := event.newRequest()
	if err != nil {
		return Receipt{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, notifyTimeout)
	defer cancel()
	reply, err := c.conn.RequestMsgWithContext(ctx, request)
	if err != nil {
		return Receipt{}, fmt.Errorf("notify %s: %w", request.Subject, err)
	}
	var receipt Receipt
	if err := json.Unmarshal(reply.Data, &receipt); err != nil || receipt.Status == 0 {
		return Receipt{}, fmt.Errorf("notify %s: the reply %.100q is not from Tidings", request.Subject, reply.Data)
	}
	if receipt.Status >= 400 {
		return receipt, &Error{Status: receipt.Status, Code: receipt.Error, Message: receipt.Message}
	}
	return receipt, nil
}

func (e Event) newRequest() (*nats.Msg, error) {
	if e.Source == "" || strings.Contains(e.Source, ".") {
		return nil, fmt.Errorf("%q is not the name of a source", e.Source)
	}
	request := &nats.Msg{Subject: InPrefix + e.Source}
	if e.Name != "" {
		request.Subject += "." + e.Name
	}
	if e.IdempotencyKey != "" {
		request.Header = nats.Header{nats.MsgIdHdr: {e.IdempotencyKey}}
	}
	var err error
	switch data := e.Data.(type) {
	case []byte:
		request.Data = data
	case string:
		request.Data = []byte(data)
	default:
		request.Data, err = json.Marshal(data)
	}
	return request, err
}
