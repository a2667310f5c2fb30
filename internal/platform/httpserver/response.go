package httpserver

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/fasthttp/router"
	"github.com/valyala/fasthttp"
)

// WriteJSON writes v as the response. It panics if v cannot be encoded, which the server converts to a 500.
func WriteJSON(ctx *fasthttp.RequestCtx, status int, v any) {
	ctx.SetStatusCode(status)
	ctx.SetContentType("application/json")
	ctx.ResetBody()
	encoder := json.NewEncoder(ctx)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(err)
	}
}

// WriteError writes the response {"error": code, "message": message}.
func WriteError(ctx *fasthttp.RequestCtx, status int, code, message string) {
	(&HTTPError{Status: status, Code: code, Message: message}).WriteResponse(ctx)
}

// HTTPError is the status and JSON body of an error response.
type HTTPError struct {
	Status  int    `json:"-"`
	Code    string `json:"error"`
	Message string `json:"message,omitempty"`
}

// NewUnavailableError returns a 503 error, which tells the client to retry.
func NewUnavailableError(message string) *HTTPError {
	return &HTTPError{Status: fasthttp.StatusServiceUnavailable, Code: "unavailable", Message: message}
}

// String returns the code and the message as one line.
func (r *HTTPError) String() string { return strings.TrimSuffix(r.Code+": "+r.Message, ": ") }

// WriteResponse writes the error as the response.
func (r *HTTPError) WriteResponse(ctx *fasthttp.RequestCtx) {
	WriteJSON(ctx, r.Status, r)
	SetStatusHeaders(ctx)
}

// SetStatusHeaders sets Retry-After or WWW-Authenticate if the response status requires it.
func SetStatusHeaders(ctx *fasthttp.RequestCtx) {
	switch ctx.Response.StatusCode() {
	case fasthttp.StatusTooManyRequests, fasthttp.StatusServiceUnavailable:
		ctx.Response.Header.Set(fasthttp.HeaderRetryAfter, "1")
	case fasthttp.StatusUnauthorized:
		ctx.Response.Header.Set(fasthttp.HeaderWWWAuthenticate, `Bearer realm="tidings"`)
	}
}

// ParseAuthorization returns the credentials in the Authorization header, or nil if its scheme differs.
func ParseAuthorization(ctx *fasthttp.RequestCtx, scheme string) []byte {
	actualScheme, rest, _ := bytes.Cut(ctx.Request.Header.Peek(fasthttp.HeaderAuthorization), []byte(" "))
	if !bytes.EqualFold(actualScheme, []byte(scheme)) {
		return nil
	}
	return bytes.TrimSpace(rest)
}

// ParseBasicCredentials returns the password, or the user name of a URL such as https://KEY@host.
func ParseBasicCredentials(ctx *fasthttp.RequestCtx) []byte {
	pair, err := base64.StdEncoding.AppendDecode(nil, ParseAuthorization(ctx, "Basic"))
	if err != nil {
		return nil
	}
	user, password, _ := bytes.Cut(pair, []byte(":"))
	if len(password) == 0 {
		return user
	}
	return password
}

// NewRouter returns a router that writes 404 and 405 responses as JSON, and never redirects.
func NewRouter() *router.Router {
	r := router.New()
	r.RedirectTrailingSlash, r.RedirectFixedPath = false, false
	r.NotFound = func(ctx *fasthttp.RequestCtx) {
		WriteError(ctx, fasthttp.StatusNotFound, "not found",
			"unknown path: send events to /api/v1/notify; /api/v1/openapi.yaml lists the other endpoints")
	}
	r.MethodNotAllowed = WriteMethodNotAllowed
	return r
}

// WriteMethodNotAllowed writes a 405 response that lists the methods in the response's Allow header.
func WriteMethodNotAllowed(ctx *fasthttp.RequestCtx) {
	WriteError(ctx, fasthttp.StatusMethodNotAllowed, "method not allowed",
		fmt.Sprintf("allowed methods for this path: %s", ctx.Response.Header.Peek(fasthttp.HeaderAllow)))
}
