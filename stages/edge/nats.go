package edge

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"

	"github.com/tidings/tidings/bus/client"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	// A request in flight has a semaphore weight of 1, plus 1 for every bytesPerWeight of its body.
	maxInFlightWeight = 4096
	bytesPerWeight    = 8 << 10

	drainTimeout = 5 * time.Second
)

// natsSubscription subscribes to every source's subject. The edges share it as a queue group.
type natsSubscription struct {
	log      *slog.Logger
	sub      *nats.Subscription
	closed   <-chan nats.SubStatus
	inFlight *semaphore.Weighted
}

func subscribeToSources(conn *nats.Conn, log *slog.Logger, serve func(*nats.Msg)) (*natsSubscription, error) {
	n := &natsSubscription{log: log, inFlight: semaphore.NewWeighted(maxInFlightWeight)}
	var err error
	n.sub, err = conn.QueueSubscribe(client.InPrefix+">", "edge", func(msg *nats.Msg) {
		weight := int64(min(1+len(msg.Data)/bytesPerWeight, maxInFlightWeight))
		_ = n.inFlight.Acquire(context.Background(), weight) // fails only when its context ends
		go func() {
			defer n.inFlight.Release(weight)
			_ = pipeline.RecoverPanic(log, "edge", func() { serve(msg) }) // the panic is already logged
		}()
	})
	if err == nil {
		n.closed = n.sub.StatusChanged(nats.SubscriptionClosed)
		err = conn.Flush()
	}
	if err != nil {
		return nil, fmt.Errorf("subscribe to %s>: %w", client.InPrefix, err)
	}
	return n, nil
}

// logDroppedRequests warns when the subscription's buffer overflows. The senders of those requests time out.
func (n *natsSubscription) logDroppedRequests(ctx context.Context) {
	for loggedCount := 0; retry.Sleep(ctx, time.Second); {
		if dropped, _ := n.sub.Dropped(); dropped > loggedCount {
			n.log.Warn("slow consumer: NATS requests were dropped; publishers should wait for replies", "dropped", dropped-loggedCount)
			loggedCount = dropped
		}
	}
}

// drain stops receiving requests, and waits for the responses to those already received.
func (n *natsSubscription) drain() {
	if n.sub.Drain() == nil {
		select {
		case <-n.closed:
		case <-time.After(drainTimeout):
			_ = n.sub.Unsubscribe()
		}
	}
	_ = n.inFlight.Acquire(context.Background(), maxInFlightWeight)
	n.inFlight.Release(maxInFlightWeight)
}

// serveNATS takes the source from the subject: the NATS server lets each principal publish only to its own.
func (e *Edge) serveNATS(msg *nats.Msg) {
	sourceName, eventName, _ := strings.Cut(strings.TrimPrefix(msg.Subject, client.InPrefix), ".")
	r := newNATSRequest(e.opts.Catalog.Snapshot(), msg.Header, msg.Data, time.Now())
	if r.snap != nil {
		r.source = r.snap.Source(sourceName)
	}
	r.eventName, r.idempotencyKey = eventName, r.header("nats-msg-id")

	if !isClientInbox(msg.Reply) {
		e.ingest(&r, 0)
		return
	}
	resp := e.ingest(&r, e.getResultTimeout(r.header("prefer")))
	_ = msg.Respond(encodeReceipt(resp.buildNATSReceipt())) // the sender retries after its timeout
}

// isClientInbox reports whether reply is outside the internal subjects. Otherwise a publisher
// in Tidings' account could have the response written into a bucket or a stream.
func isClientInbox(reply string) bool {
	root, _, _ := strings.Cut(reply, ".")
	return root != "" && root[0] != '$' && root != "_tidings" && root != "tidings"
}

func newNATSRequest(snap *snapshot.Snapshot, header nats.Header, data []byte, at time.Time) request {
	r := request{snap: snap, time: at, body: bytes.NewReader(data), size: len(data)}
	for name := range header {
		r.headerSize += len(name) + len(header.Get(name))
	}
	// NATS header names are case-sensitive.
	r.header = func(name string) string {
		for key := range header {
			if strings.EqualFold(key, name) {
				return header.Get(key)
			}
		}
		return ""
	}
	return r
}
