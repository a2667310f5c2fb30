// Package aliyun sends text messages and makes voice calls through Alibaba Cloud. Both use approved templates.
package aliyun

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/httpclient"
	"github.com/tidings/tidings/internal/platform/text"
)

// The settings that both types have.
var (
	keyIDField     = channels.Field{Name: "access_key_id", Kind: channels.String, Required: true, Help: "The AccessKey ID"}
	keySecretField = channels.Field{Name: "access_key_secret", Kind: channels.String, Required: true, Secret: true, Help: "The AccessKey's secret"}
	toField        = channels.Field{Name: "to", Kind: channels.List, Help: "Phone numbers, used if the rule has none", Example: "13800000000"}
)

const maxVariableRunes = 35

var errorCodes = httpclient.ErrorCodes{
	// This limit is per phone number. Throttled would also delay the deliveries to all other numbers.
	"isv.BUSINESS_LIMIT_CONTROL": {Class: channels.Temporary, Wait: time.Minute},
	"Throttling":                 {Class: channels.Throttled},
	"Throttling.User":            {Class: channels.Throttled},
	"Throttling.Api":             {Class: channels.Throttled},
	"isp.SYSTEM_ERROR":           {Class: channels.Temporary},
	"isp.GATEWAY_ERROR":          {Class: channels.Temporary},
	"isv.PARAM_NOT_SUPPORT_URL":  channels.NewRejection(channels.URLs),
	"SignatureNonceUsed":         {Class: channels.Temporary},
}

// client calls one API action with one access key.
type client struct {
	endpoint              *httpclient.Endpoint
	action, keyID, secret string
}

func newClient(config channels.Config, action string) (*client, error) {
	endpoint, err := httpclient.NewEndpointFromConfig(config, "api_url", "/")
	if err != nil {
		return nil, err
	}
	return &client{endpoint, action, config.String("access_key_id"), config.String("access_key_secret")}, nil
}

func (c *client) callAction(ctx context.Context, query url.Values) (string, error) {
	response, err := c.endpoint.Do(ctx, c.buildSignedRequest(query, time.Now(), rand.Text()))
	if err != nil {
		return "", err
	}
	return response.Body, response.Classify("Code", "OK", errorCodes)
}

// buildSignedRequest returns a request with an empty body and a V3 signature.
func (c *client) buildSignedRequest(query url.Values, now time.Time, nonce string) httpclient.Request {
	const algorithm = "ACS3-HMAC-SHA256"
	bodyHash := fmt.Sprintf("%x", sha256.Sum256(nil))
	request := httpclient.Request{
		Query: strings.ReplaceAll(query.Encode(), "+", "%20"),
		Header: []httpclient.Header{ // sorted by name, as the signature requires
			{Name: "host", Value: c.endpoint.Host()},
			{Name: "x-acs-action", Value: c.action},
			{Name: "x-acs-content-sha256", Value: bodyHash},
			{Name: "x-acs-date", Value: now.UTC().Format(time.RFC3339)},
			{Name: "x-acs-signature-nonce", Value: nonce},
			{Name: "x-acs-version", Value: "2017-05-25"},
		},
	}
	canonical, names := []string{"POST", "/", request.Query}, []string{}
	for _, h := range request.Header {
		canonical, names = append(canonical, h.Name+":"+h.Value), append(names, h.Name)
	}
	signed := strings.Join(names, ";")
	canonical = append(canonical, "", signed, bodyHash)

	mac := hmac.New(sha256.New, []byte(c.secret))
	fmt.Fprintf(mac, "%s\n%x", algorithm, sha256.Sum256([]byte(strings.Join(canonical, "\n"))))
	authorization := fmt.Sprintf("%s Credential=%s,SignedHeaders=%s,Signature=%x", algorithm, c.keyID, signed, mac.Sum(nil))
	request.Header = append(request.Header, httpclient.Header{Name: "Authorization", Value: authorization})
	return request
}

// encodeVariables returns the values of the approved template's variables, as a JSON object.
func encodeVariables(params map[string]string) string {
	variables := make(map[string]string, len(params))
	for name, value := range params {
		variables[name] = text.TruncateRunes(text.SanitizeLine(value), maxVariableRunes)
	}
	return string(channels.EncodeJSON(variables))
}
