package bark

import (
	"errors"
	"strings"
	"testing"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/channeltest"
	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/channels/mock"
)

func startServer(t *testing.T) *mock.Server {
	server := mock.Start(mock.Bark)
	t.Cleanup(server.Close)
	return server
}

func TestSendKeepsTextUnchanged(t *testing.T) {
	for _, text := range []string{"95% used on /var/log, see https://a.example/x?y=1#z", strings.Repeat("a long line ", 30) + "ends"} {
		server, m := startServer(t), channeltest.NewMessage(text)
		m.Title = markup.ExtractHeadline(m.Content)
		config := map[string]any{"server": server.URL + "/bark", "device_key": "key1", "group": 7, "level": "timesensitive"}
		channeltest.Send(t, channeltest.Open(t, Type, config), m)
		got := server.Delivered()[0]
		if expected := `{"device_key":"key1","id":"` + m.ID + `","body":"` + text + `","group":"7","level":"timeSensitive"}`; got.Body != expected || got.Target != "/bark/push" {
			t.Errorf("got %s at %s, expected %s", got.Body, got.Target, expected)
		}
	}
}

func TestSendTruncatesPayloadToLimit(t *testing.T) {
	for _, title := range []string{"备份", strings.Repeat("<", 2000)} {
		server, m := startServer(t), channeltest.NewMessage(strings.Repeat("错", 1500))
		m.Title, m.TitleFromText, m.Link = title, false, "https://a.example/?"+strings.Repeat("a&", 200)
		config := server.Config()
		config["group"] = strings.Repeat("组", 40)
		if response := channeltest.Send(t, channeltest.Open(t, Type, config), m); !strings.Contains(response, "text truncated") {
			t.Errorf("the response has no truncation note: %s", response)
		}
		got := server.Delivered()[0]
		if !strings.HasPrefix(got.Get("title").Str, title[:6]) || !strings.HasSuffix(got.Get("body").Str, markup.TruncationMarker) || got.Get("url").Str != m.Link {
			t.Errorf("got %s", got.Body)
		}
	}
}

func TestSendClassifiesFailures(t *testing.T) {
	server := startServer(t)
	notifier := channeltest.Open(t, Type, server.Config())
	for reason, expected := range map[string]channels.Class{"PayloadTooLarge": channels.Permanent, "TooManyRequests": channels.Temporary} {
		server.QueueResponses(mock.Response{Status: 500, Body: `{"code":500,"message":"push failed: ` + reason + `"}`})
		_, err := notifier.Send(t.Context(), channeltest.NewMessage("hello"))
		if failure, ok := errors.AsType[*channels.Failure](err); !ok || failure.Class != expected {
			t.Errorf("%s: got %#v", reason, err)
		}
	}
	_, err := channeltest.Open(t, Type, map[string]any{"url": server.URL + "/gone1"}).Send(t.Context(), channeltest.NewMessage("hello"))
	if err == nil || !strings.Contains(err.Error(), "[***]") {
		t.Errorf("got %v, expected the echoed key to be redacted", err)
	}
}

func TestSplitDeviceURL(t *testing.T) {
	for url, expected := range map[string][2]string{
		"https://api.day.app/Key1":             {"https://api.day.app/", "Key1"},
		"https://api.day.app/Key1/推送内容":        {"https://api.day.app/", "Key1"},
		"https://u:p@nas.example/bark/Key1/?a": {"https://u:p@nas.example/bark/?a", "Key1"},
		"https://nas.example/":                 {},
		"https://nas.example/push":             {},
	} {
		if server, key := splitDeviceURL(url); [2]string{server, key} != expected {
			t.Errorf("%s: got %q and %q, expected %q", url, server, key, expected)
		}
	}
}

func TestOpenValidatesURLAndDeviceKey(t *testing.T) {
	for expected, config := range map[string]map[string]any{
		"config.url: is required":        {},
		"config.url: cannot be combined": {"url": "https://nas.example/Key1", "device_key": "Key2"},
		"config.device_key":              {"device_key": "https://nas.example/Key1"},
	} {
		if _, err := Type.Open(config, nil); err == nil || !strings.HasPrefix(err.Error(), expected) {
			t.Errorf("got %v, expected %s", err, expected)
		}
	}
	if notifier := channeltest.Open(t, Type, map[string]any{"server": "https://nas.example"}); notifier.Recipients != nil {
		t.Errorf("a channel without device_key has default recipients: %q", notifier.Recipients)
	}
}
