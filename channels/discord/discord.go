// Package discord sends to a Discord webhook.
package discord

import (
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/httpclient"
	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/channels/robot"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
)

// Type is the channel type "discord".
var Type = robot.NewType(channels.Type{
	Name:   "discord",
	Label:  "Discord webhook",
	Fields: []channels.Field{robot.WebhookField("https://discord.com/api/webhooks/…/…")},
	Rate:   units.Rate{Count: 5, Per: 10 * time.Second}, // satisfies both limits: 5 per 2 s and 30 per minute
	New:    newNotifier,
})

const (
	suppressPreviews   = 1 << 2
	maxAllowedMentions = 100 // IDs per list of allowed_mentions
	// Without waitQuery, Discord responds 204 even if it did not save the message.
	waitQuery = "wait=true"
)

var (
	textLimit     = markup.Limit{Max: 2000, Unit: markup.UTF16} // the stricter interpretation of "characters"
	userIDPattern = regexp.MustCompile(`^\d{1,20}$`)
	userTag       = regexp.MustCompile(`<@!?(\d+)>`)
	roleTag       = regexp.MustCompile(`<@&(\d+)>`)
	atEveryone    = regexp.MustCompile(`@(?:everyone|here)\b`)
)

var errorCodes = httpclient.ErrorCodes{
	"50006":  channels.NewRejection(channels.NativeBody),                     // an empty message
	"50035":  channels.NewRejection(channels.NativeBody | channels.Mentions), // an invalid member, such as an ID in allowed_mentions
	"240000": channels.NewRejection(channels.URLs),                           // blocked by the filter for harmful links
}

func newNotifier(config channels.Config) (*channels.Notifier, error) {
	r := &robot.Robot{
		UserIDPattern: userIDPattern, BuildRequest: buildRequest, BuildNative: buildNative, Classify: classifyResponse,
		SelectEscaper: selectEscaper,
	}
	return r.NewWebhookNotifier(config, "wait")
}

type request struct {
	Content string          `json:"content"`
	Flags   int             `json:"flags"`
	Allowed allowedMentions `json:"allowed_mentions"`
}

type allowedMentions struct {
	Parse []string `json:"parse"`
	Users []string `json:"users,omitempty"`
	Roles []string `json:"roles,omitempty"`
}

func buildRequest(post *robot.Post) httpclient.Request {
	// The dialect escapes mention tags in event values, so the remaining tags come from the template or recipients.
	text := post.Render(markup.Discord, textLimit, post.FormatTags("<@", ">"))
	body := request{text, suppressPreviews, buildAllowedMentions(post, text)}
	return httpclient.Request{Query: waitQuery, Body: channels.EncodeJSON(body)}
}

func buildNative(post *robot.Post, body channels.NativeObject) httpclient.Request {
	body.SetDefault("allowed_mentions", buildAllowedMentions(post, string(body["content"])))
	return httpclient.Request{Query: waitQuery}
}

func buildAllowedMentions(post *robot.Post, text string) allowedMentions {
	allowed := allowedMentions{Parse: []string{}, Users: extractIDs(userTag, text), Roles: extractIDs(roleTag, text)}
	if slices.ContainsFunc(post.Messages, mentionsEveryone) {
		allowed.Parse = []string{"everyone"}
	}
	return allowed
}

func extractIDs(tag *regexp.Regexp, text string) []string {
	var found []string
	for _, match := range tag.FindAllStringSubmatch(text, -1) {
		if len(found) < maxAllowedMentions && !slices.Contains(found, match[1]) {
			found = append(found, match[1])
		}
	}
	return found
}

// mentionsEveryone reports whether the template text, excluding event values, contains @everyone or @here. The rendered
// text cannot be used for this: link targets are not escaped and may contain those words.
func mentionsEveryone(m *channels.Message) bool {
	if m.Format == message.Plain || m.Format == message.JSON || m.Format == message.HTML {
		return false
	}
	offset := 0
	for _, span := range m.Spans {
		if atEveryone.MatchString(m.Text[offset:span.Start]) {
			return true
		}
		offset = span.End
	}
	return atEveryone.MatchString(m.Text[offset:])
}

func classifyResponse(response httpclient.Response) error {
	switch response.Status {
	case http.StatusTooManyRequests:
		return response.NewFailure(channels.Throttled, httpclient.SecondsToDuration(response.Get("retry_after").Float()))
	case http.StatusOK:
		return response.RequireField("id")
	case http.StatusBadRequest:
		return response.Classify("code", "", errorCodes)
	}
	return response.ClassifyStatus()
}

func selectEscaper(s channels.NativeString) channels.Escaper {
	if s.Name == "content" || s.ParentName == "fields" || s.ParentName == "embeds" && (s.Name == "title" || s.Name == "description") {
		return markup.Discord.EscapeValues
	}
	return nil
}
