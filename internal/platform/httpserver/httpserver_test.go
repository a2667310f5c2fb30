package httpserver

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/valyala/fasthttp"
)

const testLimit = 100 << 10

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var bodies = NewBodyReader(testLimit)

func startServer(t *testing.T, opts Options) *Server {
	r := NewRouter()
	r.POST("/size", func(ctx *fasthttp.RequestCtx) {
		body, httpErr := bodies.ReadRequest(ctx)
		if httpErr != nil {
			httpErr.WriteResponse(ctx)
			return
		}
		defer body.Release()
		WriteJSON(ctx, http.StatusOK, len(body.Bytes))
	})
	r.GET("/panic", func(*fasthttp.RequestCtx) { panic("boom") })
	r.GET("/stream", func(ctx *fasthttp.RequestCtx) {
		done := ctx.Done()
		ctx.SetBodyStreamWriter(func(w *bufio.Writer) {
			fmt.Fprintln(w, "first")
			w.Flush()
			<-done
			fmt.Fprintln(w, "last")
		})
	})
	opts.Addr, opts.Handler = "127.0.0.1:0", r.Handler
	s := must(Listen(opts))
	go s.Serve() //nolint:errcheck // a failure shows in the requests
	t.Cleanup(func() { _ = s.Shutdown(context.Background()) })
	return s
}

