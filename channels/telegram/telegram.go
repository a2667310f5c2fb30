// Package telegram sends to a chat as a Telegram bot.
package telegram

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/httpclient"
	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/channels/robot"
	"github.com/tidings/tidings/internal/platform/units"
)

// Type is the channel type "telegram".
var Type = robot.NewType(channels.Type{
	Name:  "telegram",
	Label: "Telegram bot",
	Fields: []channels.Field{
		{Name: "token", Kind: channels.String, Required: true, Secret: true, Help: "The bot's token from @BotFather", Example: "123456:ABC…"},
		{Name: "chat_id", Kind: channels.String, Required: true, Help: "The numeric chat ID, or a public channel's @name", Example: "-1001234567890"},
		{Name: "thread_id", Kind: channels.Int, Help: "The topic, in a group that has topics"},
		{Name: "api_url", Kind: channels.URL, Default: "https://api.telegram.org", Help: "The Bot API server"},
	},
	Rate: units.Rate{Count: 20, Per: time.Minute}, // the limit for group chats
	New:  newNotifier,
})

// generalTopicID is the topic that every forum has. Telegram rejects it as a message_thread_id.
const generalTopicID = 1

var (
	textLimit       = markup.Limit{Max: 4096, Unit: markup.UTF16}
	botTokenPattern = regexp.MustCompile(`^\d+:[\w-]+$`)
	chatIDPattern   = regexp.MustCompile(`^(?:-?\d+|@\w+)$`)
	userPattern     = regexp.MustCompile(`^(?:\d{1,16}|[A-Za-z]\w{2,31})$`) // an ID or a username
)

func newNotifier(config channels.Config) (*channels.Notifier, error) {
	token := strings.TrimPrefix(config.String("token"), "bot") // accept the token as copied from an API URL
	if !botTokenPattern.MatchString(token) {
		return nil, channels.FieldErrorf("token", "must have the format <digits>:<key>, as issued by @BotFather")
	}
	base := request{Chat: config.String("chat_id"), Thread: config.Int("thread_id"), ParseMode: "HTML"}
	base.Preview.Disabled = true
	if base.Thread == generalTopicID {
		base.Thread = 0
	}
	if !chatIDPattern.MatchString(base.Chat) {
		return nil, channels.FieldErrorf("chat_id", "must be a number such as -1001234567890, or a name such as @alerts")
	}
	endpoint, err := httpclient.NewEndpointFromConfig(config, "api_url", "/bot"+token+"/sendMessage")
	if err != nil {
		return nil, err
	}
	r := &robot.Robot{
		Endpoint: endpoint, UserIDPattern: userPattern, BuildRequest: base.buildRequest, BuildNative: base.buildNative, Classify: classifyResponse,
		SelectEscaper: selectEscaper,
	}
	return r.NewNotifier(token + " " + strings.ToLower(base.Chat)), nil // the rate limit is per bot and chat
}

type request struct {
	Chat      string `json:"chat_id"`
	Thread    int    `json:"message_thread_id,omitempty"`
	Text      string `json:"text"`
	ParseMode string `json:"parse_mode"`
	Preview   struct {
		Disabled bool `json:"is_disabled"`
	} `json:"link_preview_options"`
}

func (body request) buildRequest(post *robot.Post) httpclient.Request {
	// The limit counts visible text only, so numeric user IDs in the footer are converted to links after rendering.
	footer := post.FormatTags("@", "")
	body.Text = post.Render(markup.Telegram.WithReservedEntities(len(post.Users)), textLimit, footer)
	if text, rest, found := strings.CutLast(body.Text, footer); found {
		body.Text = text + mentionByID.ReplaceAllString(footer, `<a href="tg://user?id=$1">$0</a>`) + rest
	}
	return httpclient.Request{Body: channels.EncodeJSON(body)}
}

func (body request) buildNative(_ *robot.Post, native channels.NativeObject) httpclient.Request {
	native.Set("chat_id", body.Chat)
	if body.Thread != 0 {
		native.Set("message_thread_id", body.Thread)
	}
	return httpclient.Request{}
}

var mentionByID = regexp.MustCompile(`@(\d+)`)

// rejections are phrases in the description of an error, in lower case, and the possible causes.
var rejections = []struct {
	phrase string
	causes channels.Decoration
}{
	{"entities_too_long", channels.Links | channels.Markup | channels.Mentions},
	{"entity_mention_user_invalid", channels.Mentions},
	{"user not found", channels.Mentions | channels.Markup},
	{"url", channels.Links},    // such as "wrong HTTP URL" and "Unsupported URL protocol"
	{"entit", channels.Markup}, // such as "can't parse entities" and ENTITY_BOUNDS_INVALID
	{"button", channels.NativeBody},
	{"keyboard", channels.NativeBody},
	{"too long", channels.NativeBody},
	{"text is empty", channels.NativeBody},
}

func classifyResponse(response httpclient.Response) error {
	if newChatID := response.Get("parameters.migrate_to_chat_id"); newChatID.Exists() {
		return fmt.Errorf("the group was migrated to a new ID; set chat_id to %s: %w", newChatID.Raw, response.NewFailure(channels.Permanent, 0))
	}
	if response.Get("error_code").Int() == http.StatusTooManyRequests {
		return response.NewFailure(channels.Throttled, httpclient.SecondsToDuration(response.Get("parameters.retry_after").Float()))
	}
	description := strings.ToLower(response.Get("description").Str)
	for _, rejection := range rejections {
		if response.Get("error_code").Int() == http.StatusBadRequest && strings.Contains(description, rejection.phrase) {
			return response.NewRejection(rejection.causes)
		}
	}
	return response.Classify("ok", "true", nil)
}

func selectEscaper(s channels.NativeString) channels.Escaper {
	if s.Name != "text" || s.ParentName != "" {
		return nil
	}
	switch strings.ToLower(s.Siblings["parse_mode"].Str) {
	case "html":
		return markup.Telegram.EscapeValues
	case "markdownv2":
		return markup.EscapeTelegramMarkdownV2
	case "markdown":
		return markup.EscapeTelegramMarkdown
	}
	return markup.TelegramText.EscapeValues
}
