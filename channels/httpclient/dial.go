package httpclient

import (
	"context"
	"net"
	"net/netip"
	"regexp"
	"syscall"
	"time"

	"github.com/tidings/tidings/channels"
)

// lookupTimeout is short, because a network that has only a proxy may drop DNS queries.
const lookupTimeout = 2 * time.Second

// dialDirect applies [channels.CheckHost] to each resolved IP address immediately before connecting, which prevents DNS
// rebinding.
func dialDirect(ctx context.Context, address string) (net.Conn, error) {
	dialer := net.Dialer{Control: checkResolvedAddress}
	return dialer.DialContext(ctx, "tcp", address)
}

func checkResolvedAddress(_, address string, _ syscall.RawConn) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	return channels.CheckHost(host)
}

// lookupHost is replaced by tests.
var lookupHost = net.DefaultResolver.LookupHost

// numericHost matches a name that the C library reads as an IPv4 address, such as 2852039166 or 0xa9.0xfe.43518.
var numericHost = regexp.MustCompile(`(?i)(?:^|\.)(?:\d+|0x[\da-f]*)\.?$`)

// checkProxiedHost applies [channels.CheckHost] to a host that a proxy will connect to, and to its addresses. A name that
// only the proxy can resolve is allowed.
func checkProxiedHost(ctx context.Context, host string) error {
	if _, err := netip.ParseAddr(host); err == nil {
		return channels.CheckHost(host)
	}
	if numericHost.MatchString(host) {
		return channels.Permanentf("%s is not an IP address in standard notation, which a proxy requires", host)
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	addresses, _ := lookupHost(ctx, host)
	for _, address := range append(addresses, host) {
		if err := channels.CheckHost(address); err != nil {
			return err
		}
	}
	return nil
}
