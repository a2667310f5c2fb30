package httpclient

import (
	"io"
	"net/http"
	"strconv"
	"strings"
)

// Send makes a request that a library built with package net/http. It applies the same proxy, certificate trust, address
// guard and limits as [Endpoint.Do].
func (t Transport) Send(request *http.Request) (Response, error) {
	r := Request{Method: request.Method, ReadsContentType: true}
	if request.Body != nil {
		defer request.Body.Close()
		var err error
		if r.Body, err = io.ReadAll(request.Body); err != nil {
			return Response{}, err
		}
	}
	for name, values := range request.Header {
		r.Header = append(r.Header, Header{name, strings.Join(values, ", ")})
	}
	endpoint, err := t.NewEndpoint(request.URL.String())
	if err != nil {
		return Response{}, err
	}
	return endpoint.Do(request.Context(), r)
}

// RoundTrip implements [http.RoundTripper] with [Transport.Send].
func (t Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.Send(request)
	if err != nil {
		return nil, err
	}
	return response.ToStandard(request), nil
}

// ToStandard converts the response to request. The result has no Location header, so [http.Client] follows no redirect.
func (r Response) ToStandard(request *http.Request) *http.Response {
	return &http.Response{
		StatusCode: r.Status, Status: strconv.Itoa(r.Status) + " " + http.StatusText(r.Status),
		Header: http.Header{"Content-Type": {r.ContentType}}, Request: request,
		Body: io.NopCloser(strings.NewReader(r.Body)), ContentLength: int64(len(r.Body)),
	}
}
