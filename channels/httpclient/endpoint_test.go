//go:debug x509usefallbackroots=1

package httpclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidings/tidings/channels"
)

func startServer(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func postHello(ctx context.Context, url string) (Response, error) {
	endpoint, err := new(Transport).NewEndpoint(url)
	if err != nil {
		return Response{}, err
	}
	return endpoint.Do(ctx, Request{Body: channels.EncodeJSON("hello")})
}

func echoTarget(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, r.RequestURI, r.Header.Get("Authorization"), r.Header.Get("Proxy-Authorization"))
}

func TestRequestTargetIsNotNormalized(t *testing.T) {
	server := startServer(t, echoTarget)
	for input, expected := range map[string]string{
		"":                                      "/",
		"?a=b":                                  "/?a=b",
		"/a#top":                                "/a",
		"//a/../b/./%2f%2F:|?sig=%2B+%3d&&x[]=": "//a/../b/./%2f%2F:|?sig=%2B+%3d&&x[]=",
		"/库 a?b=c d":                            "/%E5%BA%93%20a?b=c%20d",
	} {
		if response, err := postHello(t.Context(), server.URL+input); err != nil || response.Body != expected {
			t.Errorf("%q arrived as %q, %v", input, response.Body, err)
		}
	}
}

func TestEndpointAppendsPathAndQuery(t *testing.T) {
	url := strings.Replace(startServer(t, echoTarget).URL, "//", "//user:example-pass@", 1) + "/prefix/?a=1"
	endpoint, err := NewEndpointFromConfig(channels.Config{"server": url}, "server", "/push")
	if err != nil {
		t.Fatal(err)
	}
	response, err := endpoint.Do(t.Context(), Request{Query: "b=2"})
	if expected := "/prefix/push?a=1&b=2Basic dXNlcjpleGFtcGxlLXBhc3M="; err != nil || response.Body != expected {
		t.Errorf("got %q, %v; expected %q", response.Body, err, expected)
	}
}

func TestIPv6(t *testing.T) {
	listener, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("no IPv6 loopback")
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(echoTarget)}}
	server.Start()
	defer server.Close()
	if response, err := postHello(t.Context(), server.URL+"/six"); err != nil || response.Body != "/six" {
		t.Errorf("got %q, %v", response.Body, err)
	}
}

func TestDoHandlesLargeResponses(t *testing.T) {
	server := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", strings.Repeat("x", 20_000))
		for r.URL.Path == "/endless" && r.Context().Err() == nil {
			fmt.Fprint(w, strings.Repeat("x", 4096))
		}
	})
	for _, path := range []string{"/endless", "/"} {
		if response, err := postHello(t.Context(), server.URL+path); err != nil || !response.OK() || len(response.Body) > 100 {
			t.Errorf("%s: status %d, %d bytes, %v", path, response.Status, len(response.Body), err)
		}
	}
}

func TestDoReconnectsWhenIdleConnectionIsStale(t *testing.T) {
	var requests atomic.Int32
	server := startServer(t, func(http.ResponseWriter, *http.Request) { requests.Add(1) })
	const calls = 20
	var failures []error
	for range calls {
		if _, err := postHello(t.Context(), server.URL); err != nil {
			failures = append(failures, err)
		}
		server.CloseClientConnections()
	}
	// A scheduling delay can exceed probeTimeout for one connection. Without the probe, every second call fails.
	if len(failures) > 1 || int(requests.Load()) != calls-len(failures) {
		t.Errorf("%d requests for %d calls, and the failures %v", requests.Load(), calls, failures)
	}
}

func TestDoRepeatsOnlyIdempotentRequests(t *testing.T) {
	for idempotent, expected := range map[bool]int32{false: 2, true: 3} {
		var requests atomic.Int32
		server := startServer(t, func(http.ResponseWriter, *http.Request) {
			if requests.Add(1) == 2 {
				panic(http.ErrAbortHandler) // close the connection after receiving the request
			}
		})
		endpoint, err := new(Transport).NewEndpoint(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		for range 2 {
			_, err = endpoint.Do(t.Context(), Request{Idempotent: idempotent})
		}
		if requests.Load() != expected || (err == nil) != idempotent {
			t.Errorf("repeatable %t: %d requests, %v", idempotent, requests.Load(), err)
		}
	}
}

func TestIdleProbeKeepsConnectionReusable(t *testing.T) {
	server, clients := startTLSServer(t), map[string]bool{}
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RemoteAddr) })
	for range 3 {
		response, err := postHello(t.Context(), server.URL)
		if clients[response.Body] = true; err != nil || len(clients) != 1 {
			t.Fatalf("connections %v, %v", clients, err)
		}
	}
}

