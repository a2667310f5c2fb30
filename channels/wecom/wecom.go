// Package wecom sends to a WeCom group robot, or to a user from an application.
package wecom

import (
	"regexp"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/httpclient"
	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/channels/robot"
	"github.com/tidings/tidings/internal/platform/units"
)

// Type is the channel type "wecom".
var Type = robot.NewType(channels.Type{
	Name:  "wecom",
	Label: "WeCom robot",
	Fields: append([]channels.Field{
		robot.WebhookField("https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key=…"),
	}, robot.MentionFields...),
	Rate: units.Rate{Count: 20, Per: time.Minute},
	New:  newNotifier,
})

const userIDSyntax = `\w[\w.@-]{0,63}`

var (
	textLimit     = markup.Limit{Max: 2048, Unit: markup.Bytes}
	markdownLimit = markup.Limit{Max: 4096, Unit: markup.Bytes}
	userIDPattern = regexp.MustCompile("^" + userIDSyntax + "$")
)

var errorCodes = httpclient.ErrorCodes{
	"45009": {Class: channels.Throttled, Wait: time.Minute},
	"45033": {Class: channels.Throttled, Wait: 5 * time.Second}, // too many concurrent requests
	"-1":    {Class: channels.Temporary},
	"40008": channels.NewRejection(channels.NativeBody), // an unknown msgtype
	"40058": channels.NewRejection(channels.NativeBody), // an invalid or oversized parameter
	"40063": channels.NewRejection(channels.NativeBody), // a missing parameter
	"44004": channels.NewRejection(channels.NativeBody), // empty content
	"45002": channels.NewRejection(channels.NativeBody), // oversized content
}

func newNotifier(config channels.Config) (*channels.Notifier, error) {
	r := &robot.Robot{
		SelectEscaper: selectEscaper,
		TokenParam:    "key", UserIDPattern: userIDPattern, SupportsPhones: true, BuildRequest: buildRequest,
		Classify: classifyResponse,
	}
	return r.NewWebhookNotifier(config)
}

func classifyResponse(response httpclient.Response) error {
	return response.Classify("errcode", "0", errorCodes)
}

type request struct {
	Type     string  `json:"msgtype"`
	Text     content `json:"text,omitzero"`
	Markdown content `json:"markdown,omitzero"`
}

type content struct {
	Content string   `json:"content"`
	Users   []string `json:"mentioned_list,omitempty"`
	Phones  []string `json:"mentioned_mobile_list,omitempty"`
}

// buildRequest uses a text message for plain text that fits textLimit, and for mentions of phone numbers or everyone.
// Only text messages support those mentions, and a second message for them would halve the rate limit.
func buildRequest(post *robot.Post) httpclient.Request {
	needsText := post.Everyone || len(post.Phones) > 0
	if needsText || post.IsPlain() {
		text := content{post.Render(markup.WeComText, textLimit, ""), post.Users, post.Phones}
		if post.Everyone {
			text.Users = append(text.Users, "@all")
		}
		if needsText || !post.Truncated {
			return httpclient.Request{Body: channels.EncodeJSON(request{Type: "text", Text: text})}
		}
	}
	markdown := content{Content: post.Render(markup.WeCom, markdownLimit, post.FormatTags("<@", ">"))}
	return httpclient.Request{Body: channels.EncodeJSON(request{Type: "markdown", Markdown: markdown})}
}

func selectEscaper(s channels.NativeString) channels.Escaper {
	switch s.ParentName + "." + s.Name {
	case "markdown.content", "markdown_v2.content":
		return markup.WeCom.EscapeValues
	case "text.content", "textcard.description": // an application's text may have HTML links
		return markup.WeComAppText.EscapeValues
	}
	return nil
}
