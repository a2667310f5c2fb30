// Package shoutrrr sends to the services of the Shoutrrr library, through the HTTP client that all channels share.
package shoutrrr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"

	"github.com/nicholas-fedor/shoutrrr/pkg/types"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/httpclient"
	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/text"
)

// Type is the channel type "shoutrrr".
var Type = &channels.Type{
	Name:  "shoutrrr",
	Label: "Teams, Matrix, Pushover and more (Shoutrrr)",
	Fields: channels.AddConnectionFields([]channels.Field{
		{Name: "url", Kind: channels.String, Required: true, Secret: true, Help: "The Shoutrrr URL of the service", Example: "gotify://gotify.example.com/TOKEN"},
	}),
	Concurrency: 4,
	New:         newNotifier,
}

// discardingLogger keeps the library's log lines, which may contain parts of the URL, out of the server's log.
var discardingLogger = log.New(io.Discard, "", 0)

type sender struct {
	serviceURL
	service service
}

func newNotifier(config channels.Config) (*channels.Notifier, error) {
	transport, err := httpclient.NewTransport(config)
	if err != nil {
		return nil, err
	}
	parsed, err := parseServiceURL(config.String("url"))
	if err != nil {
		return nil, channels.FieldErrorf("url", "%w", err)
	}
	s, secrets := &sender{serviceURL: parsed}, parsed.listSecrets()
	if err = parsed.validate(); err == nil {
		s.service, err = parsed.openService(client{transport, parsed.hasTokenHost})
	}
	if err != nil { // err may quote any part of the URL
		return nil, channels.FieldErrorf("url", "is not valid for the service %s: %s", parsed.scheme, channels.Redact(err.Error(), append(secrets, parsed.url.Host)...))
	}
	return &channels.Notifier{Sender: s, Preview: s.renderPreview, Credential: config.String("url"), Secrets: secrets}, nil
}

func (s serviceURL) openService(httpClient types.HTTPClient) (service, error) {
	opened, u := s.newService(), new(*s.url) // a service may modify its URL
	if u.Scheme != s.scheme {
		converter, ok := opened.(types.CustomURLService)
		if !ok {
			return nil, errors.New("the scheme cannot have a suffix")
		}
		var err error
		if u, err = converter.GetServiceURLFromCustom(u); err != nil {
			return nil, err
		}
	}
	if err := opened.Initialize(u, discardingLogger); err != nil {
		return nil, err
	}
	opened.SetHTTPClient(httpClient)
	return opened, nil
}

// validate runs a delivery up to its first request, because the services check some settings only when they send.
func (s serviceURL) validate() error {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	trial, err := s.openService(validatingClient{cancel})
	if err != nil {
		return err
	}
	err = trial.SendContext(ctx, "test", &types.Params{})
	if err = cmp.Or(context.Cause(ctx), err); errors.Is(err, errValidated) {
		return nil
	}
	return err
}

// hasSeparateTitle reports whether a message's title is passed as a parameter, and not as the first line of its text.
func (s serviceURL) hasSeparateTitle() bool {
	isBodyOnly := s.scheme == "generic" && s.params["template"] == ""
	return s.dialect == nil && s.params[types.TitleKey] == "" && !isBodyOnly
}

func (s *sender) render(m *channels.Message) channels.Notification {
	switch {
	case s.scheme == "generic" && m.Format == message.JSON:
		return channels.Notification{Body: m.Text}
	case s.scheme == "generic" && m.IsNative():
		return channels.Notification{Body: string(m.DecodeNative(nil).Encode())}
	case !s.hasSeparateTitle():
		body, complete := cmp.Or(s.dialect, markup.Plain).Render(markup.ScopeFull, s.limit, m.Content)
		return channels.Notification{Body: body, Truncated: !complete}
	}
	limit, link := s.limit, "\n"+m.Link
	if m.Link == "" || limit.Unit.Len(link) > limit.Max/2 {
		link = ""
	}
	limit.Max -= limit.Unit.Len(link)
	notification := m.RenderNotification(limit)
	notification.Body += link
	return notification
}

func (s *sender) renderPreview(m *channels.Message) string { return s.render(m).String() }

func (s *sender) Send(ctx context.Context, m *channels.Message) (string, error) {
	notification, params := s.render(m), types.Params{}
	if notification.Title != "" {
		params.SetTitle(text.SanitizeLine(notification.Title)) // ntfy sends it as a header
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a := &attempt{cancel: cancel}
	err := s.service.SendContext(context.WithValue(ctx, attemptKey{}, a), notification.Body, &params)
	response := a.response
	response.Body = channels.Redact(response.Body, a.tokens...)
	return channels.AddTruncationNote(response.Body, notification.Truncated), a.classifyError(ctx, err, response)
}

// classifyError classifies the library's error by the requests of the attempt. response is the last one, redacted.
func (a *attempt) classifyError(ctx context.Context, err error, response httpclient.Response) error {
	switch {
	case err == nil:
		return nil
	case a.failure != nil:
		return a.failure
	case ctx.Err() != nil:
		return fmt.Errorf("request timed out (channel timeout) or was canceled: %w", ctx.Err())
	case response.Status != 0 && !response.Get("@this").Exists(): // a 2xx response from an intermediary, such as a sign-in page
		return response.NewFailure(channels.Temporary, 0)
	}
	return channels.Permanentf("%s", channels.Redact(err.Error(), a.tokens...))
}
