package channels

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

var errInvalidURL = errors.New("must be a URL that starts with https:// or http://")

// ParseURL validates the value of a URL setting. Its errors do not quote the URL, which may be a secret.
func ParseURL(raw string) (*url.URL, error) {
	u, err := url.Parse(raw) // err would quote the URL
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" {
		return nil, errInvalidURL
	}
	return u, validateHostPort(u)
}

// validateHostPort also converts the host of u to ASCII.
func validateHostPort(u *url.URL) (err error) {
	if u.Host, err = httpguts.PunycodeHostPort(u.Host); err != nil {
		return errInvalidURL
	}
	if port, err := strconv.ParseUint(cmp.Or(u.Port(), "80"), 10, 16); err != nil || port == 0 {
		return errors.New("must have a port from 1 to 65535")
	}
	return CheckHost(u.Hostname())
}

// RequestTarget returns a URL's path and query without normalization, because some providers sign them. It escapes only
// the bytes that are invalid in an HTTP request line.
func RequestTarget(rawURL string) string {
	rawURL, _, _ = strings.Cut(rawURL, "#")
	_, rest, _ := strings.Cut(rawURL, "//")
	start := strings.IndexAny(rest, "/?")
	if start < 0 {
		return "/"
	}
	target := []byte{'/'}
	for _, c := range []byte(strings.TrimPrefix(rest[start:], "/")) {
		if c <= ' ' || c > '~' {
			target = fmt.Appendf(target, "%%%02X", c)
		} else {
			target = append(target, c)
		}
	}
	return string(target)
}

// metadataAddresses are the cloud metadata services that lie outside the link-local ranges.
var metadataAddresses = []netip.Addr{
	netip.MustParseAddr("100.100.100.200"), // Alibaba Cloud
	netip.MustParseAddr("100.96.0.96"),     // Volcengine
	netip.MustParseAddr("168.63.129.16"),   // Azure
	netip.MustParseAddr("192.0.0.192"),     // Oracle Cloud
	netip.MustParseAddr("fd00:ec2::23"),    // AWS, for pods
	netip.MustParseAddr("fd00:ec2::254"),   // AWS
	netip.MustParseAddr("fd20:ce::254"),    // Google Cloud
}

var metadataHostnames = []string{"metadata.google.internal", "metadata.goog", "metadata.tencentyun.com"}

// nat64Prefix contains the IPv6 addresses that embed an IPv4 address in their last four bytes.
var nat64Prefix = netip.MustParsePrefix("64:ff9b::/96")

// CheckHost rejects a link-local or cloud metadata host, without a DNS lookup. Private and loopback addresses are
// allowed, because providers can be self-hosted.
func CheckHost(host string) error {
	addr, err := netip.ParseAddr(host)
	addr = addr.WithZone("").Unmap()
	if nat64Prefix.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	if err == nil && (addr.IsLinkLocalUnicast() || slices.Contains(metadataAddresses, addr)) ||
		slices.Contains(metadataHostnames, strings.ToLower(strings.TrimSuffix(host, "."))) {
		return Permanentf("%s is a link-local or cloud metadata address, which is not allowed", host)
	}
	return nil
}
