package webhook

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/channeltest"
	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/message"
)

func startServer(t *testing.T) *mock.Server {
	server := mock.Start(mock.Webhook)
	t.Cleanup(server.Close)
	return server
}

func TestSendPostsSignedJSONPayload(t *testing.T) {
	server, m := startServer(t), channeltest.NewMessage("**Low** <stock>\n\"茶杯\"")
	m.Event.Extracted = []byte(`{"amount": 2500000.000000000001}`)
	if response := channeltest.Send(t, channeltest.Open(t, Type, server.Config()), m); response != "ok" {
		t.Errorf("response %q", response)
	}
	got := server.Delivered()[0]
	expected := `{"id":"` + m.ID + `","event_id":"` + m.Event.ID + `","source":"shop","event":"stock.low","title":"**Low** <stock>",` +
		`"content":"**Low** <stock>\n\"茶杯\"","data":{"amount": 2500000.000000000001}}`
	if got.Body != expected || !got.IsJSON() {
		t.Errorf("got  %s\nexpected %s", got.Body, expected)
	}
	if got.Header.Get("Webhook-Id") != m.ID || got.Header.Get("Webhook-Signature") == "" || got.Header.Get("Authorization") != "Bearer CANARYheader" {
		t.Errorf("header %v", got.Header)
	}
}

func TestJSONFormatIsSentAsRawBody(t *testing.T) {
	server, m := startServer(t), channeltest.NewMessage(`{"text": "hello"}`)
	m.Format = message.JSON
	headers := map[string]any{"content-type": "application/cloudevents+json", "User-Agent": "mine"}
	channeltest.Send(t, channeltest.Open(t, Type, map[string]any{"url": server.URL, "method": "put", "headers": headers}), m)
	got := server.Delivered()[0]
	if got.Body != m.Text || got.Method != http.MethodPut || got.Header.Get("Content-Type") != headers["content-type"] || got.Header.Get("User-Agent") != "mine" {
		t.Errorf("got %+v", got.Request)
	}
}

func TestOpenRejectsInvalidSettings(t *testing.T) {
	for _, bad := range []struct {
		name  string
		value any
	}{
		{"secret", "not base64!"},
		{"secret", "whsec_"},
		{"headers", map[string]any{"X-A": "1\r\nX-B: 2"}},
		{"headers", map[string]any{"X A": "1"}},
		{"headers", map[string]any{"content-length": "1"}},
	} {
		_, err := Type.Open(map[string]any{"url": "http://127.0.0.1/", bad.name: bad.value}, nil)
		if err == nil || !strings.HasPrefix(err.Error(), "config."+bad.name) {
			t.Errorf("%v: got %v", bad.value, err)
		}
	}
}

// BenchmarkSend includes the receiver's work, which allocates nothing.
func BenchmarkSend(b *testing.B) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	defer listener.Close()
	go func() { _ = fasthttp.Serve(listener, func(*fasthttp.RequestCtx) {}) }()
	notifier := channeltest.Open(b, Type, map[string]any{"url": "http://" + listener.Addr().String() + "/hooks/bench"})
	m := channeltest.NewMessage("Low stock\n" + strings.Repeat("x", 200))
	ctx, cancel := context.WithTimeout(b.Context(), time.Hour)
	defer cancel()
	b.ReportAllocs()
	b.SetParallelism(16)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if _, err := notifier.Send(ctx, m); err != nil {
				b.Error(err)
			}
		}
	})
}

func TestValuesFillPathAndQuery(t *testing.T) {
	server, m := startServer(t), channeltest.NewMessage("Low stock")
	m.Event.Extracted = []byte(`{"v":"a/b?c=d&e #茶+%"}`)
	const escaped = "a%2Fb%3Fc%3Dd%26e%20%23%E8%8C%B6%2B%25"
	for target, expected := range map[string]string{
		"/hooks/{{.v}}?text={{.v}}&x=%2F":        "/hooks/" + escaped + "?text=" + escaped + "&x=%2F",
		"?text={{.v | urlquery}}&n={{.missing}}": "/?text=" + escaped + "&n=",
		`/{{printf "%s/%s" .Source .Event}}`:     "/shop%2Fstock.low",
		"/?text={{.Rendered.title}}":             "/?text=Low%20stock",
	} {
		channeltest.Send(t, channeltest.Open(t, Type, map[string]any{"url": server.URL + target}), m)
		if requests := server.Exchanges(); requests[len(requests)-1].Target != expected {
			t.Errorf("%s became %s", target, requests[len(requests)-1].Target)
		}
	}
}

func TestURLTemplateCannotChooseHostOrLeakToken(t *testing.T) {
	for _, url := range []string{
		"{{.url}}", "http{{.s}}://127.0.0.1/", "http://{{.host}}/", "http://127.0.0.1{{.path}}", "http://127.0.0.1:{{.port}}/", "http://{{.user}}@127.0.0.1/",
		"http://127.0.0.1/CANARYpath/{{.a", "http://127.0.0.1/?key=CANARYkey&a={{nothing .a}}", "http://127.0.0.1/{{if .a}}?key=CANARYkey",
	} {
		if _, err := Type.Open(map[string]any{"url": url}, nil); err == nil || !strings.HasPrefix(err.Error(), "config.url: ") || strings.Contains(err.Error(), mock.Canary) {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

func FuzzURLTemplateValue(f *testing.F) {
	for _, value := range []string{"..", "../admin", "a\r\nHost: b", "@other.example", "//other.example", "?a=b#"} {
		f.Add(value)
	}
	line, err := compileTarget("http://127.0.0.1/hooks/{{.v}}/end?a={{.v}}&b=1")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, value string) {
		m := channeltest.NewMessage("hello")
		m.Event.Extracted = channels.EncodeJSON(map[string]string{"v": value})
		target, err := renderTarget(line, m)
		if err != nil {
			return
		}
		u, err := url.ParseRequestURI(target)
		if err != nil || strings.Count(u.EscapedPath(), "/") != 3 || len(u.Query()) != 2 || strings.Contains(u.Path, "/../") {
			t.Errorf("%q gave %s (%v)", value, target, err)
		}
	})
}

func TestBodySetting(t *testing.T) {
	server := mock.Start(&mock.Provider{Handle: func(*mock.Request) mock.Response { return mock.Response{} }})
	defer server.Close()
	for i, c := range []struct{ setting, body, contentType string }{{"content", "**3** left", "text/plain; charset=utf-8"}, {"none", "", ""}} {
		channeltest.Send(t, channeltest.Open(t, Type, map[string]any{"url": server.URL, "body": c.setting}), channeltest.NewMessage("**3** left"))
		if got := server.Exchanges()[i]; got.Body != c.body || got.Header.Get("Content-Type") != c.contentType {
			t.Errorf("%s: got %q as %q", c.setting, got.Body, got.Header.Get("Content-Type"))
		}
	}
}
