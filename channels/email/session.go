package email

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"strings"
	"time"

	"github.com/wneessen/go-mail/smtp"

	"github.com/tidings/tidings/channels"
)

const (
	// maxReplyBytes limits the bytes read while opening a session, TLS certificates included, and those read per mail.
	maxReplyBytes = 256 << 10
	// quitTimeout limits the wait for the reply to QUIT, when the outcome of the transaction is already known.
	quitTimeout = time.Second
)

// encodedMail is the input of one SMTP transaction.
type encodedMail struct {
	from, to string // in angle brackets
	data     []byte
}

// session is an authenticated SMTP connection. One goroutine uses it at a time.
type session struct {
	conn        *limitedConn
	client      *smtp.Client
	canPipeline bool
	mailCount   int
	idleTimer   *time.Timer // set by pool
}

// command is an SMTP command and the reply code, or prefix of one, that accepts it.
type command struct {
	name, argument string
	expectedCode   int
}

// envelopeError is a failure before any of the mail's data was written, so the server cannot have delivered it.
type envelopeError struct {
	command string
	err     error
}

func (e *envelopeError) Error() string {
	return strings.TrimSuffix(e.command, ":") + ": " + e.err.Error()
}
func (e *envelopeError) Unwrap() error { return e.err }

const mailCommand = "MAIL FROM:"

// sendMail runs one transaction and returns the server's reply to the end of DATA. After an error, s is not reusable.
func (s *session) sendMail(ctx context.Context, mail encodedMail, envelopeTimeout, dataTimeout time.Duration) (string, error) {
	defer s.conn.closeOnCancel(ctx)()
	s.conn.reader.N, s.conn.timeout = maxReplyBytes, envelopeTimeout
	s.mailCount++
	if err := s.sendEnvelope(mail); err != nil {
		return "", err
	}
	s.conn.timeout = dataTimeout
	response, err := s.sendData(mail.data)
	if err != nil {
		return "", fmt.Errorf("DATA: %w", err)
	}
	return "250 " + response, nil
}

// sendEnvelope sends the commands that precede the data, in one round trip if the server supports RFC 2920.
func (s *session) sendEnvelope(mail encodedMail) error {
	from := mail.from
	if offered, _ := s.client.Extension("8BITMIME"); offered {
		from += " BODY=8BITMIME"
	}
	// Request SMTPUTF8 only when needed: relays bounce such mail if the next hop does not support it.
	if offered, _ := s.client.Extension("SMTPUTF8"); offered && !isPrintableASCII(mail.from+mail.to) {
		from += " SMTPUTF8"
	}
	commands := []command{{mailCommand, from, 250}, {"RCPT TO:", mail.to, 25}, {"DATA", "", 354}}
	if s.canPipeline {
		return s.runCommands(commands...)
	}
	for _, c := range commands {
		if err := s.runCommands(c); err != nil {
			return err
		}
	}
	return nil
}

// runCommands writes all commands, and then reads their replies up to the first error.
func (s *session) runCommands(commands ...command) error {
	text := s.client.Text
	for _, c := range commands {
		_, _ = text.W.WriteString(c.name + c.argument + "\r\n") // Flush reports the error
	}
	if err := text.W.Flush(); err != nil {
		return &envelopeError{commands[0].name, err}
	}
	for _, c := range commands {
		if _, _, err := text.ReadResponse(c.expectedCode); err != nil {
			return &envelopeError{c.name, err}
		}
	}
	return nil
}

func (s *session) sendData(data []byte) (string, error) {
	// The library's DotWriter does the same a byte at a time. The buffered writer keeps its first error for the final flush.
	writer := s.client.Text.W
	for line := range bytes.Lines(data) {
		if line[0] == '.' {
			_ = writer.WriteByte('.')
		}
		_, _ = writer.Write(bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r")))
		_, _ = writer.WriteString("\r\n")
	}
	s.conn.timeout = 0 // the server may deliver the mail from here on, so wait for the channel's whole timeout
	if err := s.client.Text.PrintfLine("."); err != nil {
		return "", err
	}
	_, response, err := s.client.Text.ReadResponse(250)
	return response, err
}

// close sends QUIT and closes the connection.
func (s *session) close() {
	s.conn.timeout = quitTimeout
	_ = s.client.Quit() // some servers send a malformed reply to QUIT
	_ = s.conn.Close()
}

// isStaleSessionError reports whether err, from a reused session, may be due to the session and not to the mail,
// and sending the mail on a new session cannot cause a duplicate.
func isStaleSessionError(err error) bool {
	envelope, isBeforeData := errors.AsType[*envelopeError](err)
	if !isBeforeData {
		return false
	}
	reply, replied := errors.AsType[*textproto.Error](err)
	if !replied {
		return true
	}
	if failure, ok := errors.AsType[*channels.Failure](classifyReply(reply, err)); ok && failure.Class == channels.Throttled {
		return false
	}
	// Servers report a limit per session, or an expired login, in reply to MAIL FROM, or with 421 or 452.
	// A code below 400 means that the replies are out of step with the commands.
	return envelope.command == mailCommand || reply.Code == 421 || reply.Code == 452 || reply.Code < 400
}

// limitedConn limits the bytes read, and the duration of each read and write.
type limitedConn struct {
	net.Conn
	reader  io.LimitedReader
	timeout time.Duration // 0 for none
}

func (c *limitedConn) Read(p []byte) (int, error) {
	c.resetDeadline()
	return c.reader.Read(p)
}

func (c *limitedConn) Write(p []byte) (int, error) {
	c.resetDeadline()
	return c.Conn.Write(p)
}

func (c *limitedConn) resetDeadline() {
	var deadline time.Time
	if c.timeout > 0 {
		deadline = time.Now().Add(c.timeout)
	}
	_ = c.SetDeadline(deadline) // fails only on a closed connection, which the read or write reports
}

// closeOnCancel closes c if ctx ends before stop is called.
func (c *limitedConn) closeOnCancel(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = c.Close() })
}
