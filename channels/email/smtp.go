package email

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"os"
	"strings"
	"time"

	"github.com/wneessen/go-mail/smtp"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/accesstoken"
	"github.com/tidings/tidings/channels/httpclient"
)

const (
	// connectTimeout makes an unreachable host fail long before the channel's timeout.
	connectTimeout = 10 * time.Second
	// defaultCommandTimeout allows for greeting delays and DNS checks. Until the final dot, a timeout cannot cause a duplicate.
	defaultCommandTimeout = "30s"
)

// server holds the address, TLS mode and credentials of an SMTP server.
type server struct {
	host, address  string
	tls            string
	user, password string
	commandTimeout time.Duration
	helo           string // empty for the default
	transport      httpclient.Transport
	tokens         *accesstoken.Cache // nil without oauth2
}

// openSession connects to the server and authenticates. If the server rejects the access token, it tries a new one.
func (s server) openSession(ctx context.Context) (*session, error) {
	if s.tokens == nil {
		return s.connect(ctx, "")
	}
	opened, err := s.connectWithToken(ctx)
	if errors.Is(err, errTokenRejected) {
		return s.connectWithToken(ctx)
	}
	return opened, err
}

func (s server) connectWithToken(ctx context.Context) (*session, error) {
	token, err := s.tokens.Get(ctx)
	if err != nil {
		return nil, err
	}
	opened, err := s.connect(ctx, token)
	if errors.Is(err, errTokenRejected) {
		s.tokens.Invalidate(token)
	}
	return opened, err
}

func (s server) connect(ctx context.Context, accessToken string) (*session, error) {
	dialCtx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	socket, err := s.transport.Dial(dialCtx, s.address)
	if err != nil {
		return nil, err
	}
	conn := &limitedConn{Conn: socket, reader: io.LimitedReader{R: socket, N: maxReplyBytes}, timeout: s.commandTimeout}
	defer conn.closeOnCancel(ctx)()
	client, err := s.openClient(conn, accessToken)
	if err != nil {
		_ = conn.Close()
		return nil, httpclient.ExplainTLSError(err)
	}
	canPipeline, _ := client.Extension("PIPELINING")
	return &session{conn: conn, client: client, canPipeline: canPipeline}, nil
}

// openClient returns a client that is ready for MAIL FROM.
func (s server) openClient(conn net.Conn, accessToken string) (*smtp.Client, error) {
	tlsConfig := s.transport.NewTLSConfig(s.host)
	if s.tls == implicitTLS {
		conn = tls.Client(conn, tlsConfig)
	}
	client, err := smtp.NewClient(conn, s.host)
	if err != nil {
		return nil, fmt.Errorf("waiting for the greeting of %s (tls: %s): %w", s.address, s.tls, err)
	}
	hostname, _ := os.Hostname() // without one, the address is used
	if err := client.Hello(cmp.Or(s.helo, selectDefaultHelo(hostname, conn.LocalAddr()))); err != nil {
		return nil, fmt.Errorf("EHLO: %w", err)
	}
	if s.tls == startTLS {
		if offered, _ := client.Extension("STARTTLS"); !offered {
			return nil, channels.Permanentf("%s does not offer STARTTLS; set tls to none to send without encryption", s.address)
		}
		if err := client.StartTLS(tlsConfig); err != nil {
			return nil, fmt.Errorf("STARTTLS: %w", err)
		}
	}
	if s.user == "" {
		return client, nil
	}
	return client, s.authenticate(client, accessToken)
}

// throttleDelays maps phrases in the rate limit replies of QQ, NetEase, Gmail and Microsoft 365, some of them 5xx, to retry delays.
var throttleDelays = map[string]time.Duration{
	"frequency limited":       time.Minute,
	"mi:sfq":                  15 * time.Minute,
	"mi:stc":                  time.Hour,
	"daily user sending":      time.Hour,
	"submissionquotaexceeded": time.Hour,
	"rp:trc":                  time.Hour,
}

func classifyError(ctx context.Context, err error) error {
	if reply, replied := errors.AsType[*textproto.Error](err); replied {
		return classifyReply(reply, err)
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("SMTP session timed out (channel timeout) or was canceled (%w): %w", ctx.Err(), err)
	}
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		return err // its limit is connectTimeout
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("SMTP server did not respond within command_timeout: %w", err)
	}
	return err
}

// isReply reports whether err is a reply from the server, and not a failure of the connection.
func isReply(err error) bool {
	_, replied := errors.AsType[*textproto.Error](err)
	return replied
}

// classifyReply classifies err, which wraps reply.
func classifyReply(reply *textproto.Error, err error) error {
	for phrase, wait := range throttleDelays {
		if strings.Contains(strings.ToLower(reply.Msg), phrase) {
			return channels.Throttledf(wait, "%w", err)
		}
	}
	if reply.Code >= 500 {
		return channels.Permanentf("%w", err)
	}
	return err
}
