package wecom

import (
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/accesstoken"
	"github.com/tidings/tidings/channels/httpclient"
	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/channels/robot"
	"github.com/tidings/tidings/internal/platform/units"
)

// AppType is the channel type "wecom_app", which sends direct messages from a custom application.
var AppType = &channels.Type{
	Name:  "wecom_app",
	Label: "WeCom direct message",
	Fields: channels.AddConnectionFields([]channels.Field{
		{Name: "corp_id", Kind: channels.String, Required: true, Help: "The company ID", Example: "ww0123456789abcdef"},
		{Name: "agent_id", Kind: channels.Int, Required: true, Help: "The application's AgentId", Example: "1000002"},
		{Name: "secret", Kind: channels.String, Required: true, Secret: true, Help: "The application's secret"},
		{Name: "to", Kind: channels.List, Help: "User IDs, used if the rule has none", Example: "zhangsan"},
		{Name: "api_url", Kind: channels.URL, Default: "https://qyapi.weixin.qq.com", Help: "The API base URL"},
	}),
	// WeCom discards, without an error, what exceeds this rate for one member.
	Rate:          units.Rate{Count: 30, Per: time.Minute},
	Concurrency:   16,
	RecipientMode: channels.Addressed,
	Address:       channels.NewPatternValidator(userIDSyntax, "a WeCom user ID"),
	New:           newAppNotifier,
}

var appAPI = &accesstoken.API{
	TokenPath: "/cgi-bin/gettoken", MessagePath: "/cgi-bin/message/send",
	TokenField: "access_token", LifetimeField: "expires_in", Authorize: accesstoken.AddQueryToken,
	CodeField: "errcode", InvalidTokenCodes: []string{"40014", "42001"}, Classify: classifyResponse,
}

func newAppNotifier(config channels.Config) (*channels.Notifier, error) {
	agentID := config.Int("agent_id")
	if agentID <= 0 {
		return nil, channels.FieldErrorf("agent_id", "must be a positive integer")
	}
	credentials := url.Values{"corpid": {config.String("corp_id")}, "corpsecret": {config.String("secret")}}
	client, err := appAPI.NewClient(config, httpclient.Request{Method: http.MethodGet, Query: credentials.Encode()})
	if err != nil {
		return nil, err
	}
	r := &robot.Robot{
		SelectEscaper: selectEscaper,
		Endpoint:      client, Classify: classifyAppResponse,
		BuildRequest: func(post *robot.Post) httpclient.Request { return buildAppRequest(post, agentID) },
		BuildNative: func(post *robot.Post, body channels.NativeObject) httpclient.Request {
			body.Delete("toparty", "totag", "toall")
			body.Set("touser", post.Recipient)
			body.Set("agentid", agentID)
			return httpclient.Request{}
		},
	}
	return r.NewDirectNotifier(fmt.Sprint(config.String("corp_id"), " ", agentID), config.List("to")), nil
}

func buildAppRequest(post *robot.Post, agentID int) httpclient.Request {
	kind, dialect := "markdown", markup.WeCom
	if post.IsPlain() {
		kind, dialect = "text", markup.WeComAppText
	}
	text := content{Content: post.Render(dialect, textLimit, "")} // an application's Markdown has the same limit as text
	return httpclient.Request{Body: channels.EncodeJSON(map[string]any{"touser": post.Recipient, "agentid": agentID, "msgtype": kind, kind: text})}
}

func classifyAppResponse(response httpclient.Response) error {
	err := classifyResponse(response)
	if err == nil && response.Get("invaliduser").Str+response.Get("unlicenseduser").Str != "" {
		return fmt.Errorf("the user does not exist, or cannot use the application: %w", response.NewFailure(channels.Permanent, 0))
	}
	return err
}
