package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	queueGroup = "tidings"
	// maxErrorBytes is the maximum length of an error in the message log.
	maxErrorBytes = 64 << 10
	// serverTimeout bounds each wait for a server that may be unavailable.
	serverTimeout = 5 * time.Second
)

// ErrIgnored is returned by a handler that declines a message. The status of its log record becomes ignored.
var ErrIgnored = errors.New("ignored")

// Message is one delivery to a nats channel. It may be delivered more than once: deduplicate by ID and ResendCount.
type Message struct {
	ID          string          `json:"id"` // of the log record; unchanged by retries and resends
	EventID     string          `json:"event_id"`
	Source      string          `json:"source"`
	Event       string          `json:"event"`
	Title       string          `json:"title"`
	Content     string          `json:"content"`
	Link        string          `json:"link"`
	Data        json.RawMessage `json:"data"` // the event's fields
	ResendCount int             `json:"resend_count"`
	Incident    *Incident       `json:"incident,omitempty"` // nil unless the rule has an incident
}

// Incident is the incident that a message is about.
type Incident struct {
	ID     string `json:"id"`
	Status string `json:"status"` // firing, acknowledged or resolved
	URL    string `json:"url"`    // of its page; empty without server.public_url
}

// Reply is a subscriber's response. Exactly one field is set.
type Reply struct {
	OK      bool   `json:"ok,omitempty"`
	Ignored bool   `json:"ignored,omitempty"`
	Error   string `json:"error,omitempty"`
}

// Handle calls handler for each message of a nats channel until ctx ends, and returns nil once the calls in
// progress have responded. The processes that handle one channel form a queue group, so each message goes to one of them.
//
// If handler returns nil the delivery succeeds. An error, or a panic with its stack trace, is stored in the log record,
// and the message is retried. Calls run concurrently, up to the channel's concurrency.
//
// If events are given, messages of other events are ignored. They are patterns of [path.Match], such as order.*.
func (c *Client) Handle(ctx context.Context, channel string, handler func(context.Context, Message) error, events ...string) error {
	for _, pattern := range events {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("handle %s: event %q: %w", channel, pattern, err)
		}
	}
	handlerCtx := context.WithoutCancel(ctx)
	var calls sync.RWMutex // read-locked by each call in progress
	sub, err := c.conn.QueueSubscribe(OutPrefix+channel, queueGroup, func(request *nats.Msg) {
		calls.RLock()
		go func() {
			defer calls.RUnlock()
			reply, _ := json.Marshal(newReply(callHandler(handlerCtx, handler, events, request.Data))) // booleans and a string always encode
			_ = request.Respond(reply)                                                                 // if it is lost, Tidings retries
		}()
	})
	if err == nil {
		err = c.serveSubscription(ctx, sub)
	}
	calls.Lock()
	defer calls.Unlock()
	if err != nil {
		return fmt.Errorf("handle %s: %w", channel, err)
	}
	_ = c.conn.FlushTimeout(serverTimeout) // so that the caller may exit
	return nil
}

// serveSubscription drains sub once ctx ends. It returns an error if the server rejects sub or the connection closes.
func (c *Client) serveSubscription(ctx context.Context, sub *nats.Subscription) error {
	defer func() { _ = sub.Unsubscribe() }()
	drained, closed := sub.StatusChanged(nats.SubscriptionClosed), c.conn.StatusChanged(nats.CLOSED)
	defer c.conn.RemoveStatusListener(closed)

	// The server reports a permission violation only as an asynchronous error.
	_ = c.conn.FlushTimeout(serverTimeout)
	if err := c.conn.LastError(); errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), strconv.Quote(sub.Subject)) {
		return err
	}
	for !c.conn.IsClosed() {
		select {
		case <-closed:
		case <-ctx.Done():
			if sub.Drain() == nil {
				select {
				case <-drained:
				case <-time.After(serverTimeout):
				}
			}
			return nil
		}
	}
	return errors.Join(nats.ErrConnectionClosed, c.conn.LastError())
}

func callHandler(ctx context.Context, handler func(context.Context, Message) error, events []string, data []byte) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n\n%s", cause, debug.Stack())
		}
	}()
	var m Message
	if err := json.Unmarshal(data, &m); err != nil {
		return fmt.Errorf("decode the message: %w", err)
	}
	matchesEvent := func(pattern string) bool {
		matched, _ := path.Match(pattern, m.Event) // Handle has checked the pattern
		return matched
	}
	if len(events) > 0 && !slices.ContainsFunc(events, matchesEvent) {
		return ErrIgnored
	}
	return handler(ctx, m)
}

func newReply(err error) Reply {
	switch {
	case err == nil:
		return Reply{OK: true}
	case errors.Is(err, ErrIgnored):
		return Reply{Ignored: true}
	default:
		text := fmt.Sprintf("%+v", err) // includes a stack trace, if the error formats one
		return Reply{Error: cmp.Or(text[:min(len(text), maxErrorBytes)], "an error with no text")}
	}
}
