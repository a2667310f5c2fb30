package email

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/accesstoken"
	"github.com/tidings/tidings/channels/httpclient"
)

const (
	tokenTimeout = 30 * time.Second
	// defaultTokenLifetime applies to a token response without expires_in.
	defaultTokenLifetime = time.Hour
)

var oauth2Fields = []channels.Field{
	{Name: "oauth2.token_url", Kind: channels.URL, Help: "The OAuth 2.0 token endpoint, for XOAUTH2 instead of a password", Example: "https://oauth2.googleapis.com/token"},
	{Name: "oauth2.client_id", Kind: channels.String, Help: "The OAuth 2.0 client ID"},
	{Name: "oauth2.client_secret", Kind: channels.String, Secret: true, Help: "The OAuth 2.0 client secret"},
	{Name: "oauth2.scopes", Kind: channels.List, Help: "The scopes to request", Example: "https://outlook.office365.com/.default"},
	{Name: "oauth2.refresh_token", Kind: channels.String, Secret: true, Help: "The user's refresh token; without one, the client credentials grant is used"},
}

func hasOAuth2(config channels.Config) bool {
	for _, field := range oauth2Fields {
		if config[field.Name] != nil {
			return true
		}
	}
	return false
}

// tokenSource fetches access tokens. Its cache runs one fetch at a time.
type tokenSource struct {
	grant        clientcredentials.Config
	client       *http.Client
	refreshToken *accesstoken.RefreshToken // nil for the client credentials grant
}

func newTokenCache(config channels.Config, smtpHost string, transport httpclient.Transport, store accesstoken.Store) (*accesstoken.Cache, error) {
	s := &tokenSource{grant: clientcredentials.Config{
		TokenURL: config.String("oauth2.token_url"), Scopes: config.List("oauth2.scopes"), AuthStyle: oauth2.AuthStyleInParams,
		ClientID: config.String("oauth2.client_id"), ClientSecret: config.String("oauth2.client_secret"),
	}}
	if configured := config.String("oauth2.refresh_token"); configured != "" {
		s.refreshToken = accesstoken.NewRefreshToken(s.grant.TokenURL, configured, store)
	}
	switch {
	case s.grant.TokenURL == "":
		return nil, channels.FieldErrorf("oauth2.token_url", "is required with oauth2")
	case s.grant.ClientID == "":
		return nil, channels.FieldErrorf("oauth2.client_id", "is required with oauth2")
	case s.grant.ClientSecret == "" && s.refreshToken == nil:
		return nil, channels.FieldErrorf("oauth2.client_secret", "is required unless oauth2.refresh_token is set")
	}
	tokenURL, _ := url.Parse(s.grant.TokenURL) // Type.Open has validated it
	if !strings.EqualFold(tokenURL.Hostname(), smtpHost) {
		transport = transport.WithoutFingerprint()
	}
	s.client = &http.Client{Transport: transport}
	return accesstoken.NewCache(s.fetchToken), nil
}

func (s *tokenSource) fetchToken(ctx context.Context) (string, time.Duration, error) {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, s.client), tokenTimeout)
	defer cancel()
	requestToken := s.grant.Token
	if s.refreshToken != nil {
		requestToken = s.refresh
	}
	token, err := requestToken(ctx)
	if err != nil {
		return "", 0, classifyTokenError(err)
	}
	if token.Expiry.IsZero() {
		return token.AccessToken, defaultTokenLifetime, nil
	}
	return token.AccessToken, time.Until(token.Expiry), nil
}

// refresh uses the refresh token grant, and stores the refresh token in the response.
func (s *tokenSource) refresh(ctx context.Context) (*oauth2.Token, error) {
	refreshToken, err := s.refreshToken.Load(ctx)
	if err != nil {
		return nil, err
	}
	grant := s.grant // oauth2.Config would refresh without the scopes
	grant.EndpointParams = url.Values{"grant_type": {"refresh_token"}, "refresh_token": {refreshToken}}
	token, err := grant.Token(ctx)
	if err == nil {
		return token, s.refreshToken.Replace(ctx, cmp.Or(token.RefreshToken, refreshToken))
	}
	if latest, loadErr := s.refreshToken.Load(ctx); loadErr == nil && latest != refreshToken {
		return nil, errors.New("another process has just replaced the refresh token")
	}
	return nil, classifyTokenError(err, refreshToken)
}

// classifyTokenError turns the token endpoint's rejection into a failure without secrets, and returns any other error unchanged.
func classifyTokenError(err error, secrets ...string) error {
	rejection, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return err
	}
	response := httpclient.Response{Status: rejection.Response.StatusCode, Body: channels.Redact(string(rejection.Body), secrets...)}
	return cmp.Or(response.ClassifyStatus(), response.NewFailure(channels.Permanent, 0))
}
