package robot

import (
	"cmp"
	"net/url"
	"path"
	"strings"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/httpclient"
)

const webhookSetting = "webhook_url"

// WebhookField describes the setting that [Robot.NewWebhookNotifier] reads.
func WebhookField(example string) channels.Field {
	return channels.Field{
		Name: webhookSetting, Kind: channels.URL, Required: true, Secret: true,
		Help: "The robot's webhook URL, as the provider shows it", Example: example,
	}
}

// NewWebhookNotifier returns a notifier that posts to webhook_url, without the reservedParams that the sender sets
// itself. It also reads the channel's [MentionFields].
func (r *Robot) NewWebhookNotifier(config channels.Config, reservedParams ...string) (_ *channels.Notifier, err error) {
	rawURL := config.String(webhookSetting)
	u, _ := url.Parse(rawURL) // Type.Open has validated it
	query := u.Query()
	for _, name := range reservedParams {
		if query.Has(name) {
			query.Del(name)
			u.RawQuery = query.Encode()
		}
	}
	if r.Endpoint, err = httpclient.NewEndpointForSetting(config, webhookSetting, u.String()); err != nil {
		return nil, err
	}
	if r.defaultMentions, err = parseMentions(config, r.UserIDPattern); err != nil {
		return nil, err
	}
	if r.TokenParam == "" {
		return r.NewNotifier(extractPathToken(u)), nil
	}
	return r.NewNotifier(cmp.Or(query.Get(r.TokenParam), rawURL)), nil // a relay may hold the token
}

// extractPathToken returns the token in the last path segment of u. If that segment is shorter than minTokenLength, as
// with a relay, it returns the host and the path.
func extractPathToken(u *url.URL) string {
	const minTokenLength = 16
	if token := path.Base(u.Path); len(token) >= minTokenLength {
		return token
	}
	return strings.ToLower(u.Host) + path.Clean("/"+u.Path)
}
