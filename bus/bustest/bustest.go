// Package bustest gives a test its own embedded NATS server, and waits for events.
package bustest

import (
	"log/slog"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/embedded"
)

// Timeout is how long a test waits for an event before it fails.
const Timeout = 45 * time.Second

// Server is an embedded server that stops when the test ends.
type Server struct {
	*embedded.Server
	Log *slog.Logger // writes to the test's output
	t   testing.TB
}

// StartServer starts a server on a free loopback port.
func StartServer(t testing.TB) *Server {
	t.Helper()
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	server, err := embedded.Start(embedded.Options{Dir: t.TempDir(), Port: embedded.AnyPort, Log: log})
	Must(t, err)
	t.Cleanup(server.Stop)
	return &Server{Server: server, Log: log, t: t}
}

// ConnectNATS opens a connection to the internal account, which closes when the test ends.
func (s *Server) ConnectNATS() *nats.Conn {
	s.t.Helper()
	nc, err := s.Connect(nats.Timeout(Timeout))
	Must(s.t, err)
	s.t.Cleanup(nc.Close)
	return nc
}

// ConnectBus is ConnectNATS with JetStream.
func (s *Server) ConnectBus() *bus.Conn {
	s.t.Helper()
	conn, err := bus.NewConn(s.ConnectNATS(), 1, s.Log)
	Must(s.t, err)
	s.t.Cleanup(conn.Close)
	return conn
}

// Receive returns the next value of a channel, and fails the test after Timeout.
func Receive[T any](t testing.TB, values <-chan T) T {
	t.Helper()
	select {
	case value := <-values:
		return value
	case <-time.After(Timeout):
		t.Fatalf("timed out waiting for a %T", *new(T))
		panic("unreachable")
	}
}

// WaitUntil polls for a state that no event announces, and fails the test after Timeout.
func WaitUntil(t testing.TB, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Timeout); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", description)
		}
	}
}

// Must fails the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ConnectWithoutJetStream starts a server without JetStream, so that a test can mock the JetStream API of a failing cluster.
func ConnectWithoutJetStream(t testing.TB) *nats.Conn {
	t.Helper()
	bare, err := natsserver.NewServer(&natsserver.Options{DontListen: true, NoSigs: true})
	if err != nil {
		t.Fatal(err)
	}
	bare.Start()
	t.Cleanup(bare.Shutdown)
	conn, err := nats.Connect("", nats.InProcessServer(bare), nats.Timeout(time.Minute))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}
