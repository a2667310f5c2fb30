package contact_test

import (
	"testing"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/all"
	"github.com/tidings/tidings/internal/contact"
)

func TestEveryTypeWithRecipientsHasAnAddressKind(t *testing.T) {
	for _, channelType := range all.Types(all.Env{}) {
		if hasKind := len(contact.ListAddressKinds(channelType.Name)) > 0; hasKind != (channelType.RecipientMode != channels.Fixed) {
			t.Errorf("type %s has an address kind: %t, but its recipient mode is %d", channelType.Name, hasKind, channelType.RecipientMode)
		}
	}
}

func TestNormalizeRejectsPhoneWithoutCountryCodeOutsideChina(t *testing.T) {
	for _, test := range []struct {
		timezone, locale string
		isValid          bool
	}{
		{"", "", true},
		{"", "zh_cn", true},
		{"Asia/Shanghai", "en", true},
		{"Europe/Berlin", "zh-CN", false},
		{"America/Chicago", "", false},
		{"", "de", false},
	} {
		// A spreadsheet makes this mainland number of the German 0151 12345678.
		c := &contact.Contact{Name: "c", Timezone: test.timezone, Locale: test.locale, Addresses: map[contact.AddressKind]string{contact.Phone: "15112345678"}}
		if err := c.Normalize(); (err == nil) != test.isValid {
			t.Errorf("timezone %q, locale %q: the error is %v, expected valid: %t", test.timezone, test.locale, err, test.isValid)
		}
	}
}

func TestFindAddressConvertsPhoneNumbers(t *testing.T) {
	for _, test := range []struct{ phone, channelType, expected string }{
		{"+8613800000000", "aliyun_sms", "13800000000"},
		{"+8613800000000", "twilio", "+8613800000000"},
		{"+4915100000042", "aliyun_sms", "+4915100000042"},
		{"+14155550123", "aliyun_sms", ""}, // Aliyun could take it for a mainland number
		{"13800000000", "dingtalk", "13800000000"},
		{"13800000000", "email", ""},
	} {
		c := &contact.Contact{Addresses: map[contact.AddressKind]string{contact.Phone: test.phone}}
		if actual := c.FindAddress(all.Types(all.Env{}).Lookup(test.channelType)); actual != test.expected {
			t.Errorf("%s on %s is %q, expected %q", test.phone, test.channelType, actual, test.expected)
		}
	}
}
