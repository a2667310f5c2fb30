package twilio

import (
	"context"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/internal/platform/units"
)

// Type is the channel type "twilio", which sends text messages.
var Type = &channels.Type{
	Name:  "twilio",
	Label: "Twilio SMS",
	Fields: channels.AddConnectionFields([]channels.Field{
		accountSIDField, authTokenField,
		{Name: "from", Kind: channels.String, Required: true, Help: "A Twilio number, a sender ID, or a messaging service's SID", Example: "+15005550006"},
		toField, apiURLField,
	}),
	// A long code sends about one message per second. Twilio would queue the excess, where silences and max_age do not
	// apply.
	Rate:          units.Rate{Count: 60, Per: time.Minute},
	Concurrency:   16,
	RecipientMode: channels.Addressed,
	Address:       validateAddress,
	ToE164:        convertToE164,
	FromE164:      func(number string) string { return number },
	New:           newNotifier,
}

var (
	textLimit = markup.Limit{Max: 1600, Unit: markup.UTF16}
	// networkPrefix selects a network other than SMS for an address.
	networkPrefix       = regexp.MustCompile(`^(?i:whatsapp|rcs|messenger):`)
	validateMessengerID = channels.NewPatternValidator(`\d{1,32}`, "a Messenger user ID")
)

// cutNetworkPrefix splits an address such as whatsapp:+14155550123. prefix is in lower case, and may be empty.
func cutNetworkPrefix(address string) (prefix, rest string) {
	prefix = networkPrefix.FindString(address)
	return strings.ToLower(prefix), address[len(prefix):]
}

func validateAddress(address string) (string, error) {
	prefix, rest := cutNetworkPrefix(address)
	validate := validatePhoneNumber
	if prefix == "messenger:" {
		validate = validateMessengerID
	}
	rest, err := validate(rest)
	return prefix + rest, err
}

func convertToE164(address string) string {
	if _, number := cutNetworkPrefix(address); strings.HasPrefix(number, "+") {
		return number
	}
	return ""
}

type sender struct {
	client          *client
	fromField, from string
}

func newNotifier(config channels.Config) (*channels.Notifier, error) {
	const serviceSIDLength = 34
	client, err := newClient(config, "Messages.json")
	if err != nil {
		return nil, err
	}
	s := &sender{client, "From", config.String("from")}
	if strings.HasPrefix(s.from, "MG") && len(s.from) == serviceSIDLength {
		s.fromField = "MessagingServiceSid"
	}
	return &channels.Notifier{
		Sender:     s,
		Preview:    renderPreview,
		Credential: config.String("account_sid") + " " + s.from,
		Recipients: config.List("to"),
		Secrets:    client.listSecrets(),
	}, nil
}

func renderPreview(m *channels.Message) string {
	text, _ := markup.SMS.Render(markup.ScopeFull, textLimit, m.Content)
	return text
}

func (s *sender) Send(ctx context.Context, m *channels.Message) (string, error) {
	to := m.To[0]
	if network, _ := cutNetworkPrefix(s.from); network != "" && strings.HasPrefix(to, "+") {
		to = network + to // Twilio rejects a sender and a recipient on different networks
	}
	text, complete := markup.SMS.Render(markup.ScopeFull, textLimit, m.Content)
	response, err := s.client.createResource(ctx, url.Values{"To": {to}, s.fromField: {s.from}, "Body": {text}})
	return channels.AddTruncationNote(response, !complete), err
}
