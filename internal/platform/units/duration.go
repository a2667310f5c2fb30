// Package units parses and formats durations (7d), rates (20/1m), sizes (4MiB) and times.
package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Day is 24 hours, regardless of daylight saving time.
const Day = 24 * time.Hour

// Duration is a time.Duration that marshals as text and supports the unit d.
type Duration time.Duration

// ParseDuration parses a non-negative duration such as 800ms, 30m, 7d or 1d12h.
func ParseDuration(text string) (time.Duration, error) {
	invalid := fmt.Errorf("%q is not a duration such as 30s, 30m, 24h or 7d", text)
	rest := strings.ToLower(strings.TrimSpace(text))
	var dayPart time.Duration
	if digits, after, found := strings.Cut(rest, "d"); found {
		days, err := strconv.ParseInt(digits, 10, 64)
		if err != nil || days < 0 || days > int64(math.MaxInt64/Day) {
			return 0, invalid
		}
		dayPart, rest = time.Duration(days)*Day, after
		if rest == "" {
			return dayPart, nil
		}
	}
	remainder, err := time.ParseDuration(rest)
	if err != nil || remainder < 0 || remainder > math.MaxInt64-dayPart {
		return 0, invalid
	}
	return dayPart + remainder, nil
}

// Std returns d as the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

// String formats d without trailing zero units: 30m, not 30m0s.
func (d Duration) String() string {
	if d.Std() > Day && d.Std()%Day == 0 {
		return strconv.FormatInt(int64(d.Std()/Day), 10) + "d"
	}
	text := d.Std().String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

// Rate allows Count occurrences in any window of length Per. The zero Rate is no limit.
type Rate struct {
	Count int
	Per   time.Duration
}

// ParseRate parses a rate such as 20/1m, or "none".
func ParseRate(text string) (Rate, error) {
	if strings.EqualFold(strings.TrimSpace(text), "none") {
		return Rate{}, nil
	}
	digits, window, _ := strings.Cut(text, "/")
	count, countErr := strconv.Atoi(strings.TrimSpace(digits))
	per, perErr := ParseDuration(window)
	if countErr != nil || perErr != nil || count < 1 || per == 0 {
		return Rate{}, fmt.Errorf(`%q is not a rate such as "20/1m", or "none"`, text)
	}
	return Rate{Count: count, Per: per}, nil
}

// Limited reports whether r imposes a limit.
func (r Rate) Limited() bool { return r.Count > 0 }

// String formats r in the syntax of [ParseRate].
func (r Rate) String() string {
	if !r.Limited() {
		return "none"
	}
	return strconv.Itoa(r.Count) + "/" + Duration(r.Per).String()
}
