// Package twilio sends text messages and makes voice calls through Twilio.
package twilio

import (
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/httpclient"
)

// The settings that both types have.
var (
	accountSIDField = channels.Field{Name: "account_sid", Kind: channels.String, Required: true, Help: "The account's SID, which starts with AC"}
	authTokenField  = channels.Field{Name: "auth_token", Kind: channels.String, Required: true, Secret: true, Help: "The account's auth token"}
	toField         = channels.Field{Name: "to", Kind: channels.List, Help: "Phone numbers with + and the country code, used if the rule has none", Example: "+14155550123"}
	apiURLField     = channels.Field{Name: "api_url", Kind: channels.URL, Default: "https://api.twilio.com", Help: "The API base URL"}
)

var validatePhoneNumber = channels.NewPhoneValidator(`\+[1-9]\d{5,14}`, `a phone number with + and the country code, such as "+14155550123" (quoted, in YAML)`)

var errorCodes = httpclient.ErrorCodes{
	"21611": {Class: channels.Throttled, Wait: time.Minute}, // the sender's queue is full
}

// client creates resources of one kind, such as messages, in one account.
type client struct {
	endpoint      *httpclient.Endpoint
	authorization httpclient.Header
}

func newClient(config channels.Config, resource string) (*client, error) {
	account := config.String("account_sid")
	endpoint, err := httpclient.NewEndpointFromConfig(config, "api_url", "/2010-04-01/Accounts/"+url.PathEscape(account)+"/"+resource)
	if err != nil {
		return nil, err
	}
	return &client{endpoint, httpclient.BasicAuth(account, config.String("auth_token"))}, nil
}

func (c *client) listSecrets() []string {
	return []string{strings.TrimPrefix(c.authorization.Value, "Basic ")}
}

func (c *client) createResource(ctx context.Context, form url.Values) (string, error) {
	response, err := c.endpoint.Do(ctx, httpclient.Request{
		ContentType: "application/x-www-form-urlencoded",
		Header:      []httpclient.Header{c.authorization},
		Body:        []byte(form.Encode()),
	})
	if err != nil {
		return "", err
	}
	return response.Body, response.ClassifyCreated("sid", "code", errorCodes)
}
