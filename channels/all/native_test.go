package all

import (
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/channeltest"
	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/expr/template"
	"github.com/tidings/tidings/internal/message"
)

// renderNative returns the message of a native template for an event whose field v is value.
func renderNative(t testing.TB, content, value string) *channels.Message {
	t.Helper()
	compiled, err := template.CompileMessage(template.Spec{Format: message.Native, Content: content}, time.UTC)
	if err != nil {
		t.Fatal(err)
	}
	m := channeltest.NewMessage("")
	m.Event.Extracted = channels.EncodeJSON(map[string]string{"v": value})
	if m.Content, err = compiled.Render(fields.NewSet(m.Event)); err != nil {
		t.Fatal(err)
	}
	return m
}

func TestNativeBodyIsSignedAddressedAndSentOnce(t *testing.T) {
	const value = `a "quote" < b & 茶` + "\n"
	const card = `{"msg_type":"interactive","card":{"schema":"2.0","body":{"elements":[{"tag":"markdown","content":"{{.v}}"}]}}}`
	for _, c := range []struct{ typeName, content, expectedRecipient string }{
		{"dingtalk", `{"msgtype":"actionCard","actionCard":{"title":"t","text":"{{.v}}"}}`, ""},
		{"wecom", `{"msgtype":"text","text":{"content":{{.v}}}}`, ""},
		{"feishu", card, ""},
		{"slack", `{"blocks":[{"type":"section","text":{"type":"plain_text","text":"{{.v}}"}}]}`, ""},
		{"discord", `{"embeds":[{"description":"{{.v}}"}]}`, ""},
		{"telegram", `{"chat_id":"1","parse_mode":"HTML","text":"{{.v}}"}`, ""},
		{"feishu_app", card, "ou_1"},
		{"wecom_app", `{"touser":"@all","msgtype":"textcard","textcard":{"description":"{{.v}}"}}`, "zhangsan"},
		{"dingtalk_app", `{"userIds":["other"],"msgKey":"sampleActionCard","msgParam":{"text":"{{.v}}"}}`, "manager1"},
		{"ntfy", `{"topic":"other","message":"{{.v}}.","tags":["fire"]}`, "alerts"},
		{"bark", `{"body":"{{.v}}.","badge":3}`, "CANARYdeviceKey"},
	} {
		notifier, server := openWithMock(t, c.typeName, nil)
		m := renderNative(t, c.content, value)
		response := channeltest.Send(t, notifier, m)
		got := server.Delivered()[0].Response
		if strings.TrimSuffix(got.DisplayedText, ".") != value || got.To != c.expectedRecipient || strings.Contains(response, "sent again") {
			t.Errorf("%s displayed %q to %q, and returned %s", c.typeName, got.DisplayedText, got.To, response)
		}
		if preview := notifier.Preview(m); !gjson.Valid(preview) || gjson.Get(preview, "sign").Exists() {
			t.Errorf("%s has the preview %s", c.typeName, preview)
		}
		plain := channeltest.NewMessage("hello")
		plain.Merged = []*channels.Message{m}
		if notifier.Fits != nil && notifier.Fits(plain) {
			t.Errorf("%s would merge a native message", c.typeName)
		}
	}
}

func TestNativeValuesCannotMention(t *testing.T) {
	notifier, server := openWithMock(t, "discord", nil)
	channeltest.Send(t, notifier, renderNative(t, `{"content":"<@&1> {{.v}}"}`, "<@2> <!channel> <at id=all></at> @everyone"))
	got := server.Delivered()[0]
	if got.Response.DisplayedText != "<@&1> <\u200b@2> <\u200b!channel> <\u200bat id=all><\u200b/at> @\u200beveryone" || got.Get("allowed_mentions").Raw != `{"parse":[],"roles":["1"]}` {
		t.Errorf("sent %s", got.Body)
	}
}

