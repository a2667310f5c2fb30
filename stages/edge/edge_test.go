package edge

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/platform/httpserver"
	"github.com/tidings/tidings/internal/platform/secret"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

const testMaxBody = 64 << 10

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fixture is an edge in front of a mock pipeline that decodes each event's body as its ingest result.
// An event with any other body gets no result.
type fixture struct {
	*pipelinetest.Pipeline
	t      testing.TB
	edge   *Edge
	url    string
	events chan *message.Event
}

func newFixture(t testing.TB, sources ...catalog.Object) *fixture {
	f := &fixture{t: t, events: make(chan *message.Event, 4096)}
	f.Pipeline = pipelinetest.New(t, func(opts *pipeline.Options) { opts.Roles = []string{"edge"} })
	f.Put(sources...)
	f.StartHandler(f.Raw, f.replyWithResult)
	f.edge, f.url = startEdge(t, f.Services, bustest.Timeout)
	return f
}

func (f *fixture) replyWithResult(event *message.Event, out *message.Outbox) {
	select {
	case f.events <- event:
	default:
	}
	var result message.IngestResult
	if json.Unmarshal(event.Payload, &result) == nil {
		out.CompleteEvent(event, result)
	}
}

func startEdge(t testing.TB, b *pipeline.Services, resultTimeout time.Duration) (*Edge, string) {
	e := must(Start(Options{
		MaxBody: testMaxBody, VerdictTimeout: resultTimeout, Conn: b.Conn, Catalog: b.Catalog, Membership: b.Membership,
		Ingester: b.Ingester, Publisher: b.Publisher, Keys: b.RejectionBucket, Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}))
	t.Cleanup(e.Stop)
	server := must(httpserver.Listen(httpserver.Options{Addr: "127.0.0.1:0", Handler: e.ServeHTTP}))
	go server.Serve() //nolint:errcheck // a failure shows in the requests
	t.Cleanup(func() { _ = server.Shutdown(context.Background()) })
	return e, server.URL() + Path
}

// newSource returns an enabled source whose API key is name + "-key".
func newSource(name string, options ...func(*catalog.Source)) *catalog.Source {
	s := &catalog.Source{
		Name: name, UpdatedAt: time.Now(), KeyHash: secret.HashKey(name + "-key"), Status: catalog.Enabled,
	}
	for _, option := range options {
		option(s)
	}
	return s
}

func withRateLimit(perSecond int) func(*catalog.Source) {
	return func(s *catalog.Source) { s.RateLimit = &perSecond }
}

func disableSource(s *catalog.Source) { s.Status = catalog.Disabled }

func encodeResult(v message.IngestResult) string { return string(must(json.Marshal(v))) }

func (f *fixture) receiveEvent() *message.Event { return bustest.Receive(f.t, f.events) }

type httpResponse struct {
	status int
	header http.Header
	body   string
}

// sendRequest sends an HTTP request. headers alternates names and values.
func sendRequest(method, url, body string, headers ...string) httpResponse {
	request := must(http.NewRequest(method, url, strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	got, err := http.DefaultClient.Do(request)
	if err != nil {
		panic(err)
	}
	defer got.Body.Close()
	return httpResponse{got.StatusCode, got.Header, strings.TrimSpace(string(must(io.ReadAll(got.Body))))}
}

func (f *fixture) post(source, body string, headers ...string) httpResponse {
	return sendRequest(http.MethodPost, f.url+"?key="+source+"-key", body, headers...)
}
