// Package ntfy publishes push notifications to a topic of an ntfy server.
package ntfy

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/httpclient"
	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/internal/platform/units"
)

// Type is the ntfy channel.
var Type = &channels.Type{
	Name:  "ntfy",
	Label: "ntfy",
	Fields: channels.AddConnectionFields([]channels.Field{
		{Name: "server", Kind: channels.URL, Default: "https://ntfy.sh", Help: "The ntfy server"},
		{Name: "topic", Kind: channels.String, Required: true, Help: "The topic that phones subscribe to", Example: "ops-alerts"},
		{Name: "token", Kind: channels.String, Secret: true, Help: "An access token, if the topic needs one"},
		{Name: "priority", Kind: channels.String, Help: "1 to 5, or min, low, default, high or urgent"},
	}),
	Rate:           units.Rate{Count: 60, Per: 5 * time.Minute}, // a burst of 60, then one every 5 s
	HasTokenBucket: true,
	Concurrency:    8,
	New:            newNotifier,
}

// A message of 4,096 bytes would become an attachment, and a request is limited to 8,192 bytes.
const (
	maxTextBytes = 4095
	maxLinkBytes = 3500
)

var (
	textLimit     = markup.Limit{Max: maxTextBytes, Unit: markup.JSONBytes}
	validateTopic = channels.NewPatternValidator(`[\w-]{1,64}`, "1 to 64 letters, digits, - and _")
	priorities    = []string{"min", "low", "default", "high", "urgent"}
	errorCodes    = httpclient.ErrorCodes{
		"42908": {Class: channels.Throttled, Wait: time.Hour},       // daily quota exceeded
		"42901": {Class: channels.Throttled, Wait: 5 * time.Second}, // the token bucket is empty
		"42909": {Class: channels.Temporary, Wait: time.Minute},     // too many authentication failures, from any client at this IP address
		"40014": channels.NewRejection(channels.NativeBody),         // too long, and attachments are disabled
		"40018": channels.NewRejection(channels.NativeBody),         // invalid actions
		"40024": channels.NewRejection(channels.NativeBody),         // a member of the wrong type
		"41303": channels.NewRejection(channels.NativeBody),         // the body is too large
	}
)

type request struct {
	Topic    string `json:"topic"`
	Title    string `json:"title,omitempty"`
	Message  string `json:"message"`
	Click    string `json:"click,omitempty"`
	Priority int    `json:"priority,omitempty"`
}

type sender struct {
	endpoint *httpclient.Endpoint
	header   []httpclient.Header
	options  request
}

func newNotifier(config channels.Config) (*channels.Notifier, error) {
	endpoint, err := httpclient.NewEndpointFromConfig(config, "server", "/")
	if err != nil {
		return nil, err
	}
	s := &sender{endpoint: endpoint}
	if s.options.Topic, err = validateTopic(config.String("topic")); err != nil {
		return nil, channels.FieldErrorf("topic", "%w", err)
	}
	if text := strings.ToLower(config.String("priority")); text != "" {
		if s.options.Priority, err = strconv.Atoi(text); err != nil {
			s.options.Priority = slices.Index(priorities, strings.Replace(text, "max", "urgent", 1)) + 1
		}
		if s.options.Priority < 1 || s.options.Priority > len(priorities) {
			return nil, channels.FieldErrorf("priority", "must be 1 to 5, or one of %s", strings.Join(priorities, ", "))
		}
	}
	if token := config.String("token"); token != "" {
		s.header = []httpclient.Header{{Name: "Authorization", Value: "Bearer " + token}}
	}
	return &channels.Notifier{
		Sender:  s,
		Preview: renderPreview,
		// The server's rate limit is per account, or per client IP address without a token, across all topics.
		Credential: endpoint.Host() + " " + config.String("token"),
	}, nil
}

func renderPreview(m *channels.Message) string {
	if m.HasNativeMember("message") {
		return string(m.DecodeNative(selectEscaper).Encode())
	}
	return m.RenderNotification(textLimit).String()
}

func (s *sender) buildBody(m *channels.Message) (body []byte, isTruncated bool) {
	r := s.options
	if m.HasNativeMember("message") {
		native := m.DecodeNative(selectEscaper)
		native.Set("topic", r.Topic)
		if r.Priority != 0 {
			native.SetDefault("priority", r.Priority)
		}
		return native.Encode(), false
	}
	notification := m.RenderNotification(textLimit)
	r.Title, r.Message = notification.Title, notification.Body
	if markup.JSONBytes.Len(m.Link) <= maxLinkBytes {
		r.Click = m.Link
	}
	return channels.EncodeJSON(r), notification.Truncated
}

func (s *sender) Send(ctx context.Context, m *channels.Message) (string, error) {
	body, isTruncated := s.buildBody(m)
	response, err := s.endpoint.Do(ctx, httpclient.Request{Header: s.header, Body: body})
	if err != nil {
		return "", err
	}
	if response.IsRouteMissing("code") {
		return response.Body, response.NewFailure(channels.Temporary, 0)
	}
	return channels.AddTruncationNote(response.Body, isTruncated), response.ClassifyCreated("id", "code", errorCodes)
}

func selectEscaper(s channels.NativeString) channels.Escaper {
	if s.Name == "message" && s.Siblings["markdown"].Bool() {
		return markup.CommonMarkdown.EscapeValues
	}
	return nil
}
