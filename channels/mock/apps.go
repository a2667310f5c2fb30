package mock

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/internal/platform/units"
)

const (
	appSecret = Canary + "appSecret"
	appToken  = Canary + "appToken"
)

// isUnknownUser reports whether the mock applications treat a recipient as someone who has left the company.
func isUnknownUser(id string) bool { return strings.HasPrefix(id, "gone") }

// WeComApp mocks a custom application. Every user exists, except those whose ID starts with "gone".
var WeComApp = &Provider{
	Config: func(baseURL string) map[string]any {
		return map[string]any{"api_url": baseURL, "corp_id": "ww0123", "agent_id": 1000002, "secret": appSecret, "to": "zhangsan"}
	},
	Handle:    handleWeComApp,
	Rate:      units.Rate{Count: 30, Per: time.Minute},
	Throttled: newErrcodeResponse(45009, "api freq out of limit"),
	Rejected:  newErrcodeResponse(60020, "not allow to access from your ip"),
}

func handleWeComApp(r *Request) Response {
	query := r.URL.Query()
	if r.URL.Path == "/cgi-bin/gettoken" {
		if r.Method != http.MethodGet || query.Get("corpid") != "ww0123" || query.Get("corpsecret") != appSecret {
			return newErrcodeResponse(40001, "invalid credential")
		}
		return Response{Body: `{"errcode":0,"errmsg":"ok","access_token":"` + appToken + `","expires_in":7200}`}
	}
	kind, user := r.Get("msgtype").Str, r.Get("touser").Str
	displayed := cmp.Or(r.Get(kind+".content").Str, r.Get(kind+".description").Str)
	switch {
	case r.URL.Path != "/cgi-bin/message/send" || query.Get("access_token") != appToken:
		return newErrcodeResponse(40014, "invalid access_token")
	case !r.IsJSON() || r.Get("agentid").Raw != "1000002":
		return newErrcodeResponse(40056, "invalid agentid")
	case user == "" || isUnknownUser(user):
		return newErrcodeResponse(81013, "user & party & tag all invalid")
	case kind != "text" && kind != "markdown" && kind != "textcard":
		return newErrcodeResponse(40008, "invalid message type")
	case displayed == "":
		return newErrcodeResponse(44004, "empty content")
	case len(displayed) > 2048:
		return newErrcodeResponse(45002, "content size out of limit")
	}
	return Response{Body: `{"errcode":0,"errmsg":"ok","invaliduser":"","msgid":"m1"}`, DisplayedText: displayed, To: user}
}

// FeishuApp mocks a custom application's bot. Every user exists, except those whose ID starts with "gone".
var FeishuApp = &Provider{
	Config: func(baseURL string) map[string]any {
		return map[string]any{"api_url": baseURL, "app_id": "cli_0123", "app_secret": appSecret, "to": "ou_1"}
	},
	Handle:    handleFeishuApp,
	Throttled: newFeishuError(http.StatusBadRequest, 230020, "This operation triggers the frequency limit."),
	Rejected:  newFeishuError(http.StatusBadRequest, 230013, "Bot has NO availability to this user."),
}

func handleFeishuApp(r *Request) Response {
	if r.URL.Path == "/open-apis/auth/v3/tenant_access_token/internal" {
		if !r.IsJSON() || r.Get("app_id").Str != "cli_0123" || r.Get("app_secret").Str != appSecret {
			return newFeishuError(http.StatusOK, 10014, "app secret invalid")
		}
		return Response{Body: `{"code":0,"msg":"ok","tenant_access_token":"` + appToken + `","expire":7200}`}
	}
	user, content := r.Get("receive_id").Str, r.Get("content").Str
	idMarker, isKnownType := map[string]string{"open_id": "ou_", "union_id": "on_", "chat_id": "oc_", "email": "@", "user_id": ""}[r.URL.Query().Get("receive_id_type")]
	displayed := gjson.Get(content, map[string]string{"text": "text", "interactive": "body.elements.0.content"}[r.Get("msg_type").Str]).Str
	switch {
	case r.URL.Path != "/open-apis/im/v1/messages" || r.Header.Get("Authorization") != "Bearer "+appToken:
		return newFeishuError(http.StatusBadRequest, 99991663, "Invalid access token for authorization.")
	case !r.IsJSON() || !isKnownType || displayed == "" || len(r.Get("uuid").Str) > 50:
		return newFeishuError(http.StatusBadRequest, 230001, "Your request contains an invalid request parameter.")
	case !strings.Contains(user, idMarker) || isUnknownUser(user):
		return newFeishuError(http.StatusBadRequest, 230034, "The receive_id is invalid.")
	case len(r.Body) > 30_000:
		return newFeishuError(http.StatusBadRequest, 230025, "The length of the message content reaches its limit.")
	}
	return Response{Body: `{"code":0,"msg":"success","data":{"message_id":"om_1"}}`, DisplayedText: displayed, To: user}
}

// DingTalkApp mocks an internal application's robot. Every user exists, except those whose ID starts with "gone".
var DingTalkApp = &Provider{
	Config: func(baseURL string) map[string]any {
		return map[string]any{"api_url": baseURL, "app_key": "ding0123", "app_secret": appSecret, "to": "manager1"}
	},
	Handle:    handleDingTalkApp,
	Throttled: newDingTalkAppError(http.StatusForbidden, "Forbidden.AccessDenied.QpsLimitForAppkeyAndApi"),
	Rejected:  newDingTalkAppError(http.StatusBadRequest, "chatbotId.notAllow.sendOTO"),
}

func handleDingTalkApp(r *Request) Response {
	if r.URL.Path == "/v1.0/oauth2/accessToken" {
		if !r.IsJSON() || r.Get("appKey").Str != "ding0123" || r.Get("appSecret").Str != appSecret {
			return newDingTalkAppError(http.StatusBadRequest, "invalidClientIdOrSecret")
		}
		return Response{Body: `{"accessToken":"` + appToken + `","expireIn":7200}`}
	}
	user, param := r.Get("userIds.0").Str, r.Get("msgParam").Str
	textField := map[string]string{"sampleText": "content", "sampleMarkdown": "text", "sampleActionCard": "text"}[r.Get("msgKey").Str]
	switch {
	case r.URL.Path != "/v1.0/robot/oToMessages/batchSend" || r.Header.Get("X-Acs-Dingtalk-Access-Token") != appToken:
		return newDingTalkAppError(http.StatusBadRequest, "InvalidAuthentication")
	case !r.IsJSON() || r.Get("robotCode").Str != "ding0123":
		return newDingTalkAppError(http.StatusBadRequest, "invalidParameter.robotCode.notExsit")
	case textField == "":
		return newDingTalkAppError(http.StatusBadRequest, "invalidParameter.msgKey.invalid")
	case !gjson.Valid(param) || gjson.Get(param, textField).Str == "":
		return newDingTalkAppError(http.StatusBadRequest, "invalidParameter.msgParam.invalid")
	case len(param) > 15_000:
		return newDingTalkAppError(http.StatusBadRequest, "invalidParameter.msgParam.tooLong")
	case isUnknownUser(user):
		return Response{Body: fmt.Sprintf(`{"processQueryKey":"k1","invalidStaffIdList":[%q],"flowControlledStaffIdList":[]}`, user)}
	}
	return Response{Body: `{"processQueryKey":"k1","invalidStaffIdList":[],"flowControlledStaffIdList":[]}`, DisplayedText: gjson.Get(param, textField).Str, To: user}
}

func newDingTalkAppError(status int, code string) Response {
	return Response{Status: status, Body: fmt.Sprintf(`{"code":%q,"message":"rejected"}`, code)}
}
