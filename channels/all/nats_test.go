package all

import (
	"encoding/json"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/bus/client"
	"github.com/tidings/tidings/bus/embedded"
	"github.com/tidings/tidings/channels/mock"
)

func newNATSFixture(t *testing.T) *fixture {
	server, err := embedded.Start(embedded.Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	conn, err := server.Connect(nats.Timeout(time.Minute))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)

	var mu sync.Mutex
	var displayed []string
	_, err = conn.Subscribe(client.OutPrefix+"*", func(request *nats.Msg) {
		var m client.Message
		if err := json.Unmarshal(request.Data, &m); err != nil {
			t.Errorf("the request is not JSON: %v", err)
		}
		mu.Lock()
		defer mu.Unlock()
		displayed = append(displayed, m.Content)
		_ = request.Respond([]byte(`{"ok":true}`))
	})
	if err != nil {
		t.Fatal(err)
	}
	return &fixture{env: Env{NATS: conn}, config: map[string]any{"password": mock.Canary}, stop: conn.Close, displayedTexts: func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(displayed)
	}}
}
