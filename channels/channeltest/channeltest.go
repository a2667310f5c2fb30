// Package channeltest provides helpers for tests of channel types. Only tests import it;
// the mock provider servers, which the demo also runs, are in package mock.
package channeltest

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/harness"
)

// NewMessage returns the message that a Markdown template without a title produces when it renders to text.
func NewMessage(text string) *channels.Message {
	event := &message.Event{ID: message.NewEventID(time.Now()), Source: "shop", Name: "stock.low", Time: time.Now(), Extracted: []byte(`{"stock":3}`)}
	title, _, _ := strings.Cut(text, "\n")
	return &channels.Message{
		ID:      message.RecordID(event.ID, 1, 1, ""),
		Channel: "ops",
		Event:   event,
		Format:  message.Markdown, Text: text, Title: strings.TrimSpace(title), TitleFromText: true,
	}
}

// Open opens a channel and fails the test on error.
func Open(t testing.TB, typ *channels.Type, config map[string]any) *channels.Notifier {
	t.Helper()
	notifier, err := typ.Open(config, nil)
	if err != nil {
		t.Fatalf("opening a %s channel: %v", typ.Name, err)
	}
	return notifier
}

// OpenWithMock starts the mock server of typ and opens a channel to it, with settings overriding the mock's defaults.
func OpenWithMock(t testing.TB, typ *channels.Type, settings map[string]any) (*channels.Notifier, *mock.Server) {
	t.Helper()
	server := mock.Start(mock.Providers[typ.Name])
	t.Cleanup(server.Close)
	config := server.Config()
	maps.Copy(config, settings)
	return Open(t, typ, config), server
}

// SendExpectingFailure returns the failure of a delivery. It fails the test if the delivery succeeds.
func SendExpectingFailure(t testing.TB, notifier *channels.Notifier, m *channels.Message) *channels.Failure {
	t.Helper()
	response, err := notifier.Send(t.Context(), m)
	failure, ok := errors.AsType[*channels.Failure](err)
	if !ok {
		t.Fatalf("sending %.40q: got %q, %v; expected a failure", m.Text, response, err)
	}
	return failure
}

// Send delivers a message and returns the provider's response. It fails the test on error.
func Send(t testing.TB, notifier *channels.Notifier, m *channels.Message) string {
	t.Helper()
	response, err := notifier.Send(t.Context(), m)
	if err != nil {
		t.Fatalf("sending %.40q: %v", m.Text, err)
	}
	return response
}

// FreeAddress returns a loopback address for a program to listen on.
func FreeAddress(t testing.TB) string {
	t.Helper()
	port, err := harness.FreePort()
	if err != nil {
		t.Fatalf("%v", err)
	}
	return fmt.Sprint("127.0.0.1:", port)
}

// RunProgram runs a real server until the test ends, and returns once it listens on the addresses.
// It skips the test if the program is not installed.
func RunProgram(t testing.TB, addresses []string, name string, args ...string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		t.Skipf("%s is not installed", name)
	}
	program := exec.CommandContext(t.Context(), name, args...)
	if err := program.Start(); err != nil {
		t.Fatalf("starting %s: %v", name, err)
	}
	t.Cleanup(func() { _ = program.Wait() }) // canceling t.Context has killed the process
	for deadline := time.Now().Add(time.Minute); len(addresses) > 0; time.Sleep(20 * time.Millisecond) {
		if conn, err := net.Dial("tcp", addresses[0]); err == nil {
			_ = conn.Close()
			addresses = addresses[1:]
		} else if time.Now().After(deadline) {
			t.Fatalf("%s did not listen: %v", name, err)
		}
	}
}
