package snapshot

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// ErrNoPublicURL is the error of a category, whose messages need an unsubscribe link.
var ErrNoPublicURL = errors.New("requires the setting server.public_url, the URL at which recipients reach Tidings to unsubscribe")

var errRequired = errors.New("is required")

func fieldErrorf(field, format string, args ...any) error {
	return fielderror.Wrap(field, fmt.Errorf(format, args...))
}

func elementPath(list string, index int) string { return fmt.Sprintf("%s[%d]", list, index) }

// validateEventName rejects invisible characters, which would make the name fail to match unexpectedly.
func validateEventName(name string) error {
	if strings.TrimSpace(name) != name || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("%q has leading or trailing whitespace, or a non-printable character", name)
	}
	return nil
}

// validateNameForKind rejects reserved names, and names that are invalid in the NATS subject that uses them.
func validateNameForKind(obj catalog.Object) error {
	name := obj.Head().Name
	switch obj := obj.(type) {
	case *catalog.Source:
		if name == message.BuiltinSource {
			return fmt.Errorf("%q is the built-in source", name)
		}
		return validateSubjectToken(name)
	case *catalog.Channel:
		if obj.Type == "nats" {
			return validateSubjectToken(name)
		}
	case *catalog.Template:
		if strings.HasPrefix(name, catalog.PresetPrefix) {
			return fmt.Errorf("names that begin with %q are reserved for presets", catalog.PresetPrefix)
		}
	}
	return nil
}

func validateSubjectToken(name string) error {
	if strings.ContainsAny(name, ".*>") || strings.ContainsFunc(name, unicode.IsSpace) {
		return fmt.Errorf(`%q becomes part of a NATS subject, so it cannot contain a space, ".", "*" or ">"`, name)
	}
	return nil
}

func validateStatus(status int) error {
	if status != catalog.Enabled && status != catalog.Disabled {
		return fieldErrorf("status", "must be 1 (enabled) or 0 (disabled), not %d", status)
	}
	return nil
}
