package alerts

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/platform/retry"
)

// Other processes reach the leader with core NATS requests, which are not stored.
const (
	postSubject = bus.SubjectPrefix + "tracker.post"
	listSubject = bus.SubjectPrefix + "tracker.list"

	sourceHeader   = "Source-ID"
	sequenceHeader = "From-Sequence"
	errorHeader    = "Error"

	// failoverTimeout outlasts a failover, and is shorter than the 10 s after which Prometheus abandons a post.
	failoverTimeout = 8 * time.Second
	retryInterval   = 50 * time.Millisecond
)

// serveRequests responds to other processes until ctx ends.
func (t *Tracker) serveRequests(ctx context.Context) error {
	current := t.term.Load()
	handlePost := func(msg *nats.Msg) {
		sourceID, _ := strconv.ParseInt(msg.Header.Get(sourceHeader), 10, 64) // forwardPost wrote it
		result, err := t.postLocally(ctx, current, sourceID, msg.Data)
		respond(ctx, msg, result, err)
	}
	handleList := func(msg *nats.Msg) {
		read := &pageRead{done: make(chan struct{})}
		read.fromSequence, _ = strconv.ParseUint(msg.Header.Get(sequenceHeader), 10, 64) // ForEach wrote it
		err := submit(ctx, current, current.reads, read, read.done)
		respond(ctx, msg, &read.page, err)
	}
	return errors.Join(
		t.opts.Conn.Subscribe(ctx, postSubject, func(msg *nats.Msg) { go handlePost(msg) }), // concurrent posts share a write
		t.opts.Conn.Subscribe(ctx, listSubject, handleList),
		t.receiveReannouncements(ctx, current),
	)
}

func respond(ctx context.Context, request *nats.Msg, value any, err error) {
	response := &nats.Msg{}
	if err == nil {
		response.Data, err = json.Marshal(value)
	} else if ctx.Err() != nil {
		err = errNoLeader
	}
	if err != nil {
		response.Header = nats.Header{errorHeader: {err.Error()}}
	}
	_ = request.RespondMsg(response) // without a response, the requester tries again
}

// requestLeader makes one attempt, and decodes the response into result.
func requestLeader(ctx context.Context, conn *bus.Conn, request *nats.Msg, result any) error {
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	if !conn.NATS.IsConnected() { // the client would buffer the request, and send it when it is outdated
		return fmt.Errorf("%w: not connected to NATS", errNoLeader)
	}
	response, err := conn.NATS.RequestMsgWithContext(ctx, request)
	if err != nil {
		return fmt.Errorf("%w: %w", errNoLeader, err)
	}
	switch text := response.Header.Get(errorHeader); text {
	case "":
		return json.Unmarshal(response.Data, result)
	case errNoLeader.Error():
		return errNoLeader
	default:
		return errors.New(text)
	}
}

// retryWithoutLeader repeats attempt while it fails with errNoLeader, for up to failoverTimeout. Posts and reads are idempotent.
func retryWithoutLeader(ctx context.Context, attempt func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, failoverTimeout)
	defer cancel()
	for {
		err := attempt(ctx)
		if !errors.Is(err, errNoLeader) || !retry.Sleep(ctx, retryInterval) {
			return err
		}
	}
}

func forwardPost(ctx context.Context, conn *bus.Conn, sourceID int64, body []byte) (result Result, err error) {
	request := &nats.Msg{Subject: postSubject, Header: nats.Header{sourceHeader: {strconv.FormatInt(sourceID, 10)}}, Data: body}
	err = requestLeader(ctx, conn, request, &result)
	return result, err
}

// ForEach calls visit for every firing alert, and again for one that changes meanwhile. Any process may call it.
func ForEach(ctx context.Context, conn *bus.Conn, visit func(*Alert)) error {
	for sequence := uint64(1); sequence != 0; {
		var p page
		request := &nats.Msg{Subject: listSubject, Header: nats.Header{sequenceHeader: {strconv.FormatUint(sequence, 10)}}}
		err := retryWithoutLeader(ctx, func(ctx context.Context) error { return requestLeader(ctx, conn, request, &p) })
		if err != nil {
			return err
		}
		for _, alert := range p.Alerts {
			visit(alert)
		}
		sequence = p.NextSequence
	}
	return nil
}
