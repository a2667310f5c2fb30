//go:debug x509usefallbackroots=1

package email

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/textproto"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/channeltest"
	"github.com/tidings/tidings/channels/httpclient"
	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/message"
)

// trustedTLSConfig has a certificate that this process trusts for 127.0.0.1, and not for localhost.
var trustedTLSConfig = sync.OnceValue(func() *tls.Config {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	x509.SetFallbackRoots(roots)
	return &tls.Config{Certificates: server.TLS.Certificates}
})

func sendExpectingFailure(ctx context.Context, t *testing.T, config map[string]any) *channels.Failure {
	t.Helper()
	_, err := channeltest.Open(t, Type, config).Send(ctx, channeltest.NewMessage("hello"))
	failure, ok := errors.AsType[*channels.Failure](err)
	if !ok {
		t.Fatalf("%v: Send succeeded, expected a failure", config)
	}
	return failure
}

func TestTLSModesAndAuthMechanisms(t *testing.T) {
	for _, options := range []mock.MailOptions{{}, {TLS: trustedTLSConfig()}, {TLS: trustedTLSConfig(), Implicit: true}} {
		for _, options.LoginOnly = range []bool{false, true} {
			server := startServer(t, options)
			config := server.Config()
			if response := channeltest.Send(t, channeltest.Open(t, Type, config), channeltest.NewMessage("hello")); !strings.HasPrefix(response, "250 ") {
				t.Errorf("response %q", response)
			}
			config["password"] = "wrong"
			if got := sendExpectingFailure(t.Context(), t, config); got.Class != channels.Permanent || !strings.Contains(got.Error(), "535") {
				t.Errorf("a wrong password gave %v", got)
			}
			if config["host"] = "localhost"; options.TLS != nil {
				if got := sendExpectingFailure(t.Context(), t, config); !strings.Contains(got.Error(), "certificate") {
					t.Errorf("a certificate for another name gave %v", got)
				}
			}
		}
	}
}

func TestSendFailsWhenSTARTTLSIsNotOffered(t *testing.T) {
	config := startServer(t, mock.MailOptions{}).Config()
	delete(config, "tls")
	if got := sendExpectingFailure(t.Context(), t, config); got.Class != channels.Permanent || !strings.Contains(got.Error(), "does not offer STARTTLS") {
		t.Errorf("got %v", got)
	}
}

func TestRepliesAreClassified(t *testing.T) {
	server := startServer(t, mock.MailOptions{})
	for reply, expected := range map[textproto.Error]channels.Class{
		{Code: 450, Msg: "greylisted"}:                        channels.Temporary,
		{Code: 550, Msg: "no such user"}:                      channels.Permanent,
		{Code: 550, Msg: "Connection frequency limited"}:      channels.Throttled,
		{Code: 554, Msg: "MI:STC"}:                            channels.Throttled,
		{Code: 554, Msg: "DT:SPM"}:                            channels.Permanent,
		{Code: 550, Msg: "Daily user sending limit exceeded"}: channels.Throttled,
		{Code: 554, Msg: "SubmissionQuotaExceededException"}:  channels.Throttled,
	} {
		server.RejectNextRecipient(reply.Code, reply.Msg)
		if got := sendExpectingFailure(t.Context(), t, server.Config()); got.Class != expected || !strings.Contains(got.Error(), reply.Msg) {
			t.Errorf("%v: got class %d, %v", reply, got.Class, got)
		}
	}
}

// startScriptedServer serves one connection with handler and returns the settings of a channel that connects to it.
func startScriptedServer(t *testing.T, mode string, handler func(net.Conn)) map[string]any {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			handler(conn)
		}
	}()
	return buildConfig(listener.Addr().String(), mode)
}

func buildConfig(address, mode string) map[string]any {
	host, port, _ := net.SplitHostPort(address)
	return map[string]any{"host": host, "port": port, "tls": mode, "from": "通知中心 <bot@example.com>", "to": "ops@example.com"}
}

func TestSendTimesOutWhenServerDoesNotReply(t *testing.T) {
	for _, mode := range []string{startTLS, implicitTLS} {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		got := sendExpectingFailure(ctx, t, startScriptedServer(t, mode, func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }))
		cancel()
		if got.Class != channels.Temporary || !errors.Is(got, context.DeadlineExceeded) {
			t.Errorf("%s: got %v", mode, got)
		}
	}
}

