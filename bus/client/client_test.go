package client_test

import (
	"context"
	"errors"
	"os/exec"
	"path"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/bus/client"
	"github.com/tidings/tidings/internal/app"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

// The server side of the protocol is tested in stages/edge and channels/nats.

func TestInvalidUseReturnsErrors(t *testing.T) {
	conn := bustest.StartServer(t).ConnectNATS()
	c := client.New(conn)
	if _, err := c.Notify(t.Context(), client.Event{Source: "shop.paid"}); err == nil || !strings.Contains(err.Error(), "not the name of a source") {
		t.Errorf("a source with a dot: %v", err)
	}
	if _, err := c.Notify(t.Context(), client.Event{Source: "shop"}); !errors.Is(err, nats.ErrNoResponders) {
		t.Errorf("with no edge: %v", err)
	}
	if _, err := conn.Subscribe("tidings.in.shop", func(m *nats.Msg) { _ = m.Respond([]byte("{}")) }); err != nil {
		t.Fatal(err)
	}
	if _, err := c.Notify(t.Context(), client.Event{Source: "shop"}); err == nil || !strings.Contains(err.Error(), "not from Tidings") {
		t.Errorf("with a reply from another service: %v", err)
	}
	if err := c.Handle(t.Context(), "billing", nil, "order.["); !errors.Is(err, path.ErrBadPattern) {
		t.Errorf("an invalid event pattern: %v", err)
	}
}

func TestHandleReturnsWhenConnectionCloses(t *testing.T) {
	conn, err := bustest.StartServer(t).Connect(nats.Timeout(bustest.Timeout))
	if err != nil {
		t.Fatal(err)
	}
	returned := make(chan error, 1)
	go func() { returned <- client.New(conn).Handle(context.Background(), "billing", nil) }()
	bustest.WaitUntil(t, "Handle has subscribed", func() bool { return conn.NumSubscriptions() > 0 })
	conn.Close()
	if err := bustest.Receive(t, returned); !errors.Is(err, nats.ErrConnectionClosed) {
		t.Errorf("Handle returned %v", err)
	}
}

func TestHandleRejectsChannelWithoutPermission(t *testing.T) {
	p := pipelinetest.New(t)
	p.Put(&catalog.Channel{
		Name: "billing", Type: "nats", Config: map[string]any{"password": 123456}, Status: catalog.Enabled,
	})
	p.Server.SetCredentials(app.NewCredentialLookup(p.Catalog.Snapshot))
	conn, err := nats.Connect(p.Server.URL(), nats.UserInfo("billing", "123456"), nats.Timeout(bustest.Timeout))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(t.Context(), bustest.Timeout)
	defer cancel()
	if err := client.New(conn).Handle(ctx, "audit", nil); !errors.Is(err, nats.ErrPermissionViolation) {
		t.Errorf("Handle returned %v", err)
	}
}

func TestClientImportsNoServerPackage(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{join .Deps "\n"}}`).Output()
	if err != nil {
		t.Fatal(err)
	}
	for dependency := range strings.Lines(string(out)) {
		if strings.Contains(dependency, "tidings") || strings.Contains(dependency, "nats-server") {
			t.Errorf("the client imports %s", dependency)
		}
	}
}
