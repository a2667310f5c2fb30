package channels

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
)

// NoProxy is the value of the proxy setting that ignores the proxy environment variables.
const NoProxy = "none"

// AddConnectionFields returns fields followed by the settings of every type that connects to a provider.
func AddConnectionFields(fields []Field) []Field {
	return append(slices.Clip(fields),
		Field{Name: "proxy", Kind: URL, Validate: validateProxy, Help: "An http://, https:// or socks5:// proxy, or none", Example: "http://proxy.example.com:3128"},
		Field{Name: "tls_ca", Kind: Text, Help: "PEM certificates of CAs to trust, in addition to the system's"},
		Field{Name: "tls_fingerprint", Kind: String, Help: "The SHA-256 fingerprint of the only certificate to accept, such as a self-signed one"},
	)
}

func validateProxy(value string) error {
	if value == NoProxy {
		return nil
	}
	_, err := ParseProxyURL(value)
	return err
}

// ParseProxyURL validates the URL of a proxy. Its errors quote only the scheme, because the URL may have a password.
func ParseProxyURL(raw string) (*url.URL, error) {
	u, err := url.Parse(raw) // err would quote the URL
	switch {
	case err != nil || u.Hostname() == "":
		return nil, errors.New("must be a URL that starts with http://, https:// or socks5://, or none")
	case !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, u.Scheme):
		return nil, fmt.Errorf("the scheme %.20q is not supported; use http, https or socks5", u.Scheme)
	}
	return u, validateHostPort(u)
}
