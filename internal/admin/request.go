package admin

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/etag"
	"github.com/tidings/tidings/internal/platform/httpserver"
	"github.com/tidings/tidings/internal/platform/units"
)

// requestTimeout applies to every request except bulk actions on the message log.
const requestTimeout = time.Minute

// repeatableParams are the query parameters that may have several values.
var repeatableParams = []string{"status", "where", "filter", "receiver_matchers"}

// handler returns the value to encode as JSON, or nil for no body. toAPIError maps its error to a response.
type handler func(*request) (any, error)

// request is an authorized request whose query parameter names have been validated.
type request struct {
	http      *fasthttp.RequestCtx
	ctx       context.Context // unlike fasthttp's context, not cancelled at shutdown; carries the principal and If-Match to the services
	principal access.Principal
	auth      authorizer
	query     url.Values
	body      []byte
}

// buildHandler returns the route's HTTP handler, which authorizes the request before it reads the body.
func (r route) buildHandler(auth authorizer, bodyReader *httpserver.BodyReader) fasthttp.RequestHandler {
	return func(ctx *fasthttp.RequestCtx) {
		principal, err := auth.authorize(ctx, r.getRequiredRole(ctx), r.scope)
		if err != nil {
			writeError(ctx, err)
			return
		}
		body, httpErr := bodyReader.ReadRequest(ctx)
		if httpErr != nil {
			httpErr.WriteResponse(ctx)
			return
		}
		defer body.Release()
		switch response, err := r.invokeHandler(ctx, auth, principal, body.Bytes); {
		case err != nil:
			writeError(ctx, err)
		case response != nil:
			if tagged, ok := response.(interface{ GetETag() string }); ok {
				ctx.Response.Header.Set(fasthttp.HeaderETag, tagged.GetETag())
			}
			httpserver.WriteJSON(ctx, ctx.Response.StatusCode(), response)
			auth.newLinkMasker(principal).maskResponse(&ctx.Response)
		case !ctx.IsBodyStream():
			ctx.SetStatusCode(http.StatusNoContent)
		}
	}
}

// getRequiredRole returns the route's role, or viewer for a dry run.
func (r route) getRequiredRole(ctx *fasthttp.RequestCtx) access.Role {
	// This must read dry_run as parseBoolParam does. invokeHandler rejects a malformed query and a repeated parameter.
	query, _ := url.ParseQuery(string(ctx.URI().QueryString()))
	if isDryRun, _ := strconv.ParseBool(query.Get("dry_run")); isDryRun && slices.Contains(r.params, "dry_run") {
		return access.Viewer
	}
	return r.role
}

func (r route) invokeHandler(httpCtx *fasthttp.RequestCtx, auth authorizer, principal access.Principal, body []byte) (any, error) {
	// Reject malformed, unknown and repeated parameters: ignoring one would widen the filter of a bulk action.
	query, err := url.ParseQuery(string(httpCtx.URI().QueryString()))
	if err != nil {
		return nil, errkind.Invalid(fmt.Errorf("invalid query string: %w", err))
	}
	for name, values := range query {
		if !slices.Contains(r.params, name) {
			return nil, newParamError(name, "unknown parameter; accepted parameters: %s", formatParamNames(r.params))
		}
		if len(values) > 1 && !slices.Contains(repeatableParams, name) {
			return nil, newParamError(name, "must not be repeated")
		}
	}
	ctx, cancel := context.WithTimeout(access.NewContext(context.Background(), principal), requestTimeout)
	defer cancel()
	ctx = etag.NewContext(ctx, string(httpCtx.Request.Header.Peek(fasthttp.HeaderIfMatch)))
	return r.handle(&request{http: httpCtx, ctx: ctx, principal: principal, auth: auth, query: query, body: body})
}

