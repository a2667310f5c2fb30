package aliyun

import (
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/channeltest"
	"github.com/tidings/tidings/channels/httpclient"
	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/channels/twilio"
)

func TestSignatureVector(t *testing.T) {
	endpoint, err := new(httpclient.Transport).NewEndpoint("https://dysmsapi.aliyuncs.com/") // no request is sent
	if err != nil {
		t.Fatal(err)
	}
	s := &client{endpoint: endpoint, action: "SendSms", keyID: "id", secret: "example-secret"}
	query := url.Values{"PhoneNumbers": {"13800000000"}, "SignName": {"测试"}, "TemplateCode": {"SMS_000000001"}, "TemplateParam": {`{"msg":"a b*c~"}`}}
	header := s.buildSignedRequest(query, time.Unix(1700000000, 0), "nonce-0001").Header
	if got := header[len(header)-1].Value; !strings.HasSuffix(got, ",Signature=a9df06070950378eeb9ec1a533a31a5207fc054c393e5be0e2a4257066dfe6de") {
		t.Errorf("got %s", got)
	}
}

func TestPerNumberLimitIsTemporaryNotThrottled(t *testing.T) {
	server := mock.Start(mock.AliyunSMS)
	defer server.Close()
	notifier, m := channeltest.Open(t, SMSType, server.Config()), channeltest.NewMessage("hello")
	server.QueueResponses(mock.Response{Body: `{"Code":"isv.BUSINESS_LIMIT_CONTROL"}`})
	_, err := notifier.Send(t.Context(), m)
	if failure, ok := errors.AsType[*channels.Failure](err); !ok || failure.Class != channels.Temporary || failure.Wait != time.Minute {
		t.Errorf("got %#v", err)
	}
	channeltest.Send(t, notifier, m)
	first, retry := server.Exchanges()[0], server.Exchanges()[1]
	if first.Header.Get("X-Acs-Signature-Nonce") == retry.Header.Get("X-Acs-Signature-Nonce") || retry.URL.Query().Get("OutId") != m.ID {
		t.Errorf("the retry was %s with %v", retry.Target, retry.Header)
	}
}

func TestConvertAddress(t *testing.T) {
	nonPhoneType := &channels.Type{Name: "email"}
	for _, tc := range []struct {
		source, target    *channels.Type
		address, expected string // expected is "" if there is no conversion
	}{
		{SMSType, twilio.Type, "13912345678", "+8613912345678"},
		{SMSType, twilio.Type, "139 1234-5678", "+8613912345678"},
		{SMSType, twilio.Type, "8613912345678", "+8613912345678"},
		{SMSType, twilio.Type, "008613912345678", "+8613912345678"},
		{SMSType, twilio.Type, "+8613912345678", "+8613912345678"},
		{SMSType, twilio.Type, "85261234567", "+85261234567"},
		{SMSType, twilio.Type, "0085261234567", "+85261234567"},
		{SMSType, twilio.Type, "+13912345678", "+13912345678"},
		{SMSType, twilio.Type, "unknown", ""},
		{twilio.Type, SMSType, "+86 139 1234 5678", "13912345678"},
		{twilio.Type, SMSType, "+13912345678", ""}, // without the +, it is someone else's mainland number
		{twilio.Type, SMSType, "+85261234567", ""},
		{twilio.Type, SMSType, "13912345678", ""},
		{twilio.Type, SMSType, "whatsapp:+8613912345678", "13912345678"},
		{twilio.Type, twilio.VoiceType, "messenger:8613912345678", ""},
		{twilio.VoiceType, VoiceType, "+8613912345678", "13912345678"},
		{VoiceType, twilio.VoiceType, "13912345678", "+8613912345678"},
		{VoiceType, twilio.VoiceType, "057188888888", ""},
		{SMSType, SMSType, "13912345678", "13912345678"},
		{SMSType, nonPhoneType, "13912345678", ""},
		{nonPhoneType, SMSType, "13912345678@example.com", ""},
	} {
		converted, ok := tc.source.ConvertAddress(tc.address, tc.target)
		if converted != tc.expected || ok != (tc.expected != "") {
			t.Errorf("%q from %s to %s: got %q, %t; expected %q", tc.address, tc.source.Name, tc.target.Name, converted, ok, tc.expected)
		}
	}
}
