// Package email sends mail over SMTP.
package email

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/mail"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/idna"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/accesstoken"
	"github.com/tidings/tidings/channels/httpclient"
	"github.com/tidings/tidings/internal/platform/units"
)

// Values of the tls setting.
const (
	startTLS    = "starttls"
	implicitTLS = "implicit"
	noTLS       = "none"
)

// Type is the email channel. Its defaults are the server's smtp settings. It keeps rotated refresh tokens only in memory; see [NewType].
var Type = &channels.Type{
	Name:  "email",
	Label: "E-mail",
	Fields: channels.AddConnectionFields(append([]channels.Field{
		{Name: "to", Kind: channels.List, Help: "Addresses, used if the rule has none; each gets a separate mail", Example: "ops@example.com"},
		{Name: "from", Kind: channels.String, Help: "The sender; default: the user", Example: "Alerts <alerts@example.com>"},
		{Name: "reply_to", Kind: channels.String, Help: "The address that replies go to; default: the sender", Example: "Support <help@example.com>"},
		{Name: "headers", Kind: channels.Map, Help: "Constant headers that are added to every mail"},
		{Name: "host", Kind: channels.String, Help: "The SMTP server; default: the one in the server's smtp settings", Example: "smtp.example.com"},
		{Name: "port", Kind: channels.Int, Help: "The SMTP port; default: 587, or 465 with implicit TLS and 25 with none"},
		{Name: "user", Kind: channels.String, Help: "The SMTP username, if the server requires authentication"},
		{Name: "password", Kind: channels.String, Secret: true, Help: "The SMTP password or authorisation code"},
		{Name: "tls", Kind: channels.String, Options: []string{startTLS, implicitTLS, noTLS}, Help: "Default: implicit on port 465, else starttls"},
		{Name: "command_timeout", Kind: channels.String, Help: "How long to wait for the greeting and for the reply to each command; default: 30s"},
		{Name: "helo", Kind: channels.String, Help: "The name sent in EHLO; default: this host's name if it has a dot, else its IP address"},
	}, oauth2Fields...)),
	Concurrency:   3,                // Microsoft 365's connection limit per mailbox
	Timeout:       10 * time.Minute, // RFC 5321, section 4.5.3.2.6: giving up earlier after the final dot sends duplicates
	RecipientMode: channels.Addressed,
	Address:       normalizeAddress,
	Inherits:      inheritsSetting,
	New:           func(config channels.Config) (*channels.Notifier, error) { return newNotifier(config, nil) },

	SendsAttachments: true,
}

// NewType returns a copy of [Type] that keeps rotated refresh tokens in store.
func NewType(store accesstoken.Store) *channels.Type {
	t := *Type
	t.New = func(config channels.Config) (*channels.Notifier, error) { return newNotifier(config, store) }
	return &t
}

// inheritsSetting applies the server's smtp settings only to channels with the same host. The credentials also require
// the same user, and are not inherited by a channel that disables TLS, or whose proxy could read them.
func inheritsSetting(name string, configured, defaults channels.Config) bool {
	differs := func(name string) bool {
		return configured[name] != nil && !strings.EqualFold(fmt.Sprint(configured[name]), fmt.Sprint(defaults[name]))
	}
	downgraded := configured.String("tls") == noTLS && differs("tls")
	isReadableByProxy := configured["proxy"] != nil && configured["proxy"] != channels.NoProxy &&
		(defaults.String("tls") == noTLS || configured["tls_ca"] != nil || configured["tls_fingerprint"] != nil)
	if name == "password" && (isReadableByProxy || hasOAuth2(configured)) {
		return false
	}
	switch name {
	case "from":
		return true
	case "user", "password":
		return !differs("host") && !differs("user") && !downgraded
	case "tls":
		return !differs("host") && (!differs("port") || defaults.String("tls") == noTLS)
	}
	return !differs("host")
}

type sender struct {
	pool    *pool
	from    *mail.Address
	replyTo *mail.Address // nil if unset
	headers map[string]string
}

