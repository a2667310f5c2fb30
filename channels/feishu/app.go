package feishu

import (
	"strings"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/accesstoken"
	"github.com/tidings/tidings/channels/httpclient"
	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/channels/robot"
	"github.com/tidings/tidings/internal/message"
)

// AppType is the channel type "feishu_app", which sends direct messages from a custom application's bot.
var AppType = &channels.Type{
	Name:  "feishu_app",
	Label: "Feishu or Lark direct message",
	Fields: channels.AddConnectionFields([]channels.Field{
		{Name: "app_id", Kind: channels.String, Required: true, Help: "The application's App ID", Example: "cli_0123456789abcdef"},
		{Name: "app_secret", Kind: channels.String, Required: true, Secret: true, Help: "The application's App Secret"},
		{Name: "to", Kind: channels.List, Help: "Open IDs, union IDs, user IDs or mail addresses, used if the rule has none", Example: "ou_0123456789abcdef"},
		{Name: "api_url", Kind: channels.URL, Default: "https://open.feishu.cn", Help: "The API base URL; for Lark, https://open.larksuite.com"},
	}),
	Concurrency:   4,
	RecipientMode: channels.Addressed,
	Address:       channels.NewPatternValidator(userIDSyntax+`|[\w.+-]{1,64}@[\w.-]{1,190}`, "a Feishu open ID, union ID, user ID or mail address"),
	New:           newAppNotifier,
}

var appAPI = &accesstoken.API{
	TokenPath: "/open-apis/auth/v3/tenant_access_token/internal", MessagePath: "/open-apis/im/v1/messages",
	TokenField: "tenant_access_token", LifetimeField: "expire",
	Authorize: func(request *httpclient.Request, token string) {
		request.Header = []httpclient.Header{{Name: "Authorization", Value: "Bearer " + token}}
	},
	CodeField: "code", InvalidTokenCodes: []string{"99991663", "99991664", "99991671"}, Classify: classifyResponse,
}

// appTextLimit keeps a request below 30 KB, although its content is JSON-encoded twice.
var appTextLimit = markup.Limit{Max: 14_000, Unit: markup.JSONBytes}

func newAppNotifier(config channels.Config) (*channels.Notifier, error) {
	credentials := map[string]string{"app_id": config.String("app_id"), "app_secret": config.String("app_secret")}
	client, err := appAPI.NewClient(config, httpclient.Request{Body: channels.EncodeJSON(credentials)})
	if err != nil {
		return nil, err
	}
	r := &robot.Robot{
		Endpoint: client, BuildRequest: buildAppRequest, BuildNative: completeAppRequest, Classify: classifyResponse,
		SelectEscaper: selectEscaper,
	}
	return r.NewDirectNotifier(config.String("app_id"), config.List("to")), nil
}

func buildAppRequest(post *robot.Post) httpclient.Request {
	body := channels.NativeObject{}
	if needsTextMessage(post) {
		body.Set("msg_type", "text")
		body.Set("content", textContent{post.Render(markup.FeishuText, appTextLimit, "")})
	} else {
		body.Set("msg_type", "interactive")
		body.Set("content", newCard(post.Render(markup.Feishu, appTextLimit, "")))
	}
	request := completeAppRequest(post, body)
	request.Body = body.Encode()
	return request
}

// completeAppRequest addresses body. It also accepts the member card, so that one native template serves both types.
func completeAppRequest(post *robot.Post, body channels.NativeObject) httpclient.Request {
	if body["card"] != nil {
		body.Set("content", body["card"])
		body.Delete("card")
	}
	body.Stringify("content")
	body.Set("receive_id", post.Recipient)
	body.Set("uuid", message.Hash(post.Messages[0].IdempotencyID())) // at most 50 characters
	return httpclient.Request{Query: "receive_id_type=" + detectIDType(post.Recipient)}
}

// detectIDType returns the receive_id_type of a recipient.
func detectIDType(recipient string) string {
	switch {
	case strings.Contains(recipient, "@"):
		return "email"
	case strings.HasPrefix(recipient, "ou_"):
		return "open_id"
	case strings.HasPrefix(recipient, "on_"):
		return "union_id"
	case strings.HasPrefix(recipient, "oc_"):
		return "chat_id"
	}
	return "user_id"
}