// sendRawRequest writes the whole request before reading the response, as simple clients do.
func sendRawRequest(t *testing.T, s *Server, request string) (status int, body string) {
	t.Helper()
	c := must(net.Dial("tcp", s.listener.Addr().String()))
	defer c.Close()
	if _, err := io.WriteString(c, request); err != nil {
		t.Fatalf("the server closed the connection before responding: %v", err)
	}
	_ = c.(*net.TCPConn).CloseWrite()
	response := must(http.ReadResponse(bufio.NewReader(c), nil)) //nolint:bodyclose // with the connection
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func buildPost(headers, body string) string {
	return fmt.Sprintf("POST /size HTTP/1.1\r\nHost: x\r\n%sContent-Length: %d\r\n\r\n%s", headers, len(body), body)
}

func buildChunkedPost(size int) string {
	return fmt.Sprintf("POST /size HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", size, makePayload(size))
}

func makePayload(n int) string { return strings.Repeat("x", n) }

func compressGzip(text string) string {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	must(io.WriteString(w, text))
	w.Close()
	return compressed.String()
}

func TestServerResponseForEachRequestShape(t *testing.T) {
	var log bytes.Buffer
	s := startServer(t, Options{Log: slog.New(slog.NewTextHandler(&log, nil))})
	const gz = "Content-Encoding: GZIP\r\n"
	for name, c := range map[string]struct {
		request string
		status  int
		body    string
	}{
		"empty":              {buildPost("", ""), 200, "0\n"},
		"no length":          {"POST /size HTTP/1.1\r\nHost: x\r\n\r\n", 200, "0\n"},
		"largest small body": {buildPost("", makePayload(smallBodyBytes)), 200, "32768\n"},
		"at the limit":       {buildPost("", makePayload(testLimit)), 200, "102400\n"},
		"over the limit":     {buildPost("", makePayload(testLimit+1)), 413, `{"error":"body too large","message":"the body is over the limit of 102400 bytes"}`},
		"far over the limit": {buildPost("", makePayload(32<<20)), 413, "body too large"},
		"only declared":      {"POST /size HTTP/1.1\r\nHost: x\r\nContent-Length: 99999999999\r\n\r\n" + makePayload(8<<10), 413, "body too large"},
		"chunked":            {buildChunkedPost(testLimit), 200, "102400\n"},
		"chunked, over":      {buildChunkedPost(32 << 20), 413, "body too large"},
		"truncated":          {buildPost("", makePayload(testLimit))[:50_000], 400, "truncated"},
		"gzip":               {buildPost(gz, compressGzip(makePayload(testLimit))), 200, "102400\n"},
		"gzip bomb":          {buildPost(gz, compressGzip(makePayload(20<<20))), 413, "after decompression"},
		"gzip, truncated":    {buildPost(gz, compressGzip(makePayload(1000))[:20]), 400, "truncated or corrupt"},
		"not gzip":           {buildPost(gz, "plain words, not packed"), 400, "but the body is not"},
		"deflate":            {buildPost("Content-Encoding: deflate\r\n", string(fasthttp.AppendDeflateBytes(nil, []byte(makePayload(testLimit))))), 200, "102400\n"},
		"brotli":             {buildPost("Content-Encoding: br\r\n", string(fasthttp.AppendBrotliBytes(nil, []byte(makePayload(testLimit))))), 200, "102400\n"},
		"brotli bomb":        {buildPost("Content-Encoding: br\r\n", string(fasthttp.AppendBrotliBytes(nil, []byte(makePayload(2<<20))))), 413, "after decompression"},
		"zstd":               {buildPost("Content-Encoding: zstd\r\n", string(fasthttp.AppendZstdBytes(nil, []byte(makePayload(testLimit))))), 200, "102400\n"},
		"not zstd":           {buildPost("Content-Encoding: zstd\r\n", "plain words"), 400, "truncated or corrupt"},
		"unknown encoding":   {buildPost("Content-Encoding: lz4\r\n", "x"), 415, "send gzip"},
		"large headers":      {buildPost("Cookie: "+makePayload(MaxHeaderBytes-200)+"\r\n", "x"), 200, "1\n"},
		"too large headers":  {buildPost("Cookie: "+makePayload(1<<20)+"\r\n", ""), 431, `"error":"headers too large"`},
		"not HTTP":           {"?key=CANARY\r\n\r\n", 400, `"error":"bad request"`},
		"unknown path":       {"GET /nowhere?key=CANARY HTTP/1.1\r\nHost: x\r\n\r\n", 404, `"error":"not found"`},
		"wrong method":       {"GET /size HTTP/1.1\r\nHost: x\r\n\r\n", 405, "POST"},
		"panic":              {"GET /panic?key=CANARY HTTP/1.1\r\nHost: x\r\n\r\n", 500, `"error":"internal error"`},
	} {
		status, body := sendRawRequest(t, s, c.request)
		if status != c.status || !strings.Contains(body, c.body) || strings.Contains(body, "CANARY") {
			t.Errorf("%s: got %d %s, expected %d %s", name, status, body, c.status, c.body)
		}
	}
	_ = s.Shutdown(t.Context())
	if !strings.Contains(log.String(), "boom") || strings.Contains(log.String(), "CANARY") {
		t.Errorf("the log must have the panic and no key: %s", &log)
	}
	if !bodies.medium.TryAcquire(mediumBudgetBytes) {
		t.Error("a request leaked its memory reservation")
	}
}

func TestSlowClientReceivesRequestTimeout(t *testing.T) {
	s := must(Listen(Options{Addr: "127.0.0.1:0", Handler: NewRouter().Handler}))
	s.http.ReadTimeout = 50 * time.Millisecond
	go s.Serve()                           //nolint:errcheck // a failure shows in the request
	defer s.Shutdown(context.Background()) //nolint:errcheck // no request is in flight
	c := must(net.Dial("tcp", s.listener.Addr().String()))
	defer c.Close()
	must(io.WriteString(c, "POST /size HTTP/1.1\r\nHo"))
	if got := string(must(io.ReadAll(c))); !strings.HasPrefix(got, "HTTP/1.1 408") {
		t.Errorf("got %q, expected 408", got)
	}
}

func TestBodyReaderEnforcesMemoryBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = minLargeBudgetBytes / 4
		bodies := NewBodyReader(size)
		read := func(size int) (Body, *HTTPError) { return bodies.Read(strings.NewReader(makePayload(size)), size, "") }
		for range 100 { // clients that declare a length and send no body
			stalled, w := io.Pipe()
			defer w.Close()
			go bodies.Read(stalled, size, "")
		}
		synctest.Wait()
		var reserved Body
		for range 4 {
			var httpErr *HTTPError
			if reserved, httpErr = read(size); httpErr != nil {
				t.Fatalf("within the budget: %s", httpErr)
			}
		}
		if _, httpErr := read(mediumBodyBytes); httpErr != nil {
			t.Errorf("a smaller body: %s", httpErr)
		}
		if _, httpErr := read(size); httpErr == nil || httpErr.Status != http.StatusServiceUnavailable {
			t.Errorf("past the budget: %v, expected 503", httpErr)
		}
		time.AfterFunc(time.Second, reserved.Release)
		if _, httpErr := read(size); httpErr != nil {
			t.Errorf("after waiting for a reservation: %s", httpErr)
		}
	})
}

func TestTLSStreamStaysOpenUntilShutdown(t *testing.T) {
	certServer := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer certServer.Close()
	pair, file := certServer.TLS.Certificates[0], filepath.Join(t.TempDir(), "tls.pem")
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))})...)
	if err := os.WriteFile(file, text, 0o600); err != nil {
		t.Fatal(err)
	}
	s := startServer(t, Options{TLSCert: file, TLSKey: file})

	rejected := must(certServer.Client().Post(s.URL()+"/size", "", strings.NewReader(makePayload(8<<20)))) //nolint:bodyclose // on the next line
	if rejected.Body.Close(); rejected.StatusCode != http.StatusRequestEntityTooLarge {
		t.Errorf("status = %d, expected 413", rejected.StatusCode)
	}
	response := must(certServer.Client().Get(s.URL() + "/stream")) //nolint:bodyclose // on the next line
	defer response.Body.Close()
	lines := bufio.NewReader(response.Body)
	first := must(lines.ReadString('\n'))
	if err := s.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := first + string(must(io.ReadAll(lines))); got != "first\nlast\n" {
		t.Errorf("the stream was %q", got)
	}
}
