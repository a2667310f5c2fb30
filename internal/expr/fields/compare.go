package fields

import (
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/platform/units"
)

// ComputeKey returns a string that is identical for two values if and only if they are [Equal].
func ComputeKey(value any) string {
	if number, ok := ToDecimal(value); ok {
		return number.String()
	}
	return ToText(value)
}

// Equal reports whether two values are the same number or, unless both are numbers, the same text.
func Equal(a, b any) bool {
	if x, ok := ToDecimal(a); ok {
		y, ok := ToDecimal(b)
		return ok && x == y
	}
	return ToText(a) == ToText(b)
}

// Compare orders two numbers or two times. It reports false for any other pair.
// A time without a UTC offset is interpreted in zone.
func Compare(a, b any, zone *time.Location) (order int, ok bool) {
	if x, ok := ToDecimal(a); ok {
		if y, ok := ToDecimal(b); ok {
			return x.Compare(y), true
		}
	}
	if x, ok := ToTime(a, zone); ok {
		y, ok := ToTime(b, zone)
		return x.Compare(y), ok
	}
	return 0, false
}

// Contains reports whether part is an element of a list, a key of an object, or a substring of any other value.
func Contains(container, part any) bool {
	switch container := container.(type) {
	case nil:
		return false
	case *List:
		key := ComputeKey(part)
		return slices.ContainsFunc(container.Items(), func(item any) bool { return item != nil && ComputeKey(item) == key })
	case *Object:
		return container.Get(ToText(part)) != nil
	default:
		return strings.Contains(ToText(container), ToText(part))
	}
}

// These lengths exclude most event text from time parsing.
const minTimeLength, maxTimeLength = len("20060102"), 64

// ToTime converts a time, a time string, or a number such as 20260304100000. A string without a UTC offset is interpreted in zone.
func ToTime(value any, zone *time.Location) (time.Time, bool) {
	switch value := value.(type) {
	case time.Time:
		return value, true
	case Number:
		return ToTime(string(value), zone)
	case string:
		if len(value) >= minTimeLength && len(value) <= maxTimeLength {
			return units.ParseTime(value, zone)
		}
	}
	return time.Time{}, false
}
