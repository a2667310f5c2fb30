package contact

import (
	"fmt"
	"net/mail"
	"regexp"
	"strings"

	"github.com/tidings/tidings/channels"
)

// AddressKind is a key of [Contact.Addresses].
type AddressKind string

// The kinds of address.
const (
	Email    AddressKind = "email"
	Phone    AddressKind = "phone"
	WeChat   AddressKind = "wechat"
	Bark     AddressKind = "bark"
	DingTalk AddressKind = "dingtalk"
	WeCom    AddressKind = "wecom"
	Feishu   AddressKind = "feishu"
	Slack    AddressKind = "slack"
	Telegram AddressKind = "telegram"
	Discord  AddressKind = "discord"
)

// AddressKinds lists every kind, in the order that forms and exports use.
var AddressKinds = []AddressKind{Email, Phone, WeChat, Bark, DingTalk, WeCom, Feishu, Slack, Telegram, Discord}

var kindsByChannelType = map[string][]AddressKind{
	"email":        {Email},
	"aliyun_sms":   {Phone},
	"aliyun_voice": {Phone},
	"twilio":       {Phone},
	"twilio_voice": {Phone},
	"wechat":       {WeChat},
	"bark":         {Bark},
	"dingtalk":     {DingTalk, Phone},
	"dingtalk_app": {DingTalk},
	"wecom":        {WeCom, Phone},
	"wecom_app":    {WeCom},
	"feishu":       {Feishu},
	"feishu_app":   {Feishu},
	"slack":        {Slack},
	"telegram":     {Telegram},
	"discord":      {Discord},
}

// ListAddressKinds returns the kinds of address with which a channel type reaches or mentions a contact, the preferred one first.
// It returns none for a type without recipients, such as webhook.
func ListAddressKinds(channelType string) []AddressKind { return kindsByChannelType[channelType] }

// ListAddresses returns the contact's addresses, in the order of [AddressKinds].
func (c *Contact) ListAddresses() (addresses []string) {
	for _, kind := range AddressKinds {
		if address := c.Addresses[kind]; address != "" {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// FindAddress returns the recipient under which a channel of type t reaches or mentions the contact, or "" if it has none.
func (c *Contact) FindAddress(t *channels.Type) string {
	for _, kind := range ListAddressKinds(t.Name) {
		address := c.Addresses[kind]
		if kind == Phone {
			address = formatPhone(address, t)
		}
		if address != "" {
			return address
		}
	}
	return ""
}

// formatPhone converts an international number to the format of t. It returns "" if the provider could take it for another number.
func formatPhone(number string, t *channels.Type) string {
	digits, isInternational := strings.CutPrefix(number, "+")
	if !isInternational || t.FromE164 == nil {
		return number
	}
	converted := t.FromE164(number)
	if converted == "" && !mainlandPhonePattern.MatchString(digits) {
		return number
	}
	return converted
}

const maxEmailLength = 254

var (
	mainlandPhonePattern      = regexp.MustCompile(`^1[3-9]\d[ -]?\d{4}[ -]?\d{4}$`)
	internationalPhonePattern = regexp.MustCompile(`^\+[1-9]\d{5,14}$`)
	phoneSeparators           = strings.NewReplacer(" ", "", "\u00a0", "", "-", "", ".", "", "(", "", ")", "")
	// decimalPattern matches a number that was formatted with decimals, unlike +33.6.12.34.56.78.
	decimalPattern = regexp.MustCompile(`^\+\d+\.0+$`)
	// scientificPattern matches what a spreadsheet makes of a long number, with a decimal point or comma.
	scientificPattern = regexp.MustCompile(`^\+?\d(?:[.,]\d+)?[eE]\+\d+$`)
)

var normalizersByKind = map[AddressKind]func(string) (string, error){
	Email:    normalizeEmail,
	Phone:    normalizePhone,
	WeChat:   channels.NewPatternValidator(`[\w-]{1,128}`, "a WeChat OpenID"),
	Bark:     channels.NewPatternValidator(`[\w-]{1,128}`, "a Bark device key"),
	DingTalk: channels.NewPatternValidator(`[\w$][\w$:+=/.-]{0,63}`, "a DingTalk user ID"),
	WeCom:    channels.NewPatternValidator(`\w[\w.@-]{0,63}`, "a WeCom user ID"),
	Feishu:   channels.NewPatternValidator(`[\w-]{1,64}`, "a Feishu open ID or user ID"),
	Slack:    channels.NewPatternValidator(`[UW][A-Z0-9]{2,20}`, "a Slack member ID such as U012AB3CD"),
	Telegram: channels.NewPatternValidator(`\d{1,16}|@?[A-Za-z]\w{2,31}`, "a Telegram user ID or username"),
	Discord:  channels.NewPatternValidator(`\d{1,20}`, "a Discord user ID, which has only digits"),
}

// NormalizeAddress validates an address, and returns the form in which it is stored.
func NormalizeAddress(kind AddressKind, address string) (string, error) {
	normalize := normalizersByKind[kind]
	if normalize == nil {
		return "", fmt.Errorf("unknown kind of address; the kinds are %v", AddressKinds)
	}
	address = strings.TrimSpace(address)
	if err := rejectScientificNotation(address); err != nil {
		return "", err
	}
	return normalize(address)
}

func rejectScientificNotation(text string) error {
	if scientificPattern.MatchString(text) {
		return fmt.Errorf("%q is a number in scientific notation, which has lost digits: format the spreadsheet column as text and enter it again", text)
	}
	return nil
}

func normalizeEmail(text string) (string, error) {
	address, err := mail.ParseAddress(text)
	if err != nil || address.Address != text || len(text) > maxEmailLength {
		return "", fmt.Errorf("%.80q is not a mail address such as anna@example.com", text)
	}
	return text, nil
}

// normalizePhone adds no country code and no plus sign, because either would be a guess.
func normalizePhone(text string) (string, error) {
	// In +49 (0)30, the zero is dialed only within the country.
	number := phoneSeparators.Replace(strings.Replace(text, "(0)", "", 1))
	isInternational := internationalPhonePattern.MatchString(number) && !decimalPattern.MatchString(text)
	if !isInternational && !mainlandPhonePattern.MatchString(text) {
		return "", fmt.Errorf(`%.80q is not a phone number with + and the country code, such as "+4915100000042", or a mainland China mobile number such as 13800000000`, text)
	}
	return number, nil
}
