package mock

import (
	"encoding/xml"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// TwilioVoice mocks the Calls API, with one account.
var TwilioVoice = &Provider{
	Config:    Twilio.Config,
	Handle:    handleTwilioCall,
	Throttled: Twilio.Throttled,
	Rejected:  newTwilioError(http.StatusBadRequest, 21215),
}

func handleTwilioCall(r *Request) Response {
	if rejection, isRejected := checkTwilioRequest(r, "Calls.json"); isRejected {
		return rejection
	}
	form, _ := url.ParseQuery(r.Body) // checkTwilioRequest has parsed it
	var script struct {
		XMLName xml.Name `xml:"Response"`
		Say     string
	}
	switch err := xml.Unmarshal([]byte(form.Get("Twiml")), &script); {
	case !e164.MatchString(form.Get("To")):
		return newTwilioError(http.StatusBadRequest, 21211)
	case !e164.MatchString(form.Get("From")):
		return newTwilioError(http.StatusBadRequest, 21212)
	case utf8.RuneCountInString(form.Get("Twiml")) > 4000:
		return newTwilioError(http.StatusBadRequest, 32018)
	case err != nil || script.Say == "":
		return newTwilioError(http.StatusBadRequest, 12100)
	}
	return Response{Status: http.StatusCreated, Body: `{"sid":"CA0123","status":"queued"}`, DisplayedText: script.Say, To: form.Get("To")}
}

// AliyunVoice mocks Alibaba Cloud's SingleCallByTts API, with one access key and one template.
var AliyunVoice = &Provider{
	Config: func(baseURL string) map[string]any {
		return map[string]any{"api_url": baseURL, "access_key_id": "LTAIexample", "access_key_secret": aliyunSecret, "template_code": "TTS_1", "to": "13800000000"}
	},
	Handle:    handleAliyunCall,
	Throttled: AliyunSMS.Throttled,
	Rejected:  AliyunSMS.Rejected,
}

var nationalNumber = regexp.MustCompile(`^[01]\d{9,11}$`)

func handleAliyunCall(r *Request) Response {
	if rejection, isRejected := checkAliyunRequest(r, "SingleCallByTts"); isRejected {
		return rejection
	}
	query := r.URL.Query()
	switch {
	case query.Get("TtsCode") != "TTS_1":
		return newAliyunError(http.StatusOK, "isv.TTS_TEMPLATE_ILLEGAL")
	case !nationalNumber.MatchString(query.Get("CalledNumber")):
		return newAliyunError(http.StatusOK, "isv.MOBILE_NUMBER_ILLEGAL")
	case len(query.Get("OutId")) > 15, !slices.Contains([]string{"", "1", "2", "3"}, query.Get("PlayTimes")):
		return newAliyunError(http.StatusOK, "isv.INVALID_PARAMETERS")
	case len(gjson.Parse(query.Get("TtsParam")).Map()) == 0:
		return newAliyunError(http.StatusOK, "isv.TEMPLATE_MISSING_PARAMETERS")
	}
	return fillAliyunTemplate("语音通知", query.Get("TtsParam"), query.Get("CalledNumber"))
}
