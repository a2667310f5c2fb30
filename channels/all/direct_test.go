package all

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/channeltest"
	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/message"
)

func openWithMock(t *testing.T, typeName string, settings map[string]any) (*channels.Notifier, *mock.Server) {
	t.Helper()
	return channeltest.OpenWithMock(t, Types(Env{}).Lookup(typeName), settings)
}

func TestAppTokenIsCachedUntilRejected(t *testing.T) {
	for typeName, expired := range map[string]mock.Response{
		"wecom_app":    {Body: `{"errcode":42001}`},
		"feishu_app":   {Status: http.StatusBadRequest, Body: `{"code":99991663}`},
		"dingtalk_app": {Status: http.StatusBadRequest, Body: `{"code":"InvalidAuthentication"}`},
	} {
		notifier, server := openWithMock(t, typeName, nil)
		channeltest.Send(t, notifier, newMessage("one"))
		channeltest.Send(t, notifier, newMessage("two"))
		server.QueueResponses(expired)
		channeltest.Send(t, notifier, newMessage("three"))
		var requests []string
		for _, exchange := range server.Exchanges() {
			requests = append(requests, map[bool]string{true: "token", false: "send"}[strings.Contains(strings.ToLower(exchange.URL.Path), "token")])
		}
		if got := strings.Join(requests, " "); got != "token send send send token send" {
			t.Errorf("%s made the requests %s", typeName, got)
		}
	}
}

func TestDirectMessageToUnknownUserOrWithWrongSecretFails(t *testing.T) {
	for typeName, secretName := range map[string]string{"wecom_app": "secret", "feishu_app": "app_secret", "dingtalk_app": "app_secret"} {
		for _, settings := range []map[string]any{{"to": "gone1"}, {secretName: "wrong"}} {
			notifier, _ := openWithMock(t, typeName, settings)
			if failure := channeltest.SendExpectingFailure(t, notifier, newMessage("hello")); failure.Class != channels.Permanent {
				t.Errorf("%s with %v: got %#v", typeName, settings, failure)
			}
		}
	}
}

func TestRecipientCannotAddressEveryone(t *testing.T) {
	for _, typeName := range []string{"wecom_app", "feishu_app", "dingtalk_app"} {
		for _, to := range []string{"@all", "a|b"} {
			if _, err := Types(Env{}).Lookup(typeName).Address(to); err == nil {
				t.Errorf("%s accepts %q", typeName, to)
			}
		}
	}
}

func TestProviderErrorCodes(t *testing.T) {
	for _, c := range []struct {
		typeName string
		status   int
		body     string
		class    channels.Class
		wait     time.Duration
	}{
		{"wecom_app", 200, `{"errcode":0,"invaliduser":"zhangsan"}`, channels.Permanent, 0},
		{"wecom_app", 200, `{"errcode":0,"unlicenseduser":"zhangsan"}`, channels.Permanent, 0},
		{"dingtalk_app", 200, `{"processQueryKey":"k","flowControlledStaffIdList":["manager1"]}`, channels.Temporary, time.Minute},
		{"dingtalk_app", 400, `{"code":"send.too.fast"}`, channels.Throttled, time.Minute},
		{"feishu", 400, `{"code":11233}`, channels.Throttled, 10 * time.Second},
		{"feishu", 200, `{"code":11247}`, channels.Throttled, 10 * time.Second},
		{"feishu_app", 400, `{"code":99991400}`, channels.Throttled, 10 * time.Second},
		{"aliyun_voice", 200, `{"Code":"isv.BUSINESS_LIMIT_CONTROL"}`, channels.Temporary, time.Minute},
	} {
		notifier, server := openWithMock(t, c.typeName, nil)
		server.QueueResponses(mock.Response{Status: c.status, Body: c.body})
		if failure := channeltest.SendExpectingFailure(t, notifier, newMessage("hello")); failure.Class != c.class || failure.Wait != c.wait {
			t.Errorf("%s, %d %s: got class %d and wait %s", c.typeName, c.status, c.body, failure.Class, failure.Wait)
		}
	}
}

func TestVoiceCallReadsOutTitleAsText(t *testing.T) {
	m := channeltest.NewMessage("</Say><Dial>+1900</Dial> & db\n\ndetails")
	notifier, server := openWithMock(t, "twilio_voice", map[string]any{"language": "de-DE", "repeat": 3})
	channeltest.Send(t, notifier, m)
	form, _ := url.ParseQuery(server.Delivered()[0].Body)
	if expected := `<Response><Say language="de-DE" loop="3">&lt;/Say&gt;&lt;Dial&gt;+1900&lt;/Dial&gt; &amp; db</Say></Response>`; form.Get("Twiml") != expected {
		t.Errorf("the script is %s", form.Get("Twiml"))
	}

	notifier, server = openWithMock(t, "aliyun_voice", map[string]any{"title_variable": "alarm", "to": "+86 139 0000 0000"})
	channeltest.Send(t, notifier, m)
	if query := server.Delivered()[0].URL.Query(); query.Get("TtsParam") != `{"alarm":"`+m.Title+`"}` || query.Get("CalledNumber") != "13900000000" {
		t.Errorf("the query is %v", query)
	}
}

func TestTwilioPassesOnWhatsAppAddresses(t *testing.T) {
	for _, to := range []string{"whatsapp:+14155550123", "WhatsApp:+1 415 555-0123", "+14155550123"} {
		notifier, server := openWithMock(t, "twilio", map[string]any{"from": "whatsapp:+15005550006", "to": to})
		channeltest.Send(t, notifier, newMessage("hello"))
		if got := server.Delivered()[0].Response.To; got != "whatsapp:+14155550123" {
			t.Errorf("%q was sent as %q", to, got)
		}
	}
}

func TestTwilioAddsOnlyGSMCharacters(t *testing.T) {
	notifier, _ := openWithMock(t, "twilio", nil)
	for _, c := range []struct {
		format               message.Format
		text, expectedSuffix string
	}{
		{message.Markdown, "a\n\n---\n\nb", "a\n\n---\n\nb"},
		{message.Markdown, "é\n\n… and 3 more", "é\n\n... and 3 more"},
		{message.HTML, "<ul><li>a</li></ul>", "- a"},
		{message.Plain, strings.Repeat("a", 2000), "a\n\n... (truncated)"},
		{message.Plain, "磁盘……", "磁盘……"},
	} {
		got := notifier.Preview(&channels.Message{Format: c.format, Text: c.text})
		if !strings.HasSuffix(got, c.expectedSuffix) || markup.UTF16.Len(got) > 1600 {
			t.Errorf("%.40q became %q", c.text, got)
		}
	}
}
