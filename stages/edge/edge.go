// Package edge ingests events. HTTP requests, NATS requests and messages of source streams share one path:
// authenticate, rate-limit, store the raw body, and respond with the ingest result. Parsing is left to the parse stage.
package edge

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/alerts"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/replica"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/heartbeat"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/platform/authfailure"
	"github.com/tidings/tidings/internal/platform/httpserver"
)

// Options are the settings and dependencies of an Edge.
type Options struct {
	MaxBody        int
	VerdictTimeout time.Duration // how long to wait for the ingest result before responding 202

	Conn         *bus.Conn
	Catalog      *replica.Replica
	Membership   *cluster.Membership
	Ingester     *pipeline.Ingester
	Publisher    *pipeline.Publisher
	Keys         *kv.Bucket // holds the counters of rejected requests
	Alerts       *alerts.Tracker
	Heartbeats   *heartbeat.Tracker
	AuthFailures *authfailure.Recorder
	Log          *slog.Logger
}

// Edge is the entry point of the pipeline. It is safe for concurrent use.
type Edge struct {
	opts         Options
	bodyReader   *httpserver.BodyReader
	limiter      *limiter
	batchLimiter *batchLimiter
	rejections   *rejectionLog
	subscription *natsSubscription

	stop  context.CancelFunc
	loops sync.WaitGroup
}

// Start serves NATS requests and consumes source streams until [Edge.Stop]. For HTTP, route the paths of [IsIngestPath] to [Edge.ServeHTTP].
func Start(opts Options) (*Edge, error) {
	e := &Edge{
		opts: opts, bodyReader: httpserver.NewBodyReader(opts.MaxBody), limiter: newLimiter(opts.Membership),
		batchLimiter: newBatchLimiter(opts.Membership), rejections: newRejectionLog(opts.Keys, opts.Publisher),
	}
	var err error
	if e.subscription, err = subscribeToSources(opts.Conn.NATS, opts.Log, e.serveNATS); err != nil {
		return nil, err
	}
	opts.Membership.ReportRequestCounts(func() map[string]int {
		counts := e.limiter.reportUsage()
		maps.Copy(counts, e.batchLimiter.reportUsage())
		return counts
	})
	ctx, stop := context.WithCancel(context.Background())
	e.stop = stop
	for _, loop := range []func(context.Context){e.followStreams, e.rejections.run, e.subscription.logDroppedRequests} {
		e.loops.Go(func() { loop(ctx) })
	}
	return e, nil
}

// Stop responds to the NATS requests already received and logs the remaining rejections.
// Call it after the HTTP server has shut down, and before the stages that produce ingest results stop.
func (e *Edge) Stop() {
	e.subscription.drain()
	e.stop()
	e.loops.Wait()
}

// request is an incoming event, independent of the transport.
type request struct {
	snap           *snapshot.Snapshot
	source         *snapshot.Source // nil if the sender is unknown
	time           time.Time
	remote         net.Addr // nil over NATS
	eventName      string   // if the sender set one
	defaultName    string   // the subject of a stream message
	idempotencyKey string   // the transport's own message ID, if any
	contentType    string   // overrides the header

	header     func(name string) string // by lower-case name
	headerSize int                      // 0 if the transport enforces its own limit
	body       io.Reader
	size       int // negative if unknown
}

var (
	errUnauthorized = &httpserver.HTTPError{Status: fasthttp.StatusUnauthorized, Code: "unauthorized"}
	errNoCatalog    = httpserver.NewUnavailableError("the catalog has not been loaded yet")
)

// ingest validates and stores a request, and waits up to resultTimeout for its ingest result.
func (e *Edge) ingest(r *request, resultTimeout time.Duration) response {
	body, httpErr := e.admitRequest(r)
	if httpErr != nil {
		return response{err: httpErr}
	}
	defer body.Release()
	return e.submitEvent(r, body.Bytes, resultTimeout)
}

