package template

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// maxLinkBytes approximates the URL length limit of browsers and providers.
const maxLinkBytes = 8 << 10

var safeSchemes = []string{"http", "https", "mailto", "tel"}

// urlState tracks the current component of a URL in the output, to select the encoding of the next value.
type urlState struct {
	started    bool   // a non-whitespace byte has been written
	scheme     string // the text so far, while it could still be a scheme
	pastScheme bool   // the scheme has ended, or there is none
	inQuery    bool   // or in the fragment
}

func (u *urlState) read(text string) {
	if !u.started {
		text = strings.TrimSpace(text)
		u.started = text != ""
	}
	if !u.pastScheme {
		u.scheme += text[:min(len(text), maxNameLength-len(u.scheme))]
		u.pastScheme = strings.ContainsAny(text, ":/?#")
	}
	u.inQuery = u.inQuery || strings.ContainsAny(text, "?#")
}

// escape encodes text for the current URL component. text may be a full URL, but only with one of safeSchemes.
func (u *urlState) escape(text string, isEncoded bool) string {
	switch {
	case isEncoded:
		return text
	case u.inQuery:
		return strings.ReplaceAll(url.QueryEscape(text), "+", "%20")
	case !u.started:
		text = strings.TrimSpace(text)
	}
	if end := strings.IndexAny(text, ":/?#"); !u.pastScheme && end >= 0 && text[end] == ':' {
		if !slices.Contains(safeSchemes, strings.ToLower(u.scheme+text[:end])) {
			return "#"
		}
	}
	return normalizeURL(text)
}

// normalizeURL percent-encodes bytes that are invalid in a URL or would terminate it inside markup.
func normalizeURL(text string) string {
	var encoded []byte
	for i, c := range []byte(text) {
		strayPercent := c == '%' && (i+2 >= len(text) || strings.Trim(text[i+1:i+3], "0123456789abcdefABCDEF") != "")
		if c <= ' ' || c >= 0x7f || strayPercent || strings.IndexByte("\"'<>()\\`|^{}", c) >= 0 {
			encoded = fmt.Appendf(encoded, "%%%02X", c)
		} else {
			encoded = append(encoded, c)
		}
	}
	return string(encoded)
}

// sanitizeLink returns text as a normalized URL, or "" if it is invalid or unsafe. The scheme must be http or https,
// unless the template source starts with that scheme, as for an app deep link.
func sanitizeLink(text, source string) string {
	if text = strings.TrimSpace(text); text == "" || len(text) > maxLinkBytes {
		return ""
	}
	text = normalizeURL(text)
	link, err := url.Parse(text)
	switch {
	case err != nil || slices.Contains([]string{"", "javascript", "vbscript", "data", "file"}, link.Scheme):
		return ""
	case link.Scheme == "http" || link.Scheme == "https":
		if link.Hostname() == "" {
			return ""
		}
		if link.User != nil { // userinfo may leak a password or disguise the host
			link.User = nil
			return link.String()
		}
		return text
	case strings.HasPrefix(source, link.Scheme+"://"), strings.HasPrefix(source, link.Scheme+":") && slices.Contains(safeSchemes, link.Scheme):
		return text
	default:
		return ""
	}
}
