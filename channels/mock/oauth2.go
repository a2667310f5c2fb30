package mock

import (
	"net/http"
	"net/url"

	"github.com/emersion/go-smtp"
)

const (
	oauthClientSecret = Canary + "clientSecret"
	oauthRefreshToken = Canary + "refreshToken"
	oauthAccessToken  = Canary + "mailToken"
)

// OAuth2 mocks a token endpoint, whose tokens a [MailServer] accepts for XOAUTH2. Its Config is the oauth2 setting.
var OAuth2 = &Provider{
	Config: func(baseURL string) map[string]any {
		return map[string]any{
			"token_url": baseURL + "/token", "client_id": "client1", "client_secret": oauthClientSecret,
			"refresh_token": oauthRefreshToken, "scopes": []any{"https://mail.example/"},
		}
	},
	Handle: func(r *Request) Response {
		form, _ := url.ParseQuery(r.Body) // a malformed form fails the checks below
		response := Response{Status: http.StatusBadRequest, Header: map[string]string{"Content-Type": "application/json"}}
		switch grant := form.Get("grant_type"); {
		case r.Method != http.MethodPost || form.Get("client_id") != "client1" || form.Get("client_secret") != oauthClientSecret:
			response.Body = `{"error":"invalid_client"}`
		case grant != "client_credentials" && (grant != "refresh_token" || form.Get("refresh_token") != oauthRefreshToken):
			response.Body = `{"error":"invalid_grant"}`
		default:
			response.Status, response.Body = http.StatusOK, `{"access_token":"`+oauthAccessToken+`","token_type":"Bearer","expires_in":3599}`
			response.DisplayedText = grant
		}
		return response
	},
}

// xoauth2Server implements AUTH XOAUTH2. Like Gmail, it describes a failure in a challenge before it reports it.
type xoauth2Server struct {
	session  *mailSession
	rejected []byte
}

func (x *xoauth2Server) Next(response []byte) (challenge []byte, done bool, err error) {
	if x.rejected != nil {
		return nil, true, &smtp.SMTPError{Code: 535, Message: "Invalid credentials: " + url.QueryEscape(string(x.rejected))}
	}
	if string(response) == "user="+mailUser+"\x01auth=Bearer "+oauthAccessToken+"\x01\x01" {
		x.session.authenticated = true
		return nil, true, nil
	}
	x.rejected = append([]byte{}, response...)
	return []byte(`{"status":"401","schemes":"bearer"}`), false, nil
}
