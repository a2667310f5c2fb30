package channels

import (
	"cmp"
	"encoding/base64"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/expr/fields"
)

// Mask replaces a redacted secret.
const Mask = "***"

// Shorter strings are not treated as credentials: redacting them would corrupt the provider's response.
const (
	minSecretLength     = 4
	minSecretPartLength = 6
)

// secrets are the strings to redact from a channel's output, longest first.
type secrets []string

func (s secrets) redact(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, Mask)
	}
	return text
}

// Redact replaces each of values in text with [Mask]. It is for credentials that are not settings, such as access tokens.
func Redact(text string, values ...string) string {
	var s secrets
	for _, value := range values {
		s.add(value, minSecretLength)
	}
	return s.sort().redact(text)
}

// collectSecrets returns every encoding in which a provider or a proxy may echo a channel's credentials.
func (t *Type) collectSecrets(config Config, extra []string) secrets {
	var s secrets
	for _, secret := range extra {
		s.add(secret, minSecretLength)
	}
	for _, f := range t.Fields {
		if f.Kind == URL {
			s.addURL(config.String(f.Name), f.Secret)
		} else if f.Secret {
			s.add(config.String(f.Name), minSecretLength)
			s.addParts(config.String(f.Name))
			for _, value := range config.Map(f.Name) {
				s.addParts(value)
			}
		}
	}
	return s.sort()
}

func (s secrets) sort() secrets {
	slices.SortFunc(s, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(s)
}

func (s *secrets) add(secret string, minLength int) {
	if len(secret) < minLength {
		return
	}
	jsonEscaped := string(fields.AppendEscaped(nil, secret))
	*s = append(*s, secret, url.QueryEscape(secret), url.PathEscape(secret), html.EscapeString(secret),
		jsonEscaped, strings.ReplaceAll(jsonEscaped, "/", `\/`))
}

// addParts adds a value such as "Bearer T" or "123:T", and T alone.
func (s *secrets) addParts(value string) {
	s.add(value, minSecretPartLength)
	s.add(value[strings.LastIndexAny(value, " :")+1:], minSecretPartLength)
}

// ListURLSecrets returns the parts of a URL that may be credentials, in every encoding.
func ListURLSecrets(raw string) []string {
	var s secrets
	s.addURL(raw, true)
	return s
}

var userinfoPattern = regexp.MustCompile(`^[^/]*//[^/?#]*@`)

// addURL adds a URL's password and, if isSecret, every path segment and query value that may be a token. The host is not
// redacted, because network errors need it.
func (s *secrets) addURL(raw string, isSecret bool) {
	u, err := url.Parse(userinfoPattern.FindString(raw) + "host") // the rest may be a template, and not a valid URL
	if err == nil && u.User != nil {
		password, _ := u.User.Password()
		s.add(cmp.Or(password, u.User.Username()), minSecretLength)
		s.add(EncodeBasicAuth(u.User.Username(), password), minSecretLength)
	}
	if !isSecret || raw == "" {
		return
	}
	target := RequestTarget(raw)
	s.add(raw, minSecretLength)
	s.add(target, minSecretPartLength)
	path, query, _ := strings.Cut(target, "?")
	segments := strings.Split(strings.Trim(path, "/"), "/")
	for i, segment := range segments {
		if i == len(segments)-1 || !isStaticSegment(segment) {
			s.addEscaped(segment)
		}
	}
	for pair := range strings.SplitSeq(query, "&") {
		s.addEscaped(pair[strings.IndexByte(pair, '=')+1:])
	}
}

func (s *secrets) addEscaped(part string) {
	s.addParts(part)
	if plain, err := url.PathUnescape(part); err == nil {
		s.addParts(plain)
	}
}

// isStaticSegment reports whether a path segment is a fixed word, such as "webhook", rather than a token.
func isStaticSegment(segment string) bool {
	return len(segment) < 12 && strings.Trim(segment, "abcdefghijklmnopqrstuvwxyz-") == ""
}

// EncodeBasicAuth returns the Base64 token of HTTP Basic authentication.
func EncodeBasicAuth(user, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
}
