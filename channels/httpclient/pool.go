package httpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	maxResponseHeaderBytes = 32 << 10
	maxResponseBodyBytes   = 256 << 10
	maxDialTimeout         = 30 * time.Second
)

var (
	errNoResponse        = errors.New("connection closed before a response was received")
	errMalformedResponse = errors.New("response is incomplete or is not valid HTTP")
	errStaleConnection   = errors.New("idle connection was closed by the server")
)

// pool holds the connections to one host, shared by all channels. Its size is unlimited, so a blocked channel cannot
// starve the others; each channel's concurrency setting limits its connections.
type pool struct {
	client *fasthttp.HostClient
	// forwardProxy is the proxy for plain HTTP requests, or nil. Many proxies reject CONNECT for plain HTTP.
	forwardProxy *url.URL
}

type poolKey struct {
	scheme, host, proxy string
	settings            transportSettings
}

var pools sync.Map // of poolKey to *pool

func (t Transport) getPool(u *url.URL) (*pool, error) {
	proxy, err := t.selectProxy(u)
	if err != nil {
		return nil, err
	}
	key, address := poolKey{scheme: u.Scheme, host: u.Host, settings: t.settings}, joinHostPort(u)
	p := &pool{client: &fasthttp.HostClient{
		Addr:           address,
		IsTLS:          u.Scheme == "https",
		TLSConfig:      t.NewTLSConfig(u.Hostname()),
		MaxConns:       math.MaxInt32,
		ReadBufferSize: maxResponseHeaderBytes,
		// The connection that was used last is the least likely to have been closed, and the others can time out.
		ConnPoolStrategy: fasthttp.LIFO,
	}}
	if proxy != nil {
		key.proxy = proxy.String()
		if u.Scheme == "http" && isHTTPProxy(proxy) {
			p.forwardProxy = proxy
		}
	}
	p.client.DialTimeout = func(_ string, timeout time.Duration) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		switch {
		case proxy == nil:
			return dialDirect(ctx, address)
		case p.forwardProxy != nil:
			return t.dialProxy(ctx, proxy, address)
		}
		return t.dialTunnel(ctx, proxy, address)
	}
	shared, _ := pools.LoadOrStore(key, p)
	return shared.(*pool), nil
}

var defaultPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

func joinHostPort(u *url.URL) string {
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
}

// sendRequest sends a request and reads its response. It replaces HostClient.Do, which takes no context and does not
// distinguish a stale connection from one that the provider closed during the request.
func (p *pool) sendRequest(ctx context.Context, request *fasthttp.Request, response *fasthttp.Response, idempotent bool) error {
	err := p.sendOnce(ctx, request, response, idempotent)
	if errors.Is(err, errStaleConnection) {
		p.client.CloseIdleConnections() // the remaining connections have been idle even longer
		err = p.sendOnce(ctx, request, response, idempotent)
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("request timed out (channel timeout) or was canceled: %w", ctx.Err())
	}
	return err
}

func (p *pool) sendOnce(ctx context.Context, request *fasthttp.Request, response *fasthttp.Response, idempotent bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	timeout := maxDialTimeout
	if deadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, max(time.Until(deadline), time.Millisecond))
	}
	pooled, err := p.client.AcquireConn(timeout, false)
	if err != nil {
		return err
	}
	conn, wasIdle := pooled.Conn(), !pooled.LastUseTime().IsZero()
	if wasIdle && !idempotent && !isIdleConnUsable(conn) {
		p.client.CloseConn(pooled)
		return errStaleConnection
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })
	responded, err := p.roundTrip(conn, request, response)
	if interrupted := !stop(); interrupted || err != nil || response.ConnectionClose() {
		p.client.CloseConn(pooled)
	} else {
		p.client.ReleaseConn(pooled)
	}
	// Some load balancers send 408 when they close an idle connection, which is then read as the next response.
	if wasIdle && ctx.Err() == nil && (!responded && idempotent || response.StatusCode() == fasthttp.StatusRequestTimeout) {
		return errStaleConnection
	}
	return err
}

// isIdleConnUsable reports whether an idle connection is still open and has no unread data.
func isIdleConnUsable(conn net.Conn) bool {
	const probeTimeout = time.Millisecond // with an expired deadline, Read returns without checking the socket
	_ = conn.SetReadDeadline(time.Now().Add(probeTimeout))
	_, err := conn.Read(make([]byte, 1))
	return errors.Is(err, os.ErrDeadlineExceeded) && conn.SetReadDeadline(time.Time{}) == nil
}

// roundTrip writes the request and reads the response. responded reports whether any response byte arrived.
func (p *pool) roundTrip(conn net.Conn, request *fasthttp.Request, response *fasthttp.Response) (responded bool, err error) {
	writer := p.client.AcquireWriter(conn)
	writeErr := cmp.Or(request.Write(writer), writer.Flush())
	p.client.ReleaseWriter(writer)

	// A response may exist even if the write failed, such as a 413 sent before the body was complete.
	reader := p.client.AcquireReader(conn)
	defer p.client.ReleaseReader(reader)
	if _, err := reader.Peek(1); errors.Is(err, io.EOF) {
		return false, cmp.Or(writeErr, errNoResponse)
	} else if err != nil {
		return false, cmp.Or(writeErr, err)
	}
	if err = response.ReadLimitBody(reader, maxResponseBodyBytes); err != nil && !errors.Is(err, fasthttp.ErrBodyTooLarge) {
		return true, errMalformedResponse // the parse error quotes part of the response, which may contain a secret
	}
	if writeErr != nil || response.StatusCode() == fasthttp.StatusSwitchingProtocols {
		response.SetConnectionClose()
	}
	return true, err
}
