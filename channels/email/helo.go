package email

import (
	"net"
	"net/netip"
	"regexp"
	"strings"

	"github.com/tidings/tidings/channels"
)

var (
	domainPattern = regexp.MustCompile(`^(?i)[a-z\d](?:[a-z\d-]{0,61}[a-z\d])?(?:\.[a-z\d](?:[a-z\d-]{0,61}[a-z\d])?)*$`)
	// literalBrackets removes what RFC 5321 adds to an IP address.
	literalBrackets = strings.NewReplacer("[IPv6:", "", "[", "", "]", "")
)

// parseHelo validates the helo setting, which may be empty. It writes an IP address as an address literal.
func parseHelo(name string) (string, error) {
	const maxDomainLength = 253
	if address, err := netip.ParseAddr(literalBrackets.Replace(name)); err == nil {
		return formatAddressLiteral(address), nil
	}
	if name != "" && (!domainPattern.MatchString(name) || len(name) > maxDomainLength) {
		return "", channels.FieldErrorf("helo", "must be a host name such as alerts.example.com, or an IP address")
	}
	return name, nil
}

// selectDefaultHelo returns hostname if it is fully qualified. Otherwise it returns the connection's own address, as
// RFC 5321 requires: strict servers reject a name without a dot, which is what a container has.
func selectDefaultHelo(hostname string, local net.Addr) string {
	if strings.Contains(hostname, ".") && domainPattern.MatchString(hostname) && net.ParseIP(hostname) == nil {
		return hostname
	}
	address, _ := netip.ParseAddrPort(local.String()) // the address of a TCP connection
	return formatAddressLiteral(address.Addr())
}

func formatAddressLiteral(address netip.Addr) string {
	if address = address.Unmap().WithZone(""); address.Is6() {
		return "[IPv6:" + address.String() + "]"
	}
	return "[" + address.String() + "]"
}
