// Package feishu sends cards to a Feishu or Lark custom bot, or to a user from an application.
package feishu

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/httpclient"
	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/channels/robot"
	"github.com/tidings/tidings/internal/platform/units"
)

// Type is the channel type "feishu".
var Type = robot.NewType(channels.Type{
	Name:  "feishu",
	Label: "Feishu or Lark bot",
	Fields: []channels.Field{
		robot.WebhookField("https://open.feishu.cn/open-apis/bot/v2/hook/…"),
		{Name: "secret", Kind: channels.String, Secret: true, Help: "The signing secret, if the bot checks signatures"},
	},
	Rate: units.Rate{Count: 5, Per: 3 * time.Second}, // satisfies both limits: 5 per second and 100 per minute
	New:  newNotifier,
})

const maxRequestBytes = 20_000

const userIDSyntax = `[\w-]{1,64}`

var userIDPattern = regexp.MustCompile("^" + userIDSyntax + "$")

var errorCodes = httpclient.ErrorCodes{
	"11232":    {Class: channels.Throttled},
	"11233":    {Class: channels.Throttled},
	"11247":    {Class: channels.Throttled},
	"230020":   {Class: channels.Throttled, Wait: time.Second}, // 5 per second to one user
	"99991400": {Class: channels.Throttled},
	"230049":   {Class: channels.Temporary},                // a request with the same uuid is in progress
	"9499":     channels.NewRejection(channels.NativeBody), // a malformed or oversized request
	"19002":    channels.NewRejection(channels.NativeBody), // a missing parameter
	"230001":   channels.NewRejection(channels.Markup),     // an invalid parameter, such as a link target
	"230025":   channels.NewRejection(channels.Markup),     // too long; a text message has a higher limit than a card
	"230054":   channels.NewRejection(channels.Markup),     // the chat does not support cards
}

func newNotifier(config channels.Config) (*channels.Notifier, error) {
	b := bot{secret: config.String("secret")}
	r := &robot.Robot{
		UserIDPattern: userIDPattern, BuildRequest: b.buildRequest, BuildNative: b.buildNative, Classify: classifyResponse,
		SelectEscaper: selectEscaper,
	}
	return r.NewWebhookNotifier(config)
}

type bot struct{ secret string }

type request struct {
	Timestamp string      `json:"timestamp,omitempty"`
	Sign      string      `json:"sign,omitempty"`
	Type      string      `json:"msg_type"`
	Card      card        `json:"card,omitzero"`
	Content   textContent `json:"content,omitzero"`
}

type textContent struct {
	Text string `json:"text"`
}

type card struct {
	Schema string `json:"schema"`
	Body   struct {
		Elements [1]element `json:"elements"`
	} `json:"body"`
}

type element struct {
	Tag     string `json:"tag"`
	Content string `json:"content"`
}

func newCard(markdown string) card {
	c := card{Schema: "2.0"}
	c.Body.Elements[0] = element{"markdown", markdown}
	return c
}

// needsTextMessage reports whether Feishu has rejected the card of post.
func needsTextMessage(post *robot.Post) bool { return post.Messages[0].Omitted.Has(channels.Markup) }

func (b bot) buildRequest(post *robot.Post) httpclient.Request {
	body := &request{Type: "interactive", Card: newCard("")}
	if b.secret != "" {
		body.Timestamp, body.Sign = computeSignature(b.secret, time.Now())
	}
	limit := robot.RemainingLimit(maxRequestBytes, body)
	if needsTextMessage(post) {
		body.Type, body.Card = "text", card{}
		body.Content.Text = post.Render(markup.FeishuText, limit, post.FormatTags(`<at user_id="`, `"></at>`))
	} else {
		body.Card = newCard(post.Render(markup.Feishu, limit, post.FormatTags("<at id=", "></at>")))
	}
	return httpclient.Request{Body: channels.EncodeJSON(body)}
}

func (b bot) buildNative(_ *robot.Post, body channels.NativeObject) httpclient.Request {
	if b.secret != "" {
		timestamp, sign := computeSignature(b.secret, time.Now())
		body.Set("timestamp", timestamp)
		body.Set("sign", sign)
	}
	return httpclient.Request{}
}

// computeSignature returns the HMAC of an empty message, keyed with the timestamp in seconds and the secret.
func computeSignature(secret string, now time.Time) (timestamp, sign string) {
	timestamp = strconv.FormatInt(now.Unix(), 10)
	return timestamp, base64.StdEncoding.EncodeToString(hmac.New(sha256.New, []byte(timestamp+"\n"+secret)).Sum(nil))
}

func classifyResponse(response httpclient.Response) error {
	code, description := response.Get("code").Int(), strings.ToLower(response.Get("msg").Str)
	isContentError := code == 11246 || code == 230099 // of a bot, and of an application
	switch {
	case code == 9499 && strings.Contains(description, "too many"): // otherwise the request is malformed
		return response.NewFailure(channels.Throttled, 0)
	case isContentError && strings.Contains(description, "internal error"):
		return response.NewFailure(channels.Temporary, 0)
	case isContentError && strings.Contains(description, "100290"): // an unknown user
		return response.NewRejection(channels.NamedMentions | channels.Mentions)
	case isContentError:
		return response.NewRejection(channels.Markup | channels.Mentions)
	}
	return response.Classify("code", "0", errorCodes)
}

func selectEscaper(s channels.NativeString) channels.Escaper {
	switch tag := s.Siblings["tag"].Str; {
	case (tag == "markdown" || tag == "lark_md" || tag == "md") && (s.Name == "content" || s.Name == "text"):
		return markup.Feishu.EscapeValues
	case tag == "" && s.Name == "text", s.ParentName == "template_variable":
		return markup.FeishuText.EscapeValues
	}
	return nil
}
