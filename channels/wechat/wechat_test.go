package wechat

import (
	"errors"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/channeltest"
	"github.com/tidings/tidings/channels/mock"
)

func startServer(t *testing.T, provider *mock.Provider) *mock.Server {
	server := mock.Start(provider)
	t.Cleanup(server.Close)
	return server
}

func listRequestPaths(server *mock.Server) string {
	var names []string
	for _, exchange := range server.Exchanges() {
		names = append(names, path.Base(exchange.URL.Path))
	}
	return strings.Join(names, " ")
}

func TestTokenIsCachedUntilRejected(t *testing.T) {
	server, m := startServer(t, mock.WeChat), channeltest.NewMessage("hello")
	notifier := channeltest.Open(t, Type, server.Config())
	channeltest.Send(t, notifier, m)
	expired := mock.Response{Body: `{"errcode":42001}`}
	server.QueueResponses(expired)
	channeltest.Send(t, notifier, m)
	server.QueueResponses(expired, expired)
	if _, err := notifier.Send(t.Context(), m); err == nil {
		t.Error("Send succeeded although the token was rejected twice")
	}
	if got := listRequestPaths(server); got != "stable_token send send stable_token send send stable_token send" {
		t.Errorf("calls: %s", got)
	}
}

func TestTokenIsRefreshedBeforeExpiry(t *testing.T) {
	provider := *mock.WeChat
	provider.Handle = func(r *mock.Request) mock.Response {
		response := mock.WeChat.Handle(r)
		response.Body = strings.Replace(response.Body, "7200", "200", 1)
		return response
	}
	server := startServer(t, &provider)
	notifier := channeltest.Open(t, Type, server.Config())
	for range 2 {
		channeltest.Send(t, notifier, channeltest.NewMessage("hello"))
	}
	if got := listRequestPaths(server); got != "stable_token send stable_token send" {
		t.Errorf("calls: %s", got)
	}
}

func TestInvalidSecretIsPermanentFailure(t *testing.T) {
	config := startServer(t, mock.WeChat).Config()
	config["secret"] = "wrong"
	_, err := channeltest.Open(t, Type, config).Send(t.Context(), channeltest.NewMessage("hello"))
	if failure, ok := errors.AsType[*channels.Failure](err); !ok || failure.Class != channels.Permanent || !strings.Contains(err.Error(), "40125") {
		t.Errorf("got %v", err)
	}
}

func TestFieldsAndIDs(t *testing.T) {
	server, m := startServer(t, mock.WeChat), channeltest.NewMessage("hello")
	m.Params = map[string]string{"thing1": "茶\n" + strings.Repeat("杯", 30), "character_string2": strings.Repeat("A", 40), "time3": "2026-03-02 01:30:00~02:30:00"}
	notifier := channeltest.Open(t, Type, server.Config())
	channeltest.Send(t, notifier, m)
	m.ResendCount++
	channeltest.Send(t, notifier, m)

	first, resent := server.Delivered()[0], server.Delivered()[1]
	for key, expected := range map[string]string{"thing1": "茶 " + strings.Repeat("杯", 17) + "…", "character_string2": strings.Repeat("A", 29) + "...", "time3": m.Params["time3"]} {
		if got := first.Get("data." + key + ".value").Str; got != expected {
			t.Errorf("%s: got %q, expected %q", key, got, expected)
		}
	}
	if first.Get("client_msg_id").Str != m.ID || resent.Get("client_msg_id").Str != m.ID+"-1" {
		t.Errorf("ids %s and %s", first.Get("client_msg_id"), resent.Get("client_msg_id"))
	}
}

func TestDailyQuotaResetsAtMidnightInChina(t *testing.T) {
	if got := buildErrorCodes(time.Date(2026, 3, 1, 15, 30, 0, 0, time.UTC))["45009"].Wait; got != 30*time.Minute {
		t.Errorf("got %v", got)
	}
}
