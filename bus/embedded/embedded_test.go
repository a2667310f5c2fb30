package embedded_test

import (
	"net"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/bus/embedded"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func startServer(t *testing.T, opts embedded.Options) (*embedded.Server, *nats.Conn) {
	t.Helper()
	server := must(embedded.Start(opts))
	t.Cleanup(server.Stop)
	nc := must(server.Connect(nats.NoReconnect(), nats.Timeout(timeout)))
	t.Cleanup(nc.Close)
	return server, nc
}

func TestStreamsPersistAcrossRestart(t *testing.T) {
	dir := t.TempDir()
	server, nc := startServer(t, embedded.Options{Dir: dir})
	if server.URL() != "" || nc.MaxPayload() != 8<<20 {
		t.Errorf("URL = %q, max_payload = %d; expected no listener and 8 MiB", server.URL(), nc.MaxPayload())
	}
	js := must(jetstream.New(nc))
	must(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "KEPT", MaxBytes: 900 << 20}))
	must(js.Publish(t.Context(), "KEPT", []byte("persisted")))
	server.Stop()

	_, nc = startServer(t, embedded.Options{Dir: dir})
	js = must(jetstream.New(nc))
	stream := must(js.UpdateStream(t.Context(), jetstream.StreamConfig{Name: "KEPT", MaxBytes: 90 << 20}))
	if got := must(stream.GetMsg(t.Context(), 1)); string(got.Data) != "persisted" {
		t.Errorf("message = %q", got.Data)
	}
}

func TestStartRejectsLockedDataDirectory(t *testing.T) {
	dir := t.TempDir()
	startServer(t, embedded.Options{Dir: dir})
	if _, err := embedded.Start(embedded.Options{Dir: dir}); err == nil || !strings.Contains(err.Error(), "in use by another Tidings") {
		t.Errorf("second start: %v", err)
	}
}

func TestStartReportsPortInUse(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	dir := t.TempDir()
	_, err := embedded.Start(embedded.Options{Dir: dir, Port: listener.Addr().(*net.TCPAddr).Port})
	if err == nil || !strings.Contains(err.Error(), listener.Addr().String()) || !strings.Contains(err.Error(), "nats.port") {
		t.Errorf("start: %v", err)
	}
	startServer(t, embedded.Options{Dir: dir}) // the failed start released the directory lock
}
