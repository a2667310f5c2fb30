package email

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/textproto"
	"slices"
	"strings"

	"github.com/wneessen/go-mail/smtp"

	"github.com/tidings/tidings/channels"
)

// errTokenRejected marks the server's reply to an access token that it does not accept.
var errTokenRejected = errors.New("AUTH XOAUTH2")

// authenticate uses accessToken, or the password if that is empty.
func (s server) authenticate(client *smtp.Client, accessToken string) error {
	_, offered := client.Extension("AUTH")
	mechanisms := strings.Fields(strings.ToUpper(offered))
	var auth smtp.Auth
	switch {
	case len(mechanisms) == 0:
		return channels.Permanentf("%s does not offer AUTH (tls: %s); use TLS, or remove user", s.address, s.tls)
	case accessToken != "" && slices.Contains(mechanisms, "XOAUTH2"):
		return s.authenticateWithToken(client, accessToken)
	case accessToken != "":
		return channels.Permanentf("%s offers AUTH %s, but oauth2 requires XOAUTH2", s.address, offered)
	case slices.Contains(mechanisms, "PLAIN"):
		auth = smtp.PlainAuth("", s.user, s.password, s.host, s.tls == noTLS)
	case slices.Contains(mechanisms, "LOGIN"):
		auth = smtp.LoginAuth(s.user, s.password, s.host, s.tls == noTLS)
	default:
		return channels.Permanentf("%s offers only AUTH %s, which is not supported with a password; supported are PLAIN and LOGIN, and XOAUTH2 with oauth2 (tls: %s)",
			s.address, offered, s.tls)
	}
	if err := client.Auth(auth); err != nil {
		return fmt.Errorf("AUTH: %w", err)
	}
	return nil
}

func (s server) authenticateWithToken(client *smtp.Client, accessToken string) error {
	err := client.Auth(smtp.XOAuth2Auth(s.user, accessToken))
	reply, replied := errors.AsType[*textproto.Error](err)
	if !replied {
		return err
	}
	// The token is not a setting, so Type.Open does not redact it.
	reply.Msg = channels.Redact(reply.Msg, accessToken, encodeBase64("user="+s.user+"\x01auth=Bearer "+accessToken+"\x01\x01"))
	return fmt.Errorf("%w: %w", errTokenRejected, reply)
}

// encodePasswords returns the password as encoded by AUTH LOGIN and AUTH PLAIN, which an error reply may echo.
func (s server) encodePasswords() []string {
	return []string{encodeBase64(s.password), encodeBase64("\x00" + s.user + "\x00" + s.password)}
}

func encodeBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
