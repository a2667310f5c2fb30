package all

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/channeltest"
	"github.com/tidings/tidings/channels/mock"
)

// testCertificate is a self-signed certificate for 127.0.0.1 that the system does not trust.
type testCertificate struct {
	config           *tls.Config
	pem, fingerprint string
}

var getCertificate = sync.OnceValue(func() testCertificate {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	raw := server.Certificate().Raw
	return testCertificate{
		config:      &tls.Config{Certificates: server.TLS.Certificates},
		pem:         string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: raw})),
		fingerprint: "sha256 Fingerprint=" + strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(raw)), " ", ":"),
	}
})

func addSettings(config, settings map[string]any) map[string]any {
	config = maps.Clone(config)
	maps.Copy(config, settings)
	return config
}

func checkConnectionSettings(t *conformanceTest) {
	server := mock.StartTLS(mock.Providers[t.typ.Name], getCertificate().config)
	defer server.Close()
	checkProxyAndTrust(t.T, t.typ, t.config, server.Config())
}

// checkProxyAndTrust takes the settings for a server without TLS, and for one with getCertificate.
func checkProxyAndTrust(t *testing.T, typ *channels.Type, plainConfig, tlsConfig map[string]any) {
	certificate := getCertificate()
	for scheme, trust := range map[string]map[string]any{"http": {"tls_ca": certificate.pem}, "socks5": {"tls_fingerprint": certificate.fingerprint}} {
		for _, config := range []map[string]any{plainConfig, addSettings(tlsConfig, trust)} {
			proxy := mock.StartProxy()
			channeltest.Send(t, channeltest.Open(t, typ, addSettings(config, map[string]any{"proxy": proxy.FormatURL(scheme)})), newMessage("hello"))
			if proxy.Close(); len(proxy.Targets()) == 0 {
				t.Errorf("the %s proxy was not used", scheme)
			}
		}
	}
	// The connections that were verified with other settings must not be reused.
	channeltest.Send(t, channeltest.Open(t, typ, addSettings(tlsConfig, map[string]any{"tls_ca": certificate.pem})), newMessage("hello"))
	for _, trust := range []map[string]any{nil, {"tls_ca": certificate.pem, "tls_fingerprint": strings.Repeat("0", 64)}} {
		failure := channeltest.SendExpectingFailure(t, channeltest.Open(t, typ, addSettings(tlsConfig, trust)), newMessage("hello"))
		if failure.Class != channels.Temporary || !strings.Contains(failure.Error(), "tls_fingerprint") {
			t.Errorf("an untrusted certificate gave %v", failure)
		}
	}
}

func startMail(t *testing.T, options mock.MailOptions) *mock.MailServer {
	server, err := mock.StartMail(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

func TestMailUsesConnectionSettings(t *testing.T) {
	for _, isImplicit := range []bool{false, true} {
		server := startMail(t, mock.MailOptions{TLS: getCertificate().config, Implicit: isImplicit})
		checkProxyAndTrust(t, Types(Env{}).Lookup("email"), startMail(t, mock.MailOptions{}).Config(), server.Config())
	}
}

func TestInvalidConnectionSettingsAreRejected(t *testing.T) {
	for _, c := range []struct{ name, value, expected string }{
		{"proxy", "socks4://user:" + mock.Canary + "@127.0.0.1", `"socks4" is not supported`},
		{"proxy", "user:" + mock.Canary + "@127.0.0.1:3128", "must be a URL"},
		{"proxy", "http://169.254.169.254", "link-local"},
		{"tls_ca", "/etc/ca.pem", "not a file name"},
		{"tls_ca", getCertificate().pem + "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----", `"PRIVATE KEY"`},
		{"tls_fingerprint", strings.Repeat("ab", 20), "SHA-256"},
		{"tls", "sslv3", `"sslv3" is not supported`},
		{"tls_skip_verify", "true", "is not a setting"},
	} {
		_, err := Types(Env{}).Lookup("email").Open(map[string]any{"host": "127.0.0.1", "from": "a@example.com", c.name: c.value}, nil)
		if text := fmt.Sprint(err); !strings.HasPrefix(text, "config."+c.name+": ") || !strings.Contains(text, c.expected) || strings.Contains(text, mock.Canary) {
			t.Errorf("%s = %.40q: got %v", c.name, c.value, err)
		}
	}
}

func TestUnsupportedMethodsAreNamed(t *testing.T) {
	outdated := getCertificate().config.Clone()
	outdated.MinVersion, outdated.MaxVersion = tls.VersionTLS10, tls.VersionTLS11
	webhookServer := mock.StartTLS(mock.Webhook, outdated)
	defer webhookServer.Close()
	proxy := mock.StartProxy()
	defer proxy.Close()
	for _, c := range []struct {
		typeName string
		config   map[string]any
		expected string
	}{
		{"webhook", webhookServer.Config(), "TLS 1.1"},
		{"webhook", addSettings(webhookServer.Config(), map[string]any{"proxy": strings.Replace(proxy.FormatURL("http"), "@", "x@", 1)}), "407"},
		{"email", startMail(t, mock.MailOptions{TLS: outdated}).Config(), "TLS 1.1"},
		{"email", startMail(t, mock.MailOptions{Mechanism: "NTLM"}).Config(), "AUTH NTLM"},
	} {
		failure := channeltest.SendExpectingFailure(t, channeltest.Open(t, Types(Env{}).Lookup(c.typeName), c.config), newMessage("hello"))
		if !strings.Contains(failure.Error(), c.expected) || strings.Contains(failure.Error(), mock.Canary) {
			t.Errorf("%s: got %v, expected %q in it", c.typeName, failure, c.expected)
		}
	}
}
