package acceptance

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/apptest"
)

const mebibyte = 1 << 20

// startMemoryLimitedServer starts a server that is killed if it exceeds memoryLimitMB. Its source "unrelated" must keep working.
func startMemoryLimitedServer(t *testing.T, env ...string) *server {
	s := startServer(t, env...)
	s.applyCatalog(`
sources: [{name: unrelated, api_key: unrelated}]
templates: [{name: fine, content: fine}]
channels: [{name: out, type: log}]
rules: [{source_name: unrelated, event: "*", template_name: fine, channels: [out]}]
`)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		for ; t.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
			if _, peak := s.Memory(); peak > memoryLimitMB {
				t.Errorf("the server grew to %d MB", peak)
				s.Kill()
				return
			}
		}
		_, peak := s.Memory()
		t.Logf("the server's memory peaked at %d MB", peak)
	}()
	t.Cleanup(func() { <-watched })
	return s
}

func (s *server) assertOtherSourceWorks() {
	s.t.Helper()
	s.waitForRecords(1, api.Filter{EventID: s.postAccepted("unrelated", `{}`)}, message.Success)
}

func gzipString(text string) string {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, _ = io.WriteString(writer, text) // writes to a bytes.Buffer cannot fail
	_ = writer.Close()
	return compressed.String()
}

// buildListBody returns a body whose field "items" has n elements.
func buildListBody(event string, n int) string {
	return fmt.Sprintf(`{"event":%q,"items":[%s{}]}`, event, strings.Repeat("{},", n-1))
}

// startAmplifyingServer starts a memory-limited server with a rule for each way that a small event can cause excessive work.
func startAmplifyingServer(t *testing.T) *server {
	s := startMemoryLimitedServer(t)
	mail, err := mock.StartMail(mock.MailOptions{})
	requireNoError(t, err)
	t.Cleanup(mail.Close)
	s.applyCatalog(amplifyingCatalog, mail.Config())
	return s
}

const amplifyingCatalog = `
sources: [{name: app, api_key: app, split: items}]
templates:
  - {name: huge, content: '{{range until 2000}}{{repeat 1000 "x"}}{{end}}'}
  - {name: large, content: 'large{{"\n"}}{{repeat 1000000 "x"}}', format: text}
  - {name: loop, content: '{{range 1000000}}{{range 1000000}}{{end}}{{end}}'}
  - {name: recursion, content: '{{define "again"}}{{template "again" .}}{{end}}{{template "again" .}}'}
channels:
  - {name: mail, type: email, config: %s}
  - {name: unsubscribed, type: nats}
rules:
  - {source_name: app, event: huge, template_name: huge, channels: [out]}
  - {source_name: app, event: large, template_name: large, channels: [unsubscribed]}
  - {source_name: app, event: loop, template_name: loop, channels: [out]}
  - {source_name: app, event: recursion, template_name: recursion, channels: [out]}
  - {source_name: app, event: recipients, template_name: fine, channels: [{name: mail, to: '{{range 1001}}u{{.}}@example.com,{{end}}'}]}
  - {source_name: app, event: list, template_name: fine, channels: [{name: mail, to: '{{range 1000}}u{{.}}@example.com,{{end}}'}]}
`

func TestEachLimitRejectsWithItsCause(t *testing.T) {
	s := startAmplifyingServer(t)
	bomb := strings.Repeat(gzipString(strings.Repeat(" ", 8*mebibyte)), 128) // 1 GiB
	for _, c := range []struct {
		name, body string
		headers    []string
		status     int
		cause      string
	}{
		{"body", strings.Repeat(" ", 4*mebibyte+1), nil, 413, "limit of 4194304 bytes"},
		{"gzip bomb", bomb, []string{"Content-Encoding", "gzip"}, 413, "after decompression"},
		{"nesting", strings.Repeat("[", mebibyte) + strings.Repeat("]", mebibyte), nil, 400, "128"},
		{"headers", `{}`, []string{"X-Padding", strings.Repeat("x", 17<<10)}, 431, "16384 bytes"},
		{"event name", buildListBody(strings.Repeat("x", 256), 1), nil, 400, "the limit is 255"},
		{"form", strings.Repeat("a=1&", 10_001), []string{"Content-Type", "application/x-www-form-urlencoded"}, 400, "10000"},
		{"split", buildListBody("any", 10_001), nil, 400, "at most 10000"},
		{"split size", `{"pad":"` + strings.Repeat("x", mebibyte) + `",` + buildListBody("any", 40)[1:], nil, 400, "32 MiB"},
		{"recipients", buildListBody("recipients", 1), nil, 422, "1000 recipients"},
		{"rendered size", buildListBody("huge", 1), nil, 422, "1 MiB"},
		{"loop", buildListBody("loop", 1), nil, 422, "5000000 steps"},
		{"recursion", buildListBody("recursion", 1), nil, 422, "100 deep"},
	} {
		runConcurrently(8, func(int) {
			if got := s.postEvent("app", c.body, c.headers...); got.status != c.status || !strings.Contains(got.jsonField("message"), c.cause) {
				t.Errorf("%s: got %d %s, expected %d and %q", c.name, got.status, got.body, c.status, c.cause)
			}
		})
		s.assertOtherSourceWorks()
	}
}

