// Package webhook posts messages to any HTTP endpoint, with optional Standard Webhooks signatures.
package webhook

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/bytebufferpool"
	"golang.org/x/net/http/httpguts"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/httpclient"
	"github.com/tidings/tidings/internal/expr/template"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/signature"
)

// Type is the webhook channel.
var Type = &channels.Type{
	Name:  "webhook",
	Label: "Webhook",
	Fields: channels.AddConnectionFields([]channels.Field{
		{Name: "url", Kind: channels.URL, Required: true, Secret: true, Validate: validateURL, Help: "The URL that receives the messages; its path and query may be templates", Example: "https://example.com/hooks/alerts"},
		{Name: "method", Kind: channels.String, Default: "POST", Options: []string{"POST", "PUT", "PATCH", "DELETE", "GET"}, Help: "The HTTP method"},
		{Name: "body", Kind: channels.String, Default: jsonBody, Options: []string{jsonBody, contentBody, noBody}, Help: "A JSON object with the message and the event, only the rendered content, or nothing"},
		{Name: "headers", Kind: channels.Map, Secret: true, Help: "Extra request headers, such as Authorization"},
		{Name: "secret", Kind: channels.String, Secret: true, Help: "The Standard Webhooks signing secret: whsec_ and a key in Base64"},
	}),
	Concurrency: 256,
	New:         newNotifier,
}

// Values of the body setting.
const (
	jsonBody    = "json"
	contentBody = "content"
	noBody      = "none"
)

// reservedHeaders are set for each request, so the headers setting cannot override them.
var reservedHeaders = []string{"Content-Length", "Transfer-Encoding", "Trailer", "Webhook-Id", "Webhook-Timestamp", "Webhook-Signature"}

type sender struct {
	endpoint     *httpclient.Endpoint
	target       *template.Line // nil if the URL is literal
	method, body string
	header       []httpclient.Header
	key          signature.Key // nil if requests are not signed
}

func newNotifier(config channels.Config) (*channels.Notifier, error) {
	s := &sender{method: config.String("method"), body: config.String("body")}
	rawURL, secrets := config.String("url"), []string{}
	var err error
	if isTemplate(rawURL) {
		if s.target, err = compileTarget(rawURL); err != nil {
			return nil, err
		}
		secrets = listTemplateSecrets(rawURL)
		rawURL, _ = splitURL(rawURL)
	}
	if s.endpoint, err = httpclient.NewEndpointForSetting(config, "url", rawURL); err != nil {
		return nil, err
	}
	for name, value := range config.Map("headers") {
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return nil, channels.FieldErrorf("headers", "header names must not contain spaces, colons or other separators")
		case !httpguts.ValidHeaderFieldValue(value):
			return nil, channels.FieldErrorf("headers", "the value of %s has a line break or a control character", name)
		case slices.Contains(reservedHeaders, http.CanonicalHeaderKey(name)):
			return nil, channels.FieldErrorf("headers", "%s is set by Tidings", name)
		}
		s.header = append(s.header, httpclient.Header{Name: name, Value: value})
	}
	secret := config.String("secret")
	if secret != "" {
		if s.key, err = signature.ParseSecret(secret); err != nil {
			return nil, channels.FieldErrorf("secret", "%w, such as `openssl rand -base64 32` prints", err)
		}
	}
	return &channels.Notifier{Sender: s, Secrets: append(secrets, strings.TrimPrefix(secret, signature.Prefix))}, nil
}

// writeBody writes the request body for m, and returns its media type.
func (s *sender) writeBody(body *bytebufferpool.ByteBuffer, m *channels.Message) string {
	switch {
	case s.body == noBody:
	case m.Format == message.JSON:
		body.B = append(body.B, m.Text...)
	case m.IsNative():
		body.B = append(body.B, m.DecodeNative(nil).Encode()...)
	case s.body == contentBody:
		body.B = append(body.B, m.Text...)
		if m.Format == message.HTML {
			return "text/html; charset=utf-8"
		}
		return "text/plain; charset=utf-8"
	default:
		body.B = append(channels.AppendJSONFields(append(body.B, '{'), m), '}')
	}
	return "application/json"
}

func (s *sender) Send(ctx context.Context, m *channels.Message) (string, error) {
	endpoint := s.endpoint
	if s.target != nil {
		target, err := renderTarget(s.target, m)
		if err != nil {
			return "", err
		}
		endpoint = endpoint.WithTarget(target)
	}
	body := bytebufferpool.Get()
	defer bytebufferpool.Put(body)
	contentType := s.writeBody(body, m)

	header := []httpclient.Header{{Name: "Webhook-Id", Value: m.ID}}
	if s.key != nil {
		timestamp := strconv.FormatInt(time.Now().Unix(), 10)
		header = append(header,
			httpclient.Header{Name: "Webhook-Timestamp", Value: timestamp},
			httpclient.Header{Name: "Webhook-Signature", Value: s.key.Sign(m.ID, timestamp, body.B)})
	}
	response, err := endpoint.Do(ctx, httpclient.Request{Method: s.method, ContentType: contentType, Header: append(header, s.header...), Body: body.B, Idempotent: true})
	if err != nil {
		return "", err
	}
	if response.Status == http.StatusNotFound { // as from a reverse proxy during a deployment; a removed endpoint responds 410
		return response.Body, response.NewFailure(channels.Temporary, 0)
	}
	return response.Body, response.ClassifyStatus()
}
