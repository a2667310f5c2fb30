package robot_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/channeltest"
	"github.com/tidings/tidings/channels/dingtalk"
	"github.com/tidings/tidings/channels/discord"
	"github.com/tidings/tidings/channels/feishu"
	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/channels/slack"
	"github.com/tidings/tidings/channels/telegram"
	"github.com/tidings/tidings/channels/wecom"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// robots holds, for each type, the format strings of a user ID and of its mention.
var robots = []struct {
	typ         *channels.Type
	id, mention string
}{
	{dingtalk.Type, "user%d", "@user%d"},
	{wecom.Type, "user%d", "<@user%d>"},
	{feishu.Type, "ou_%d", "<at id=ou_%d></at>"},
	{slack.Type, "U00%d", "<@U00%d>"},
	{telegram.Type, "@user%d", "@user%d"},
	{discord.Type, "77%d", "<@77%d>"},
}

func TestMergedMessagesAreSentUntruncatedInOneRequest(t *testing.T) {
	for _, r := range robots {
		t.Run(r.typ.Name, func(t *testing.T) {
			notifier, server := channeltest.OpenWithMock(t, r.typ, nil)
			alert := func(i int) *channels.Message {
				m := channeltest.NewMessage(fmt.Sprintf("alert %d: %s.", i, strings.Repeat("满", 300)))
				m.To = []string{fmt.Sprintf(r.id, i%3)}
				return m
			}
			head := alert(0)
			for notifier.Fits(head) {
				head.Merged = append(head.Merged, alert(len(head.Merged)+1))
			}
			if response := channeltest.Send(t, notifier, head); !strings.Contains(response, "text truncated") {
				t.Errorf("the response to an oversized merge is %q", response)
			}
			head.Merged = head.Merged[:len(head.Merged)-1]
			channeltest.Send(t, notifier, head)

			got := server.Exchanges()
			if len(got) != 2 || len(head.Merged) < 2 || !strings.Contains(got[0].Response.DisplayedText, markup.TruncationMarker) {
				t.Fatalf("%d requests, %d merged", len(got), len(head.Merged))
			}
			rest := got[1].Response.DisplayedText
			if preview := notifier.Preview(head); preview != rest {
				t.Errorf("the preview is %.80q, but the displayed text is %.80q", preview, rest)
			}
			for i := range len(head.Merged) + 1 {
				var found bool
				if _, rest, found = strings.Cut(rest, alert(i).Text); !found {
					t.Fatalf("alert %d is missing, truncated or out of order", i)
				}
			}
			if expected := fmt.Sprintf("\n\n"+r.mention+" "+r.mention+" "+r.mention, 0, 1, 2); rest != expected {
				t.Errorf("it ends in %q, expected %q", rest, expected)
			}
		})
	}
}

func TestRecipientsCannotMentionEveryoneOrInjectMarkup(t *testing.T) {
	for _, r := range robots {
		notifier, server := channeltest.OpenWithMock(t, r.typ, nil)
		m := channeltest.NewMessage("hello")
		m.To = []string{"all", "@ALL", "@everyone", "here", "!channel", "所有人", "1> <@2", "&1", "a b"}
		response := channeltest.Send(t, notifier, m)
		if got := server.Delivered()[0]; got.Response.DisplayedText != "hello" || strings.Contains(got.Body, "@") || !strings.Contains(response, "not mentioned") {
			t.Errorf("%s sent %s and returned %s", r.typ.Name, got.Body, response)
		}
	}
}

func TestMentionLimitPreservesText(t *testing.T) {
	for _, r := range robots {
		notifier, server := channeltest.OpenWithMock(t, r.typ, nil)
		m := channeltest.NewMessage("hello")
		for i := range 1000 {
			m.To = append(m.To, fmt.Sprintf(r.id, i))
		}
		response := channeltest.Send(t, notifier, m)
		if notifier.Fits(m) || !strings.HasPrefix(server.Delivered()[0].Response.DisplayedText, "hello") || !strings.Contains(response, "first 50") {
			t.Errorf("%s returned %s", r.typ.Name, response)
		}
	}
}

func TestRequestBodies(t *testing.T) {
	content := func(format message.Format, text string, spans ...message.Span) message.Content {
		return message.Content{Format: format, Text: text, Spans: spans}
	}
	bold, long := content(message.Markdown, "**a**"), strings.Repeat("库", 1365)
	for _, c := range []struct {
		typ            *channels.Type
		settings       map[string]any
		content        message.Content
		to             []string
		path, expected string
	}{
		{dingtalk.Type, map[string]any{"at_all": true}, bold, nil, "at", `{"isAtAll":true}`},
		{dingtalk.Type, map[string]any{"at_all": true, "at_user_ids": "own"}, bold, []string{"13900000000", "0123"}, "at",
			`{"atMobiles":["13900000000"],"atUserIds":["0123"],"isAtAll":false}`},
		{wecom.Type, map[string]any{"at_user_ids": "own"}, bold, nil, "markdown", `{"content":"**a**\n\n<@own>"}`},
		{wecom.Type, map[string]any{"at_all": true}, bold, nil, "text", `{"content":"a","mentioned_list":["@all"]}`},
		{wecom.Type, nil, bold, []string{"13900000000", "li"}, "text", `{"content":"a","mentioned_list":["li"],"mentioned_mobile_list":["13900000000"]}`},
		{wecom.Type, nil, content(message.Plain, "**a**"), nil, "text", `{"content":"**a**"}`},
		{wecom.Type, nil, content(message.Plain, long), nil, "markdown.content", `"` + long + `"`},
		{telegram.Type, nil, bold, []string{"42", "bob_7"}, "text", `"<b>a</b>\n\n<a href=\"tg://user?id=42\">@42</a> @bob_7"`},
		{telegram.Type, map[string]any{"thread_id": 9}, bold, nil, "message_thread_id", "9"},
		{discord.Type, nil, content(message.Markdown, "@here <@&5>"), []string{"6"}, "allowed_mentions", `{"parse":["everyone"],"users":["6"],"roles":["5"]}`},
		{discord.Type, nil, content(message.Markdown, "@here <@&5> <@6>", message.Span{End: 16}), nil, "allowed_mentions", `{"parse":[]}`},
		{discord.Type, nil, content(message.Plain, "@here <@6>"), nil, "allowed_mentions", `{"parse":[]}`},
	} {
		notifier, server := channeltest.OpenWithMock(t, c.typ, c.settings)
		channeltest.Send(t, notifier, &channels.Message{Content: c.content, To: c.to})
		if got := server.Exchanges(); len(got) != 1 || got[0].Get(c.path).Raw != c.expected {
			t.Errorf("%s sent %.300s, expected %s = %.300s", c.typ.Name, got[0].Body, c.path, c.expected)
		}
	}
}

