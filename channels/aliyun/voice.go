package aliyun

import (
	"context"
	"fmt"
	"net/url"
	"strconv"

	"github.com/tidings/tidings/channels"
)

// VoiceType is the channel type "aliyun_voice", which calls a phone and reads out an approved template.
var VoiceType = &channels.Type{
	Name:  "aliyun_voice",
	Label: "Aliyun voice call",
	Fields: channels.AddConnectionFields([]channels.Field{
		keyIDField, keySecretField,
		{Name: "template_code", Kind: channels.String, Required: true, Help: "The approved text-to-speech template (TtsCode)", Example: "TTS_123456789"},
		{Name: "title_variable", Kind: channels.String, Default: "title", Help: "The template variable that gets the title, if the message has no params"},
		{Name: "from", Kind: channels.String, Help: "A purchased number to show as the caller; default: one from Aliyun's shared pool"},
		toField, channels.RepeatField,
		{Name: "api_url", Kind: channels.URL, Default: "https://dyvmsapi.aliyuncs.com", Help: "The API base URL"},
	}),
	Concurrency:   16,
	IsVoiceCall:   true,
	RecipientMode: channels.Addressed,
	Address:       validateCalledNumber,
	ToE164:        convertMainlandToE164,
	FromE164:      convertFromE164,
	New:           newVoiceNotifier,
}

const maxOutIDBytes = 15

var validateVariableName = channels.NewPatternValidator(`\w{1,64}`, "the name of a template variable")

// validateCalledNumber removes the country code from a mobile number, because the API calls only mainland China.
func validateCalledNumber(to string) (string, error) {
	number, err := validatePhoneNumber(to)
	if err != nil {
		return "", err
	}
	if mobile := convertFromE164(number); mobile != "" {
		return mobile, nil
	}
	if number[0] == '+' {
		return "", fmt.Errorf("%q is not a phone number in mainland China", to)
	}
	return number, nil
}

type voiceSender struct {
	client                            *client
	templateCode, titleVariable, from string
	repeatCount                       int
}

func newVoiceNotifier(config channels.Config) (_ *channels.Notifier, err error) {
	s := &voiceSender{templateCode: config.String("template_code"), from: config.String("from")}
	if s.client, err = newClient(config, "SingleCallByTts"); err != nil {
		return nil, err
	}
	if s.titleVariable, err = validateVariableName(config.String("title_variable")); err != nil {
		return nil, channels.FieldErrorf("title_variable", "%w", err)
	}
	if s.from != "" {
		if s.from, err = validatePhoneNumber(s.from); err != nil {
			return nil, channels.FieldErrorf("from", "%w", err)
		}
	}
	if s.repeatCount, err = channels.ParseRepeatCount(config); err != nil {
		return nil, err
	}
	return &channels.Notifier{Sender: s, Preview: s.renderVariables, Credential: s.client.keyID, Recipients: config.List("to")}, nil
}

func (s *voiceSender) renderVariables(m *channels.Message) string {
	if len(m.Params) > 0 {
		return encodeVariables(m.Params)
	}
	return encodeVariables(map[string]string{s.titleVariable: m.RenderSpeech()})
}

func (s *voiceSender) Send(ctx context.Context, m *channels.Message) (string, error) {
	query := url.Values{
		"CalledNumber": m.To, "TtsCode": {s.templateCode}, "TtsParam": {s.renderVariables(m)},
		"PlayTimes": {strconv.Itoa(s.repeatCount)}, "OutId": {m.ID[max(len(m.ID)-maxOutIDBytes, 0):]},
	}
	if s.from != "" {
		query.Set("CalledShowNumber", s.from)
	}
	return s.client.callAction(ctx, query)
}
