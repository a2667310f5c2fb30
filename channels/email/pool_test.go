package email

import (
	"context"
	"errors"
	"io"
	"net"
	"net/textproto"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/channeltest"
)

// Replies of a faultyServer that are not sent as text.
const (
	closeConnection = "close"
	stopResponding  = "stop"
)

// faultyServer accepts every mail, except that it gives faultReply to faultCommand in the second mail of its first
// connection. The command "." is the end of the data.
type faultyServer struct {
	canPipeline              bool
	faultCommand, faultReply string
	roundTrip                time.Duration // delays each batch of replies

	connectionCount, mailCount atomic.Int32
	onQuit                     func()
}

func (s *faultyServer) start(t testing.TB) map[string]any {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(t.Context(), func() { conn.Close() })
			go s.serve(conn, s.connectionCount.Add(1) == 1)
		}
	}()
	config := buildConfig(listener.Addr().String(), noTLS)
	config["user"], config["password"] = "bot", "example-pass"
	return config
}

func (s *faultyServer) serve(conn net.Conn, isFirstConnection bool) {
	defer conn.Close()
	text := textproto.NewConn(conn)
	replies := map[string]string{"EHLO": "250-hello\r\n250 AUTH PLAIN", "AUTH": "235 ok", "MAIL": "250 ok", "RCPT": "250 ok", "DATA": "354 go on", ".": "250 queued", "QUIT": "221 bye"}
	if s.canPipeline {
		replies["EHLO"] = "250-hello\r\n250-PIPELINING\r\n250 AUTH PLAIN"
	}
	mailNumber := 0
	for reply := "220 hello"; reply != closeConnection; {
		if reply == stopResponding {
			_, _ = io.Copy(io.Discard, conn)
			return
		}
		_, _ = text.W.WriteString(reply + "\r\n")
		if text.R.Buffered() == 0 {
			time.Sleep(s.roundTrip)
			_ = text.W.Flush()
		}
		verb, err := readCommand(text, reply == replies["DATA"])
		switch {
		case err != nil:
			return
		case verb == "MAIL":
			mailNumber++
		case verb == ".":
			s.mailCount.Add(1)
		case verb == "QUIT" && s.onQuit != nil:
			s.onQuit()
		}
		reply = replies[verb]
		if isFirstConnection && mailNumber == 2 && verb == s.faultCommand {
			reply = s.faultReply
		}
	}
}

func readCommand(text *textproto.Conn, isInData bool) (verb string, err error) {
	if isInData {
		_, err = text.ReadDotBytes()
		return ".", err
	}
	line, err := text.ReadLine()
	verb, _, _ = strings.Cut(line, " ")
	return verb, err
}

func TestReusedSessionFailureCausesNoLostAttemptOrDuplicate(t *testing.T) {
	for _, c := range []struct {
		command, reply             string
		expectedError              string
		expectedClass              channels.Class
		connectionCount, mailCount int32
	}{
		{connectionCount: 1, mailCount: 2},
		{command: "MAIL", reply: closeConnection, connectionCount: 2, mailCount: 2},
		{command: "MAIL", reply: stopResponding, connectionCount: 2, mailCount: 2},
		{command: "MAIL", reply: "421 idle for too long", connectionCount: 2, mailCount: 2},
		{command: "MAIL", reply: "530 login expired", connectionCount: 2, mailCount: 2},
		{command: "MAIL", reply: "250 one\r\n250 too many", connectionCount: 2, mailCount: 2},
		{command: "RCPT", reply: "452 too many recipients in this session", connectionCount: 2, mailCount: 2},
		{command: "DATA", reply: closeConnection, connectionCount: 2, mailCount: 2},
		{"MAIL", "550 frequency limited", "MAIL FROM: 550", channels.Throttled, 1, 1},
		{"RCPT", "550 no such user", "RCPT TO: 550", channels.Permanent, 1, 1},
		{".", closeConnection, "DATA: EOF", channels.Temporary, 1, 2},
	} {
		for _, canPipeline := range []bool{false, true} {
			t.Run(c.command+" "+c.reply, func(t *testing.T) {
				t.Parallel()
				server := &faultyServer{canPipeline: canPipeline, faultCommand: c.command, faultReply: c.reply}
				notifier := channeltest.Open(t, Type, server.start(t))
				channeltest.Send(t, notifier, channeltest.NewMessage("first"))

				ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second) // less than command_timeout
				defer cancel()
				_, err := notifier.Send(ctx, channeltest.NewMessage("second"))
				failure, failed := errors.AsType[*channels.Failure](err)
				if failed != (c.expectedError != "") || failed && (failure.Class != c.expectedClass || !strings.HasPrefix(err.Error(), c.expectedError)) {
					t.Errorf("got %v, expected %q", err, c.expectedError)
				}
				if connections, mails := server.connectionCount.Load(), server.mailCount.Load(); connections != c.connectionCount || mails != c.mailCount {
					t.Errorf("got %d connections and %d mails, expected %d and %d", connections, mails, c.connectionCount, c.mailCount)
				}
			})
		}
	}
}