func TestSendClassifiesResponses(t *testing.T) {
	for _, c := range []struct {
		typ       *channels.Type
		response  mock.Response
		class     channels.Class
		wait      time.Duration
		errorText string
	}{
		{dingtalk.Type, mock.Response{Body: `{"errcode":-1}`}, channels.Temporary, 0, "-1"},
		{dingtalk.Type, mock.Response{Body: `{"errcode":310000,"errmsg":"keyword missing"}`}, channels.Permanent, 0, "keyword missing"},
		{wecom.Type, mock.WeCom.Throttled, channels.Throttled, time.Minute, "45009"},
		{feishu.Type, mock.Response{Body: `{"code":19021,"msg":"bad sign"}`}, channels.Permanent, 0, "bad sign"},
		{feishu.Type, mock.Response{Status: http.StatusBadRequest, Body: `{"code":9499,"msg":"too many request"}`}, channels.Throttled, 10 * time.Second, "9499"},
		{feishu.Type, mock.Response{Status: http.StatusBadRequest, Body: `{"code":9499,"msg":"Bad Request"}`}, channels.Permanent, 0, "9499"},
		{telegram.Type, mock.Telegram.Throttled, channels.Throttled, 14 * time.Second, "429"},
		{telegram.Type, mock.Response{Status: http.StatusBadRequest, Body: `{"ok":false,"parameters":{"migrate_to_chat_id":-1009}}`},
			channels.Permanent, 0, "set chat_id to -1009"},
		{discord.Type, mock.Discord.Throttled, channels.Throttled, 1250 * time.Millisecond, "rate limited"},
	} {
		notifier, server := channeltest.OpenWithMock(t, c.typ, nil)
		server.QueueResponses(c.response)
		_, err := notifier.Send(t.Context(), channeltest.NewMessage("hello"))
		if f, ok := errors.AsType[*channels.Failure](err); !ok || f.Class != c.class || f.Wait != c.wait || !strings.Contains(f.Error(), c.errorText) {
			t.Errorf("%s, %s: got %#v (%v)", c.typ.Name, c.response.Body, err, err)
		}
	}
}

func TestMarkupWithoutTextIsNotSent(t *testing.T) {
	notifier, server := channeltest.OpenWithMock(t, slack.Type, nil)
	_, err := notifier.Send(t.Context(), channeltest.NewMessage("<b></b>"))
	if f, ok := errors.AsType[*channels.Failure](err); !ok || f.Class != channels.Permanent || len(server.Exchanges()) > 0 {
		t.Errorf("got %v after %d requests", err, len(server.Exchanges()))
	}
}

func TestCredentialIsEqualForEquivalentURLs(t *testing.T) {
	const token = "0123456789abcdef"
	for typ, urls := range map[*channels.Type][3]string{
		dingtalk.Type: {"https://a.example/robot/send?access_token=t", "http://B.example:80/robot/send?x=1&access_token=%74", "https://a.example/robot/send?access_token=u"},
		wecom.Type:    {"https://a.example/send?key=k", "https://a.example/send?debug=1&key=k", "https://a.example/send?key=l"},
		feishu.Type:   {"https://a.example/hook/" + token, "https://b.example/hook/" + token + "/", "https://a.example/hook/x" + token},
		discord.Type:  {"https://a.example/api/webhooks/1/" + token, "https://a.example/api/v10/webhooks/1/" + token + "?thread_id=2", "https://a.example/relay"},
	} {
		credential := func(i int) string { return channeltest.Open(t, typ, map[string]any{"webhook_url": urls[i]}).Credential }
		if credential(0) != credential(1) || credential(0) == credential(2) {
			t.Errorf("%s: %q, %q and %q", typ.Name, credential(0), credential(1), credential(2))
		}
	}
}

func TestInvalidSettingErrorNamesField(t *testing.T) {
	for _, c := range []struct {
		typ         *channels.Type
		name, value string
	}{
		{dingtalk.Type, "at_mobiles", "alice"},
		{dingtalk.Type, "keyword", strings.Repeat("长", 101)},
		{wecom.Type, "at_user_ids", "@all"},
		{telegram.Type, "token", "no/token"},
		{telegram.Type, "chat_id", "my group"},
	} {
		config := mock.Providers[c.typ.Name].Config("http://127.0.0.1")
		config[c.name] = c.value
		_, err := c.typ.Open(config, nil)
		if fieldErr, ok := errors.AsType[*fielderror.Error](err); !ok || fieldErr.Field != "config."+c.name {
			t.Errorf("%s %s = %q: got %v", c.typ.Name, c.name, c.value, err)
		}
	}
}
