package email

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"github.com/tidings/tidings/channels"
)

// These limits keep a header within SMTP's line length limit.
const (
	maxHeaderNameBytes  = 76
	maxHeaderValueBytes = 900
)

// reservedHeaders maps the lower-case names that the headers setting rejects to the reason. So it does with Content-*.
var reservedHeaders = map[string]string{
	"from":           "is set by the from setting",
	"reply-to":       "is set by the reply_to setting",
	"to":             "is set by the to setting, or by the rule",
	"cc":             "would deliver no copy; add the address to the to setting",
	"bcc":            "would deliver no copy; add the address to the to setting",
	"subject":        "is set by the template's title",
	"date":           "is set by Tidings",
	"message-id":     "is set by Tidings",
	"mime-version":   "is set by Tidings",
	"auto-submitted": "is set by Tidings",
	"return-path":    "is set by the mail server",
	"received":       "is set by the mail server",
}

// isUnsubscribeHeader reports whether a configured header gives way to the link of a rule's category.
func isUnsubscribeHeader(name string) bool {
	return strings.EqualFold(name, "List-Unsubscribe") || strings.EqualFold(name, "List-Unsubscribe-Post")
}

func validateHeaders(headers map[string]string) error {
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if !httpguts.ValidHeaderFieldName(name) || len(name) > maxHeaderNameBytes {
			return channels.FieldErrorf("headers", "%.80q is not a header name such as X-Campaign", name)
		}
		key := strings.ToLower(name)
		if seen[key] {
			return channels.FieldErrorf("headers."+name, "is listed twice; header names are case-insensitive")
		}
		seen[key] = true
		if err := validateHeader(key, headers[name]); err != nil {
			return channels.FieldErrorf("headers."+name, "%w", err)
		}
	}
	return nil
}

func validateHeader(lowerCaseName, value string) error {
	switch {
	case reservedHeaders[lowerCaseName] != "":
		return errors.New(reservedHeaders[lowerCaseName])
	case strings.HasPrefix(lowerCaseName, "content-") && lowerCaseName != "content-language":
		return errors.New("is set by Tidings")
	case value == "":
		return errors.New("is empty")
	case len(value) > maxHeaderValueBytes:
		return fmt.Errorf("is longer than %d bytes", maxHeaderValueBytes)
	case strings.ContainsFunc(value, unicode.IsControl):
		return errors.New("contains a line break or another control character")
	case strings.Contains(value, "{{"):
		return errors.New("cannot be a template: event data never reaches a header")
	}
	return nil
}
