package mock

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

const (
	aliyunSecret = Canary + "accessKeySecret"
	twilioToken  = Canary + "authToken"
)

// AliyunSMS mocks Alibaba Cloud's SendSms API, with one access key and one template.
var AliyunSMS = &Provider{
	Config: func(baseURL string) map[string]any {
		return map[string]any{
			"api_url": baseURL, "access_key_id": "LTAIexample", "access_key_secret": aliyunSecret,
			"sign_name": "测试", "template_code": "SMS_1", "to": "13800000000",
		}
	},
	Handle:    handleAliyun,
	Throttled: newAliyunError(http.StatusBadRequest, "Throttling.User"),
	Rejected:  newAliyunError(http.StatusOK, "isv.AMOUNT_NOT_ENOUGH"),
}

func handleAliyun(r *Request) Response {
	if rejection, isRejected := checkAliyunRequest(r, "SendSms"); isRejected {
		return rejection
	}
	query := r.URL.Query()
	if query.Get("TemplateCode") != "SMS_1" {
		return newAliyunError(http.StatusOK, "isv.SMS_TEMPLATE_ILLEGAL")
	}
	return fillAliyunTemplate("【"+query.Get("SignName")+"】", query.Get("TemplateParam"), query.Get("PhoneNumbers"))
}

func checkAliyunRequest(r *Request, action string) (rejection Response, isRejected bool) {
	signedAt, _ := time.Parse(time.RFC3339, r.Header.Get("X-Acs-Date")) // an invalid date fails the expiry check
	switch {
	case r.Header.Get("Authorization") != computeAliyunAuthorization(r):
		return newAliyunError(http.StatusBadRequest, "SignatureDoesNotMatch"), true
	case r.Time.Sub(signedAt).Abs() > 15*time.Minute:
		return newAliyunError(http.StatusBadRequest, "InvalidTimeStamp.Expired"), true
	case r.Header.Get("X-Acs-Action") != action:
		return newAliyunError(http.StatusNotFound, "InvalidAction.NotFound"), true
	}
	return Response{}, false
}

// fillAliyunTemplate validates the JSON object variables, and delivers its values after the text of the template.
func fillAliyunTemplate(text, variables, to string) Response {
	for _, value := range gjson.Parse(variables).Map() {
		if utf8.RuneCountInString(value.Str) > 35 {
			return newAliyunError(http.StatusOK, "isv.PARAM_LENGTH_LIMIT")
		}
		text += " " + value.Str
	}
	return Response{Body: `{"Code":"OK","Message":"OK","BizId":"9006^0"}`, DisplayedText: text, To: to}
}

// computeAliyunAuthorization returns the expected Authorization header for the received request.
func computeAliyunAuthorization(r *Request) string {
	signed := map[string]string{"host": r.Host}
	for name := range r.Header {
		if name = strings.ToLower(name); name == "content-type" || strings.HasPrefix(name, "x-acs-") {
			signed[name] = r.Header.Get(name)
		}
	}
	names := slices.Sorted(maps.Keys(signed))
	canonical := r.Method + "\n" + r.URL.Path + "\n" + strings.ReplaceAll(r.URL.Query().Encode(), "+", "%20") + "\n"
	for _, name := range names {
		canonical += name + ":" + signed[name] + "\n"
	}
	canonical += fmt.Sprintf("\n%s\n%x", strings.Join(names, ";"), sha256.Sum256([]byte(r.Body)))
	signature := computeHMAC([]byte(aliyunSecret), fmt.Sprintf("ACS3-HMAC-SHA256\n%x", sha256.Sum256([]byte(canonical))))
	return fmt.Sprintf("ACS3-HMAC-SHA256 Credential=LTAIexample,SignedHeaders=%s,Signature=%x", strings.Join(names, ";"), signature)
}

func newAliyunError(status int, code string) Response {
	return Response{Status: status, Body: fmt.Sprintf(`{"Code":%q,"Message":"rejected"}`, code)}
}

var e164 = regexp.MustCompile(`^\+[1-9]\d{1,14}$`)

// Twilio mocks the Messages API, with one account.
var Twilio = &Provider{
	Config: func(baseURL string) map[string]any {
		return map[string]any{"api_url": baseURL, "account_sid": "ACexample", "auth_token": twilioToken, "from": "+15005550006", "to": "+15005550001"}
	},
	Handle:    handleTwilio,
	Throttled: newTwilioError(http.StatusTooManyRequests, 20429),
	Rejected:  newTwilioError(http.StatusBadRequest, 21610),
}

func checkTwilioRequest(r *Request, resource string) (rejection Response, isRejected bool) {
	user, password, _ := (&http.Request{Header: r.Header}).BasicAuth()
	switch _, err := url.ParseQuery(r.Body); {
	case user != "ACexample" || password != twilioToken:
		return newTwilioError(http.StatusUnauthorized, 20003), true
	case r.URL.Path != "/2010-04-01/Accounts/ACexample/"+resource:
		return newTwilioError(http.StatusNotFound, 20404), true
	case err != nil || r.Header.Get("Content-Type") != "application/x-www-form-urlencoded":
		return newTwilioError(http.StatusBadRequest, 20001), true
	}
	return Response{}, false
}

func handleTwilio(r *Request) Response {
	if rejection, isRejected := checkTwilioRequest(r, "Messages.json"); isRejected {
		return rejection
	}
	form, _ := url.ParseQuery(r.Body) // checkTwilioRequest has parsed it
	number, isWhatsApp := strings.CutPrefix(form.Get("To"), "whatsapp:")
	switch {
	case form.Get("Body") == "":
		return newTwilioError(http.StatusBadRequest, 21602)
	case !e164.MatchString(number):
		return newTwilioError(http.StatusBadRequest, 21211)
	case form.Has("From") && isWhatsApp != strings.HasPrefix(form.Get("From"), "whatsapp:"):
		return newTwilioError(http.StatusBadRequest, 21910)
	case form.Get("From") == "" && form.Get("MessagingServiceSid") == "":
		return newTwilioError(http.StatusBadRequest, 21603)
	case countUTF16Units(form.Get("Body")) > 1600:
		return newTwilioError(http.StatusBadRequest, 21617)
	}
	return Response{Status: http.StatusCreated, Body: `{"sid":"SM0123","status":"queued"}`, DisplayedText: form.Get("Body"), To: form.Get("To")}
}

func newTwilioError(status, code int) Response {
	return Response{Status: status, Body: fmt.Sprintf(`{"code":%d,"message":"rejected","status":%d}`, code, status)}
}
