package pipeline

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/retry"
)

// An event waits for others to share its frame: ingestDelayPerEvent for each that awaits a result, and at most maxIngestDelay.
const (
	ingestDelayPerEvent = 50 * time.Microsecond
	maxIngestDelay      = 10 * time.Millisecond
)

var errShuttingDown = errors.New("the server is shutting down")

// Ingester stores new events, and waits for their results. Concurrent events share a frame and an fsync.
type Ingester struct {
	raw          *bus.FrameStream[*message.Event]
	capacity     *Capacity
	isolation    *Isolation
	pacer        *largeEventPacer
	meter        *Meter
	replySubject string
	wake         chan struct{}
	writeFailed  chan struct{}

	mu       sync.Mutex
	closed   bool
	unstored []*pendingRequest
	awaiting map[string]*pendingRequest // those that wait for a result, by event ID
}

// Submission is the state of a stored event.
type Submission struct {
	bus.Receipt
	HasResult bool // false if the timeout passed first
	Result    message.IngestResult
}

// pendingRequest is one caller's wait. Ingester.mu guards all fields but event and done.
type pendingRequest struct {
	event       *message.Event
	done        chan struct{} // closed when it is stored and no longer awaits a result
	submission  Submission
	err         error
	stored      bool
	awaiting    bool
	resultCount int // a split event gets one result per part
}

func newIngester(raw *bus.FrameStream[*message.Event], capacity *Capacity, isolation *Isolation, meter *Meter, node string) *Ingester {
	return &Ingester{
		raw: raw, capacity: capacity, isolation: isolation, pacer: newLargeEventPacer(), meter: meter, replySubject: bus.SubjectPrefix + "verdicts." + node,
		wake: make(chan struct{}, 1), writeFailed: make(chan struct{}, 1), awaiting: map[string]*pendingRequest{},
	}
}

// Submit stores event and waits up to resultTimeout for its result; 0 requests none. The event needs its ID, Time
// and Revision, and must not be changed afterwards. Without an error it is on disk. With an error it may be.
func (in *Ingester) Submit(event *message.Event, resultTimeout time.Duration) (Submission, error) {
	if len(event.Payload) >= bus.MaxFrameBytes {
		in.isolation.add(event.Source, time.Now())
		event.ReplyTo = in.replySubject
		in.pacer.admit(event)
	}
	request := &pendingRequest{event: event, done: make(chan struct{})}
	in.submitRequests(resultTimeout, request)
	if request.err != nil {
		in.pacer.release(event.ID)
	}
	return request.submission, request.err
}

// SubmitAll is [Ingester.Submit] for events that must be stored in order, in as few frames as possible.
// It returns a submission and an error for each event, because one frame can be stored and the next not.
func (in *Ingester) SubmitAll(events []*message.Event, resultTimeout time.Duration) ([]Submission, []error) {
	requests := make([]*pendingRequest, len(events))
	for i, event := range events {
		requests[i] = &pendingRequest{event: event, done: make(chan struct{})}
	}
	in.submitRequests(resultTimeout, requests...)
	submissions, errs := make([]Submission, len(events)), make([]error, len(events))
	for i, request := range requests {
		submissions[i], errs[i] = request.submission, request.err
	}
	return submissions, errs
}

// submitRequests returns when every request has its submission or its error.
func (in *Ingester) submitRequests(resultTimeout time.Duration, requests ...*pendingRequest) {
	if !in.enqueue(requests, resultTimeout > 0) {
		for _, request := range requests {
			request.err = errShuttingDown
		}
		return
	}
	if resultTimeout > 0 {
		timeout := time.AfterFunc(resultTimeout, func() {
			in.mu.Lock()
			defer in.mu.Unlock()
			for _, request := range requests {
				in.stopAwaiting(request)
			}
		})
		defer timeout.Stop()
	}
	for _, request := range requests {
		<-request.done
	}
}

func (in *Ingester) enqueue(requests []*pendingRequest, awaitResult bool) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
		return false
	}
	for _, request := range requests {
		if awaitResult {
			request.awaiting, request.event.ReplyTo = true, in.replySubject
			in.awaiting[request.event.ID] = request
		}
	}
	in.unstored = append(in.unstored, requests...)
	if len(in.unstored) == len(requests) || in.isBatchReady() {
		select {
		case in.wake <- struct{}{}:
		default:
		}
	}
	return true
}

func (in *Ingester) stopAwaiting(request *pendingRequest) {
	if !request.awaiting {
		return
	}
	request.awaiting = false
	delete(in.awaiting, request.event.ID)
	if request.stored {
		close(request.done)
	}
}