func (e *Edge) submitEvent(r *request, payload []byte, resultTimeout time.Duration) response {
	id := message.NewEventID(r.time)
	submission, err := e.opts.Ingester.Submit(r.newEvent(id, payload), resultTimeout)
	resp := newResponse(id, submission, err)
	if sender := r.source.SenderPreset; sender != nil && sender.DisablesOnErrors && resp.statusCode() < fasthttp.StatusInternalServerError && resp.err != nil {
		resp.err, resp.submission.HasResult = nil, false
	}
	return resp
}

// checkSource returns an error unless the request has the key of an enabled source.
func (e *Edge) checkSource(r *request) *httpserver.HTTPError {
	switch {
	case r.snap == nil:
		return errNoCatalog
	case !isActive(r.source):
		e.opts.AuthFailures.Record(authfailure.SourceKey, r.time, r.remote)
		return errUnauthorized
	default:
		return nil
	}
}

// admitRequest authenticates and rate-limits a request, and returns its body, which the caller must release.
func (e *Edge) admitRequest(r *request) (httpserver.Body, *httpserver.HTTPError) {
	if httpErr := e.checkSource(r); httpErr != nil {
		return httpserver.Body{}, httpErr
	}
	// Rate-limit before reading the body, unless the sender is only authenticated by the body's signature.
	signed := r.source.Secret != ""
	if !signed && !e.limiter.allow(r.source) {
		return httpserver.Body{}, e.rejectOverLimit(r, "requests a second")
	}
	body, httpErr := e.readBody(r)
	if httpErr != nil {
		e.countIfTooLarge(r, httpErr)
		return httpserver.Body{}, httpErr
	}
	if signed && !e.limiter.allow(r.source) {
		body.Release()
		return httpserver.Body{}, e.rejectOverLimit(r, "requests a second")
	}
	return body, nil
}

func isActive(source *snapshot.Source) bool {
	return source != nil && source.Status == catalog.Enabled && source.Name != message.BuiltinSource
}

// readBody returns the request's body, after checking its size and any signature that the source requires.
func (e *Edge) readBody(r *request) (httpserver.Body, *httpserver.HTTPError) {
	if r.headerSize > httpserver.MaxHeaderBytes {
		return httpserver.Body{}, httpserver.HeadersTooLarge
	}
	body, httpErr := e.bodyReader.Read(r.body, r.size, r.header("content-encoding"))
	if httpErr != nil || r.source.SenderPreset == nil {
		return body, httpErr
	}
	if err := r.source.SenderPreset.Verify(r.source.Secret, r.header, body.Bytes, r.time); err != nil {
		body.Release()
		e.opts.AuthFailures.Record(authfailure.Signature, r.time, r.remote, "source", r.source.Name)
		return httpserver.Body{}, &httpserver.HTTPError{Status: errUnauthorized.Status, Code: errUnauthorized.Code, Message: err.Error()}
	}
	return body, nil
}

func (e *Edge) countIfTooLarge(r *request, httpErr *httpserver.HTTPError) {
	if httpErr.Status == fasthttp.StatusRequestEntityTooLarge {
		e.rejections.add(newSourceMinute(r.source, r.time), rejectionCounts{tooLarge: 1})
	}
}

// rejectOverLimit counts a request that exceeds the rate limit, and returns its error. unit follows the limit in the message.
func (e *Edge) rejectOverLimit(r *request, unit string) *httpserver.HTTPError {
	e.rejections.add(newSourceMinute(r.source, r.time), rejectionCounts{overLimit: 1})
	cause := fmt.Sprintf("source %q is over its rate_limit of %d %s", r.source.Name, r.source.RequestsPerSecond, unit)
	if r.source.SenderPreset != nil && r.source.SenderPreset.RetriesOnly5xx {
		return httpserver.NewUnavailableError(cause)
	}
	return &httpserver.HTTPError{Status: fasthttp.StatusTooManyRequests, Code: "rate_limit_exceeded", Message: cause}
}

func (r *request) newEvent(id string, body []byte) *message.Event {
	return r.snap.NewEvent(r.source, snapshot.Request{
		ID: id, Time: r.time, Body: body, Header: r.header, Name: r.eventName, DefaultName: r.defaultName, IdempotencyKey: r.idempotencyKey,
		ContentType: r.contentType,
	})
}
