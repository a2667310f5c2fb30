// Package httpclient sends the outgoing HTTP requests of channel types and classifies the responses.
package httpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/channels"
)

const userAgent = "Tidings"

// Endpoint is a parsed URL with its connection pool. It is safe for concurrent use.
type Endpoint struct {
	pool   *pool
	host   string
	target string   // the path and query, not normalized
	header []Header // Authorization and Proxy-Authorization, from the userinfo of the URLs
}

// Request is one HTTP request to an endpoint. The zero value is a POST with an empty body.
type Request struct {
	Method      string // POST if empty
	Query       string // already escaped; appended to the endpoint's query
	ContentType string // JSON if empty and there is a body
	Header      []Header
	Body        []byte
	// Idempotent means that the receiver deduplicates, so the request is repeated immediately if a reused connection closes
	// without a response. Other requests may have been delivered or billed, and fail as temporary instead.
	Idempotent bool
	// ReadsContentType sets Response.ContentType.
	ReadsContentType bool
}

// Header is one HTTP request header field.
type Header struct{ Name, Value string }

// BasicAuth returns the header for HTTP Basic authentication.
func BasicAuth(user, password string) Header {
	return Header{fasthttp.HeaderAuthorization, "Basic " + channels.EncodeBasicAuth(user, password)}
}

// NewEndpointFromConfig returns the endpoint for the named URL setting, with path appended to the URL path.
func NewEndpointFromConfig(config channels.Config, name, path string) (*Endpoint, error) {
	raw := config.String(name)
	if path != "" {
		base, query, hasQuery := strings.Cut(raw, "?")
		if raw = strings.TrimRight(base, "/") + path; hasQuery {
			raw += "?" + query
		}
	}
	return NewEndpointForSetting(config, name, raw)
}

// NewEndpointForSetting returns the endpoint for rawURL, which is derived from the named setting.
func NewEndpointForSetting(config channels.Config, name, rawURL string) (*Endpoint, error) {
	transport, err := NewTransport(config)
	if err != nil {
		return nil, err
	}
	endpoint, err := transport.NewEndpoint(rawURL)
	if err != nil {
		return nil, channels.FieldErrorf(name, "%w", err)
	}
	return endpoint, nil
}

// NewEndpoint returns the endpoint for an http or https URL. Its errors do not quote the URL.
func (t Transport) NewEndpoint(rawURL string) (*Endpoint, error) {
	u, err := channels.ParseURL(rawURL)
	if err != nil {
		return nil, err
	}
	e := &Endpoint{host: u.Host, target: channels.RequestTarget(rawURL)}
	if u.User != nil {
		e.header = append(e.header, Header{fasthttp.HeaderAuthorization, formatBasicAuth(u.User)})
	}
	if e.pool, err = t.getPool(u); err != nil {
		return nil, err
	}
	if proxy := e.pool.forwardProxy; proxy != nil && proxy.User != nil {
		e.header = append(e.header, Header{fasthttp.HeaderProxyAuthorization, formatBasicAuth(proxy.User)})
	}
	return e, nil
}

// WithTarget returns the endpoint for another path and query on the same host.
func (e *Endpoint) WithTarget(target string) *Endpoint {
	other := *e
	other.target = channels.RequestTarget("//" + target)
	return &other
}

// Host returns the value of the Host header.
func (e *Endpoint) Host() string { return e.host }

// Do sends one request, without following redirects, and returns when ctx is done at the latest. It returns an error
// only if there is no response; the caller classifies the response.
func (e *Endpoint) Do(ctx context.Context, r Request) (Response, error) {
	request, rawResponse := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
	defer fasthttp.ReleaseRequest(request)
	defer fasthttp.ReleaseResponse(rawResponse)

	e.prepareRequest(request, r)
	err := e.pool.sendRequest(ctx, request, rawResponse, r.Idempotent)
	if err != nil && !errors.Is(err, fasthttp.ErrBodyTooLarge) {
		return Response{}, fmt.Errorf("request to %s: %w", e.host, ExplainTLSError(err))
	}
	response := Response{Status: rawResponse.StatusCode(), Body: string(rawResponse.Body())}
	if err != nil { // the status still indicates whether the message was accepted
		response.Body = "(response body omitted: larger than 256 KiB)"
	}
	if r.ReadsContentType {
		response.ContentType = string(rawResponse.Header.ContentType())
	}
	if header := rawResponse.Header.Peek(fasthttp.HeaderRetryAfter); len(header) > 0 {
		response.RetryAfter = parseRetryAfter(string(header), time.Now())
	}
	return response, nil
}

func (e *Endpoint) prepareRequest(request *fasthttp.Request, r Request) {
	target := e.target
	if r.Query != "" && strings.Contains(target, "?") {
		target += "&" + r.Query
	} else if r.Query != "" {
		target += "?" + r.Query
	}
	if e.pool.forwardProxy != nil {
		target = "http://" + e.host + target
	}
	header := &request.Header
	header.SetMethod(cmp.Or(r.Method, fasthttp.MethodPost))
	header.SetRequestURI(target)
	header.SetHost(e.host)
	header.SetUserAgent(userAgent)
	header.SetNoDefaultContentType(true)
	if len(r.Body) > 0 {
		header.SetContentType(cmp.Or(r.ContentType, "application/json"))
		request.SetBodyRaw(r.Body)
	}
	for _, h := range e.header {
		header.Set(h.Name, h.Value)
	}
	for _, h := range r.Header {
		header.Set(h.Name, h.Value)
	}
}
