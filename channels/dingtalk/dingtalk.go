// Package dingtalk sends to a DingTalk custom robot, or to a user from an application.
package dingtalk

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/httpclient"
	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/channels/robot"
	"github.com/tidings/tidings/internal/platform/text"
	"github.com/tidings/tidings/internal/platform/units"
)

// Type is the channel type "dingtalk".
var Type = robot.NewType(channels.Type{
	Name:  "dingtalk",
	Label: "DingTalk robot",
	Fields: append([]channels.Field{
		robot.WebhookField("https://oapi.dingtalk.com/robot/send?access_token=…"),
		{Name: "secret", Kind: channels.String, Secret: true, Help: "The signing secret, if the robot checks signatures", Example: "SEC…"},
		{Name: "keyword", Kind: channels.String, Help: "A keyword that the robot requires; appended to messages that do not contain it"},
	}, robot.MentionFields...),
	Rate: units.Rate{Count: 20, Per: time.Minute},
	New:  newNotifier,
})

const (
	maxRequestBytes = 20_000
	maxTitleRunes   = 64 // the title appears only in the chat list preview
	maxKeywordRunes = 100
)

const userIDSyntax = `[\w$][\w$:+=/.-]{0,63}`

var userIDPattern = regexp.MustCompile("^" + userIDSyntax + "$")

var errorCodes = httpclient.ErrorCodes{
	"410100": {Class: channels.Throttled, Wait: 10 * time.Minute}, // DingTalk blocks the robot for 10 minutes
	"130101": {Class: channels.Throttled, Wait: 10 * time.Minute},
	"660026": {Class: channels.Throttled, Wait: time.Minute},
	"90018":  {Class: channels.Throttled, Wait: time.Second},
	"-1":     {Class: channels.Temporary},
	"430101": channels.NewRejection(channels.URLs),       // an unsafe link
	"430103": channels.NewRejection(channels.Links),      // an unsuitable image
	"40035":  channels.NewRejection(channels.NativeBody), // a missing parameter
	"400105": channels.NewRejection(channels.NativeBody), // an unknown msgtype
	"400402": channels.NewRejection(channels.NativeBody), // a missing title or text
	"460101": channels.NewRejection(channels.NativeBody), // too long
	"101002": channels.NewRejection(channels.NativeBody),
}

func newNotifier(config channels.Config) (*channels.Notifier, error) {
	s := settings{secret: config.String("secret"), keyword: config.String("keyword")}
	if utf8.RuneCountInString(s.keyword) > maxKeywordRunes {
		return nil, channels.FieldErrorf("keyword", "is longer than %d characters", maxKeywordRunes)
	}
	var reservedParams []string
	if s.secret != "" { // a URL copied from a signing example already has these parameters
		reservedParams = []string{"timestamp", "sign"}
	}
	r := &robot.Robot{
		SelectEscaper: selectEscaper,
		TokenParam:    "access_token", UserIDPattern: userIDPattern, SupportsPhones: true, BuildRequest: s.buildRequest, BuildNative: s.buildNative,
		Classify: func(response httpclient.Response) error { return response.Classify("errcode", "0", errorCodes) },
	}
	return r.NewWebhookNotifier(config, reservedParams...)
}

type settings struct{ secret, keyword string }

type request struct {
	Type     string    `json:"msgtype"`
	Text     *textBody `json:"text,omitempty"`
	Markdown *markdown `json:"markdown,omitempty"`
	At       mentions  `json:"at"`
	UUID     string    `json:"msgUuid"`
}

type textBody struct {
	Content string `json:"content"`
}

type markdown struct {
	Title string `json:"title"`
	Text  string `json:"text"`
}

type mentions struct {
	Mobiles []string `json:"atMobiles,omitempty"`
	UserIDs []string `json:"atUserIds,omitempty"`
	All     bool     `json:"isAtAll"`
}

func (s settings) buildRequest(post *robot.Post) httpclient.Request {
	body := &request{At: mentions{post.Phones, post.Users, post.Everyone}, UUID: buildMessageUUID(post)}
	var dialect *markup.Dialect
	var content *string
	if post.IsPlain() {
		body.Type, body.Text = "text", &textBody{}
		dialect, content = markup.DingTalkText, &body.Text.Content
	} else {
		body.Type, body.Markdown = "markdown", &markdown{Title: buildTitle(post)}
		dialect, content = markup.DingTalk, &body.Markdown.Text
	}

	// DingTalk notifies a user only if both the "at" field and the text mention them.
	var footer []string
	for _, name := range slices.Concat(post.Phones, post.Users) {
		footer = append(footer, "@"+name)
	}
	limit := robot.RemainingLimit(maxRequestBytes, body)
	*content = post.Render(dialect, limit, strings.Join(footer, " "))
	if !strings.Contains(*content, s.keyword) {
		*content = post.Render(dialect, limit, strings.Join(append(footer, s.keyword), " "))
	}
	return httpclient.Request{Query: buildSignatureQuery(s.secret, time.Now()), Body: channels.EncodeJSON(body)}
}

func (s settings) buildNative(post *robot.Post, body channels.NativeObject) httpclient.Request {
	body.SetDefault("msgUuid", buildMessageUUID(post))
	return httpclient.Request{Query: buildSignatureQuery(s.secret, time.Now())}
}

// buildTitle returns markdown.title, which DingTalk requires but does not display in the message.
func buildTitle(post *robot.Post) string {
	first := post.Messages[0]
	title := first.Title
	if title == "" {
		title = cmp.Or(markup.ExtractHeadline(first.Content), "Tidings")
	}
	title = text.TruncateRunes(title, maxTitleRunes)
	if mergedCount := len(post.Messages) - 1; mergedCount > 0 {
		return fmt.Sprintf("%s (+%d)", title, mergedCount)
	}
	return title
}

// buildMessageUUID returns the key by which DingTalk deduplicates retries. A resend, or a retry with a different set of
// merged messages, gets a different key.
func buildMessageUUID(post *robot.Post) string {
	if first := post.Messages[0]; len(post.Messages) == 1 && first.ResendCount == 0 {
		return first.IdempotencyID()
	}
	hash := sha256.New()
	for _, m := range post.Messages {
		fmt.Fprintln(hash, m.IdempotencyID())
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// buildSignatureQuery returns the timestamp and sign query parameters, or "" if secret is empty.
func buildSignatureQuery(secret string, now time.Time) string {
	if secret == "" {
		return ""
	}
	timestamp := strconv.FormatInt(now.UnixMilli(), 10)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(timestamp + "\n" + secret))
	return "timestamp=" + timestamp + "&sign=" + url.QueryEscape(base64.StdEncoding.EncodeToString(mac.Sum(nil)))
}

func selectEscaper(s channels.NativeString) channels.Escaper {
	switch {
	case s.Name == "text" && s.ParentName != "link" && (s.ParentName != "msgParam" || s.Body.Get("msgKey").Str != "sampleLink"), s.Name == "markdown":
		return markup.DingTalk.EscapeValues
	case s.Name == "content":
		return markup.DingTalkText.EscapeValues
	}
	return nil
}
