package api

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/tidings/tidings/internal/catalog"
)

// Logs returns a page of the log records that match filter, newest first.
func (c *Client) Logs(ctx context.Context, filter Filter, page, pageSize int) (Page[LogRecord], error) {
	return c.call[Page[LogRecord]](ctx, http.MethodGet, "/message-logs", addPageParams(filter.Query(), page, pageSize), nil)
}

// GetRecord returns one log record, untruncated and with its attempts.
func (c *Client) GetRecord(ctx context.Context, id string) (LogRecordDetail, error) {
	return c.call[LogRecordDetail](ctx, http.MethodGet, recordPath(id), nil, nil)
}

// Event returns an event with its log records.
func (c *Client) Event(ctx context.Context, id string) (Event, error) {
	return c.call[Event](ctx, http.MethodGet, "/events/"+url.PathEscape(id), nil, nil)
}

// ListEvents returns a page of the parent events that have a record that matches filter, newest first.
// before is empty for the first page, and otherwise the NextBefore of the previous one.
func (c *Client) ListEvents(ctx context.Context, filter Filter, before string, pageSize int) (EventPage, error) {
	query := addPageParams(filter.Query(), 0, pageSize)
	if before != "" {
		query.Set("before", before)
	}
	return c.call[EventPage](ctx, http.MethodGet, "/events", query, nil)
}

// Resend queues a record again and returns its pending state. With toChannel, it creates one new
// record per recipient on that channel instead, and returns the first.
func (c *Client) Resend(ctx context.Context, id, toChannel string) (LogRecord, error) {
	return c.call[LogRecord](ctx, http.MethodPost, recordPath(id)+"/resend", nil, ResendRequest{ToChannel: toChannel})
}

// Replay runs a stored event through the current rules, as a new event.
func (c *Client) Replay(ctx context.Context, eventID string) (SubmittedEvent, error) {
	return c.call[SubmittedEvent](ctx, http.MethodPost, "/events/"+url.PathEscape(eventID)+"/replay", nil, nil)
}

// ReplayAll replays each event that has a record that matches filter, which must not be empty.
// The result counts events. A dry run predicts their channels with the current rules.
func (c *Client) ReplayAll(ctx context.Context, filter Filter, dryRun bool) (BulkResult, error) {
	return c.call[BulkResult](ctx, http.MethodPost, "/events/replay", bulkQuery(filter, dryRun), nil)
}

// SendEvent submits a body on behalf of a source, and waits for the ingest result.
func (c *Client) SendEvent(ctx context.Context, sourceID int64, request EventRequest) (SubmittedEvent, error) {
	return c.call[SubmittedEvent](ctx, http.MethodPost, objectPath(catalog.Sources, sourceID)+"/events", nil, request)
}

// Ignore cancels the delivery of a pending, retrying or failed record.
func (c *Client) Ignore(ctx context.Context, id string) (LogRecord, error) {
	return c.call[LogRecord](ctx, http.MethodPost, recordPath(id)+"/ignore", nil, nil)
}

// DeleteRecord deletes a record, and cancels its delivery if it is pending or retrying.
func (c *Client) DeleteRecord(ctx context.Context, id string) error {
	return c.do(ctx, http.MethodDelete, recordPath(id), nil, nil, nil)
}

// ResendAll resends the records that match filter, oldest first, to toChannel if that is set.
// filter must not be empty, and its statuses default to failed and expired. A dry run only counts.
func (c *Client) ResendAll(ctx context.Context, filter Filter, toChannel string, dryRun bool) (BulkResult, error) {
	return c.call[BulkResult](ctx, http.MethodPost, "/message-logs/resend", bulkQuery(filter, dryRun), ResendRequest{ToChannel: toChannel})
}

// IgnoreAll ignores the records that match filter, which must not be empty. A dry run only counts.
func (c *Client) IgnoreAll(ctx context.Context, filter Filter, dryRun bool) (BulkResult, error) {
	return c.call[BulkResult](ctx, http.MethodPost, "/message-logs/ignore", bulkQuery(filter, dryRun), nil)
}

// DeleteAll deletes the records that match filter, which must not be empty. A dry run only counts.
func (c *Client) DeleteAll(ctx context.Context, filter Filter, dryRun bool) (BulkResult, error) {
	return c.call[BulkResult](ctx, http.MethodPost, "/message-logs/delete", bulkQuery(filter, dryRun), nil)
}

func recordPath(id string) string { return "/message-logs/" + url.PathEscape(id) }

func bulkQuery(filter Filter, dryRun bool) url.Values {
	query := filter.Query()
	query.Set("dry_run", strconv.FormatBool(dryRun))
	return query
}

// Stream reads the live log. It is not safe for concurrent use.
type Stream struct {
	body  io.ReadCloser
	lines *bufio.Reader
}

// StreamItem is one item of a [Stream]: a new record state, the count of records dropped for a slow reader, or a [BehindEvent].
type StreamItem struct {
	Record   *LogRecord
	Incident *Incident // instead of Record, in the stream of [Client.FollowIncidents]
	Missed   int
	Behind   bool
}

// Follow opens the live log, which carries every state of a matching record from the time Follow returns.
// The stream ends when ctx is cancelled, Close is called or the server stops.
func (c *Client) Follow(ctx context.Context, filter Filter) (*Stream, error) {
	body, err := c.sendRequest(ctx, http.MethodGet, "/message-logs/stream", filter.Query(), nil)
	if err != nil {
		return nil, err
	}
	return &Stream{body: body, lines: bufio.NewReaderSize(body, 64<<10)}, nil
}

// Next blocks until the next item arrives. Any error ends the stream; io.EOF means that the server stopped.
func (s *Stream) Next() (StreamItem, error) {
	var name string
	for {
		line, err := s.lines.ReadBytes('\n')
		if err != nil {
			return StreamItem{}, err
		}
		field, value, _ := bytes.Cut(bytes.TrimSpace(line), []byte(": "))
		switch string(field) {
		case "event":
			name = string(value)
		case "data":
			return decodeStreamItem(name, value)
		}
	}
}

func decodeStreamItem(name string, data []byte) (item StreamItem, err error) {
	switch name {
	case BehindEvent:
		item.Behind = true
	case IncidentEvent:
		err = json.Unmarshal(data, &item.Incident)
	case MissedEvent:
		var missed Missed
		err = json.Unmarshal(data, &missed)
		item.Missed = missed.Missed
	default:
		err = json.Unmarshal(data, &item.Record)
	}
	if err != nil {
		return StreamItem{}, fmt.Errorf("read the live log: %w", err)
	}
	return item, nil
}

// Close ends the stream.
func (s *Stream) Close() error { return s.body.Close() }
