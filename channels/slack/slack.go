// Package slack sends to a Slack incoming webhook.
package slack

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/httpclient"
	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/channels/robot"
	"github.com/tidings/tidings/internal/platform/units"
)

// Type is the channel type "slack".
var Type = robot.NewType(channels.Type{
	Name:   "slack",
	Label:  "Slack webhook",
	Fields: []channels.Field{robot.WebhookField("https://hooks.slack.com/services/T…/B…/…")},
	Rate:   units.Rate{Count: 1, Per: time.Second},
	New:    newNotifier,
})

var (
	textLimit       = markup.Limit{Max: 40_000, Unit: markup.Characters}
	memberIDPattern = regexp.MustCompile(`^[UW][A-Z0-9]{2,20}$`)
)

func newNotifier(config channels.Config) (*channels.Notifier, error) {
	r := &robot.Robot{
		UserIDPattern: memberIDPattern, BuildRequest: buildRequest, Classify: classifyResponse,
		SelectEscaper: selectEscaper,
	}
	return r.NewWebhookNotifier(config)
}

type request struct {
	Text        string `json:"text"`
	UnfurlLinks bool   `json:"unfurl_links"` // off, so that a URL in event data cannot add a large preview
	UnfurlMedia bool   `json:"unfurl_media"`
}

func buildRequest(post *robot.Post) httpclient.Request {
	return httpclient.Request{Body: channels.EncodeJSON(request{Text: post.Render(markup.Slack, textLimit, post.FormatTags("<@", ">"))})}
}

// bodyErrors are the errors for a body that only a native template can produce.
var bodyErrors = []string{"invalid_blocks", "invalid_blocks_format", "invalid_attachments", "too_many_attachments", "invalid_payload", "no_text"}

// classifyResponse also accepts the JSON responses of Slack workflows and of compatible servers, such as Rocket.Chat.
func classifyResponse(response httpclient.Response) error {
	body := strings.TrimSpace(response.Body)
	switch {
	case slices.Contains(bodyErrors, body):
		return response.NewRejection(channels.NativeBody)
	case !response.OK(), body == "ok", response.Status == http.StatusNoContent, response.Get("success").Bool():
		return response.ClassifyStatus()
	case response.Get("error").Str == "ratelimited":
		return response.NewFailure(channels.Throttled, 0)
	}
	return response.Classify("ok", "true", nil)
}

func selectEscaper(s channels.NativeString) channels.Escaper {
	switch elementType := s.Siblings["type"].Str; {
	case elementType == "markdown" && s.Name == "text":
		return markup.CommonMarkdown.EscapeValues
	case elementType == "mrkdwn" && s.Name == "text", elementType == "" && slices.Contains([]string{"text", "pretext", "value"}, s.Name):
		return markup.Slack.EscapeValues
	case elementType == "" && slices.Contains([]string{"title", "footer", "fallback"}, s.Name): // of an attachment
		return markup.SlackText.EscapeValues
	}
	return nil
}
