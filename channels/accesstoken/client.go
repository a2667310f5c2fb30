package accesstoken

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/httpclient"
)

// API describes how a provider's HTTP API issues and accepts tokens.
type API struct {
	// TokenPath and MessagePath are appended to the channel's api_url.
	TokenPath, MessagePath string
	// TokenField and LifetimeField are the JSON paths of the token and of its lifetime in seconds.
	TokenField, LifetimeField string
	// Authorize adds the token to a request.
	Authorize func(request *httpclient.Request, token string)
	// CodeField is the JSON path of a response's error code. InvalidTokenCodes mean that the token expired or was revoked.
	CodeField         string
	InvalidTokenCodes []string
	// Classify returns the failure that a response without a token indicates.
	Classify func(httpclient.Response) error
}

// AddQueryToken is an [API.Authorize] function that sets the query parameter access_token.
func AddQueryToken(request *httpclient.Request, token string) {
	request.Query = strings.TrimPrefix(request.Query+"&access_token="+url.QueryEscape(token), "&")
}

// Client sends requests with a cached token. It is safe for concurrent use.
type Client struct {
	api                            *API
	tokenEndpoint, messageEndpoint *httpclient.Endpoint
	tokenRequest                   httpclient.Request
	tokens                         *Cache
}

// NewClient returns a client for the channel's api_url, which obtains its tokens with tokenRequest.
func (api *API) NewClient(config channels.Config, tokenRequest httpclient.Request) (_ *Client, err error) {
	c := &Client{api: api, tokenRequest: tokenRequest}
	c.tokens = NewCache(c.fetchToken)
	if c.tokenEndpoint, err = httpclient.NewEndpointFromConfig(config, "api_url", api.TokenPath); err != nil {
		return nil, err
	}
	if c.messageEndpoint, err = httpclient.NewEndpointFromConfig(config, "api_url", api.MessagePath); err != nil {
		return nil, err
	}
	return c, nil
}

// Do is like [httpclient.Endpoint.Do]. If the provider rejects the token, it repeats the request once with a new one.
func (c *Client) Do(ctx context.Context, request httpclient.Request) (httpclient.Response, error) {
	response, isTokenInvalid, err := c.sendOnce(ctx, request)
	if isTokenInvalid {
		response, _, err = c.sendOnce(ctx, request)
	}
	return response, err
}

func (c *Client) sendOnce(ctx context.Context, request httpclient.Request) (response httpclient.Response, isTokenInvalid bool, err error) {
	token, err := c.tokens.Get(ctx)
	if err != nil {
		return response, false, err
	}
	c.api.Authorize(&request, token)
	response, err = c.messageEndpoint.Do(ctx, request)
	response.Body = channels.Redact(response.Body, token) // the token is not a setting, so Type.Open does not redact it
	isTokenInvalid = slices.Contains(c.api.InvalidTokenCodes, response.Get(c.api.CodeField).String())
	if isTokenInvalid {
		c.tokens.Invalidate(token)
	}
	return response, isTokenInvalid, err
}

func (c *Client) fetchToken(ctx context.Context) (string, time.Duration, error) {
	response, err := c.tokenEndpoint.Do(ctx, c.tokenRequest)
	if err != nil {
		return "", 0, err
	}
	if token := response.Get(c.api.TokenField).Str; token != "" {
		return token, httpclient.SecondsToDuration(response.Get(c.api.LifetimeField).Float()), nil
	}
	return "", 0, cmp.Or(c.api.Classify(response), response.NewFailure(channels.Temporary, 0))
}
