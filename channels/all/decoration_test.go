package all

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/channeltest"
	"github.com/tidings/tidings/channels/mock"
)

func TestFeishuSendsRejectedMentionsAsText(t *testing.T) {
	for _, c := range []struct {
		text, to, expected string
		extraRequestCount  int
	}{
		{"**down**", "team-db", "**down**\n\n@team-db", 1},
		{"down", "ou_1,team-db", "down\n\n<at id=ou_1></at> @team-db", 1},
		{"down <at id=gone1></at> <at id=ou_1></at>", "ou_2", "down @gone1 <at id=ou_1></at>\n\n<at id=ou_2></at>", 1},
		{"down", "gone1,gone2,ou_1", "down\n\n@gone1 @gone2 @ou_1", 2},
	} {
		notifier, server := openWithMock(t, "feishu", nil)
		m := channeltest.NewMessage(c.text)
		m.To = strings.Split(c.to, ",")
		extraRequestCount := 0
		m.LimitRequest = func(request func()) time.Duration {
			extraRequestCount++
			request()
			return 0
		}
		response := channeltest.Send(t, notifier, m)
		if got := server.Delivered()[0].Response.DisplayedText; got != c.expected || extraRequestCount != c.extraRequestCount {
			t.Errorf("%q to %s became %q after %d more requests", c.text, c.to, got, extraRequestCount)
		}
		if !strings.HasPrefix(response, "(sent again without") || !strings.Contains(response, "100290") {
			t.Errorf("the response is %q", response)
		}
	}
}

func TestNextAttemptContinuesAfterRateLimit(t *testing.T) {
	notifier, server := openWithMock(t, "feishu", nil)
	m := channeltest.NewMessage("down")
	m.To = []string{"gone1", "gone2"}
	m.LimitRequest = func(func()) time.Duration { return time.Second }
	for range 2 {
		if _, err := notifier.Send(t.Context(), m); err == nil || getFailureClass(err) != channels.Throttled {
			t.Fatalf("got %v, expected a throttled failure", err)
		}
	}
	response := channeltest.Send(t, notifier, m)
	if got := server.Delivered()[0].Response.DisplayedText; got != "down\n\n@gone1 @gone2" || !strings.HasPrefix(response, "(sent again without mentions") {
		t.Errorf("displayed %q, and returned %q", got, response)
	}
}

func TestRejectedDecorationIsOmitted(t *testing.T) {
	newTelegramError := func(description string) mock.Response {
		return mock.Response{Status: http.StatusBadRequest, Body: fmt.Sprintf(`{"ok":false,"error_code":400,"description":%q}`, description)}
	}
	const asText, defanged = "down log (https://a.example/l)\nhttps://b.example/", "down log (a[.]example/l)\nb[.]example/"
	for _, c := range []struct {
		typeName  string
		rejection mock.Response
		expected  string
	}{
		{"feishu", mock.Response{Body: `{"code":11246,"msg":"ErrCode: 11310"}`}, asText},
		{"feishu_app", mock.Response{Status: http.StatusBadRequest, Body: `{"code":230099}`}, asText},
		{"telegram", newTelegramError("Bad Request: can't parse entities"), "down log (https://a.example/l)\nhttps://b.example/"},
		{"telegram", newTelegramError("Bad Request: wrong HTTP URL"), "down log\nhttps://b.example/"},
		{"dingtalk", mock.Response{Body: `{"errcode":430101}`}, defanged},
		{"dingtalk", mock.Response{Body: `{"errcode":430103}`}, "**down** log\n\nhttps://b.example/"},
		{"dingtalk_app", mock.Response{Status: http.StatusBadRequest, Body: `{"code":"contain.unsafe.url"}`}, defanged},
		{"discord", mock.Response{Status: http.StatusBadRequest, Body: `{"code":240000}`}, defanged},
		{"aliyun_sms", mock.Response{Body: `{"Code":"isv.PARAM_NOT_SUPPORT_URL"}`}, "【测试】 a[.]example/l"},
	} {
		notifier, server := openWithMock(t, c.typeName, nil)
		m := channeltest.NewMessage("**down** [log](https://a.example/l)")
		m.Link, m.Params = "https://b.example/", map[string]string{"page": "https://a.example/l"}
		server.QueueResponses(c.rejection)
		response := channeltest.Send(t, notifier, m)
		if got := server.Delivered()[0].Response.DisplayedText; got != c.expected || !strings.HasPrefix(response, "(sent again without") {
			t.Errorf("%s after %s: displayed %q, and returned %q", c.typeName, c.rejection.Body, got, response)
		}
	}
}