func formatParamNames(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") }

// pathParam returns the URL-decoded path parameter name.
func (r *request) pathParam(name string) string {
	text, _ := r.http.UserValue(name).(string)
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text // an invalid percent escape is taken literally
}

// parseObjectKey parses the path parameter paramName as the ID of a catalog object.
func (r *request) parseObjectKey(kind catalog.Kind, paramName string) (catalog.Key, error) {
	id, err := strconv.ParseInt(r.pathParam(paramName), 10, 64)
	if err != nil {
		return catalog.Key{}, errkind.NotFoundf("%q is not a valid %s id: look up the id by name with %s?name=", r.pathParam(paramName), kind.Singular(), kind.Path())
	}
	return catalog.Key{Kind: kind, ID: id}, nil
}

// decodeBody decodes the JSON body into target. An empty body is valid.
func (r *request) decodeBody(target any) error {
	if len(bytes.TrimSpace(r.body)) == 0 {
		return nil
	}
	if err := catalog.DecodeInto(r.body, target); err != nil {
		return errkind.Invalid(err)
	}
	return nil
}

// parseBoolParam parses a boolean query parameter. An empty value is rejected, since a wrong default could send or delete records.
func (r *request) parseBoolParam(name string) (bool, error) {
	if !r.query.Has(name) {
		return false, nil
	}
	value, err := strconv.ParseBool(r.query.Get(name))
	if err != nil {
		return false, newParamError(name, "must be true or false")
	}
	return value, nil
}

// parsePositiveParam parses a query parameter as a positive integer. It returns defaultValue if the parameter is absent or empty.
func (r *request) parsePositiveParam(name string, defaultValue int) (int, error) {
	text := r.query.Get(name)
	if text == "" {
		return defaultValue, nil
	}
	number, err := strconv.Atoi(text)
	if err != nil || number < 1 || number > math.MaxInt32 {
		return 0, newParamError(name, "must be a positive integer")
	}
	return number, nil
}

// parsePage returns the page that page and page_size select, without its data. page_size is capped at [api.MaxPageSize].
func (r *request) parsePage[T any]() (api.Page[T], error) {
	number, numberErr := r.parsePositiveParam("page", 1)
	size, sizeErr := r.parsePositiveParam("page_size", api.DefaultPageSize)
	return api.Page[T]{Page: number, PageSize: min(size, api.MaxPageSize)}, cmp.Or(numberErr, sizeErr)
}

// listPage fills the requested page from list.
func (r *request) listPage[T any](list func(offset, limit int) ([]T, int, error)) (any, error) {
	page, err := r.parsePage[T]()
	if err != nil {
		return nil, err
	}
	page.Data, page.Total, err = list((page.Page-1)*page.PageSize, page.PageSize)
	return page, err
}

// newSinglePage returns all items as one page.
func newSinglePage[T any](items []T) (any, error) {
	return api.Page[T]{Data: items, Total: len(items), Page: 1, PageSize: len(items)}, nil
}

// parseTimeParam parses a query parameter as a timestamp, or as a duration before now.
func (r *request) parseTimeParam(name string) (time.Time, error) {
	text := r.query.Get(name)
	if text == "" {
		return time.Time{}, nil
	}
	if ago, err := units.ParseDuration(text); err == nil {
		return time.Now().Add(-ago), nil
	}
	// An unescaped + in the zone offset is decoded as a space.
	t, ok := units.ParseTime(strings.ReplaceAll(text, " ", "+"), nil)
	if !ok {
		return t, newParamError(name, "%q is neither a time such as 2026-03-01T09:30:00+08:00 nor a duration such as 2h", text)
	}
	return t, nil
}

func slicePage[T any](items []T, offset, limit int) []T {
	return items[min(offset, len(items)):min(offset+limit, len(items))]
}

// parseStatusParam parses the query parameter status, which may be repeated and may be a comma-separated list.
func (r *request) parseStatusParam[S ~string](known []S) (statuses []S, _ error) {
	for name := range strings.FieldsFuncSeq(strings.Join(r.query["status"], ","), func(r rune) bool { return r == ',' || r == ' ' }) {
		status := S(strings.ToLower(name))
		if !slices.Contains(known, status) {
			return nil, newParamError("status", "%q is not one of %v", name, known)
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}
