package all

import (
	"bytes"
	"testing"

	"github.com/tidings/tidings/channels/mock"
)

// fixture is the mock destination of a channel under test.
type fixture struct {
	env    Env
	config map[string]any
	// displayedTexts returns the text of each delivered message.
	displayedTexts func() []string
	// stop makes the destination unreachable. It is nil if the type has no remote destination.
	stop func()
	// server is nil unless the provider uses HTTP.
	server *mock.Server
}

// nonHTTPFixtures construct the fixtures of the types that have no entry in mock.Providers.
var nonHTTPFixtures = map[string]func(*testing.T) *fixture{
	"email": newMailFixture,
	"log":   newLogFixture,
	"nats":  newNATSFixture,
}

// validRecipients holds a valid recipient for each Addressed type.
var validRecipients = map[string]string{
	"email":        "merchant@example.com",
	"bark":         "merchantDeviceKey",
	"wechat":       "oMerchant",
	"aliyun_sms":   "13900000000",
	"twilio":       "+15005550009",
	"aliyun_voice": "13900000000",
	"twilio_voice": "+15005550009",
	"dingtalk_app": "merchant7",
	"wecom_app":    "merchant7",
	"feishu_app":   "merchant@example.com",
}

func newFixture(t *testing.T, name string) *fixture {
	t.Helper()
	if build := nonHTTPFixtures[name]; build != nil {
		return build(t)
	}
	provider := mock.Providers[name]
	if provider == nil {
		t.Fatalf("%s has no conformance case: add it to mock.Providers or to otherRigs", name)
	}
	server := mock.Start(provider)
	t.Cleanup(server.Close)
	return &fixture{config: server.Config(), stop: server.Close, server: server, displayedTexts: func() (displayed []string) {
		for _, exchange := range server.Delivered() {
			displayed = append(displayed, exchange.Response.DisplayedText)
		}
		return displayed
	}}
}

func newMailFixture(t *testing.T) *fixture {
	server, err := mock.StartMail(mock.MailOptions{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return &fixture{config: server.Config(), stop: server.Close, displayedTexts: func() (displayed []string) {
		for _, mail := range server.Delivered() {
			displayed = append(displayed, mail.Subject+"\n"+mail.Text)
		}
		return displayed
	}}
}

// writeRecorder stores each Write call as a separate element.
type writeRecorder [][]byte

func (e *writeRecorder) Write(p []byte) (int, error) {
	*e = append(*e, bytes.Clone(p))
	return len(p), nil
}

func newLogFixture(*testing.T) *fixture {
	var log writeRecorder
	return &fixture{env: Env{Log: &log}, config: map[string]any{}, displayedTexts: func() (displayed []string) {
		for _, entry := range log {
			displayed = append(displayed, string(entry))
		}
		return displayed
	}}
}
