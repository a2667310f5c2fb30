package edge

import (
	"bytes"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/httpserver"
)

const (
	// Path is the URL path of the ingest endpoint.
	Path = "/api/v1/notify"
	// BatchPath is the URL path of the endpoint that ingests many bodies in one request.
	BatchPath = Path + "/batch"
)

// IsIngestPath reports whether path is [Path] or [BatchPath], with or without a trailing slash.
func IsIngestPath(path []byte) bool {
	path = bytes.TrimSuffix(path, []byte("/"))
	return string(path) == Path || string(path) == BatchPath
}

// ServeHTTP serves every method of the paths that [IsIngestPath] accepts.
func (e *Edge) ServeHTTP(ctx *fasthttp.RequestCtx) {
	repairQuery(ctx.URI())
	r := request{snap: e.opts.Catalog.Snapshot(), time: ctx.Time(), remote: ctx.RemoteAddr()}
	if r.snap != nil {
		r.source = authenticate(ctx, r.snap)
	}
	r.eventName = string(ctx.QueryArgs().Peek("event"))
	r.header = func(name string) string { return string(ctx.Request.Header.Peek(name)) }
	r.body, r.size = ctx.RequestBodyStream(), ctx.Request.Header.ContentLength()
	isBatch, isUpload := bytes.HasPrefix(ctx.Path(), []byte(BatchPath)), ctx.IsPost() || ctx.IsPut()
	switch {
	case isBatch && isUpload:
		e.serveBatch(ctx, &r)
	case isBatch || !isUpload && !ctx.IsGet() && !ctx.IsHead():
		serveOtherMethod(ctx, r.source, isBatch)
	case isUpload || ctx.IsGet() && (r.eventName != "" || len(extractQueryFields(ctx.URI().QueryString())) > 0 || r.size > 0):
		e.serveEvent(ctx, &r)
	default:
		e.serveProbe(ctx, &r)
	}
}

func (e *Edge) serveEvent(ctx *fasthttp.RequestCtx, r *request) {
	if ctx.IsGet() {
		ctx.Response.Header.Set(fasthttp.HeaderCacheControl, "no-store") // or a cache would absorb the next event
	}
	body, httpErr := e.admitRequest(r)
	if httpErr != nil {
		writeResponse(ctx, response{err: httpErr})
		return
	}
	defer body.Release()
	if serveHandshake(ctx, body.Bytes) {
		return
	}
	payload := body.Bytes
	if len(bytes.TrimSpace(payload)) == 0 && r.source.Secret == "" { // a signature does not cover the query
		if queryFields := extractQueryFields(ctx.URI().QueryString()); len(queryFields) > 0 {
			payload, r.contentType = queryFields, message.QueryContentType
		}
	}
	prefer := strings.ToLower(r.header("prefer"))
	resp := e.submitEvent(r, payload, e.getResultTimeout(prefer))
	switch sender := r.source.SenderPreset; {
	case resp.err == nil && strings.Contains(prefer, "reply"):
		ctx.SetStatusCode(resp.statusCode()) // Knative takes a body that is no CloudEvent for a failure
	case resp.err == nil && sender != nil && sender.SuccessText != "":
		ctx.SuccessString("text/plain; charset=utf-8", sender.SuccessText)
	default:
		writeResponse(ctx, resp)
	}
}

// serveProbe responds to a sender or a monitor that only checks the URL.
func (e *Edge) serveProbe(ctx *fasthttp.RequestCtx, r *request) {
	if httpErr := e.checkSource(r); httpErr != nil {
		writeResponse(ctx, response{err: httpErr})
		return
	}
	httpserver.WriteJSON(ctx, fasthttp.StatusOK, map[string]string{"status": "ok"})
}

func (e *Edge) serveBatch(ctx *fasthttp.RequestCtx, r *request) {
	results, rejection := e.ingestBatch(r, e.getResultTimeout(strings.ToLower(r.header("prefer"))))
	if rejection.err != nil {
		writeResponse(ctx, rejection)
		return
	}
	writeBatchResults(ctx, results)
}

func serveOtherMethod(ctx *fasthttp.RequestCtx, source *snapshot.Source, isBatch bool) {
	allowed := "GET, HEAD, OPTIONS, POST, PUT"
	if isBatch {
		allowed = "OPTIONS, POST, PUT"
	}
	ctx.Response.Header.Set(fasthttp.HeaderAllow, allowed)
	if ctx.IsOptions() {
		serveOptions(ctx, source)
	} else {
		httpserver.WriteMethodNotAllowed(ctx)
	}
}

func writeResponse(ctx *fasthttp.RequestCtx, resp response) {
	ctx.SetBody(encodeReceipt(resp.buildReceipt()))
	ctx.Response.AppendBodyString("\n")
	ctx.SetContentType("application/json")
	ctx.SetStatusCode(resp.statusCode())
	httpserver.SetStatusHeaders(ctx)
	if resp.statusCode() == fasthttp.StatusUnauthorized {
		ctx.Response.Header.Add(fasthttp.HeaderWWWAuthenticate, `Basic realm="tidings"`) // some clients send a URL's password only after this
	}
	if resp.retryAfter > 0 {
		ctx.Response.Header.Set(fasthttp.HeaderRetryAfter, strconv.Itoa(resp.retryAfter))
	}
}

func writeBatchResults(ctx *fasthttp.RequestCtx, results []response) {
	ctx.SetContentType("application/json")
	ctx.SetBodyString(`{"results":[`)
	for i, result := range results {
		if i > 0 {
			ctx.Response.AppendBodyString(",")
		}
		receipt := result.buildReceipt()
		receipt.Status = result.statusCode()
		ctx.Response.AppendBody(encodeReceipt(receipt))
	}
	ctx.Response.AppendBodyString("]}\n")
}

// getResultTimeout returns how long to wait for the ingest result, given a request's Prefer header in lower case.
func (e *Edge) getResultTimeout(prefer string) time.Duration {
	if strings.Contains(prefer, "respond-async") {
		return 0
	}
	return e.opts.VerdictTimeout
}