func TestNativeValuesAreEscapedForTheirMarkup(t *testing.T) {
	const link = "[x](https://a.example/)"
	for _, c := range []struct{ typeName, content, value, path, expected string }{
		{"slack", `{"text":"*{{.v}}*"}`, "<https://a.example|x> a*b", "text", "*&lt;https://a.example|x&gt; a∗b*"},
		{"slack", `{"text":"<{{.v}}|open>"}`, "https://a.example/a_b?c=1&d=>", "text", "<https://a.example/a_b?c=1&amp;d=%3E|open>"},
		{"slack", `{"text":"<{{.v}}|open>"}`, "!channel", "text", "<·!channel|open>"},
		{"slack", `{"text":"<@{{.v}}> 1.5"}`, "U024BE7LH", "text", "<@U024BE7LH> 1.5"},
		{"slack", ` {"blocks":[{"text":{"text":{{.v}},"type":"mrkdwn"}}]}`, "a<b", "blocks.0.text.text", "a&lt;b"},
		{"slack", `{"blocks":[{"text":{"text":{{.v}},"type":"plain_text"}}]}`, "*a<b*", "blocks.0.text.text", "*a<b*"},
		{"slack", `{"text":"{{raw .v}}"}`, "*a*", "text", "*a*"},
		{"discord", `{"embeds":[{"fields":[{"value":"{{.v}}"}]}]}`, "**a** " + link, "embeds.0.fields.0.value", `\*\*a\*\* [x]·(https://a.example/)`},
		{"discord", `{"embeds":[{"url":"{{.v}}"}]}`, "https://a.example/__a__", "embeds.0.url", "https://a.example/__a__"},
		{"discord", "{\"content\":\"`{{.v}}`\"}", "a*b`", "content", "`a*bˋ`"},
		{"dingtalk", `{"actionCard":{"text":"a\n{{.v}}"}}`, "# b\n!" + link, "actionCard.text", "a\n·# b\n![x]·(https://a.example/)"},
		{"dingtalk", `{"markdown":{"text":"[a]({{.v}})"}}`, "https://a.example/) b", "markdown.text", "[a](https://a.example/%29%20b)"},
		{"dingtalk", `{"markdown":{"text":"**{{.v}}**"}}`, "nightly_sync db-1", "markdown.text", "**nightly_sync db-1**"},
		{"dingtalk_app", `{"msgParam":"{\"text\":\"{{.v}}\"}"}`, `","a":"` + link, "msgParam.@fromstr.text", `","a":"[x]·(https://a.example/)`},
		{"wecom", `{"markdown":{"content":"{{.v}}"}}`, link, "markdown.content", "[x]·(https://a.example/)"},
		{"wecom_app", `{"text":{"content":"{{.v}}"}}`, `<a href="x">`, "text.content", `<·a href="x">`},
		{"feishu", `{"card":{"elements":[{"tag":"lark_md","content":"{{.v}}"}]}}`, "**a**", "card.elements.0.content", "&#42;&#42;a&#42;&#42;"},
		{"feishu", `{"card":{"elements":[{"tag":"markdown","content":"<at id={{.v}}></at>"}]}}`, "all", "card.elements.0.content", "<at id=·all></at>"},
		{"telegram", `{"parse_mode":"HTML","text":"<b>{{.v}}</b>"}`, "<i>", "text", "<b>&lt;i&gt;</b>"},
		{"telegram", `{"parse_mode":"MarkdownV2","text":"*{{.v}}*"}`, "db-1.a*", "text", `*db\-1\.a\**`},
		{"telegram", `{"parse_mode":"Markdown","text":"*{{.v}}* {{.v}} [{{.v}}](a)"}`, "a_*]", "text", `*a_∗]* a\_\*] [a_*］](a)`},
		{"telegram", `{"text":"{{.v}}"}`, "@anna *a*", "text", "@·anna *a*"},
		{"ntfy", `{"markdown":true,"message":"{{.v}}"}`, link, "message", "[x]·(https://a.example/)"},
		{"bark", `{"markdown":"{{.v}}"}`, link, "markdown", "[x]·(https://a.example/)"},
	} {
		notifier, _ := openWithMock(t, c.typeName, nil)
		preview := notifier.Preview(renderNative(t, c.content, c.value))
		if got := strings.ReplaceAll(gjson.Get(preview, c.path).Str, "\u200b", "·"); got != c.expected {
			t.Errorf("%s: %s with %q gave %q, expected %q", c.typeName, c.content, c.value, got, c.expected)
		}
	}
}

func TestRejectedNativeBodyIsSentAsText(t *testing.T) {
	notifier, server := openWithMock(t, "slack", nil)
	response := channeltest.Send(t, notifier, renderNative(t, `{"blocks":[{"text":{"text":"{{.v}}"}},{"url":"https://a.example/"}]}`, "a < b"))
	if got := server.Delivered()[0].Response.DisplayedText; got != "a &lt; b\nhttps://a.example/" || !strings.Contains(response, "invalid_blocks") {
		t.Errorf("displayed %q, and returned %q", got, response)
	}
}

func TestNativeTemplateMustBeObject(t *testing.T) {
	_, err := template.CompileMessage(template.Spec{Format: message.Native, Content: `["a"]`}, time.UTC)
	if err == nil || !strings.HasPrefix(err.Error(), "content: must be a JSON object") {
		t.Errorf("got %v", err)
	}
}

func FuzzNativeValue(f *testing.F) {
	for _, value := range []string{`","x":"`, `\u003c!here>`, "<!here>", `\`, "\xff@all", "a](b) [", ""} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		body := renderNative(t, `{"a":"{{.v}}","b":{{.v}},"c":{{toJson .v}}}`, value).DecodeNative(nil)
		escaped := renderNative(t, `{"a":"*{{.v}}* [{{.v}}]({{.v}})","msgParam":"{\"a\":\"{{.v}}\"}"}`, value).
			DecodeNative(func(channels.NativeString) channels.Escaper { return markup.DingTalk.EscapeValues })
		if strings.Count(gjson.ParseBytes(escaped["a"]).Str, "](") != 1 || !gjson.Valid(gjson.ParseBytes(escaped["msgParam"]).Str) {
			t.Fatalf("%q gave %s", value, escaped.Encode())
		}
		if len(body) != 3 {
			t.Fatalf("%q gave %s", value, body.Encode())
		}
		for _, member := range body {
			if text := gjson.ParseBytes(member).Str; strings.Contains(text, "<!") || strings.Contains(text, "<@") {
				t.Fatalf("%q gave %s", value, body.Encode())
			}
		}
	})
}