func TestSendFailsAfterCommandTimeoutWhenServerDoesNotGreet(t *testing.T) {
	for _, mode := range []string{startTLS, implicitTLS} {
		config := startScriptedServer(t, mode, func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
		config["command_timeout"] = "50ms"
		if got := sendExpectingFailure(t.Context(), t, config); got.Class != channels.Temporary || !strings.Contains(got.Error(), "command_timeout") {
			t.Errorf("%s: got %v", mode, got)
		}
	}
}

func TestSendWaitsLongerThanCommandTimeoutAfterFinalDot(t *testing.T) {
	t.Parallel()
	server := startServer(t, mock.MailOptions{DataReplyDelay: 1500 * time.Millisecond})
	config := server.Config()
	config["command_timeout"] = "1s"
	channeltest.Send(t, channeltest.Open(t, Type, config), channeltest.NewMessage("hello"))
	if count := len(server.Delivered()); count != 1 {
		t.Errorf("%d copies, expected 1", count)
	}
}

func TestGreylistingIsTemporary(t *testing.T) {
	server := startServer(t, mock.MailOptions{GreylistPeriod: time.Hour})
	if got := sendExpectingFailure(t.Context(), t, server.Config()); got.Class != channels.Temporary || !strings.Contains(got.Error(), "451") {
		t.Errorf("got class %d, %v", got.Class, got)
	}
}

func TestSendFailsWhenReplyExceedsSizeLimit(t *testing.T) {
	config := startScriptedServer(t, noTLS, func(conn net.Conn) {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(conn, strings.Repeat("220-welcome\r\n", 1000))
		}
	})
	if got := sendExpectingFailure(t.Context(), t, config); got.Class != channels.Temporary {
		t.Errorf("got %.100v", got)
	}
}

func TestSendIgnoresMalformedQuitReply(t *testing.T) {
	config := startScriptedServer(t, noTLS, func(conn net.Conn) {
		text := textproto.NewConn(conn)
		for _, reply := range []string{"220 hello", "250 ehlo", "250 mail", "250 rcpt"} {
			_ = text.PrintfLine("%s", reply)
			_, _ = text.ReadLine()
		}
		_ = text.PrintfLine("354 go on")
		_, _ = text.ReadDotBytes()
		_ = text.PrintfLine("250 queued\r\n\x00\x00\x00\x1a")
		_, _ = text.ReadLine()
	})
	if response := channeltest.Send(t, channeltest.Open(t, Type, config), channeltest.NewMessage("hello")); response != "250 queued" {
		t.Errorf("response %q", response)
	}
}

func TestEchoedCredentialsAreRedacted(t *testing.T) {
	config := startScriptedServer(t, noTLS, func(conn net.Conn) {
		text := textproto.NewConn(conn)
		_ = text.PrintfLine("220 hello\r\n250-ehlo\r\n250 AUTH PLAIN")
		_, _ = text.ReadLine()
		line, _ := text.ReadLine()
		_ = text.PrintfLine("500 unknown command %s", line)
	})
	config["user"], config["password"] = "bot@example.com", "example-pass"
	if got := sendExpectingFailure(t.Context(), t, config); !strings.Contains(got.Error(), "AUTH PLAIN ***") {
		t.Errorf("got %v", got)
	}
}

func TestRealMailpit(t *testing.T) {
	smtp, web := channeltest.FreeAddress(t), channeltest.FreeAddress(t)
	channeltest.RunProgram(t, []string{smtp, web}, "mailpit", "--smtp", smtp, "--listen", web, "--database", t.TempDir()+"/mail.db",
		"--smtp-auth-accept-any", "--smtp-auth-allow-insecure", "--smtp-disable-rdns", "--disable-version-check")
	config := buildConfig(smtp, noTLS)
	config["user"], config["password"] = "bot", "example-pass"
	config["reply_to"], config["headers"] = "客服 <help@example.com>", map[string]any{"X-Campaign": "receipts"}
	m := channeltest.NewMessage("库存预警：茶杯\n**3** left")
	m.Attachments = []message.Attachment{{Name: "发票 42.pdf", Data: []byte("%PDF\x00\xff\r\n.\r\n")}}
	notifier := channeltest.Open(t, Type, config)
	channeltest.Send(t, notifier, m)
	m.ResendCount++ // Mailpit's latest message then comes from a reused connection
	channeltest.Send(t, notifier, m)

	api, err := new(httpclient.Transport).NewEndpoint("http://" + web + "/api/v1/message/latest")
	if err != nil {
		t.Fatal(err)
	}
	reply, err := api.Do(t.Context(), httpclient.Request{Method: http.MethodGet})
	for path, expected := range map[string]string{
		"Subject": m.Title, "From.Name": "通知中心", "To.0.Address": "ops@example.com", "MessageID": m.ID + "-1@example.com",
		"Text": "3 left", "HTML": "<strong>3</strong> left",
		"ReplyTo.0.Name": "客服", "ReplyTo.0.Address": "help@example.com",
		"Attachments.0.FileName": "发票 42.pdf", "Attachments.0.ContentType": "application/pdf",
		"Attachments.0.Checksums.SHA256": fmt.Sprintf("%x", sha256.Sum256(m.Attachments[0].Data)),
	} {
		if got := strings.TrimSpace(reply.Get(path).Str); got != expected {
			t.Errorf("%s: got %q, expected %q (%v)", path, got, expected, err)
		}
	}
	if api, err = new(httpclient.Transport).NewEndpoint("http://" + web + "/api/v1/message/latest/headers"); err != nil {
		t.Fatal(err)
	}
	reply, err = api.Do(t.Context(), httpclient.Request{Method: http.MethodGet})
	if got := reply.Get("X-Campaign.0").Str; got != "receipts" {
		t.Errorf("X-Campaign: got %q, expected receipts (%v)", got, err)
	}
}
