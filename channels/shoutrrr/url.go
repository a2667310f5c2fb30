package shoutrrr

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/tidings/tidings/channels"
)

// serviceURL is a parsed url setting.
type serviceURL struct {
	serviceSpec
	url    *url.URL
	scheme string            // without a suffix such as +https
	params map[string]string // the query, with names in lower case
}

// tlsParams would turn certificate verification off.
var tlsParams = []string{"skiptlsverify", "insecureskipverify"}

// parseServiceURL returns errors that quote only the scheme and the names of known parameters.
func parseServiceURL(raw string) (serviceURL, error) {
	u, err := url.Parse(raw) // err would quote the URL
	if err != nil || !strings.HasPrefix(raw[len(u.Scheme):], "://") {
		return serviceURL{}, errors.New("must be a Shoutrrr URL such as gotify://host/token, with the special characters of its parts percent-encoded")
	}
	s := serviceURL{url: u, params: map[string]string{}}
	s.scheme, _, _ = strings.Cut(u.Scheme, "+")
	if s.serviceSpec = serviceSpecs[s.scheme]; s.newService == nil {
		return s, describeUnknownScheme(s.scheme)
	}
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		name, value, _ := strings.Cut(pair, "=")
		name, value = strings.ToLower(unescape(name)), unescape(value)
		s.params[name] = value
		isOff := slices.Contains([]string{"no", "n", "false", "0", "none"}, strings.ToLower(value))
		switch {
		case isOff:
		case slices.Contains(tlsParams, name):
			return s, fmt.Errorf("the parameter %s is not supported; set tls_ca or tls_fingerprint to trust the server's certificate", name)
		case slices.Contains(s.markupParams, name):
			return s, fmt.Errorf("the parameter %s is not supported, because the service would parse event data as markup", name)
		}
	}
	return s, nil
}

func describeUnknownScheme(scheme string) error {
	switch scheme {
	case "smtp":
		return errors.New("the service smtp is not supported; use a channel of type email")
	case "http", "https":
		return errors.New("must start with the name of a service; for a plain HTTP endpoint, use a channel of type webhook")
	}
	return fmt.Errorf("the service %.20q is not supported; the services are %s", scheme, strings.Join(slices.Sorted(maps.Keys(serviceSpecs)), ", "))
}

// unescape decodes a query component, or returns it unchanged if it is malformed.
func unescape(text string) string {
	if decoded, err := url.QueryUnescape(text); err == nil {
		return decoded
	}
	return text
}

// listSecrets returns every part of the URL that may be a credential. Each service puts its credentials elsewhere.
func (s serviceURL) listSecrets() []string {
	password, _ := s.url.User.Password()
	secrets := append(channels.ListURLSecrets(s.url.String()), s.url.User.Username(), password, s.url.Fragment)
	if s.hasTokenHost {
		secrets = append(secrets, s.url.Host)
	}
	for _, value := range s.params {
		if strings.Contains(value, "://") { // such as the workflow URL of Teams
			secrets = append(secrets, channels.ListURLSecrets(value)...)
		}
	}
	// A Slack token has several parts, which the service sends as separate path segments.
	for part := range strings.FieldsFuncSeq(password, func(c rune) bool { return c == '-' || c == '/' }) {
		secrets = append(secrets, part)
	}
	return secrets
}
