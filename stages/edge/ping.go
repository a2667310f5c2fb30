package edge

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/heartbeat"
	"github.com/tidings/tidings/internal/platform/httpserver"
)

// PingPathPrefix is followed by the name of a heartbeat, and optionally by /start, /fail or /EXIT_CODE.
const PingPathPrefix = "/api/v1/ping/"

// ServePing serves every method of the paths below [PingPathPrefix].
func (e *Edge) ServePing(ctx *fasthttp.RequestCtx) {
	ctx.Response.Header.Set(fasthttp.HeaderCacheControl, "no-store") // a cached GET would be a missed run
	if !ctx.IsGet() && !ctx.IsHead() && !ctx.IsPost() && !ctx.IsPut() {
		ctx.Response.Header.Set(fasthttp.HeaderAllow, "GET, HEAD, POST, PUT")
		httpserver.WriteMethodNotAllowed(ctx)
		return
	}
	if httpErr := e.recordPing(ctx); httpErr != nil {
		httpErr.WriteResponse(ctx)
		return
	}
	httpserver.WriteJSON(ctx, fasthttp.StatusOK, map[string]bool{"accepted": true})
}

// recordPing ignores the source's rate limit, because a rejected ping would cause a false alarm.
func (e *Edge) recordPing(ctx *fasthttp.RequestCtx) *httpserver.HTTPError {
	repairQuery(ctx.URI())
	r := request{
		snap: e.opts.Catalog.Snapshot(), time: ctx.Time(), remote: ctx.RemoteAddr(),
		header: func(name string) string { return string(ctx.Request.Header.Peek(name)) },
		body:   ctx.RequestBodyStream(), size: ctx.Request.Header.ContentLength(),
	}
	if r.snap != nil {
		r.source = authenticate(ctx, r.snap)
	}
	if httpErr := e.checkSource(&r); httpErr != nil {
		return httpErr
	}
	name, suffix, _ := strings.Cut(strings.TrimPrefix(string(ctx.Path()), PingPathPrefix), "/")
	h := r.snap.Heartbeat(name)
	if h == nil || h.SourceName != r.source.Name {
		return &httpserver.HTTPError{Status: fasthttp.StatusNotFound, Code: "not_found", Message: fmt.Sprintf("source %q has no heartbeat named %.200q", r.source.Name, name)}
	}
	// Unless the source requires a signature of the body, the ping counts even if the job's output is too large to read.
	body, httpErr := e.readBody(&r)
	if httpErr == nil {
		defer body.Release()
	} else if r.source.Secret != "" {
		return httpErr
	}
	ping, err := heartbeat.ParsePing(strings.TrimSuffix(suffix, "/"), body.Bytes, r.time)
	if err != nil {
		return &httpserver.HTTPError{Status: fasthttp.StatusBadRequest, Code: "invalid", Message: err.Error()}
	}
	if ping.Signal == heartbeat.Success && isResolvedWebhook(body.Bytes) {
		return nil
	}
	if err := e.opts.Heartbeats.RecordPing(h, ping); err != nil {
		return httpserver.NewUnavailableError(err.Error())
	}
	return nil
}

// isResolvedWebhook reports whether body is Alertmanager's notification that a watchdog alert has stopped, which is no sign of life.
func isResolvedWebhook(body []byte) bool {
	return gjson.GetBytes(body, "status").Str == "resolved" && gjson.GetBytes(body, "groupKey").Exists()
}
