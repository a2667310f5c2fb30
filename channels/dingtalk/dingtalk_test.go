package dingtalk

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/channeltest"
	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/message"
)

func startServer(t *testing.T, provider *mock.Provider) *mock.Server {
	server := mock.Start(provider)
	t.Cleanup(server.Close)
	return server
}

func TestSignatureVectors(t *testing.T) {
	for _, c := range []struct {
		secret   string
		millis   int64
		expected string
	}{
		{"SECexample0123456789", 1700000000005, "timestamp=1700000000005&sign=Loq%2F%2B0zEmVCRGs5fpiBuhpjcKwLIsBSmz64QbWIFQs8%3D"},
		{"SECexample", 1700000000002, "timestamp=1700000000002&sign=YT7%2FFZACkFUlBiZXsLLxEy2viBHwqjxxCGDe%2B4v2PGc%3D"},
	} {
		if got := buildSignatureQuery(c.secret, time.UnixMilli(c.millis)); got != c.expected {
			t.Errorf("got %s, expected %s", got, c.expected)
		}
	}
}

func TestSendReplacesSignatureInWebhookURL(t *testing.T) {
	server := startServer(t, mock.DingTalk)
	config := server.Config()
	config["webhook_url"] = config["webhook_url"].(string) + "&timestamp=1&sign=old"
	notifier := channeltest.Open(t, Type, config)
	channeltest.Send(t, notifier, channeltest.NewMessage("hello"))
	if timestamps := server.Delivered()[0].URL.Query()["timestamp"]; len(timestamps) != 1 || timestamps[0] == "1" {
		t.Errorf("timestamps %q", timestamps)
	}
}

func TestTruncationPreservesKeywordAndMentions(t *testing.T) {
	server := startServer(t, mock.DingTalkRobot("", "告警"))
	config := server.Config()
	config["at_mobiles"], config["at_user_ids"] = "13800000000", "0123"
	notifier := channeltest.Open(t, Type, config)
	for _, text := range []string{"告警 once", "lacks it", strings.Repeat("告", 6700) + "警", strings.Repeat(`<"`, 9000)} {
		channeltest.Send(t, notifier, channeltest.NewMessage(text))
	}
	for _, got := range server.Delivered() {
		if displayed := got.Response.DisplayedText; strings.Count(displayed, "告警") != 1 || !strings.Contains(displayed, "\n\n@13800000000 @0123") {
			t.Errorf("the text ends in %q", displayed[max(0, len(displayed)-80):])
		}
		if at := got.Get("at").Raw; at != `{"atMobiles":["13800000000"],"atUserIds":["0123"],"isAtAll":false}` {
			t.Errorf("at is %s", at)
		}
	}
	if size := len(server.Delivered()[3].Body); size < maxRequestBytes-10 {
		t.Errorf("a truncated request has only %d bytes", size)
	}
}

func TestMessageTypeAndTitle(t *testing.T) {
	server := startServer(t, mock.DingTalk)
	notifier := channeltest.Open(t, Type, server.Config())
	channeltest.Send(t, notifier, &channels.Message{Text: "## 磁盘将满"})
	channeltest.Send(t, notifier, &channels.Message{Text: "*a*\nb", Format: message.Plain})
	if got := server.Delivered(); got[0].Get("markdown.title").Str != "磁盘将满" || got[1].Get("text.content").Str != "*a*\nb" {
		t.Errorf("got %s and %s", got[0].Body, got[1].Body)
	}
}

func TestMessageUUIDRepeatsOnlyOnRetry(t *testing.T) {
	server := startServer(t, mock.DingTalk)
	notifier, m := channeltest.Open(t, Type, server.Config()), channeltest.NewMessage("hello")
	resent, merged := *m, *m
	resent.ResendCount, merged.Merged = 1, []*channels.Message{channeltest.NewMessage("more")}
	seen := map[string]int{}
	for _, m := range []*channels.Message{m, m, &resent, &merged, &merged} {
		channeltest.Send(t, notifier, m)
	}
	for _, got := range server.Delivered() {
		seen[got.Get("msgUuid").Str]++
	}
	if len(seen) != 3 || seen[m.ID] != 2 {
		t.Errorf("got %v", seen)
	}
}

func TestSendIsThrottledWhenRateLimitIsExceeded(t *testing.T) {
	server := startServer(t, mock.DingTalk)
	notifier := channeltest.Open(t, Type, server.Config())
	for range Type.Rate.Count {
		channeltest.Send(t, notifier, channeltest.NewMessage("hello"))
	}
	_, err := notifier.Send(t.Context(), channeltest.NewMessage("hello"))
	if failure, ok := errors.AsType[*channels.Failure](err); !ok || failure.Class != channels.Throttled || failure.Wait != 10*time.Minute {
		t.Errorf("got %#v", err)
	}
}
