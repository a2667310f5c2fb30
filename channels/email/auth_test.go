package email

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/channeltest"
	"github.com/tidings/tidings/channels/mock"
)

// startOAuth2 returns the settings of a channel that authenticates with XOAUTH2, and its token endpoint.
func startOAuth2(t *testing.T) (map[string]any, *mock.Server) {
	tokenServer := mock.Start(mock.OAuth2)
	t.Cleanup(tokenServer.Close)
	config := startServer(t, mock.MailOptions{Mechanism: "XOAUTH2"}).Config()
	config["password"], config["oauth2"] = nil, tokenServer.Config()
	return config, tokenServer
}

func newTokenResponse(status int, body string) mock.Response {
	return mock.Response{Status: status, Header: map[string]string{"Content-Type": "application/json"}, Body: body}
}

func TestXOAUTH2WithEachGrant(t *testing.T) {
	for _, grant := range []string{"refresh_token", "client_credentials"} {
		config, tokenServer := startOAuth2(t)
		if grant == "client_credentials" {
			delete(config["oauth2"].(map[string]any), "refresh_token")
		}
		channeltest.Send(t, channeltest.Open(t, Type, config), channeltest.NewMessage("hello"))
		if form, _ := url.ParseQuery(tokenServer.Exchanges()[0].Body); form.Get("grant_type") != grant || form.Get("scope") != "https://mail.example/" {
			t.Errorf("the token request was %v", form)
		}
	}
}

func TestRejectedAccessTokenIsReplacedOnce(t *testing.T) {
	revoked := newTokenResponse(http.StatusOK, `{"access_token":"CANARYrevoked","expires_in":3600}`)
	config, tokenServer := startOAuth2(t)
	tokenServer.QueueResponses(revoked)
	channeltest.Send(t, channeltest.Open(t, Type, config), channeltest.NewMessage("hello"))

	tokenServer.QueueResponses(revoked, revoked)
	failure := sendExpectingFailure(t.Context(), t, config)
	if failure.Class != channels.Permanent || !strings.Contains(failure.Error(), "AUTH XOAUTH2: 535") || strings.Contains(failure.Error(), mock.Canary) {
		t.Errorf("got %v", failure)
	}
}

func TestRotatedRefreshTokenIsUsed(t *testing.T) {
	config, tokenServer := startOAuth2(t)
	tokenServer.QueueResponses(newTokenResponse(http.StatusOK, `{"access_token":"revoked","refresh_token":"rotated"}`))
	failure := sendExpectingFailure(t.Context(), t, config)
	if !strings.Contains(tokenServer.Exchanges()[1].Body, "refresh_token=rotated") || failure.Class != channels.Permanent || !strings.Contains(failure.Error(), "invalid_grant") {
		t.Errorf("got %v", failure)
	}
}

func TestTokenEndpointOutageIsTemporary(t *testing.T) {
	config, tokenServer := startOAuth2(t)
	tokenServer.QueueResponses(newTokenResponse(http.StatusServiceUnavailable, fmt.Sprint(config["oauth2"])))
	if failure := sendExpectingFailure(t.Context(), t, config); failure.Class != channels.Temporary || strings.Contains(failure.Error(), mock.Canary) {
		t.Errorf("got %v", failure)
	}
}

func TestIncompleteOAuth2IsRejected(t *testing.T) {
	for field, oauth2 := range map[string]map[string]any{
		"oauth2.token_url":     {"client_id": "a"},
		"oauth2.client_id":     {"token_url": "https://a.example"},
		"oauth2.client_secret": {"token_url": "https://a.example", "client_id": "a"},
		"oauth2.tenant":        {"tenant": "a"},
	} {
		_, err := Type.Open(map[string]any{"host": "smtp.example.com", "user": "bot@example.com", "oauth2": oauth2}, nil)
		if !strings.HasPrefix(fmt.Sprint(err), "config."+field+": ") {
			t.Errorf("%v: got %v", oauth2, err)
		}
	}
}

func TestPasswordIsNotInheritedIfProxyCouldReadIt(t *testing.T) {
	defaults := channels.Config{"host": "smtp.example.com", "user": "bot@example.com", "password": "shared"}
	config := map[string]any{"proxy": "http://proxy.example.com"}
	if _, err := Type.Open(config, defaults); err != nil {
		t.Error(err)
	}
	config["tls_fingerprint"] = strings.Repeat("0", 64)
	if _, err := Type.Open(config, defaults); !strings.HasPrefix(fmt.Sprint(err), "config.password: ") {
		t.Errorf("got %v", err)
	}
}

func TestHeloIsQualified(t *testing.T) {
	for _, c := range []struct{ hostname, address, expected string }{
		{"mail.example.com", "10.0.0.5", "mail.example.com"},
		{"vm", "10.0.0.5", "[10.0.0.5]"},
		{"my_host.example", "fd12::1", "[IPv6:fd12::1]"},
		{"10.0.0.5", "10.0.0.5", "[10.0.0.5]"},
	} {
		if got := selectDefaultHelo(c.hostname, &net.TCPAddr{IP: net.ParseIP(c.address)}); got != c.expected {
			t.Errorf("%s at %s: got %s", c.hostname, c.address, got)
		}
	}
	for setting, expected := range map[string]string{"alerts.example.com": "alerts.example.com", "192.0.2.1": "[192.0.2.1]", "[IPv6:fd12::1]": "[IPv6:fd12::1]"} {
		server := startServer(t, mock.MailOptions{})
		config := server.Config()
		config["helo"] = setting
		channeltest.Send(t, channeltest.Open(t, Type, config), channeltest.NewMessage("hello"))
		if got := server.Delivered()[0].Helo; got != expected {
			t.Errorf("%s was sent as %s", setting, got)
		}
	}
}
