package twilio

import (
	"context"
	"encoding/xml"
	"net/url"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/platform/units"
)

// VoiceType is the channel type "twilio_voice", which calls a phone and reads out the title.
var VoiceType = &channels.Type{
	Name:  "twilio_voice",
	Label: "Twilio voice call",
	Fields: channels.AddConnectionFields([]channels.Field{
		accountSIDField, authTokenField,
		{Name: "from", Kind: channels.String, Required: true, Help: "A Twilio number, or a verified caller ID", Example: "+15005550006"},
		toField,
		{Name: "language", Kind: channels.String, Default: "en-US", Help: "The language in which the title is spoken", Example: "zh-CN"},
		{Name: "voice", Kind: channels.String, Help: "A text-to-speech voice; default: the account's voice for the language", Example: "Polly.Joanna"},
		channels.RepeatField, apiURLField,
	}),
	Rate:          units.Rate{Count: 60, Per: time.Minute}, // an account starts one call per second, and queues the excess
	Concurrency:   16,
	IsVoiceCall:   true,
	RecipientMode: channels.Addressed,
	Address:       validatePhoneNumber,
	ToE164:        convertToE164,
	FromE164:      func(number string) string { return number },
	New:           newVoiceNotifier,
}

var (
	validateLanguage = channels.NewPatternValidator(`[a-z]{2,3}(-[A-Za-z0-9]{2,8}){0,2}`, "a language tag such as en-US")
	validateVoice    = channels.NewPatternValidator(`[\w.-]{0,80}`, "the name of a voice, such as Polly.Joanna")
)

// twiML is the script of a call.
type twiML struct {
	XMLName xml.Name `xml:"Response"`
	Say     struct {
		Language string `xml:"language,attr"`
		Voice    string `xml:"voice,attr,omitempty"`
		Loop     int    `xml:"loop,attr"`
		Text     string `xml:",chardata"`
	}
}

type voiceSender struct {
	client *client
	from   string
	script twiML // without the text
}

func newVoiceNotifier(config channels.Config) (_ *channels.Notifier, err error) {
	s := &voiceSender{}
	if s.client, err = newClient(config, "Calls.json"); err != nil {
		return nil, err
	}
	if s.from, err = validatePhoneNumber(config.String("from")); err != nil {
		return nil, channels.FieldErrorf("from", "%w", err)
	}
	say := &s.script.Say
	if say.Language, err = validateLanguage(config.String("language")); err != nil {
		return nil, channels.FieldErrorf("language", "%w", err)
	}
	if say.Voice, err = validateVoice(config.String("voice")); err != nil {
		return nil, channels.FieldErrorf("voice", "%w", err)
	}
	if say.Loop, err = channels.ParseRepeatCount(config); err != nil {
		return nil, err
	}
	return &channels.Notifier{
		Sender:     s,
		Preview:    (*channels.Message).RenderSpeech,
		Credential: config.String("account_sid"),
		Recipients: config.List("to"),
		Secrets:    s.client.listSecrets(),
	}, nil
}

func (s *voiceSender) Send(ctx context.Context, m *channels.Message) (string, error) {
	script := s.script
	script.Say.Text = m.RenderSpeech()
	encoded, err := xml.Marshal(script)
	if err != nil {
		return "", channels.Permanentf("encoding TwiML: %w", err)
	}
	return s.client.createResource(ctx, url.Values{"To": m.To, "From": {s.from}, "Twiml": {string(encoded)}})
}
