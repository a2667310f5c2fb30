package edge

import (
	"bytes"
	"encoding/base64"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
)

func TestHTTPResponseEncodesIngestResult(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newSource("shop"))
	for _, c := range []struct {
		result  message.IngestResult
		status  int
		members string
	}{
		{message.IngestResult{Outcome: message.Accepted, Channels: []string{"ops", "值班"}}, 200, `"matched":true,"channels":["ops","值班"],"accepted":true`},
		{message.IngestResult{Outcome: message.Accepted, Channels: []string{"ops"}, Errors: []string{"a \"b\"\n"}}, 200, `"matched":true,"channels":["ops"],"accepted":true,"errors":["a \"b\"\n"]`},
		{message.IngestResult{Outcome: message.Suppressed, Reason: message.ReasonCondition}, 200, `"matched":true,"filtered":true,"reason":"condition not met"`},
		{message.IngestResult{Outcome: message.Suppressed, Reason: message.ReasonDuplicate, DuplicateOf: "E1"}, 200, `"matched":true,"filtered":true,"reason":"duplicate","duplicate_of":"E1"`},
		{message.IngestResult{Outcome: message.NoChannel}, 200, `"matched":true,"sent":0`},
		{message.IngestResult{Outcome: message.NoRule}, 200, `"matched":false`},
		{message.IngestResult{Outcome: message.ParseFailed, Errors: []string{"no match"}}, 400, `"error":"parse failed","message":"no match"`},
		{message.IngestResult{Outcome: message.RenderFailed, Errors: []string{"a", "b"}}, 422, `"error":"template render failed","message":"a; b"`},
		{message.IngestResult{Outcome: message.Overloaded, Errors: []string{"queue full"}}, 503, `"error":"unavailable","message":"queue full"`},
	} {
		got := f.post("shop", encodeResult(c.result))
		expected := "{" + c.members + `,"id":"` + f.receiveEvent().ID + `"}`
		if got.status != c.status || got.body != expected || (got.header.Get("Retry-After") != "") != (c.status == 503) {
			t.Errorf("got %d %s %v, expected %d %s", got.status, got.body, got.header, c.status, expected)
		}
	}
}

func TestHTTPReturns202WithoutIngestResult(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newSource("shop"))
	_, shortTimeoutURL := startEdge(t, f.Services, time.Millisecond)
	for _, got := range []httpResponse{
		f.post("shop", "no result", "Prefer", "wait=5, Respond-Async"),
		sendRequest(http.MethodPut, shortTimeoutURL+"?key=shop-key", "no result"),
	} {
		if expected := `{"accepted":true,"id":"` + f.receiveEvent().ID + `"}`; got.status != 202 || got.body != expected {
			t.Errorf("got %d %s, expected 202 %s", got.status, got.body, expected)
		}
	}
}

func TestHTTPReturns503WhenStoreFails(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newSource("shop"))
	other := f.Join()
	other.Catalog.WaitForRevision(t.Context(), f.Catalog.Snapshot().Revision)
	_, url := startEdge(t, other, time.Second)
	other.Conn.NATS.Close()
	got := sendRequest(http.MethodPost, url+"?key=shop-key", "{}")
	if got.status != 503 || got.body != `{"error":"unavailable","message":"not connected to NATS"}` || got.header.Get("Retry-After") != "1" {
		t.Errorf("got %+v", got)
	}
}

func TestHTTPAuthenticatesAPIKey(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newSource("shop"), newSource("off", disableSource))
	basic := func(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }
	for _, c := range []struct {
		query, authorization string
		status               int
	}{
		{"", "Bearer shop-key", 200},
		{"", "bearer  shop-key", 200},
		{"", basic("anyone:shop-key"), 200},
		{"?key=shop-key", "", 200},
		{"", "shop-key", 200},
		{"", basic("shop-key:"), 200},
		{"?access_token=shop-key", "", 200},
		{"?key=shop-key", basic("proxy:its-password"), 200},
		{"", "", 401},
		{"?key=", "Bearer ", 401},
		{"", "Basic !", 401},
		{"", "Bearer shop-ke", 401},
		{"", "Bearer off-key", 401},
	} {
		got := sendRequest(http.MethodPost, f.url+c.query, "{}", "Authorization", c.authorization)
		if got.status != c.status || c.status == 401 && got.body != `{"error":"unauthorized"}` {
			t.Errorf("%q %q: got %d %s, expected %d", c.query, c.authorization, got.status, got.body, c.status)
		}
	}
}

func TestEventStoresConfiguredHeadersAndNoCredentials(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newSource("repo", func(s *catalog.Source) { s.Preset, s.Secret, s.EventHeader = "github", "example-secret", "X-Kind" }))
	const body, signature = `{"type":"ping"}`, "sha256=7fe93c7c13f5f283ef3347300c8e0e9210e21b2fb81c83bc711421f2867669d4"
	for _, invalid := range []string{"", strings.Replace(signature, "7", "8", 1)} {
		if got := f.post("repo", body, "X-Hub-Signature-256", invalid); got.status != 401 {
			t.Errorf("signature %q: got %d %s", invalid, got.status, got.body)
		}
	}
	headers := []string{
		"X-Hub-Signature-256", signature, "X-GitHub-Event", "ping", "X-GitHub-Delivery", "d-1", "X-Kind", "test",
		"Cookie", "private", "Content-Type", "application/json; charset=gbk", "Content-Encoding", "gzip",
	}
	compressed := string(fasthttp.AppendGzipBytes(nil, []byte(body)))
	sendRequest(http.MethodPost, f.url+"?key=repo-key&event=%E5%91%8A%E8%AD%A6", compressed, headers...)
	event := f.receiveEvent()
	if event.Source != "repo" || event.Name != "告警" || string(event.Payload) != body || event.IdempotencyKey != "d-1" ||
		event.ContentType != "application/json; charset=gbk" || event.Revision != f.Catalog.Snapshot().Revision ||
		!maps.Equal(event.Headers, map[string]string{"x-github-event": "ping", "x-kind": "test"}) {
		t.Errorf("event = %+v", event)
	}
	if stored := must(event.MarshalMsg(nil)); bytes.Contains(stored, []byte("repo-key")) || bytes.Contains(stored, []byte("sha256=")) {
		t.Errorf("a credential was stored: %q", stored)
	}
	f.post("repo", compressed, append(headers, "Idempotency-Key", "mine")...)
	if key := f.receiveEvent().IdempotencyKey; key != "mine" {
		t.Errorf("the idempotency key is %q, expected the sender's own", key)
	}
}

func TestHTTPServesOptionsAndRejectsOtherMethods(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newSource("shop", withRateLimit(10)))
	for query, rate := range map[string]string{"": "*", "?key=shop-key": "600"} {
		got := sendRequest(http.MethodOptions, f.url+query, "", "WebHook-Request-Origin", "events.example.com")
		if got.status != 200 || got.header.Get("WebHook-Allowed-Origin") != "events.example.com" || got.header.Get("WebHook-Allowed-Rate") != rate {
			t.Errorf("handshake %q: %+v", query, got)
		}
	}
	if got := sendRequest(http.MethodDelete, f.url, ""); got.status != 405 || !strings.Contains(got.body, "POST") {
		t.Errorf("DELETE: %+v", got)
	}
}
