package mock

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/platform/units"
)

// UnsafeHost is a host name whose links the DingTalk mock rejects.
const UnsafeHost = "unsafe.example"

const (
	robotToken  = Canary + "0123456789abcdef"
	robotSecret = "SEC" + Canary + "signing"
)

// DingTalk mocks a robot that verifies signatures. For a different rate limit, start a copy with Rate changed.
var DingTalk = DingTalkRobot(robotSecret, "")

// DingTalkRobot returns a mock robot that verifies the signature and the keyword, each unless it is empty.
func DingTalkRobot(secret, keyword string) *Provider {
	return &Provider{
		Config: func(baseURL string) map[string]any {
			return map[string]any{"webhook_url": baseURL + "/robot/send?access_token=" + robotToken, "secret": secret, "keyword": keyword}
		},
		Handle:    func(r *Request) Response { return handleDingTalk(r, secret, keyword) },
		Rate:      units.Rate{Count: 20, Per: time.Minute},
		Throttled: newErrcodeResponse(410100, "send too fast, exceed 20 times per minute"),
		Rejected:  newErrcodeResponse(400102, "bot is disabled"),
	}
}

func handleDingTalk(r *Request, secret, keyword string) Response {
	query := r.URL.Query()
	timestamp, _ := strconv.ParseInt(query.Get("timestamp"), 10, 64)
	kind := r.Get("msgtype").String()
	displayed := cmp.Or(r.Get(kind+".text").String(), r.Get(kind+".content").String())
	switch {
	case query.Get("access_token") != robotToken:
		return newErrcodeResponse(300001, "token is not exist")
	case !r.IsJSON():
		return newErrcodeResponse(40035, "missing json")
	case len(r.Body) > 20_000:
		return newErrcodeResponse(460101, "message too long, exceed 20000 bytes")
	case secret != "" && r.Time.Sub(time.UnixMilli(timestamp)).Abs() > time.Hour:
		return newErrcodeResponse(310000, "invalid timestamp")
	case secret != "" && query.Get("sign") != computeBase64HMAC(secret, query.Get("timestamp")+"\n"+secret):
		return newErrcodeResponse(310000, "sign not match")
	case kind != "text" && kind != "markdown" && kind != "actionCard" && kind != "link":
		return newErrcodeResponse(400105, "unsupported msgtype")
	case displayed == "" || kind == "markdown" && r.Get("markdown.title").String() == "":
		return newErrcodeResponse(400402, "miss param: title or text")
	case strings.Contains(displayed, UnsafeHost):
		return newErrcodeResponse(430101, "contains an unsafe link")
	case !strings.Contains(displayed, keyword):
		return newErrcodeResponse(310000, "keywords not in content")
	}
	return Response{Body: `{"errcode":0,"errmsg":"ok"}`, DisplayedText: displayed}
}

// WeCom mocks a group robot.
var WeCom = &Provider{
	Config: func(baseURL string) map[string]any {
		return map[string]any{"webhook_url": baseURL + "/cgi-bin/webhook/send?key=" + robotToken}
	},
	Handle: func(r *Request) Response {
		kind := r.Get("msgtype").String()
		displayed, limit := r.Get(kind+".content").String(), map[string]int{"text": 2048, "markdown": 4096}[kind]
		switch {
		case r.URL.Query().Get("key") != robotToken:
			return newErrcodeResponse(93000, "invalid webhook url")
		case !r.IsJSON() || limit == 0:
			return newErrcodeResponse(40008, "invalid message type")
		case displayed == "":
			return newErrcodeResponse(44004, "empty content")
		case len(displayed) > limit:
			return newErrcodeResponse(40058, fmt.Sprintf("%s.content exceed max length %d", kind, limit))
		}
		return Response{Body: `{"errcode":0,"errmsg":"ok"}`, DisplayedText: displayed}
	},
	Rate:      units.Rate{Count: 20, Per: time.Minute},
	Throttled: newErrcodeResponse(45009, "api freq out of limit"),
	Rejected:  newErrcodeResponse(93004, "robot is disabled"),
}

// newErrcodeResponse returns an error as DingTalk, WeCom and WeChat report it: with HTTP status 200.
func newErrcodeResponse(code int, text string) Response {
	return Response{Body: fmt.Sprintf(`{"errcode":%d,"errmsg":%q}`, code, text)}
}

// Feishu mocks a custom bot that verifies signatures. It knows every user, except those whose ID starts with "gone" or "team".
var Feishu = &Provider{
	Config: func(baseURL string) map[string]any {
		return map[string]any{"webhook_url": baseURL + "/open-apis/bot/v2/hook/" + robotToken, "secret": robotSecret}
	},
	Handle: func(r *Request) Response {
		timestamp := r.Get("timestamp")
		displayed := r.Get(map[string]string{"interactive": "card.body.elements.0.content", "text": "content.text"}[r.Get("msg_type").Str]).String()
		unknownMention := unknownFeishuUser.FindStringSubmatch(displayed)
		switch {
		case !strings.HasSuffix(r.URL.Path, "/hook/"+robotToken):
			return newFeishuError(http.StatusOK, 19001, "param invalid: incoming webhook access token invalid")
		case !r.IsJSON() || len(r.Body) > 20_000 || displayed == "":
			return newFeishuError(http.StatusBadRequest, 9499, "Bad Request")
		case r.Time.Sub(time.Unix(timestamp.Int(), 0)).Abs() > time.Hour,
			r.Get("sign").String() != computeBase64HMAC(timestamp.Str+"\n"+robotSecret, ""):
			return newFeishuError(http.StatusOK, 19021, "sign match fail or timestamp is not within one hour from current time")
		case unknownMention != nil:
			return newFeishuError(http.StatusOK, 11246, "ErrCode: 100290; ErrMsg: there is an invalid user resource (at/person) in your card; ErrorValue: "+unknownMention[1]+"; ")
		}
		return Response{Body: `{"code":0,"msg":"success","data":{}}`, DisplayedText: displayed}
	},
	Rate:      units.Rate{Count: 100, Per: time.Minute},
	Throttled: newFeishuError(http.StatusBadRequest, 11232, "frequency limited"),
	Rejected:  newFeishuError(http.StatusOK, 19024, "Key Words Not Found"),
}

var unknownFeishuUser = regexp.MustCompile(`<at id=((?:gone|team)[\w-]*)>`)

func newFeishuError(status, code int, text string) Response {
	return Response{Status: status, Body: fmt.Sprintf(`{"code":%d,"msg":%q,"data":{}}`, code, text)}
}

func computeBase64HMAC(key, text string) string {
	return base64.StdEncoding.EncodeToString(computeHMAC([]byte(key), text))
}
