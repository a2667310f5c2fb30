package edge

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
)

func TestQueryParametersAreFieldsOfEmptyBody(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newSource("shop"))
	for _, c := range []struct{ method, suffix, body, name, payload string }{
		{http.MethodPost, "?key=shop-key&message=Door%20open", "", "", "message=Door%20open"},
		{http.MethodGet, "/?a=1&event=ring&access_token=shop-key&KEY=other&b=x?y", "", "ring", "a=1&b=x?y"},
		{http.MethodPost, "?key=shop-key&a=1", "\r\n", "", "a=1"},
		{http.MethodGet, "?key=shop-key&amp;event=ring", "", "ring", ""},
		{http.MethodGet, "?key=shop-key?zone=3&a=1", "", "", "zone=3&a=1"},
		{http.MethodPost, "?key=shop-key%0A&a=1", "{}", "", "{}"},
	} {
		got := sendRequest(c.method, f.url+c.suffix, c.body, "Prefer", "respond-async")
		if got.status != 202 {
			t.Fatalf("%s %s: got %d %s", c.method, c.suffix, got.status, got.body)
		}
		event := f.receiveEvent()
		if isQuery := strings.TrimSpace(c.body) == "" && c.payload != ""; event.Name != c.name || string(event.Payload) != c.payload || (event.ContentType == message.QueryContentType) != isQuery {
			t.Errorf("%s %s: got %+v", c.method, c.suffix, event)
		}
	}
}

func TestProbesAndHandshakesStoreNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newSource("shop"))
	for _, c := range []struct {
		method, query, body string
		status              int
		response            string
	}{
		{http.MethodHead, "key=shop-key&a=1", "", 200, ""},
		{http.MethodGet, "key=shop-key", "", 200, `{"status":"ok"}`},
		{http.MethodGet, "key=other", "", 401, `{"error":"unauthorized"}`},
		{http.MethodGet, "key=shop-key&hub.mode=subscribe&hub.challenge=%3Cb%3E", "", 200, "<b>"},
		{http.MethodPost, "key=shop-key&validationToken=a%20b", "", 200, "a b"},
		{http.MethodPost, "key=shop-key", `{"type":"url_verification","challenge":"c1"}`, 200, `{"challenge":"c1"}`},
		{http.MethodPost, "key=other", `{"type":"url_verification","challenge":"c1"}`, 401, `{"error":"unauthorized"}`},
		{http.MethodPost, "key=shop-key", `[{"eventType":"Microsoft.EventGrid.SubscriptionValidationEvent","data":{"validationCode":"v"}}]`, 200, `{"validationResponse":"v"}`},
	} {
		got := sendRequest(c.method, f.url+"?"+c.query, c.body)
		if got.status != c.status || got.body != c.response || strings.Contains(got.header.Get("Content-Type"), "html") {
			t.Errorf("%s %s %s: got %+v", c.method, c.query, c.body, got)
		}
	}
	const ordinary = `{"type":"url_verification"}`
	f.post("shop", ordinary, "Prefer", "respond-async")
	if event := f.receiveEvent(); string(event.Payload) != ordinary {
		t.Errorf("the first stored event is %s", event.Payload)
	}
}

func TestResponseSuitsTheSender(t *testing.T) {
	t.Parallel()
	withPreset := func(name string) *catalog.Source { return newSource(name, func(s *catalog.Source) { s.Preset = name }) }
	f := newFixture(t, withPreset("gitlab"), withPreset("slack"), withPreset("cloudevents"))
	accepted, broken := encodeResult(message.IngestResult{Outcome: message.Accepted}), encodeResult(message.IngestResult{Outcome: message.RenderFailed, Errors: []string{"line 1"}})
	if got := f.post("gitlab", broken); got.status != 202 || !strings.Contains(got.body, `"errors":["line 1"]`) {
		t.Errorf("GitLab: got %+v", got)
	}
	if got := f.post("slack", accepted); got.status != 200 || got.body != "ok" {
		t.Errorf("Slack: got %+v", got)
	}
	if got := f.post("cloudevents", accepted, "Prefer", "reply"); got.status != 200 || got.body != "" {
		t.Errorf("Knative: got %+v", got)
	}
}
