package httpclient

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/http/httpproxy"
	netproxy "golang.org/x/net/proxy"

	"github.com/tidings/tidings/channels"
)

// selectProxy returns the proxy for a request to target, or nil.
func (t Transport) selectProxy(target *url.URL) (*url.URL, error) {
	if t.settings.proxy != "" {
		return t.proxy, nil
	}
	proxy, err := httpproxy.FromEnvironment().ProxyFunc()(target)
	if err == nil && proxy != nil {
		proxy, err = channels.ParseProxyURL(proxy.String())
	}
	if err != nil { // err would contain the proxy password
		return nil, errors.New("has an unusable proxy in HTTP_PROXY or HTTPS_PROXY")
	}
	return proxy, nil
}

func isHTTPProxy(proxy *url.URL) bool { return proxy.Scheme == "http" || proxy.Scheme == "https" }

// dialProxy connects to proxy for the sake of address, unless the address guard rejects that.
func (t Transport) dialProxy(ctx context.Context, proxy *url.URL, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	if err := checkProxiedHost(ctx, host); err != nil {
		return nil, err
	}
	conn, err := dialDirect(ctx, joinHostPort(proxy))
	if err != nil {
		return nil, fmt.Errorf("connecting to the proxy: %w", err)
	}
	if proxy.Scheme == "https" {
		conn = tls.Client(conn, t.WithoutFingerprint().NewTLSConfig(proxy.Hostname()))
	}
	return conn, nil
}

// dialTunnel returns a connection to address through proxy.
func (t Transport) dialTunnel(ctx context.Context, proxy *url.URL, address string) (net.Conn, error) {
	conn, err := t.dialProxy(ctx, proxy, address)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	openTunnel := openSOCKSTunnel
	if isHTTPProxy(proxy) {
		openTunnel = openHTTPTunnel
	}
	tunnel, err := openTunnel(conn, proxy, address)
	if !stop() || err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("opening a tunnel through the proxy %s: %w", proxy.Host, cmp.Or(ctx.Err(), err))
	}
	return tunnel, nil
}

func openHTTPTunnel(conn net.Conn, proxy *url.URL, address string) (net.Conn, error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{"User-Agent": {userAgent}}}
	if proxy.User != nil {
		request.Header.Set("Proxy-Authorization", formatBasicAuth(proxy.User))
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(io.LimitReader(conn, maxResponseHeaderBytes))
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return nil, errMalformedResponse // the parse error quotes part of the response
	}
	if response.StatusCode/100 != 2 {
		return nil, fmt.Errorf("CONNECT got HTTP %d %s%s", response.StatusCode, http.StatusText(response.StatusCode), explainProxyChallenge(response.Header))
	}
	// An SMTP server speaks first, so its greeting may have been read with the response.
	return &prefixedConn{conn, io.MultiReader(io.LimitReader(reader, int64(reader.Buffered())), conn)}, nil
}

// explainProxyChallenge names the authentication methods that a proxy asks for.
func explainProxyChallenge(header http.Header) string {
	if challenges := header.Values("Proxy-Authenticate"); len(challenges) > 0 {
		return fmt.Sprintf("; the proxy asks for %.40q, and only Basic is supported, with user:password@ in its URL", challenges)
	}
	return ""
}

// prefixedConn is a connection whose first bytes have been read into a buffer.
type prefixedConn struct {
	net.Conn
	reader io.Reader
}

func (c *prefixedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func openSOCKSTunnel(conn net.Conn, proxy *url.URL, address string) (net.Conn, error) {
	dialer, err := netproxy.FromURL(proxy, connectedDialer{conn})
	if err != nil {
		return nil, err
	}
	return dialer.Dial("tcp", address)
}

// connectedDialer returns a connection that is already open.
type connectedDialer struct{ conn net.Conn }

func (d connectedDialer) Dial(_, _ string) (net.Conn, error) { return d.conn, nil }

func formatBasicAuth(user *url.Userinfo) string {
	password, _ := user.Password()
	return BasicAuth(user.Username(), password).Value
}
