package httpclient

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// NewTLSConfig returns the configuration for a connection to host.
func (t Transport) NewTLSConfig(host string) *tls.Config {
	config := &tls.Config{ServerName: host, RootCAs: t.roots}
	if expected := t.settings.fingerprint; expected != "" {
		// The fingerprint replaces the checks of issuer, name and expiry. The handshake still proves possession of the key.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if actual := computeFingerprint(state.PeerCertificates[0]); actual != expected {
				return fmt.Errorf("the server's certificate has the SHA-256 fingerprint %s, which is not tls_fingerprint", actual)
			}
			return nil
		}
	}
	return config
}

func computeFingerprint(certificate *x509.Certificate) string {
	return fmt.Sprintf("%x", sha256.Sum256(certificate.Raw))
}

// fingerprintLabel matches what tools print before a fingerprint, as in "sha256 Fingerprint=".
var fingerprintLabel = regexp.MustCompile(`^sha-?256(?: fingerprint)?[=:]`)

// parseFingerprint returns a fingerprint as lower-case hexadecimal digits without separators.
func parseFingerprint(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	digits := strings.NewReplacer(":", "", " ", "").Replace(fingerprintLabel.ReplaceAllString(strings.ToLower(text), ""))
	if decoded, err := hex.DecodeString(digits); err != nil || len(decoded) != sha256.Size {
		return "", errors.New("must be a SHA-256 fingerprint of 64 hexadecimal digits, as `openssl x509 -noout -fingerprint -sha256` prints it")
	}
	return digits, nil
}

// parseRoots returns the system's root CAs plus the certificates in text, or nil if text is empty.
func parseRoots(text string) (*x509.CertPool, error) {
	if text == "" {
		return nil, nil
	}
	block, rest := pem.Decode([]byte(text))
	if block == nil {
		return nil, errors.New("must be PEM text that starts with -----BEGIN CERTIFICATE-----, not a file name")
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("cannot be added to the system's root CAs: %w", err)
	}
	for number := 1; block != nil; number++ {
		if block.Type != "CERTIFICATE" {
			return nil, fmt.Errorf("PEM block %d is a %.30q; only certificates are allowed", number, block.Type)
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("PEM block %d: %w", number, err)
		}
		roots.AddCert(certificate)
		block, rest = pem.Decode(rest)
	}
	return roots, nil
}

// tlsHints maps phrases in the errors of package tls, which has no types for them, to an explanation.
var tlsHints = []struct{ phrase, hint string }{
	{"unsupported protocol version 301", "the server offers only TLS 1.0, which is not supported; TLS 1.2 or later is required"},
	{"unsupported protocol version 302", "the server offers only TLS 1.1, which is not supported; TLS 1.2 or later is required"},
	{"protocol version", "the server offers only TLS 1.1 or older, which is not supported; TLS 1.2 or later is required"},
	{"tls: handshake failure", "the server may offer only cipher suites with RSA or DHE key exchange, 3DES or RC4, which are not supported"},
	{"tls: certificate required", "the server requires a client certificate (mutual TLS), which is not supported"},
	{"does not look like a TLS handshake", "the server does not use TLS from the start of a connection on this port"},
}

// ExplainTLSError adds the cause or the remedy to an error of a TLS handshake. It returns any other error unchanged.
func ExplainTLSError(err error) error {
	if err == nil {
		return nil
	}
	if failed, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w (to trust it, set tls_ca, or set tls_fingerprint after checking that it is %s)", err, computeFingerprint(failed.UnverifiedCertificates[0]))
	}
	for _, known := range tlsHints {
		if strings.Contains(err.Error(), known.phrase) {
			return fmt.Errorf("%w (%s)", err, known.hint)
		}
	}
	return err
}