var testMail = encodedMail{from: "<bot@example.com>", to: "<ops@example.com>", data: []byte("Subject: hello\r\n\r\nhello\r\n")}

func newTestPool(t testing.TB, server *faultyServer, idleTimeout time.Duration) *pool {
	config := server.start(t)
	p := &pool{idleTimeout: idleTimeout}
	p.server.host, p.server.tls, p.server.user, p.server.password = "127.0.0.1", noTLS, "bot", "example-pass"
	p.server.address, p.server.commandTimeout = net.JoinHostPort(p.server.host, config["port"].(string)), time.Minute
	return p
}

func TestSessionQuitsWhenIdleOrAtMailLimit(t *testing.T) {
	for idleTimeout, mailCount := range map[time.Duration]int{time.Millisecond: 1, time.Hour: maxMailsPerSession} {
		quit := make(chan struct{})
		p := newTestPool(t, &faultyServer{onQuit: func() { close(quit) }}, idleTimeout)
		for range mailCount {
			if _, err := p.sendMail(t.Context(), testMail); err != nil {
				t.Fatal(err)
			}
		}
		<-quit
		if p.takeIdleSession() != nil {
			t.Errorf("after %d mails, the closed session is still in the pool", mailCount)
		}
	}
}

// BenchmarkSessionReuse compares the pool with one unpipelined connection per mail, at a round trip of 50 ms and the
// default concurrency. It has no TLS or TCP handshake delay, which would favor the pool further.
func BenchmarkSessionReuse(b *testing.B) {
	const mailsPerWorker = 40
	measureRate := func(canPipeline bool, send func(*pool) error) float64 {
		p := newTestPool(b, &faultyServer{canPipeline: canPipeline, roundTrip: 50 * time.Millisecond}, time.Second)
		var workers sync.WaitGroup
		startedAt := time.Now()
		for range Type.Concurrency {
			workers.Go(func() {
				for range mailsPerWorker {
					if err := send(p); err != nil {
						b.Error(err)
					}
				}
			})
		}
		workers.Wait()
		return float64(Type.Concurrency*mailsPerWorker) / time.Since(startedAt).Seconds()
	}
	sendOnPool := func(p *pool) error {
		_, err := p.sendMail(b.Context(), testMail)
		return err
	}
	sendOnNewSession := func(p *pool) error {
		s, err := p.server.openSession(b.Context())
		if err != nil {
			return err
		}
		defer s.close()
		_, err = s.sendMail(b.Context(), testMail, time.Minute, time.Minute)
		return err
	}
	for b.Loop() {
		baseline, pooled := measureRate(false, sendOnNewSession), measureRate(true, sendOnPool)
		b.ReportMetric(baseline, "baseline-mails/s")
		b.ReportMetric(pooled, "mails/s")
		b.ReportMetric(pooled/baseline, "ratio")
		b.ReportMetric(measureRate(false, sendOnPool)/baseline, "unpipelined-ratio")
	}
}
