// Package httpserver is the HTTP server that the edge and the admin API share. It limits the resources used by slow,
// oversized and malformed requests, and writes all errors in one JSON format.
package httpserver

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime/debug"
	"time"

	"github.com/valyala/fasthttp"
)

// MaxHeaderBytes limits the combined size of the request line and headers.
const MaxHeaderBytes = 16 << 10

// HeadersTooLarge is the response to a request that exceeds MaxHeaderBytes.
var HeadersTooLarge = &HTTPError{
	Status: fasthttp.StatusRequestHeaderFieldsTooLarge, Code: "headers too large",
	Message: fmt.Sprintf("the URL and headers exceed the combined limit of %d bytes", MaxHeaderBytes),
}

const (
	maxConnections = 16384
	readTimeout    = 10 * time.Second // for the headers and a small body
	uploadTimeout  = time.Minute      // for a large body
	writeTimeout   = 30 * time.Second // for each write, so that a stream of events can stay open
	idleTimeout    = 2 * time.Minute  // longer than the idle timeouts of clients and proxies, so they close first
)

// Options configures a server.
type Options struct {
	Addr            string // host:port; port 0 selects a free port
	TLSCert, TLSKey string // PEM files; if empty, the server uses plain HTTP
	Log             *slog.Logger

	// Handler is called before the body is read. It should authenticate first, then use a [BodyReader].
	Handler fasthttp.RequestHandler
}

// Server is an HTTP server with a bound listener.
type Server struct {
	opts     Options
	listener net.Listener
	http     *fasthttp.Server
}

// Listen binds the port. Connections wait until [Server.Serve] is called.
func Listen(opts Options) (*Server, error) {
	var tlsConfig *tls.Config
	if opts.TLSCert != "" || opts.TLSKey != "" {
		pair, err := tls.LoadX509KeyPair(opts.TLSCert, opts.TLSKey)
		if err != nil {
			return nil, fmt.Errorf("load server.tls_cert and server.tls_key: %w", err)
		}
		tlsConfig = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	}
	tcp, err := net.Listen("tcp", opts.Addr)
	if err != nil {
		return nil, fmt.Errorf("%w: check server.host and server.port", err)
	}
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	s := &Server{opts: opts, listener: listener{tcp}}
	if tlsConfig != nil {
		s.listener = tls.NewListener(s.listener, tlsConfig)
	}
	s.http = &fasthttp.Server{
		Handler:        s.handle,
		ErrorHandler:   handleReadError,
		HeaderReceived: selectReadTimeout,
		// fasthttp logs only client errors, which the response reports and which may quote API keys.
		Logger:                slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug),
		SecureErrorLogMessage: true,

		Concurrency:    maxConnections,
		ReadBufferSize: MaxHeaderBytes,
		ReadTimeout:    readTimeout,
		IdleTimeout:    idleTimeout,

		StreamRequestBody:            true,
		DisablePreParseMultipartForm: true,
		NoDefaultServerHeader:        true,
		NoDefaultContentType:         true,
		CloseOnShutdown:              true,
	}
	return s, nil
}

// URL returns the scheme and the address that the server is bound to.
func (s *Server) URL() string {
	if s.opts.TLSCert != "" {
		return "https://" + s.listener.Addr().String()
	}
	return "http://" + s.listener.Addr().String()
}

// Serve handles requests until [Server.Shutdown].
func (s *Server) Serve() error { return s.http.Serve(s.listener) }

// Shutdown closes the listener and waits until in-flight requests complete or ctx is done. It closes the Done channel
// of their contexts; a streaming handler must then return.
func (s *Server) Shutdown(ctx context.Context) error {
	err := s.http.ShutdownWithContext(ctx)
	_ = s.listener.Close() // still open if Serve has not begun
	return err
}

func (s *Server) handle(ctx *fasthttp.RequestCtx) {
	defer s.finishRequest(ctx)
	s.opts.Handler(ctx)
}

// finishRequest converts a panic to a 500, and enables lingering close if an upload was rejected.
func (s *Server) finishRequest(ctx *fasthttp.RequestCtx) {
	if cause := recover(); cause != nil {
		s.opts.Log.Error("request handler panicked", "path", string(ctx.Path()), "panic", cause, "stack", string(debug.Stack()))
		ctx.Response.Reset()
		WriteError(ctx, fasthttp.StatusInternalServerError, "internal error", "see the server log for the cause")
	}
	if ctx.Response.StatusCode() >= fasthttp.StatusBadRequest && isUpload(&ctx.Request.Header) {
		enableLingeringClose(ctx)
	}
}

// isUpload reports whether the request body is chunked or larger than smallBodyBytes.
func isUpload(header *fasthttp.RequestHeader) bool {
	const chunked = -1
	return header.ContentLength() > smallBodyBytes || header.ContentLength() == chunked
}

func selectReadTimeout(header *fasthttp.RequestHeader) (config fasthttp.RequestConfig) {
	if isUpload(header) {
		config.ReadTimeout = uploadTimeout
	}
	return config
}

// handleReadError responds to a request that could not be read or parsed.
func handleReadError(ctx *fasthttp.RequestCtx, err error) {
	enableLingeringClose(ctx)
	if _, ok := errors.AsType[*fasthttp.ErrSmallBuffer](err); ok {
		HeadersTooLarge.WriteResponse(ctx)
		return
	}
	newReadError(err, "this is not a valid HTTP/1.1 request").WriteResponse(ctx)
}

// Port returns the port that the server is bound to.
func (s *Server) Port() int { return s.listener.Addr().(*net.TCPAddr).Port }
