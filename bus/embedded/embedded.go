// Package embedded runs the NATS server that Tidings uses unless nats.url is set.
//
// Tidings' streams and buckets are in an account that only [Server.Connect] reaches.
// Sources and subscribers connect to their own accounts: see [Server.SetCredentials].
package embedded

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/internal/platform/authfailure"
)

// AnyPort as [Options.Port] listens on a free port, which [Server.URL] returns.
const AnyPort = server.RANDOM_PORT

const (
	accountName = "TIDINGS" // as in nats.conf
	minPayload  = 8 << 20
	// maxPayload is what the server's file store accepts as one message, less its own overhead.
	maxPayload = 31 << 20
	// authTimeout is longer than the 2 s of NATS, which a machine that is busy starting up can miss.
	authTimeout = 10 * time.Second
)

// Options configures a server.
type Options struct {
	Dir  string // holds JetStream's files, and is created if absent
	Host string // default: 127.0.0.1
	Port int    // 0 does not listen at all, which leaves only [Server.Connect]

	MaxBody int          // the largest event body; messages may be twice that, and at least 8 MiB
	Log     *slog.Logger // gets the server's warnings and errors; nil discards them

	AuthFailures *authfailure.Recorder // optional
}

func (o Options) computeMaxPayload() int32 {
	return int32(min(max(2*o.MaxBody, minPayload), maxPayload))
}

// Server is a running NATS server with JetStream, which syncs every message to disk before acknowledging it.
// It restarts itself after a write error, and its clients reconnect.
type Server struct {
	opts    Options
	lock    *flock.Flock
	token   string // of the internal account; it never leaves the process
	current atomic.Pointer[instance]
	failed  chan error
	// writeGate is locked to pause the writes of every in-process connection.
	writeGate sync.RWMutex

	stopRestarts context.CancelFunc
	restarts     sync.WaitGroup

	mu     sync.Mutex
	lookup CredentialLookup
}

// Start returns once the server has recovered its streams and accepts connections.
func Start(opts Options) (*Server, error) {
	lock, err := lockDir(opts.Dir)
	if err != nil {
		return nil, err
	}
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	s := &Server{opts: opts, lock: lock, token: rand.Text(), failed: make(chan error, 1)}
	if err := s.startInstance(); err != nil {
		_ = lock.Unlock()
		return nil, fmt.Errorf("start the embedded NATS server: %w", err)
	}
	if addr, ok := s.current.Load().nats.Addr().(*net.TCPAddr); ok {
		s.opts.Port = addr.Port // a restart keeps the port
	}
	var ctx context.Context
	ctx, s.stopRestarts = context.WithCancel(context.Background())
	s.restarts.Go(func() { s.restartAfterWriteErrors(ctx) })
	return s, nil
}

func (s *Server) startInstance() error {
	next := &instance{logger: &logger{log: s.opts.Log}, authenticator: newAuthenticator(s.token, s.opts.Log, s.opts.AuthFailures)}
	if err := next.start(s.opts); err != nil {
		return errors.Join(err, next.stop())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lookup != nil {
		next.authenticator.replaceLookup(s.lookup)
	}
	s.current.Store(next)
	return nil
}

// lockDir locks dir until the lock is released or the process dies. Two servers on one store would corrupt it.
func lockDir(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the NATS data directory: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("lock the NATS data directory: %w", err)
	case !locked:
		return nil, fmt.Errorf("%s is in use by another Tidings: stop it, or choose another data_dir", dir)
	}
	return lock, nil
}

// Connect opens a connection within the process, as Tidings itself.
func (s *Server) Connect(opts ...nats.Option) (*nats.Conn, error) {
	return nats.Connect("", append([]nats.Option{nats.InProcessServer(s), nats.Token(s.token), nats.Timeout(authTimeout)}, opts...)...)
}

// InProcessConn implements [nats.InProcessConnProvider], so that a connection follows a restart.
func (s *Server) InProcessConn() (net.Conn, error) {
	current := s.current.Load().nats
	if !current.Running() {
		return nil, server.ErrServerNotRunning
	}
	conn, err := current.InProcessConn()
	if err != nil {
		return nil, err
	}
	return pausableConn{conn, &s.writeGate}, nil
}

// URL returns the address for external clients, or "" if the server does not listen.
func (s *Server) URL() string {
	if s.opts.Port == 0 {
		return ""
	}
	return s.current.Load().nats.ClientURL()
}

// Stop closes every connection, and returns once the data directory is free. It may be called again.
// If the shutdown times out, the directory stays locked until the process exits.
func (s *Server) Stop() {
	s.stopRestarts()
	s.restarts.Wait()
	if err := s.current.Load().stop(); err != nil {
		s.opts.Log.Error("abandoning the embedded NATS server; every acknowledged write is on disk", "error", err)
		return
	}
	_ = s.lock.Unlock() // the system releases it at exit in any case
}
