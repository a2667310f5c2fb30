package mock

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

const (
	mailUser     = "bot@example.com"
	mailPassword = Canary + "mailPassword"
)

// MailOptions configures a [MailServer]. The zero value uses no TLS and offers AUTH PLAIN.
type MailOptions struct {
	TLS       *tls.Config // offer STARTTLS and require it before AUTH
	Implicit  bool        // use implicit TLS instead of STARTTLS
	LoginOnly bool        // offer AUTH LOGIN instead of AUTH PLAIN
	Mechanism string      // offer only this AUTH mechanism, such as XOAUTH2

	// GreylistPeriod is how long RCPT TO gets a 451 reply, from the first attempt with that sender and recipient.
	GreylistPeriod time.Duration
	// DataReplyDelay delays the reply to the final dot. The mail counts as delivered even if the client does not wait.
	DataReplyDelay time.Duration
}

// MailServer is a running mock SMTP server. It requires authentication.
type MailServer struct {
	options  MailOptions
	listener net.Listener
	smtp     *smtp.Server
	mails    recorder[Mail]
	closed   chan struct{}
	closing  sync.Once

	mu            sync.Mutex
	queuedErrors  []error
	firstAttempts map[envelope]time.Time
}

type envelope struct{ from, to string }

var errGreylisted = &smtp.SMTPError{Code: 451, EnhancedCode: smtp.EnhancedCode{4, 7, 1}, Message: "Greylisted, try again later"}

// StartMail starts a mock SMTP server on a free loopback port.
func StartMail(options MailOptions) (*MailServer, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	if options.Implicit {
		listener = tls.NewListener(listener, options.TLS)
	}
	s := &MailServer{options: options, listener: listener, closed: make(chan struct{}), firstAttempts: map[envelope]time.Time{}}
	s.smtp = smtp.NewServer(smtp.BackendFunc(s.newSession))
	s.smtp.TLSConfig, s.smtp.AllowInsecureAuth = options.TLS, options.TLS == nil
	s.smtp.MaxLineLength = 1000
	s.smtp.ErrorLog = log.New(io.Discard, "", 0)
	go func() { _ = s.smtp.Serve(listener) }() // until Close
	return s, nil
}

// newSession rejects an EHLO name that is not fully qualified, as Postfix does with reject_non_fqdn_helo_hostname.
func (s *MailServer) newSession(conn *smtp.Conn) (smtp.Session, error) {
	if !strings.ContainsAny(conn.Hostname(), ".[") {
		return nil, &smtp.SMTPError{Code: 504, Message: "Helo command rejected: need fully-qualified hostname"}
	}
	return &mailSession{server: s, helo: conn.Hostname()}, nil
}

// Close stops the server. It is idempotent.
func (s *MailServer) Close() {
	s.closing.Do(func() { close(s.closed) })
	_ = s.smtp.Close()
	_ = s.listener.Close() // Serve may not have registered the listener yet
}

// Config returns valid channel settings for this server.
func (s *MailServer) Config() map[string]any {
	mode := "none"
	if s.options.Implicit {
		mode = "implicit"
	} else if s.options.TLS != nil {
		mode = "starttls"
	}
	return map[string]any{
		"host": "127.0.0.1", "port": s.listener.Addr().(*net.TCPAddr).Port, "tls": mode,
		"user": mailUser, "password": mailPassword, "to": "ops@example.com",
	}
}

// RejectNextRecipient makes the next RCPT TO command fail with code and text.
func (s *MailServer) RejectNextRecipient(code int, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queuedErrors = append(s.queuedErrors, &smtp.SMTPError{Code: code, Message: text})
}

// Delivered returns the accepted messages.
func (s *MailServer) Delivered() []Mail { return s.mails.snapshot() }

// WaitForDeliveries waits until at least n messages are delivered and returns them.
func (s *MailServer) WaitForDeliveries(ctx context.Context, n int) ([]Mail, error) {
	return s.mails.waitForCount(ctx, n)
}

type mailSession struct {
	server        *MailServer
	helo          string
	authenticated bool
	mail          Mail
}

func (s *mailSession) AuthMechanisms() []string {
	if s.server.options.Mechanism != "" {
		return []string{s.server.options.Mechanism}
	}
	if s.server.options.LoginOnly {
		return []string{sasl.Login}
	}
	return []string{sasl.Plain}
}

func (s *mailSession) Auth(mechanism string) (sasl.Server, error) {
	switch {
	case mechanism != s.AuthMechanisms()[0]:
		return nil, smtp.ErrAuthUnknownMechanism
	case mechanism == "XOAUTH2":
		return &xoauth2Server{session: s}, nil
	case mechanism == sasl.Login:
		return &loginServer{authenticate: s.authenticate}, nil
	}
	return sasl.NewPlainServer(func(_, user, password string) error { return s.authenticate(user, password) }), nil
}

func (s *mailSession) authenticate(user, password string) error {
	if s.authenticated = user == mailUser && password == mailPassword; !s.authenticated {
		return smtp.ErrAuthFailed
	}
	return nil
}

func (s *mailSession) Mail(from string, _ *smtp.MailOptions) error {
	if !s.authenticated {
		return smtp.ErrAuthRequired
	}
	s.mail.Helo, s.mail.From = s.helo, from
	return nil
}

func (s *mailSession) Rcpt(to string, _ *smtp.RcptOptions) (err error) {
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	if len(s.server.queuedErrors) > 0 {
		err, s.server.queuedErrors = s.server.queuedErrors[0], s.server.queuedErrors[1:]
		return err
	}
	if s.server.isGreylisted(envelope{s.mail.From, to}) {
		return errGreylisted
	}
	s.mail.To = append(s.mail.To, to)
	return nil
}

// isGreylisted records the first attempt for e. The caller holds s.mu.
func (s *MailServer) isGreylisted(e envelope) bool {
	if s.firstAttempts[e].IsZero() {
		s.firstAttempts[e] = time.Now()
	}
	return time.Since(s.firstAttempts[e]) < s.options.GreylistPeriod
}

func (s *mailSession) Data(r io.Reader) error {
	data, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	s.mail.Data = string(data)
	if err := s.mail.decode(); err != nil {
		return &smtp.SMTPError{Code: 554, Message: err.Error()}
	}
	s.server.mails.add(s.mail)
	select {
	case <-time.After(s.server.options.DataReplyDelay):
	case <-s.server.closed:
	}
	return nil
}

func (s *mailSession) Reset()        { s.mail = Mail{} }
func (s *mailSession) Logout() error { return nil }

// loginServer implements AUTH LOGIN with nonstandard challenge strings, as some real servers do.
type loginServer struct {
	authenticate func(user, password string) error
	user         []byte
}

func (l *loginServer) Next(response []byte) (challenge []byte, done bool, err error) {
	switch {
	case response == nil:
		return []byte("Account?"), false, nil
	case l.user == nil:
		l.user = response
		return []byte("Code?"), false, nil
	}
	return nil, true, l.authenticate(string(l.user), string(response))
}