func TestMessageFailsIfRejectedWithoutDecorationToo(t *testing.T) {
	notifier, server := openWithMock(t, "dingtalk", nil)
	rejection := mock.Response{Body: `{"errcode":430101}`}
	server.QueueResponses(rejection, rejection)
	failure := channeltest.SendExpectingFailure(t, notifier, channeltest.NewMessage("down"))
	requests := server.Exchanges()
	if failure.Class != channels.Permanent || len(requests) != 2 || requests[0].Get("msgUuid").Str == requests[1].Get("msgUuid").Str {
		t.Errorf("got %v after %d requests", failure, len(requests))
	}
}

func TestMergedMessagesAreNotTruncatedToOmitLinks(t *testing.T) {
	notifier, server := openWithMock(t, "telegram", nil)
	newAlert := func() *channels.Message {
		m := channeltest.NewMessage("down")
		m.Link = "https://a.example/?q=" + strings.Repeat("x", 500)
		return m
	}
	head := newAlert()
	for range 30 {
		head.Merged = append(head.Merged, newAlert())
	}
	if failure := channeltest.SendExpectingFailure(t, notifier, head); failure.Class != channels.Permanent || len(server.Delivered()) > 0 {
		t.Errorf("got %v and %d deliveries", failure, len(server.Delivered()))
	}
}

func TestTelegramKeepsMentionsAndLinkWithinEntityLimit(t *testing.T) {
	newAlerts := func(target string) *channels.Message {
		m := channeltest.NewMessage(strings.Repeat("**down** `db` [graph]("+target+")\n", 50) + "[Ann](tg://user?id=7)")
		m.Link, m.To = "https://b.example/", []string{"42"}
		return m
	}
	notifier, server := openWithMock(t, "telegram", map[string]any{"thread_id": 1})
	channeltest.Send(t, notifier, newAlerts("https://a.example/"))
	text := server.Delivered()[0].Get("text").Str
	const expectedSuffix = `<a href="tg://user?id=7">Ann</a>` + "\n" + `<a href="https://b.example/">https://b.example/</a>` + "\n\n" + `<a href="tg://user?id=42">@42</a>`
	if count := strings.Count(text, "</"); count > 100 || strings.Count(text, ">graph</a>") != 50 || !strings.HasSuffix(text, expectedSuffix) {
		t.Errorf("%d entities in %s", count, text)
	}

	response := channeltest.Send(t, notifier, newAlerts("https://a.example/"+strings.Repeat("x", 300)))
	text = server.Delivered()[1].Get("text").Str
	if strings.Count(text, "graph") != 50 || strings.Count(text, "<a ") != 2 || !strings.Contains(text, "\nhttps://b.example/\n") || !strings.Contains(response, "without links") {
		t.Errorf("sent %s, and returned %s", text, response)
	}
}

func TestTelegramGetsUnsupportedLinksAsText(t *testing.T) {
	notifier, _ := openWithMock(t, "telegram", nil)
	m := channeltest.NewMessage("[the **graph**](http://grafana:3000/d) [mail](mailto:a@example.com) [ip](http://10.0.0.1/)")
	m.Link = "http://prometheus:9090/graph?g0.expr=" + strings.Repeat("x", 200)
	expected := `the <b>graph (http://grafana:3000/d)</b> mail (mailto:a@example.com) <a href="http://10.0.0.1/">ip</a>` + "\n" + m.Link
	if got := notifier.Preview(m); got != expected {
		t.Errorf("got %s", got)
	}
}

func TestSlackAcceptsJSONSuccess(t *testing.T) {
	notifier, server := openWithMock(t, "slack", nil)
	for _, response := range []mock.Response{{Body: `{"ok":true}`}, {Body: `{"success":true}`}, {Status: http.StatusNoContent}} {
		server.QueueResponses(response)
		channeltest.Send(t, notifier, channeltest.NewMessage("down"))
	}
}

func TestWeChatSendsWithoutRejectedLink(t *testing.T) {
	notifier, server := openWithMock(t, "wechat", nil)
	m := newMessage("down")
	m.Link = "https://a.example/"
	server.QueueResponses(mock.Response{Body: `{"errcode":40039}`})
	channeltest.Send(t, notifier, m)
	if got := server.Delivered()[0]; got.Get("url").Exists() {
		t.Errorf("sent %s", got.Body)
	}
}
