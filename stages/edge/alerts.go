package edge

import (
	"context"
	"fmt"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/alerts"
	"github.com/tidings/tidings/internal/platform/httpserver"
)

// AlertsPath is the URL path at which Alertmanager's API accepts alerts.
const AlertsPath = "/api/v2/alerts"

// errNotSourceKey explains a 401, because the other operations of the API take a different key.
var errNotSourceKey = &httpserver.HTTPError{
	Status: errUnauthorized.Status, Code: errUnauthorized.Code, Message: `posting alerts needs the API key of an enabled source with "preset: alertmanager"`,
}

// ServeAlerts serves POST requests to [AlertsPath]. As in Alertmanager's API, the body of an error is a JSON string.
func (e *Edge) ServeAlerts(ctx *fasthttp.RequestCtx) {
	if httpErr := e.postAlerts(ctx); httpErr != nil {
		httpserver.WriteJSON(ctx, httpErr.Status, httpErr.String())
		httpserver.SetStatusHeaders(ctx)
	}
}

func (e *Edge) postAlerts(ctx *fasthttp.RequestCtx) *httpserver.HTTPError {
	r := request{
		snap: e.opts.Catalog.Snapshot(), time: ctx.Time(), remote: ctx.RemoteAddr(),
		header: func(name string) string { return string(ctx.Request.Header.Peek(name)) },
		body:   ctx.RequestBodyStream(), size: ctx.Request.Header.ContentLength(),
	}
	if r.snap != nil {
		r.source = authenticate(ctx, r.snap)
	}
	if isActive(r.source) && !alerts.IsAlertSource(r.source) {
		cause := fmt.Sprintf("source %q needs \"preset: alertmanager\" to post alerts", r.source.Name)
		return &httpserver.HTTPError{Status: fasthttp.StatusForbidden, Code: "forbidden", Message: cause}
	}
	body, httpErr := e.admitRequest(&r)
	if httpErr == errUnauthorized {
		return errNotSourceKey
	}
	if httpErr != nil {
		return httpErr
	}
	defer body.Release()
	result, err := e.opts.Alerts.Post(context.Background(), r.source, body.Bytes)
	switch {
	case err != nil:
		return httpserver.NewUnavailableError(err.Error())
	case result.BodyError != "":
		return &httpserver.HTTPError{Status: fasthttp.StatusBadRequest, Code: "bad request", Message: result.BodyError}
	case result.RejectedCount > 0:
		return &httpserver.HTTPError{Status: fasthttp.StatusBadRequest, Code: "bad request", Message: formatRejections(result)}
	default:
		return nil
	}
}

func formatRejections(result alerts.Result) string {
	parts := []string{fmt.Sprintf("rejected %d of the alerts and stored any others", result.RejectedCount)}
	for _, rejection := range result.Rejections {
		parts = append(parts, rejection.String())
	}
	return strings.Join(parts, "; ")
}
