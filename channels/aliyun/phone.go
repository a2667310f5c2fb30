package aliyun

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/tidings/tidings/channels"
)

var validatePhoneNumber = channels.NewPhoneValidator(`\+?\d{7,17}`, "a phone number such as 13800000000")

// mainlandNumber matches a mobile number of mainland China, with or without its country code.
var mainlandNumber = regexp.MustCompile(`^(?:\+86|0086|86)?(1[3-9]\d{9})$`)

// convertToE164 reads a number as Aliyun does: any other than a mainland one begins with its country code.
func convertToE164(number string) string {
	return cmp.Or(convertMainlandToE164(number), "+"+strings.TrimLeft(number, "+0"))
}

// convertMainlandToE164 returns "" for any other than a mainland mobile number.
func convertMainlandToE164(number string) string {
	if mobile := convertFromE164(number); mobile != "" {
		return "+86" + mobile
	}
	return ""
}

// convertFromE164 accepts only mainland numbers, because Aliyun could take one that begins with +1 for a mainland one.
func convertFromE164(number string) string {
	if match := mainlandNumber.FindStringSubmatch(number); match != nil {
		return match[1]
	}
	return ""
}
