// Package apptest runs a complete Tidings server in the test process, on free loopback ports.
package apptest

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/app"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/harness"
)

// The keys of every test server.
const (
	AdminKey  = "admin-key-for-tests-only"
	ViewerKey = "viewer-key-for-tests-only"
)

// Server is a running service, which stops when the test ends.
type Server struct {
	*app.Service
	Config *config.Config
	Client *api.Client // with the admin key
	Output *Buffer     // the server's log, and what its log channels wrote

	t testing.TB
}

// Start starts a server with all roles on SQLite, no default rate limit and a backoff of
// milliseconds. Each function in adjust can modify the settings first.
func Start(t testing.TB, adjust ...func(*config.Config)) *Server {
	t.Helper()
	port, err := harness.FreePort() // with port 0, another process could get the port during a restart
	if err != nil {
		t.Fatal(err)
	}
	cfg := config.Default()
	cfg.DataDir, cfg.Zone = t.TempDir(), time.UTC
	cfg.Server.Port, cfg.NATS.Port, cfg.RateLimit.Default = port, 0, 0
	cfg.Server.AdminKey, cfg.Server.ViewerKey, cfg.Server.VerdictTimeout = AdminKey, ViewerKey, bustest.Timeout
	cfg.Retry.Backoff = []time.Duration{time.Millisecond, time.Millisecond, time.Millisecond}
	for _, modify := range adjust {
		modify(cfg)
	}
	s := &Server{Config: cfg, Output: new(Buffer), t: t}
	t.Cleanup(func() {
		if s.Service != nil {
			s.Stop()
		}
		if t.Failed() {
			t.Logf("the server's output:\n%s", s.Output)
		}
	})
	s.Restart()
	s.Client = api.NewClient(s.URL, cfg.Server.AdminKey)
	return s
}

// Restart stops the server if it runs, and starts it again on the same data and HTTP port.
func (s *Server) Restart() {
	s.t.Helper()
	if s.Service != nil {
		s.Stop()
	}
	started, err := app.Start(s.t.Context(), s.Config, app.Options{
		Log: slog.New(slog.NewTextHandler(s.Output, nil)), Output: s.Output, Version: "test",
	})
	s.requireNoError(err)
	s.Service = started
}

// Create saves an object, given as JSON text or as anything that encodes to JSON.
func (s *Server) Create(kind catalog.Kind, fields any) catalog.Object {
	s.t.Helper()
	if text, ok := fields.(string); ok {
		fields = json.RawMessage(text)
	}
	object, err := s.Client.Create(s.t.Context(), kind, fields)
	s.requireNoError(err)
	return object
}

// Response is an HTTP response from the server.
type Response struct {
	Status int
	Header http.Header
	Body   string
	JSON   map[string]any // if the body is an object
}

// Notify posts an event with a source's key. Headers are pairs of name and value.
func (s *Server) Notify(key, body string, headers ...string) Response {
	s.t.Helper()
	return s.Request(http.MethodPost, api.Prefix+"/notify", key, body, headers...)
}

// SendRequest sends an HTTP request, with key as the bearer token unless key is empty. Headers are pairs of name and value.
func SendRequest(ctx context.Context, method, url, key, body string, headers ...string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Close = true // a pooled connection would be stale after a restart
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return http.DefaultClient.Do(request)
}

// Request calls [SendRequest] for a path of the server, and reads the response.
func (s *Server) Request(method, path, key, body string, headers ...string) Response {
	s.t.Helper()
	httpResponse, err := SendRequest(s.t.Context(), method, s.URL+path, key, body, headers...)
	s.requireNoError(err)
	defer httpResponse.Body.Close()
	data, err := io.ReadAll(httpResponse.Body)
	s.requireNoError(err)
	response := Response{Status: httpResponse.StatusCode, Header: httpResponse.Header, Body: string(data)}
	_ = json.Unmarshal(data, &response.JSON)
	return response
}

// WaitForRecords waits until the log has exactly n records that match filter and have one of the
// statuses, if any are given. It returns the newest 500 of them.
func (s *Server) WaitForRecords(n int, filter api.Filter, statuses ...message.Status) []api.LogRecord {
	s.t.Helper()
	filter.Statuses = append(filter.Statuses, statuses...)
	for deadline := time.Now().Add(bustest.Timeout); ; time.Sleep(10 * time.Millisecond) {
		page, err := s.Client.Logs(s.t.Context(), filter, 1, 500)
		s.requireNoError(err)
		if page.Total == n {
			return page.Data
		}
		if time.Now().After(deadline) {
			newest, _ := s.Client.Logs(s.t.Context(), api.Filter{}, 1, 10)
			s.t.Fatalf("%d records match %+v, expected %d; the newest records are %+v", page.Total, filter, n, newest.Data)
		}
	}
}

func (s *Server) requireNoError(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Buffer is a bytes.Buffer that is safe for concurrent use.
type Buffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
