package twilio

import (
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/tidings/tidings/channels/channeltest"
	"github.com/tidings/tidings/channels/mock"
)

func TestSendEncodesFormFields(t *testing.T) {
	server := mock.Start(mock.Twilio)
	defer server.Close()
	config, service := server.Config(), "MG"+strings.Repeat("0", 32)
	config["from"], config["to"] = service, "+1 (415) 555-0123"
	m := channeltest.NewMessage("**3** left & falling")
	m.Title, m.TitleFromText, m.Link = "Low stock", false, "https://shop.example/1"
	channeltest.Send(t, channeltest.Open(t, Type, config), m)

	got, err := url.ParseQuery(server.Delivered()[0].Body)
	expected := url.Values{"To": {"+14155550123"}, "MessagingServiceSid": {service}, "Body": {"Low stock\n3 left & falling\nhttps://shop.example/1"}}
	if err != nil || !reflect.DeepEqual(got, expected) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestOpenRejectsNumberWithoutCountryCode(t *testing.T) {
	config := mock.Twilio.Config("http://127.0.0.1")
	config["to"] = 4155550123
	if _, err := Type.Open(config, nil); err == nil || !strings.HasPrefix(err.Error(), `config.to: "4155550123" is not a phone number with +`) {
		t.Errorf("got %v", err)
	}
}
