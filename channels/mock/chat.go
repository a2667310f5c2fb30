package mock

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/tidings/tidings/internal/platform/units"
)

// Slack mocks an incoming webhook. Like Slack, it allows a short burst and silently truncates long text.
var Slack = &Provider{
	Config: func(baseURL string) map[string]any {
		return map[string]any{"webhook_url": baseURL + "/services/T01/B01/" + robotToken}
	},
	Handle: func(r *Request) Response {
		text := []rune(cmp.Or(r.Get("blocks.0.text.text").Str, r.Get("text").Str))
		switch {
		case !strings.HasSuffix(r.URL.Path, "/"+robotToken):
			return Response{Status: http.StatusForbidden, Body: "invalid_token"}
		case !r.IsJSON():
			return Response{Status: http.StatusBadRequest, Body: "invalid_payload"}
		case r.Get("blocks").Exists() && r.Get("blocks.0.type").Str == "":
			return Response{Status: http.StatusBadRequest, Body: "invalid_blocks"}
		case len(text) == 0:
			return Response{Status: http.StatusBadRequest, Body: "no_text"}
		}
		return Response{Body: "ok", DisplayedText: string(text[:min(len(text), 40_000)])}
	},
	Rate:      units.Rate{Count: 10, Per: 10 * time.Second},
	Throttled: Response{Status: http.StatusTooManyRequests, Header: map[string]string{"Retry-After": "1"}, Body: "rate_limited"},
	Rejected:  Response{Status: http.StatusGone, Body: "channel_is_archived"},
}

// Telegram mocks the Bot API, with one bot in one group.
var Telegram = &Provider{
	Config: func(baseURL string) map[string]any {
		return map[string]any{"api_url": baseURL, "token": "123456:" + robotToken, "chat_id": "-100200300"}
	},
	Handle: func(r *Request) Response {
		displayed, err := ParseTelegramHTML(r.Get("text").String())
		switch {
		case r.URL.Path != "/bot123456:"+robotToken+"/sendMessage":
			return newTelegramError(http.StatusUnauthorized, "Unauthorized")
		case !r.IsJSON() || r.Get("chat_id").String() != "-100200300":
			return newTelegramError(http.StatusBadRequest, "Bad Request: chat not found")
		case err != nil || r.Get("parse_mode").String() != "HTML":
			return newTelegramError(http.StatusBadRequest, fmt.Sprint("Bad Request: can't parse entities: ", err))
		case strings.TrimSpace(displayed) == "":
			return newTelegramError(http.StatusBadRequest, "Bad Request: message text is empty")
		case r.Get("message_thread_id").Int() == 1:
			return newTelegramError(http.StatusBadRequest, "Bad Request: message thread not found")
		case len(strings.Join(telegramLinkTarget.FindAllString(r.Get("text").Str, -1), "")) > 9500:
			return newTelegramError(http.StatusBadRequest, "Bad Request: ENTITIES_TOO_LONG")
		case countUTF16Units(displayed) > 4096:
			return newTelegramError(http.StatusBadRequest, "Bad Request: message is too long")
		}
		return Response{Body: `{"ok":true,"result":{"message_id":1}}`, DisplayedText: displayed}
	},
	Rate: units.Rate{Count: 20, Per: time.Minute},
	Throttled: Response{
		Status: http.StatusTooManyRequests,
		Body:   `{"ok":false,"error_code":429,"description":"Too Many Requests: retry after 14","parameters":{"retry_after":14}}`,
	},
	Rejected: newTelegramError(http.StatusForbidden, "Forbidden: bot was kicked from the group chat"),
}

func newTelegramError(status int, text string) Response {
	return Response{Status: status, Body: fmt.Sprintf(`{"ok":false,"error_code":%d,"description":%q}`, status, text)}
}

var telegramLinkTarget = regexp.MustCompile(`href="[^"]*"`)

var telegramTags = []string{"b", "i", "u", "s", "a", "code", "pre", "blockquote", "tg-spoiler"}

// ParseTelegramHTML returns the visible text of a message in HTML parse mode. Like Telegram, it rejects unknown and
// unbalanced tags, and an unescaped "<" or "&".
func ParseTelegramHTML(html string) (string, error) {
	var displayed strings.Builder
	for decoder := xml.NewDecoder(strings.NewReader(html)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return displayed.String(), nil
		} else if err != nil {
			return "", err
		}
		switch t := token.(type) {
		case xml.CharData:
			displayed.Write(t)
		case xml.StartElement:
			if !slices.Contains(telegramTags, t.Name.Local) {
				return "", fmt.Errorf("unsupported start tag %q", t.Name.Local)
			}
		}
	}
}

// Discord mocks a channel webhook.
var Discord = &Provider{
	Config: func(baseURL string) map[string]any {
		return map[string]any{"webhook_url": baseURL + "/api/webhooks/1234567890/" + robotToken}
	},
	Handle: func(r *Request) Response {
		displayed := r.Get("content").String() + r.Get("embeds.0.description").String()
		switch {
		case !strings.HasSuffix(r.URL.Path, "/"+robotToken):
			return newDiscordError(http.StatusUnauthorized, 50027, "Invalid Webhook Token")
		case r.URL.Query().Get("wait") != "true": // Discord would not report a lost message, so the mock drops it
			return Response{Status: http.StatusNoContent}
		case !r.IsJSON() || countUTF16Units(displayed) > 2000:
			return newDiscordError(http.StatusBadRequest, 50035, "Invalid Form Body")
		case strings.TrimSpace(displayed) == "":
			return newDiscordError(http.StatusBadRequest, 50006, "Cannot send an empty message")
		}
		return Response{Body: `{"id":"1100000000000000001","type":0}`, DisplayedText: displayed}
	},
	Rate:      units.Rate{Count: 30, Per: time.Minute},
	Throttled: Response{Status: http.StatusTooManyRequests, Body: `{"message":"You are being rate limited.","retry_after":1.25,"global":false}`},
	Rejected:  newDiscordError(http.StatusNotFound, 10015, "Unknown Webhook"),
}

func newDiscordError(status, code int, text string) Response {
	return Response{Status: status, Body: fmt.Sprintf(`{"message":%q,"code":%d}`, text, code)}
}

func countUTF16Units(text string) int { return len(utf16.Encode([]rune(text))) }
