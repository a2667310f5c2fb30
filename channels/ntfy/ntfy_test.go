package ntfy

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/channeltest"
	"github.com/tidings/tidings/channels/httpclient"
	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/channels/mock"
)

func TestPriorities(t *testing.T) {
	server := mock.Start(mock.Ntfy)
	defer server.Close()
	config := server.Config()
	for i, priority := range []any{"min", 2, "Default", "4", "max"} {
		config["priority"] = priority
		channeltest.Send(t, channeltest.Open(t, Type, config), channeltest.NewMessage("hello"))
		if got := server.Delivered()[i].Get("priority").Int(); got != int64(i+1) {
			t.Errorf("%v became %d", priority, got)
		}
	}
	for _, config["priority"] = range []any{0, 6, "loud"} {
		if _, err := Type.Open(config, nil); err == nil {
			t.Errorf("%v was accepted", config["priority"])
		}
	}
}

func TestAuthLockoutIsTemporaryFailure(t *testing.T) {
	server := mock.Start(mock.Ntfy)
	defer server.Close()
	server.QueueResponses(mock.Response{Status: http.StatusTooManyRequests, Body: `{"code":42909}`})
	_, err := channeltest.Open(t, Type, server.Config()).Send(t.Context(), channeltest.NewMessage("hello"))
	if failure, ok := errors.AsType[*channels.Failure](err); !ok || failure.Class != channels.Temporary {
		t.Errorf("got %#v", err)
	}
}

func TestRealServer(t *testing.T) {
	address, emptyConfig := channeltest.FreeAddress(t), filepath.Join(t.TempDir(), "server.yml")
	if err := os.WriteFile(emptyConfig, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	channeltest.RunProgram(t, []string{address}, "ntfy", "serve", "--config", emptyConfig, "--listen-http", address)
	notifier := channeltest.Open(t, Type, map[string]any{"server": "http://" + address, "topic": "ops", "priority": "high"})
	short := channeltest.NewMessage("磁盘将满\n**91%** on db_2")
	short.Link = "https://grafana.example/d/1"
	channeltest.Send(t, notifier, short)
	for _, text := range []string{strings.Repeat("库", 5000), strings.Repeat("🧯", 200) + "\n" + strings.Repeat(`"`, 9000)} {
		long := channeltest.NewMessage(text)
		long.Link = "https://grafana.example/" + strings.Repeat("x", maxLinkBytes-24)
		channeltest.Send(t, notifier, long)
	}

	topic, err := new(httpclient.Transport).NewEndpoint("http://" + address + "/ops/json?poll=1")
	if err != nil {
		t.Fatal(err)
	}
	response, err := topic.Do(t.Context(), httpclient.Request{Method: http.MethodGet})
	got := strings.Split(strings.TrimSpace(response.Body), "\n")
	if err != nil || len(got) != 3 {
		t.Fatalf("%d messages, %v", len(got), err)
	}
	if notification := gjson.Get(got[0], "[title,message,priority,click]").Raw; notification != `["磁盘将满","91% on db_2",4,"`+short.Link+`"]` {
		t.Errorf("got %s", notification)
	}
	for _, long := range got[1:] {
		if !strings.HasSuffix(gjson.Get(long, "message").Str, markup.TruncationMarker) {
			t.Errorf("no truncation marker: %.200s", long)
		}
	}
}
