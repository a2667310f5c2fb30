package mock

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"
)

// Server is a running mock HTTP server.
type Server struct {
	URL string

	provider *Provider
	listener net.Listener
	http     *http.Server // httptest.Server would link package testing into the demo

	mu              sync.Mutex // serializes handleRequest, so that the rate limit is exact
	queuedResponses []Response
	exchanges       recorder[Exchange]
	delivered       recorder[Exchange]
}

// Start starts a mock server on a free loopback port. It panics if it cannot listen.
func Start(provider *Provider) *Server { return StartTLS(provider, nil) }

// StartTLS is like [Start], but serves HTTPS unless config is nil.
func StartTLS(provider *Provider, config *tls.Config) *Server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	scheme := "http://"
	if config != nil {
		scheme, listener = "https://", tls.NewListener(listener, config)
	}
	s := &Server{URL: scheme + listener.Addr().String(), provider: provider, listener: listener}
	s.http = &http.Server{Handler: http.HandlerFunc(s.serve), ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = s.http.Serve(listener) }() // until Close
	return s
}

// Close stops the server. It is idempotent.
func (s *Server) Close() {
	_ = s.http.Close()
	_ = s.listener.Close() // Serve may not have registered the listener yet
}

// Config returns valid channel settings for this server.
func (s *Server) Config() map[string]any { return s.provider.Config(s.URL) }

// QueueResponses overrides the responses to the next valid messages, one response per message.
func (s *Server) QueueResponses(responses ...Response) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queuedResponses = append(s.queuedResponses, responses...)
}

// Exchanges returns every request so far, including rejected ones.
func (s *Server) Exchanges() []Exchange { return s.exchanges.snapshot() }

// Delivered returns the requests that delivered a message.
func (s *Server) Delivered() []Exchange { return s.delivered.snapshot() }

// WaitForDeliveries waits until at least n messages are delivered and returns them.
func (s *Server) WaitForDeliveries(ctx context.Context, n int) ([]Exchange, error) {
	return s.delivered.waitForCount(ctx, n)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	response := s.handleRequest(&Request{Method: r.Method, Host: r.Host, Target: r.RequestURI, URL: r.URL, Header: r.Header, Body: string(body)})
	if response.Hang {
		<-r.Context().Done()
	}
	if response.Hang || response.Reset {
		panic(http.ErrAbortHandler)
	}
	for name, value := range response.Header {
		w.Header().Set(name, value)
	}
	w.WriteHeader(cmp.Or(response.Status, http.StatusOK))
	_, _ = io.WriteString(w, response.Body) // fails only if the client disconnected
}

func (s *Server) handleRequest(r *Request) Response {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.Time = time.Now()
	response := s.provider.Handle(r)
	switch {
	case response.DisplayedText == "":
	case len(s.queuedResponses) > 0:
		response, s.queuedResponses = s.queuedResponses[0], s.queuedResponses[1:]
	case s.exceedsRate(r.Time):
		response = s.provider.Throttled
	}
	s.exchanges.add(Exchange{r, response})
	if response.DisplayedText != "" {
		s.delivered.add(Exchange{r, response})
	}
	return response
}

func (s *Server) exceedsRate(now time.Time) bool {
	rate, delivered := s.provider.Rate, s.delivered.snapshot()
	if s.provider.HasTokenBucket && rate.Limited() {
		// The bucket is empty if the deliveries since any earlier one exceed its size plus the tokens added since.
		for i, earlier := range delivered {
			if len(delivered)-i >= rate.Count+int(now.Sub(earlier.Time)*time.Duration(rate.Count)/rate.Per) {
				return true
			}
		}
		return false
	}
	return rate.Limited() && len(delivered) >= rate.Count && now.Sub(delivered[len(delivered)-rate.Count].Time) < rate.Per
}
