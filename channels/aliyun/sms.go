package aliyun

import (
	"context"
	"net/url"

	"github.com/tidings/tidings/channels"
)

// SMSType is the channel type "aliyun_sms", which sends text messages from an approved template.
var SMSType = &channels.Type{
	Name:  "aliyun_sms",
	Label: "Aliyun SMS",
	Fields: channels.AddConnectionFields([]channels.Field{
		keyIDField, keySecretField,
		{Name: "sign_name", Kind: channels.String, Required: true, Help: "The approved signature"},
		{Name: "template_code", Kind: channels.String, Required: true, Help: "The approved template; a message's params fill its variables", Example: "SMS_123456789"},
		toField,
		{Name: "api_url", Kind: channels.URL, Default: "https://dysmsapi.aliyuncs.com", Help: "The API base URL"},
	}),
	Concurrency:   16,
	RecipientMode: channels.Addressed,
	Address:       validatePhoneNumber,
	ToE164:        convertToE164,
	FromE164:      convertFromE164,
	New:           newSMSNotifier,
}

type smsSender struct {
	client                 *client
	signName, templateCode string
}

func newSMSNotifier(config channels.Config) (*channels.Notifier, error) {
	client, err := newClient(config, "SendSms")
	if err != nil {
		return nil, err
	}
	return &channels.Notifier{
		Sender:     &smsSender{client, config.String("sign_name"), config.String("template_code")},
		Preview:    func(m *channels.Message) string { return encodeVariables(m.Params) },
		Credential: client.keyID,
		Recipients: config.List("to"),
	}, nil
}

func (s *smsSender) Send(ctx context.Context, m *channels.Message) (string, error) {
	query := url.Values{"PhoneNumbers": m.To, "SignName": {s.signName}, "TemplateCode": {s.templateCode}, "OutId": {m.ID}}
	if len(m.Params) > 0 {
		query.Set("TemplateParam", encodeVariables(m.Params))
	}
	return s.client.callAction(ctx, query)
}