func newNotifier(config channels.Config, store accesstoken.Store) (*channels.Notifier, error) {
	server, err := parseServerConfig(config, store)
	if err != nil {
		return nil, err
	}
	from, err := parseAddress(config.String("from"))
	if config.String("from") == "" {
		if from, err = parseAddress(server.user); err != nil {
			return nil, channels.FieldErrorf("from", "is required unless the user is a mail address")
		}
	} else if err != nil {
		return nil, channels.FieldErrorf("from", "%w", err)
	}
	s := &sender{pool: &pool{server: server, idleTimeout: defaultIdleTimeout}, from: from, headers: config.Map("headers")}
	if replyTo := config.String("reply_to"); replyTo != "" {
		if s.replyTo, err = parseAddress(replyTo); err != nil {
			return nil, channels.FieldErrorf("reply_to", "%w", err)
		}
	}
	if err := validateHeaders(s.headers); err != nil {
		return nil, err
	}
	return &channels.Notifier{
		Sender:     s,
		Preview:    renderPreview,
		Credential: server.user + " " + server.address,
		Recipients: config.List("to"),
		Secrets:    server.encodePasswords(),
	}, nil
}

func parseServerConfig(config channels.Config, store accesstoken.Store) (server, error) {
	s := server{host: strings.Trim(config.String("host"), "[]"), tls: config.String("tls"), user: config.String("user"), password: config.String("password")}
	port := config.Int("port")
	if s.tls == "" && port == 465 {
		s.tls = implicitTLS
	}
	s.tls = cmp.Or(s.tls, startTLS)
	if port == 0 {
		port = map[string]int{startTLS: 587, implicitTLS: 465, noTLS: 25}[s.tls]
	}
	s.address = net.JoinHostPort(s.host, strconv.Itoa(port))
	switch {
	case s.host == "":
		return s, channels.FieldErrorf("host", "is required, here or in the server's smtp settings")
	case strings.ContainsAny(s.host, ":/@ ") && net.ParseIP(s.host) == nil:
		return s, channels.FieldErrorf("host", "must be a hostname or an IP address; set the port in the port setting")
	case port < 1 || port > 65535:
		return s, channels.FieldErrorf("port", "must be from 1 to 65535")
	case hasOAuth2(config) && s.password != "":
		return s, channels.FieldErrorf("password", "cannot be combined with oauth2")
	case hasOAuth2(config) && s.user == "":
		return s, channels.FieldErrorf("user", "is required with oauth2; it is the address of the mailbox")
	case s.user != "" && s.password == "" && !hasOAuth2(config):
		return s, channels.FieldErrorf("password", "is required with a user, unless oauth2 is set")
	case s.user == "" && s.password != "":
		return s, channels.FieldErrorf("user", "is required with a password")
	}
	if err := channels.CheckHost(s.host); err != nil {
		return s, channels.FieldErrorf("host", "%w", err)
	}
	var err error
	s.commandTimeout, err = units.ParseDuration(cmp.Or(config.String("command_timeout"), defaultCommandTimeout))
	if err != nil || s.commandTimeout <= 0 {
		return s, channels.FieldErrorf("command_timeout", "must be a positive duration, such as %s", defaultCommandTimeout)
	}
	if s.helo, err = parseHelo(config.String("helo")); err != nil {
		return s, err
	}
	if s.transport, err = httpclient.NewTransport(config); err == nil && hasOAuth2(config) {
		s.tokens, err = newTokenCache(config, s.host, s.transport, store)
	}
	return s, err
}

func (s *sender) Send(ctx context.Context, m *channels.Message) (string, error) {
	encoded, err := s.encodeMail(m)
	if err != nil {
		return "", channels.Permanentf("composing the mail: %w", err)
	}
	response, err := s.pool.sendMail(ctx, encoded)
	return response, classifyError(ctx, err)
}

func normalizeAddress(text string) (string, error) {
	address, err := parseAddress(text)
	if err != nil {
		return "", err
	}
	return address.String(), nil
}

// parseAddress parses an address with an optional display name and converts its domain to ASCII.
func parseAddress(text string) (*mail.Address, error) {
	const maxLength = 500 // keeps the header within SMTP's line length limit
	invalid := fmt.Errorf("%.80q is not a mail address", text)
	address, err := mail.ParseAddress(text)
	if err != nil || len(text) > maxLength {
		return nil, invalid
	}
	local, domain := splitAddress(address)
	if domain, err = idna.ToASCII(domain); err != nil {
		return nil, invalid
	}
	address.Address = local + "@" + domain
	return address, nil
}

func splitAddress(address *mail.Address) (local, domain string) {
	local, domain, _ = strings.CutLast(address.Address, "@")
	return local, domain
}
