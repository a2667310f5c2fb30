package edge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	maxFetchMessages = 256
	maxUnstoredBytes = 256 << 10 // of events that are buffered to be stored together

	rateLimitPollInterval = 20 * time.Millisecond
)

// streamReader converts the messages of a source stream to events. Messages fetched together share one fsync.
type streamReader struct {
	*streamFollower
	stream   jetstream.Stream
	consumer jetstream.Consumer
	pinned   bool // the server has pinned this edge as the consumer's only client

	unacked  []jetstream.Msg
	unstored []*message.Event
	bytes    int // of unstored
}

// run reads until an error occurs. It then naks unstored messages and unpins the consumer, so that another edge takes over immediately.
func (r *streamReader) run(ctx context.Context) (err error) {
	for err == nil {
		err = cmp.Or(r.fetchBatch(ctx), ctx.Err())
	}
	// Errors are ignored: AckWait and PinnedTTL have the same effect, only later.
	for _, msg := range r.unacked {
		_ = msg.Nak()
	}
	if r.pinned {
		unpinCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fetchTimeout)
		defer cancel()
		_ = r.stream.UnpinConsumer(unpinCtx, r.consumerName(), followGroup)
	}
	return err
}

// fetchBatch drains one fetch even after an error, because a dropped message would be redelivered out of order.
func (r *streamReader) fetchBatch(ctx context.Context) error {
	size := maxFetchMessages
	if source := r.opts.Catalog.Snapshot().SourceByID(r.source.ID); source != nil && source.RequestsPerSecond > 0 {
		size = min(size, source.RequestsPerSecond)
	}
	batch, err := r.consumer.Fetch(size, jetstream.FetchMaxWait(fetchTimeout),
		jetstream.FetchMaxBytes(2*int(r.opts.Conn.NATS.MaxPayload())), jetstream.FetchPriorityGroup(followGroup))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, followAckWait/2)
	defer cancel()
	for msg := range batch.Messages() {
		r.pinned, r.unacked = true, append(r.unacked, msg)
		if err == nil {
			err = r.addMessage(ctx, msg)
		}
		if err == nil && (len(batch.Messages()) == 0 || r.bytes >= maxUnstoredBytes) {
			err = r.storeEvents()
		}
	}
	if errors.Is(batch.Error(), jetstream.ErrPinIDMismatch) {
		r.pinned = false
		return err
	}
	return cmp.Or(err, batch.Error())
}

// addMessage converts msg to an event, or logs it as rejected if it is permanently invalid.
func (r *streamReader) addMessage(ctx context.Context, msg jetstream.Msg) error {
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	request := newNATSRequest(r.opts.Catalog.Snapshot(), msg.Headers(), msg.Data(), meta.Timestamp)
	request.source = request.snap.SourceByID(r.source.ID)
	if !isActive(request.source) {
		return errors.New("the source was disabled or deleted")
	}
	for !r.limiter.allow(request.source) {
		if !retry.Sleep(ctx, rateLimitPollInterval) {
			return errors.New("timed out waiting for the source's rate_limit, which other requests exhaust")
		}
	}
	// A redelivered message gets the same event ID, so it is logged once.
	id := message.DerivedEventID(request.time, fmt.Sprint(r.source.ID, meta.Stream, meta.Sequence.Stream))
	body, httpErr := r.readBody(&request)
	defer body.Release()
	switch {
	case httpErr == nil:
		request.defaultName = msg.Subject()
		event := request.newEvent(id, body.Bytes)
		r.unstored, r.bytes = append(r.unstored, event), r.bytes+len(event.Payload)
		return nil
	case httpErr.Status == fasthttp.StatusServiceUnavailable:
		return errors.New(httpErr.Message)
	default:
		out := new(message.Outbox)
		appendRejection(out, &message.Event{ID: id, Source: request.source.Name, Team: request.source.Team, Time: request.time}, 1,
			fmt.Sprintf("message %d of stream %s: %s", meta.Sequence.Stream, meta.Stream, httpErr))
		return r.opts.Publisher.Publish(ctx, out)
	}
}

// storeEvents stores the pending events durably, and then acknowledges their messages.
func (r *streamReader) storeEvents() error {
	// Frames can be reordered only if several processes share the stages. In that case, wait for the ingest results.
	var resultTimeout time.Duration
	if r.opts.Membership.HasPeers() {
		resultTimeout = min(r.opts.VerdictTimeout, fetchTimeout)
	}
	_, errs := r.opts.Ingester.SubmitAll(r.unstored, resultTimeout)
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	for _, msg := range r.unacked {
		_ = msg.Ack() // a lost ack only causes a redelivery
	}
	r.unacked, r.unstored, r.bytes = nil, nil, 0
	return nil
}