func TestDoRetriesAfter408OnIdleConnection(t *testing.T) {
	server := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadAll(r.Body)
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 204 No Content\r\n\r\n")
		if _, err := conn.Read(make([]byte, 4096)); err == nil {
			fmt.Fprint(conn, "HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n")
		}
	})
	for range 2 {
		if response, err := postHello(t.Context(), server.URL); err != nil || !response.OK() {
			t.Errorf("status %d, %v", response.Status, err)
		}
	}
}

func TestDoReadsResponseWhenWriteFails(t *testing.T) {
	server := startServer(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusRequestEntityTooLarge) })
	endpoint, err := new(Transport).NewEndpoint(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	response, err := endpoint.Do(t.Context(), Request{Body: make([]byte, 32<<20)})
	if err != nil && runtime.GOOS == "linux" || err == nil && response.Status != http.StatusRequestEntityTooLarge {
		t.Errorf("status %d, %v", response.Status, err) // other systems drop unread data on a reset
	}
}

func TestDoDoesNotRetryOnNewConnection(t *testing.T) {
	for response, expected := range map[string]error{"": errNoResponse, "POST /secret HTTP/1.1\r\n\r\n": errMalformedResponse} {
		var requests atomic.Int32
		server := startServer(t, func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			_, _ = io.ReadAll(r.Body)
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprint(conn, response)
			conn.Close()
		})
		if _, err := postHello(t.Context(), server.URL); !errors.Is(err, expected) || requests.Load() != 1 {
			t.Errorf("got %v after %d requests, expected %v after one", err, requests.Load(), expected)
		}
	}
}

func TestBlockedRequestsDoNotExhaustPool(t *testing.T) {
	const blockedCount = 600 // exceeds fasthttp's default connection limit per host
	var arrived, done sync.WaitGroup
	server := startServer(t, func(_ http.ResponseWriter, r *http.Request) {
		if _, _ = io.ReadAll(r.Body); r.URL.Path == "/hang" {
			arrived.Done()
			<-r.Context().Done()
		}
	})
	ctx, cancel := context.WithCancel(t.Context())
	for range blockedCount {
		arrived.Add(1)
		done.Go(func() {
			if _, err := postHello(ctx, server.URL+"/hang"); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v, expected the request to block until canceled", err)
				arrived.Done()
			}
		})
		arrived.Wait()
	}
	if response, err := postHello(ctx, server.URL); err != nil || !response.OK() {
		t.Errorf("status %d, %v", response.Status, err)
	}
	cancel()
	done.Wait()
}

var trustOnce sync.Once

// startTLSServer starts a server whose certificate is trusted for 127.0.0.1 and example.com, and no other name.
func startTLSServer(t *testing.T) *httptest.Server {
	server := httptest.NewUnstartedServer(http.HandlerFunc(echoTarget))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	trustOnce.Do(func() {
		roots := x509.NewCertPool()
		roots.AddCert(server.Certificate())
		x509.SetFallbackRoots(roots)
	})
	return server
}

func TestTLSIsVerified(t *testing.T) {
	server := startTLSServer(t)
	if _, err := postHello(t.Context(), server.URL); err != nil {
		t.Error(err)
	}
	_, err := postHello(t.Context(), strings.Replace(server.URL, "127.0.0.1", "localhost", 1))
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); !ok {
		t.Errorf("got %v, expected a certificate verification error", err)
	}
}

func TestProxies(t *testing.T) {
	stubLookup(t, nil)
	origin := startTLSServer(t)
	proxy := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect {
			echoTarget(w, r)
			return
		}
		client, _, _ := http.NewResponseController(w).Hijack()
		server, _ := net.Dial("tcp", origin.Listener.Addr().String())
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(server, client) }()
		go func() { _, _ = io.Copy(client, server) }()
	})
	proxyURL := strings.Replace(proxy.URL, "//", "//u:p@", 1)
	for name, value := range map[string]string{"HTTP_PROXY": proxyURL, "HTTPS_PROXY": proxyURL, "NO_PROXY": "direct.example"} {
		t.Setenv(name, value)
		t.Setenv(strings.ToLower(name), value)
	}
	if response, err := postHello(t.Context(), "http://provider.invalid/a"); err != nil || response.Body != "http://provider.invalid/aBasic dTpw" {
		t.Errorf("forwarding: got %q, %v", response.Body, err)
	}
	_, err := postHello(t.Context(), "https://provider.invalid/a")
	if _, ok := errors.AsType[x509.HostnameError](err); !ok {
		t.Errorf("got %v, expected a hostname error for the origin's certificate, through the tunnel", err)
	}
	if e, err := new(Transport).NewEndpoint("http://direct.example/"); err != nil || e.pool.forwardProxy != nil {
		t.Errorf("NO_PROXY was ignored: %v", err)
	}
}
