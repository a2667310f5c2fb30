package httpserver

import (
	"crypto/tls"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

// lingerTimeout is how long a rejected client's remaining input is discarded before the connection closes.
const lingerTimeout = 10 * time.Second

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &conn{Conn: c}, nil
}

// conn is a TCP connection with a per-write timeout and an optional lingering close.
type conn struct {
	net.Conn
	linger atomic.Bool
}

func (c *conn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

func (c *conn) Close() error {
	if c.linger.Swap(false) {
		// Errors are ignored: they mean that the client disconnected or lingerTimeout expired.
		_ = c.Conn.(*net.TCPConn).CloseWrite()
		_ = c.SetReadDeadline(time.Now().Add(lingerTimeout))
		_, _ = io.Copy(io.Discard, c.Conn)
	}
	return c.Conn.Close()
}

// enableLingeringClose closes the connection after this response, first discarding unread input. Closing with unread
// input sends a TCP RST, and the client could lose the response.
func enableLingeringClose(ctx *fasthttp.RequestCtx) {
	ctx.SetConnectionClose()
	c := ctx.Conn()
	if tlsConn, ok := c.(*tls.Conn); ok {
		c = tlsConn.NetConn()
	}
	c.(*conn).linger.Store(true)
}
