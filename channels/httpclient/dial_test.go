package httpclient

import (
	"context"
	"errors"
	"net"
	"testing"

	"github.com/tidings/tidings/channels"
)

// These tests call the address checks directly and open no connection.

func TestAddressCheckRejectsLinkLocalAndMetadata(t *testing.T) {
	for _, host := range []string{
		"169.254.169.254", "169.254.0.23", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe",
		"fe80::1", "fe80::1%eth0", "fd00:ec2::254", "100.100.100.200", "Metadata.Google.Internal.",
	} {
		err := checkResolvedAddress("tcp", net.JoinHostPort(host, "80"), nil)
		if failure, ok := errors.AsType[*channels.Failure](&net.OpError{Err: err}); !ok || failure.Class != channels.Permanent {
			t.Errorf("%s: got %v, expected a permanent failure", host, err)
		}
	}
}

func TestAddressCheckAllowsPrivateAndLoopback(t *testing.T) {
	for _, host := range []string{"127.0.0.1", "::1", "10.0.0.5", "192.168.1.2", "100.64.0.1", "fd12::1", "203.0.113.9", "ntfy.example"} {
		if err := channels.CheckHost(host); err != nil {
			t.Errorf("%s: %v", host, err)
		}
	}
}

// stubLookup makes every host name resolve to addresses, or fail to resolve if there are none.
func stubLookup(t *testing.T, addresses []string) {
	original := lookupHost
	t.Cleanup(func() { lookupHost = original })
	lookupHost = func(context.Context, string) ([]string, error) {
		if addresses == nil {
			return nil, errors.New("no such host")
		}
		return addresses, nil
	}
}

func TestAddressCheckAppliesToProxiedHosts(t *testing.T) {
	for _, c := range []struct {
		host      string
		addresses []string
		isAllowed bool
	}{
		{"provider.example", []string{"203.0.113.9"}, true},
		{"known-to-the-proxy.example", nil, true},
		{"10.0.0.5", nil, true},
		{"provider.example", []string{"203.0.113.9", "169.254.169.254"}, false},
		{"169.254.169.254", nil, false},
		{"metadata.google.internal", nil, false},
		{"2852039166", nil, false},
		{"0xa9.0xfe.0xA9FE", nil, false},
	} {
		stubLookup(t, c.addresses)
		if err := checkProxiedHost(t.Context(), c.host); (err == nil) != c.isAllowed {
			t.Errorf("%s with the addresses %v: got %v", c.host, c.addresses, err)
		}
	}
}

func FuzzParseTrustSettings(f *testing.F) {
	f.Add("sha256 Fingerprint=AB:CD")
	f.Add("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----")
	f.Fuzz(func(t *testing.T, text string) {
		if digits, err := parseFingerprint(text); err == nil && text != "" && len(digits) != 64 {
			t.Errorf("%q gave the fingerprint %q", text, digits)
		}
		if roots, err := parseRoots(text); err == nil && (roots == nil) != (text == "") {
			t.Errorf("%q was ignored", text)
		}
	})
}
