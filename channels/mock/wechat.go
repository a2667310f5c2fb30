package mock

import (
	"strings"
	"unicode/utf8"
)

const (
	wechatSecret = Canary + "appSecret"
	wechatToken  = Canary + "accessToken"
)

// WeChat mocks the Official Account API, with one account and one template.
var WeChat = &Provider{
	Config: func(baseURL string) map[string]any {
		return map[string]any{"api_url": baseURL, "appid": "wx0123", "secret": wechatSecret, "template_id": "stock", "to": "oUser1"}
	},
	Handle: func(r *Request) Response {
		switch {
		case !r.IsJSON():
			return newErrcodeResponse(47001, "data format error")
		case r.URL.Path == "/cgi-bin/stable_token":
			return handleWeChatToken(r)
		case r.URL.Path == "/cgi-bin/message/template/send":
			return handleWeChatMessage(r)
		}
		return newErrcodeResponse(40066, "invalid url")
	},
	Throttled: newErrcodeResponse(45011, "api minute-quota reach limit"),
	Rejected:  newErrcodeResponse(43004, "require subscribe"),
}

func handleWeChatToken(r *Request) Response {
	switch {
	case r.Get("grant_type").String() != "client_credential" || r.Get("force_refresh").Bool():
		return newErrcodeResponse(40002, "invalid grant_type")
	case r.Get("secret").String() != wechatSecret:
		return newErrcodeResponse(40125, "invalid appsecret")
	}
	return Response{Body: `{"access_token":"` + wechatToken + `","expires_in":7200}`}
}

func handleWeChatMessage(r *Request) Response {
	switch {
	case r.URL.Query().Get("access_token") != wechatToken:
		return newErrcodeResponse(40001, "invalid credential")
	case r.Get("template_id").String() != "stock":
		return newErrcodeResponse(40037, "invalid template_id")
	case r.Get("touser").String() == "":
		return newErrcodeResponse(40003, "invalid openid")
	}
	displayed := "stock"
	for key, field := range r.Get("data").Map() {
		value := field.Get("value").String()
		if strings.Contains(value, "\n") || strings.HasPrefix(key, "thing") && utf8.RuneCountInString(value) > 20 {
			return newErrcodeResponse(47003, "argument invalid! data."+key+".value invalid")
		}
		displayed += "\n" + value
	}
	return Response{Body: `{"errcode":0,"errmsg":"ok","msgid":2000000000000000001}`, DisplayedText: displayed, To: r.Get("touser").String()}
}
