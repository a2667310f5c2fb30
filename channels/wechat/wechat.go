// Package wechat sends template messages to the followers of a WeChat Official Account.
package wechat

import (
	"context"
	"strings"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/accesstoken"
	"github.com/tidings/tidings/channels/httpclient"
	"github.com/tidings/tidings/internal/platform/text"
	"github.com/tidings/tidings/internal/platform/units"
)

// Type is the wechat channel.
var Type = &channels.Type{
	Name:  "wechat",
	Label: "WeChat Official Account",
	Fields: channels.AddConnectionFields([]channels.Field{
		{Name: "appid", Kind: channels.String, Required: true, Help: "The account's AppID", Example: "wx0123456789abcdef"},
		{Name: "secret", Kind: channels.String, Required: true, Secret: true, Help: "The account's AppSecret"},
		{Name: "template_id", Kind: channels.String, Required: true, Help: "The approved template; a message's params fill its fields"},
		{Name: "to", Kind: channels.List, Help: "Followers' OpenIDs, used if the rule has none"},
		{Name: "api_url", Kind: channels.URL, Default: "https://api.weixin.qq.com", Help: "The API base URL"},
	}),
	Concurrency:   16,
	RecipientMode: channels.Addressed,
	Address:       channels.NewPatternValidator(`[\w-]{1,128}`, "an OpenID"),
	New:           newNotifier,
}

// officialAccountAPI uses stable_token, which returns the same token to every caller. Channels and processes that share
// an account therefore do not revoke each other's token.
var officialAccountAPI = &accesstoken.API{
	TokenPath: "/cgi-bin/stable_token", MessagePath: "/cgi-bin/message/template/send",
	TokenField: "access_token", LifetimeField: "expires_in", Authorize: accesstoken.AddQueryToken,
	CodeField: "errcode", InvalidTokenCodes: []string{"40001", "40014", "42001"}, Classify: classifyResponse,
}

type sender struct {
	client     *accesstoken.Client
	templateID string
}

func newNotifier(config channels.Config) (*channels.Notifier, error) {
	credentials := map[string]string{"grant_type": "client_credential", "appid": config.String("appid"), "secret": config.String("secret")}
	client, err := officialAccountAPI.NewClient(config, httpclient.Request{Body: channels.EncodeJSON(credentials)})
	if err != nil {
		return nil, err
	}
	s := &sender{client, config.String("template_id")}
	return &channels.Notifier{Sender: s, Preview: renderPreview, Credential: config.String("appid"), Recipients: config.List("to")}, nil
}

type request struct {
	ToUser      string           `json:"touser"`
	TemplateID  string           `json:"template_id"`
	URL         string           `json:"url,omitempty"`
	ClientMsgID string           `json:"client_msg_id"`
	Data        map[string]field `json:"data"`
}

type field struct {
	Value string `json:"value"`
}

func (s *sender) Send(ctx context.Context, m *channels.Message) (string, error) {
	r := request{ToUser: m.To[0], TemplateID: s.templateID, URL: m.Link, ClientMsgID: m.IdempotencyID(), Data: buildFields(m)}
	response, err := s.client.Do(ctx, httpclient.Request{Body: channels.EncodeJSON(r)})
	if err != nil {
		return "", err
	}
	return response.Body, classifyResponse(response)
}

func classifyResponse(response httpclient.Response) error {
	return response.Classify("errcode", "0", buildErrorCodes(time.Now()))
}

func buildFields(m *channels.Message) map[string]field {
	fields := make(map[string]field, len(m.Params))
	for key, value := range m.Params {
		fields[key] = field{truncateField(key, value)}
	}
	return fields
}

func renderPreview(m *channels.Message) string { return string(channels.EncodeJSON(buildFields(m))) }

// truncateField applies the length limit of the field type in the prefix of key. Numbers, amounts and times are not
// truncated: a rejected request is better than a wrong value.
func truncateField(key, value string) string {
	value = text.SanitizeLine(value)
	switch strings.TrimRight(key, "0123456789") {
	case "thing", "keyword":
		return text.TruncateRunes(value, 20)
	case "character_string":
		return strings.Replace(text.TruncateBytes(value, 32), "…", "...", 1) // this field type accepts only ASCII
	}
	return value
}

func buildErrorCodes(now time.Time) httpclient.ErrorCodes {
	const chinaOffset = 8 * time.Hour
	china := now.Add(chinaOffset)
	return httpclient.ErrorCodes{
		"-1":    {Class: channels.Temporary},
		"40039": channels.NewRejection(channels.URLs), // the link is too long
		"45011": {Class: channels.Throttled, Wait: time.Minute},
		"45009": {Class: channels.Throttled, Wait: china.Truncate(units.Day).Add(units.Day).Sub(china)}, // daily quota exceeded
	}
}
