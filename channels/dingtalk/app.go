package dingtalk

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/accesstoken"
	"github.com/tidings/tidings/channels/httpclient"
	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/channels/robot"
)

// AppType is the channel type "dingtalk_app", which sends direct messages from an internal application's robot.
var AppType = &channels.Type{
	Name:  "dingtalk_app",
	Label: "DingTalk direct message",
	Fields: channels.AddConnectionFields([]channels.Field{
		{Name: "app_key", Kind: channels.String, Required: true, Help: "The application's Client ID (AppKey)", Example: "ding0123456789abcdef"},
		{Name: "app_secret", Kind: channels.String, Required: true, Secret: true, Help: "The application's Client Secret (AppSecret)"},
		{Name: "robot_code", Kind: channels.String, Help: "The RobotCode of the application's robot; default: app_key"},
		{Name: "to", Kind: channels.List, Help: "User IDs, used if the rule has none", Example: "manager1234"},
		{Name: "api_url", Kind: channels.URL, Default: "https://api.dingtalk.com", Help: "The API base URL"},
	}),
	Concurrency:   4,
	RecipientMode: channels.Addressed,
	Address:       channels.NewPatternValidator(userIDSyntax, "a DingTalk user ID"),
	New:           newAppNotifier,
}

const maxMessageParamBytes = 15_000

var appAPI = &accesstoken.API{
	TokenPath: "/v1.0/oauth2/accessToken", MessagePath: "/v1.0/robot/oToMessages/batchSend",
	TokenField: "accessToken", LifetimeField: "expireIn",
	Authorize: func(request *httpclient.Request, token string) {
		request.Header = []httpclient.Header{{Name: "X-Acs-Dingtalk-Access-Token", Value: token}}
	},
	CodeField: "code", InvalidTokenCodes: []string{"InvalidAuthentication", "invalidParameter.token.invalid"}, Classify: classifyAppResponse,
}

var appErrorCodes = httpclient.ErrorCodes{
	"Forbidden.AccessDenied.QpsLimitForApi":          {Class: channels.Throttled, Wait: time.Second},
	"Forbidden.AccessDenied.QpsLimitForAppkeyAndApi": {Class: channels.Throttled, Wait: time.Second},
	"Forbidden.AccessDenied.QpmLimitForAppkeyAndApi": {Class: channels.Throttled, Wait: time.Minute},
	"send.too.fast":        {Class: channels.Throttled, Wait: time.Minute},
	"send.byToken.tooFast": {Class: channels.Throttled, Wait: time.Minute},
	"too.many.group":       {Class: channels.Throttled, Wait: time.Minute},
	"too.many.people":      {Class: channels.Throttled, Wait: time.Minute},
	"unknown.send.result":  {Class: channels.Temporary},

	"contain.unsafe.url":                channels.NewRejection(channels.URLs),
	"contain.notAllowed.picture":        channels.NewRejection(channels.Links),
	"invalidParameter.msgKey.empty":     channels.NewRejection(channels.NativeBody),
	"invalidParameter.msgKey.invalid":   channels.NewRejection(channels.NativeBody),
	"invalidParameter.msgParam.invalid": channels.NewRejection(channels.NativeBody),
	"invalidParameter.msgParam.tooLong": channels.NewRejection(channels.NativeBody),
}

func newAppNotifier(config channels.Config) (*channels.Notifier, error) {
	appKey := config.String("app_key")
	credentials := map[string]string{"appKey": appKey, "appSecret": config.String("app_secret")}
	client, err := appAPI.NewClient(config, httpclient.Request{Body: channels.EncodeJSON(credentials)})
	if err != nil {
		return nil, err
	}
	robotCode := cmp.Or(config.String("robot_code"), appKey)
	r := &robot.Robot{
		SelectEscaper: selectEscaper,
		Endpoint:      client, Classify: classifyAppResponse,
		BuildRequest: func(post *robot.Post) httpclient.Request { return buildAppRequest(post, robotCode) },
		BuildNative: func(post *robot.Post, body channels.NativeObject) httpclient.Request {
			body.Set("robotCode", robotCode)
			body.Set("userIds", []string{post.Recipient})
			body.Stringify("msgParam")
			return httpclient.Request{}
		},
	}
	return r.NewDirectNotifier(appKey, config.List("to")), nil
}

func buildAppRequest(post *robot.Post, robotCode string) httpclient.Request {
	key, param := renderMessageParam(post)
	body := map[string]any{"robotCode": robotCode, "userIds": []string{post.Recipient}, "msgKey": key, "msgParam": string(param)}
	return httpclient.Request{Body: channels.EncodeJSON(body)}
}

// renderMessageParam returns msgKey, and the JSON document that msgParam holds as a string.
func renderMessageParam(post *robot.Post) (key string, param []byte) {
	if post.IsPlain() {
		var body textBody
		body.Content = post.Render(markup.DingTalkText, robot.RemainingLimit(maxMessageParamBytes, body), "")
		return "sampleText", channels.EncodeJSON(body)
	}
	body := markdown{Title: buildTitle(post)}
	body.Text = post.Render(markup.DingTalk, robot.RemainingLimit(maxMessageParamBytes, body), "")
	return "sampleMarkdown", channels.EncodeJSON(body)
}

func classifyAppResponse(response httpclient.Response) error {
	switch {
	case response.Get("invalidStaffIdList.0").Exists(), response.Get("filteredStaffIdList.0").Exists():
		return fmt.Errorf("the user does not exist, or cannot use the application: %w", response.NewFailure(channels.Permanent, 0))
	case response.Get("flowControlledStaffIdList.0").Exists():
		// This limit is per user. Throttled would also delay the deliveries to all other users.
		return response.NewFailure(channels.Temporary, time.Minute)
	}
	return response.ClassifyCreated("processQueryKey", "code", appErrorCodes)
}
