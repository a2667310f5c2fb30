package catalogview

import (
	"errors"
	"regexp"
	"strings"

	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/format"
)

// quietHoursPattern matches the one-line form of quiet hours, such as "21:00-08:00 on sat,sun in Asia/Shanghai".
var quietHoursPattern = regexp.MustCompile(`^([\d:]+) ?- ?([\d:]+)(?: on (.+?))?(?: in (.+))?$`)

// parseQuietHours converts the one-line form to the value of quiet_hours. The server validates its parts.
func parseQuietHours(text string) (any, error) {
	match := quietHoursPattern.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return nil, errors.New("must be like 21:00-08:00, or 21:00-08:00 on sat,sun in Asia/Shanghai")
	}
	days := strings.FieldsFunc(match[3], func(r rune) bool { return r == ',' || r == ' ' })
	return map[string]any{"from": match[1], "to": match[2], "days": days, "timezone": match[4]}, nil
}

// formatQuietHours is the inverse of parseQuietHours, for a decoded JSON value.
func formatQuietHours(value any) string {
	quiet, ok := value.(map[string]any)
	if !ok {
		return ""
	}
	get := func(key string) string { return form.FormatValue(quiet[key]) }
	return get("from") + "-" + get("to") + format.WithPrefix(" on ", get("days")) + format.WithPrefix(" in ", get("timezone"))
}
