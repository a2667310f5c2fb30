package httpclient

import (
	"context"
	"crypto/x509"
	"net"
	"net/url"

	"github.com/tidings/tidings/channels"
)

// Transport is how one channel reaches its provider: the proxy, and the certificates that it trusts. The zero value uses
// the proxy environment variables and the system's root CAs.
type Transport struct {
	settings transportSettings
	proxy    *url.URL       // nil unless the proxy setting is a URL
	roots    *x509.CertPool // nil for the system's
}

// transportSettings identifies the transports that can share connections.
type transportSettings struct{ proxy, caPEM, fingerprint string }

// NewTransport reads the settings of [channels.AddConnectionFields].
func NewTransport(config channels.Config) (t Transport, err error) {
	t.settings = transportSettings{proxy: config.String("proxy"), caPEM: config.String("tls_ca")}
	if t.settings.proxy != "" && t.settings.proxy != channels.NoProxy {
		if t.proxy, err = channels.ParseProxyURL(t.settings.proxy); err != nil {
			return t, channels.FieldErrorf("proxy", "%w", err)
		}
	}
	if t.roots, err = parseRoots(t.settings.caPEM); err != nil {
		return t, channels.FieldErrorf("tls_ca", "%w", err)
	}
	if t.settings.fingerprint, err = parseFingerprint(config.String("tls_fingerprint")); err != nil {
		return t, channels.FieldErrorf("tls_fingerprint", "%w", err)
	}
	return t, nil
}

// WithoutFingerprint returns the transport for a host other than the provider, which has another certificate.
func (t Transport) WithoutFingerprint() Transport {
	t.settings.fingerprint = ""
	return t
}

// Dial opens a TCP connection to a provider, through the proxy setting if there is one. It ignores the environment.
func (t Transport) Dial(ctx context.Context, address string) (net.Conn, error) {
	if t.proxy == nil {
		return dialDirect(ctx, address)
	}
	return t.dialTunnel(ctx, t.proxy, address)
}
