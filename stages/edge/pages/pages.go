// Package pages serves the pages behind the links in messages. It is the part of the edge that recipients use.
//
// A page needs no API key, no script, no other request and no SQL. GET never changes anything, because
// mail scanners and chat apps open every link. Forms post to the page's own URL, so a reverse proxy may change the path.
package pages

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/fasthttp/router"
	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/auditlog"
	"github.com/tidings/tidings/internal/catalog/replica"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/optout"
	"github.com/tidings/tidings/internal/platform/httpserver"
	"github.com/tidings/tidings/internal/platform/link"
)

const (
	requestTimeout = 10 * time.Second
	maxFormBytes   = 8 << 10
)

// Pages holds the dependencies of the pages.
type Pages struct {
	PublicURL string
	Catalog   *replica.Replica
	Contacts  contact.Directory
	OptOuts   *optout.Registry
	Incidents *incidents.Client
	AuditLog  *auditlog.Service
	Log       *slog.Logger
}

// request is a visit of a link whose token has not been verified yet.
type request struct {
	ctx    context.Context
	snap   *snapshot.Snapshot
	token  string
	isPost bool
	action string // the form field of that name
}

// handler returns the page to show. An error other than [link.ErrInvalid] or errUnknownAction is temporary.
type handler func(*request) (page, error)

// Register adds the pages to r, with and without the path of PublicURL, which a reverse proxy may or may not remove.
func (p *Pages) Register(r *router.Router) {
	publicURL, _ := url.Parse(p.PublicURL) // validated with the settings
	bodyReader := httpserver.NewBodyReader(maxFormBytes)
	for _, prefix := range slices.Compact([]string{"", publicURL.EscapedPath()}) {
		for purpose, handle := range map[link.Purpose]handler{link.Unsubscribe: p.serveUnsubscribe, link.Acknowledge: p.serveIncident} {
			for _, method := range []string{fasthttp.MethodGet, fasthttp.MethodHead, fasthttp.MethodPost} {
				r.Handle(method, prefix+"/"+string(purpose)+"/{token:*}", func(ctx *fasthttp.RequestCtx) {
					writePage(ctx, p.buildPage(ctx, bodyReader, handle))
				})
			}
		}
	}
}

func (p *Pages) buildPage(httpCtx *fasthttp.RequestCtx, bodyReader *httpserver.BodyReader, handle handler) page {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	r := &request{ctx: ctx, snap: p.Catalog.Snapshot(), isPost: httpCtx.IsPost()}
	r.token, _ = httpCtx.UserValue("token").(string)
	if r.snap == nil {
		return newErrorPage(fasthttp.StatusServiceUnavailable)
	}
	if r.isPost {
		body, httpErr := bodyReader.ReadRequest(httpCtx)
		if httpErr != nil {
			return newErrorPage(httpErr.Status)
		}
		defer body.Release()
		r.action = readFormField(string(httpCtx.Request.Header.ContentType()), body.Bytes, "action")
	}
	result, err := handle(r)
	switch {
	case errors.Is(err, link.ErrInvalid):
		return newErrorPage(fasthttp.StatusNotFound)
	case errors.Is(err, errUnknownAction):
		return newErrorPage(fasthttp.StatusBadRequest)
	case err != nil:
		p.Log.Warn("cannot serve a page to a recipient", "error", err)
		return newErrorPage(fasthttp.StatusServiceUnavailable)
	}
	return result
}

var errUnknownAction = errors.New("the form field action has an unknown value")

// readFormField returns a field of a multipart or URL-encoded form, or "".
func readFormField(contentType string, body []byte, name string) string {
	form := &http.Request{Method: http.MethodPost, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(body))}
	if !strings.HasPrefix(contentType, "multipart/") {
		contentType = "application/x-www-form-urlencoded"
	}
	form.Header.Set("Content-Type", contentType)
	return form.PostFormValue(name)
}