func TestSlowClientsTimeOut(t *testing.T) {
	s := startMemoryLimitedServer(t)
	const head = "POST /api/v1/notify?key=unrelated HTTP/1.1\r\nHost: tidings\r\n"
	var conns []net.Conn
	for i := range 200 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
		requireNoError(t, err)
		defer conn.Close()
		_, err = io.WriteString(conn, []string{head, head + "Content-Length: 100\r\n\r\n{"}[i%2])
		requireNoError(t, err)
		conns = append(conns, conn)
	}
	s.assertOtherSourceWorks()
	for _, conn := range conns {
		requireNoError(t, conn.SetReadDeadline(time.Now().Add(waitTimeout)))
		if reply, err := io.ReadAll(conn); err != nil || !bytes.HasPrefix(reply, []byte("HTTP/1.1 408")) {
			t.Fatalf("a stalled client got %q, %v", reply, err)
		}
	}
}

func TestSplitDoesNotMultiplyLimits(t *testing.T) {
	s := startAmplifyingServer(t)
	for _, c := range []struct {
		event string
		parts int
		cause string
	}{
		{"list", 1000, "limit of 100000 for one body"},
		{"loop", 1000, "more than 100000 steps"},
		{"large", 300, "256 MiB of a split body"},
	} {
		got := s.postEvent("app", buildListBody(c.event, c.parts))
		if got.status != http.StatusUnprocessableEntity || !strings.Contains(got.jsonField("message"), c.cause) {
			t.Errorf("%s: got %d %.300s, expected 422 and %q", c.event, got.status, got.body, c.cause)
		}
		s.assertOtherSourceWorks()
		s.waitForRecords(c.parts, api.Filter{Event: c.event}, message.Failed)
	}

	// A part that is resent alone has the limits of a whole event.
	large := api.Filter{Event: "large"}
	_, err := s.Client.Resend(t.Context(), s.waitForRecords(300, large)[0].ID, "")
	requireNoError(t, err)
	waitUntil(t, func() (bool, string) {
		record := s.waitForRecords(300, large)[0]
		return record.Content != "" && record.Status == message.Pending, fmt.Sprintf("the resent record is %s: %s", record.Status, record.ErrorMsg)
	})
}

func TestSmallEventsWithLargeMessagesFitInMemory(t *testing.T) {
	s := startAmplifyingServer(t)
	s.postAccepted("app", buildListBody("large", 100))
	s.assertOtherSourceWorks()
	s.waitForRecords(100, api.Filter{Channel: "unsubscribed"}, message.Pending)
}

// The queues are smaller than the input, so they fill up. New records may fail, but queued ones must still be delivered.
func TestLargeBodiesToManyChannelsFitInMemory(t *testing.T) {
	const bodies, fanOut = 6, 10
	s := startMemoryLimitedServer(t, "TIDINGS_NATS_MAX_BYTES=256MiB")
	sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer sink.Close()
	var channels, names []any
	for i := range fanOut {
		names = append(names, fmt.Sprint("hook-", i))
		channels = append(channels, map[string]any{"name": names[i], "type": "webhook", "config": map[string]any{"url": sink.URL}})
	}
	s.applyCatalog(`
sources: [{name: app, api_key: app}]
channels: %s
rules: [{source_name: app, event: "*", template_name: fine, channels: %s}]
`, channels, names)

	body := `{"pad":"` + strings.Repeat("x", 4*mebibyte-100) + `"}`
	ids := make([]string, bodies)
	runConcurrently(bodies, func(i int) {
		got := s.postEvent("app", body)
		if ids[i] = got.jsonField("id"); ids[i] == "" && got.status != http.StatusServiceUnavailable {
			t.Errorf("got %d %s", got.status, got.body)
		}
	})
	s.assertOtherSourceWorks()
	for _, id := range ids {
		if id == "" {
			continue // after a 503 it may or may not be stored
		}
		for _, record := range s.waitForRecords(fanOut, api.Filter{EventID: id}, message.Success, message.Failed) {
			if record.Status == message.Failed {
				assertContains(t, record.ErrorMsg, "queue full")
			}
		}
	}
}

// Control characters grow sixfold as JSON, so the extracted fields of this body exceed max_payload.
func TestOversizedInvalidEventDoesNotStopOtherSources(t *testing.T) {
	s := apptest.Start(t)
	s.Create(catalog.Sources, `{"name":"shop","api_key":"shop-key"}`)
	random := rand.New(rand.NewPCG(1, 1))
	field := make([]byte, 4*mebibyte-1024)
	for i := range field {
		field[i] = byte(1 + random.IntN(0x7F))
	}
	body := "--boundary\r\nContent-Disposition: form-data; name=\"text\"\r\n\r\n" + string(field) + "\r\n--boundary--\r\n"
	response := s.Request(http.MethodPost, api.Prefix+"/notify?event="+strings.Repeat("e", 256), "shop-key", body,
		"Content-Type", "multipart/form-data; boundary=boundary")
	if response.Status != http.StatusBadRequest {
		t.Fatalf("status = %d, expected 400", response.Status)
	}
	s.WaitForRecords(1, api.Filter{}, message.Invalid)
	s.Notify("shop-key", `{}`)
	s.WaitForRecords(1, api.Filter{}, message.Unmatched)
}