// isBatchReady reports whether the unstored events are a third of all that await a result. A smaller
// batch would pay for an fsync only to wait behind the others. On an idle server, one event is enough.
func (in *Ingester) isBatchReady() bool { return 3*len(in.unstored) >= len(in.awaiting) }

func (in *Ingester) waitForBatch(ctx context.Context) {
	var timeout <-chan time.Time
	for {
		select {
		case <-in.wake:
		case <-timeout:
			return
		case <-ctx.Done():
			return
		}
		in.mu.Lock()
		ready, awaitingCount := in.isBatchReady(), len(in.awaiting)
		in.mu.Unlock()
		if ready {
			return
		}
		if timeout == nil {
			timeout = time.After(min(time.Duration(awaitingCount)*ingestDelayPerEvent, maxIngestDelay))
		}
	}
}

// run stores frames until ctx ends.
func (in *Ingester) run(ctx context.Context) {
	for closed := false; !closed; {
		in.waitForBatch(ctx)
		closed = ctx.Err() != nil
		in.mu.Lock()
		requests := in.unstored
		in.unstored, in.closed = nil, closed
		in.mu.Unlock()

		err := in.capacity.CheckAccepting()
		for _, lane := range in.isolation.splitByLane(requests, func(r *pendingRequest) *message.Event { return r.event }) {
			err = in.storeBatch(ctx, lane, err)
		}
	}
}

// storeBatch fails the requests with err if it is set, and returns the error for later requests.
// After one error no other frame is tried, because their senders are waiting.
func (in *Ingester) storeBatch(ctx context.Context, requests []*pendingRequest, err error) error {
	events := make([]*message.Event, len(requests))
	for i, request := range requests {
		events[i] = request.event
	}
	for len(events) > 0 {
		startedAt, eventCount := time.Now(), len(events)
		var receipt bus.Receipt
		if err == nil {
			var frame *nats.Msg
			frame, eventCount = in.raw.EncodeFrame("", events)
			receipt, err = in.storeFrame(ctx, frame)
			in.reportWriteResult(err)
		}
		if err == nil {
			in.meter.Observe(eventCount, time.Since(startedAt))
		}
		in.mu.Lock()
		for _, request := range requests[:eventCount] {
			if err != nil {
				in.stopAwaiting(request)
			}
			request.submission.Receipt, request.err, request.stored = receipt, err, true
			if !request.awaiting {
				close(request.done)
			}
		}
		in.mu.Unlock()
		requests, events = requests[eventCount:], events[eventCount:]
		if errors.Is(err, bus.ErrRejected) {
			err = nil // it concerns only that frame
		}
	}
	return err
}

// storeFrame retries only for the length of a brief leader election, so that a sender gets a 503 and not a timeout.
func (in *Ingester) storeFrame(ctx context.Context, frame *nats.Msg) (bus.Receipt, error) {
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	for {
		receipt, err := in.raw.TryPublish(ctx, frame)
		if !errors.Is(err, nats.ErrNoResponders) || !retry.Sleep(ctx, 100*time.Millisecond) {
			return receipt, err
		}
	}
}

func (in *Ingester) reportWriteResult(err error) {
	if err == nil {
		return
	}
	select {
	case in.writeFailed <- struct{}{}:
	default:
	}
}

// probeWrites retries an empty frame after each failed write, until ctx ends. So [Health]
// reports a stream that rejects writes for as long as it does, even if no more events arrive.
func (in *Ingester) probeWrites(ctx context.Context) {
	for {
		select {
		case <-in.writeFailed:
			frame, _ := in.raw.EncodeFrame("", nil)
			frame.Header = nil // the server would confirm a known message ID without writing
			_ = in.raw.Publish(ctx, frame)
		case <-ctx.Done():
			return
		}
	}
}

// handleReplies receives what Publisher.sendReplies sent.
func (in *Ingester) handleReplies(msg *nats.Msg) {
	data, err := bus.StripVersion(msg.Data)
	in.mu.Lock()
	defer in.mu.Unlock()
	for err == nil && len(data) > 0 {
		var result message.IngestResult
		data, err = result.UnmarshalMsg(data)
		in.pacer.release(result.EventID)
		request := in.awaiting[result.EventID]
		if err != nil || request == nil {
			continue
		}
		request.resultCount++
		if request.resultCount == 1 {
			request.submission.Result = result
		} else {
			request.submission.Result.Add(result)
		}
		if request.resultCount >= result.Parts {
			request.submission.HasResult = true
			in.stopAwaiting(request)
		}
	}
}
