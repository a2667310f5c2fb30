package units

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// datePatterns match the start of a text. Each has an unambiguous order: 03/04/2026 is in none of them.
var datePatterns = []struct {
	*regexp.Regexp
	year, month, day int // group indexes
}{
	{regexp.MustCompile(`^(\d{4}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?)(?: ?日 *|[Tt]|,? +(?:at )?|$)`), 1, 2, 3},
	{regexp.MustCompile(`^(\d\d?)\.(\d\d?)\.(\d{4})(?:,? +|$)`), 3, 2, 1},
	{regexp.MustCompile(`^(?:[A-Za-z]{3,9},? )?(\d\d?)[-/ ]([A-Za-z]{3,9})[-/ ](\d{4})(?::|,? +(?:at )?|$)`), 3, 2, 1},
	{regexp.MustCompile(`^(?:[A-Za-z]{3,9},? )?([A-Za-z]{3,9})\.? (\d\d?),? (\d{4})(?:,? +(?:at )?|$)`), 3, 1, 2},
}

// compactPattern matches dates without separators. The years exclude Unix timestamps of the same length.
var compactPattern = regexp.MustCompile(`^((?:19[7-9]|20\d)\d)(\d\d)(\d\d)(?:T?(\d\d)(\d\d)(?:(\d\d)(\d{3})?)?(Z|[-+]\d{4})?)?$`)

var (
	dateLayouts = []string{"2006-1-2", "2006-Jan-2", "2006-January-2"}
	// Every layout that has seconds also accepts a fraction of a second.
	clockLayouts  = []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM", "3:04PM", "3 PM", "3PM", "15时04分05秒", "15时04分"}
	offsetPattern = regexp.MustCompile(` ?(?:(?:UTC|GMT|Z|z)|(?:UTC|GMT)?([-+]\d\d)(?::?(\d\d))?(?: [A-Z]{2,5}| [-+]\d+)?)$`)
)

// ParseTime parses a date with an optional time of day and UTC offset, as programs and people write it, and reports
// whether text is valid. A time without a UTC offset is interpreted in zone, and is invalid if zone is nil.
func ParseTime(text string, zone *time.Location) (time.Time, bool) {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t, true
	}
	date, clock := splitDate(normalizeTime(text))
	if date == "" {
		return time.Time{}, false
	}
	if offset := offsetPattern.FindStringSubmatch(clock); offset != nil {
		stated, err := time.Parse("-0700", cmp.Or(offset[1], "+00")+cmp.Or(offset[2], "00"))
		if err != nil {
			return time.Time{}, false
		}
		_, seconds := stated.Zone()
		clock, zone = strings.TrimSuffix(clock, offset[0]), time.FixedZone("", seconds)
	}
	if zone == nil {
		return time.Time{}, false
	}
	text = date + " " + strings.ToUpper(cmp.Or(clock, "00:00"))
	for _, dateLayout := range dateLayouts {
		if _, err := time.Parse(dateLayout, date); err != nil {
			continue
		}
		for _, clockLayout := range clockLayouts {
			if t, err := time.ParseInLocation(dateLayout+" "+clockLayout, text, zone); err == nil {
				return t, true
			}
		}
	}
	return time.Time{}, false
}

// maxTimeBytes spares longer text, which is no time, the rewrites.
const maxTimeBytes = 80

// timeRewrites turn other notations into those that datePatterns and offsetPattern match.
var timeRewrites = []struct {
	*regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`[\x{a0}\x{202f}]`), " "}, // JavaScript and Java put one before AM
	{regexp.MustCompile(` m=[-+][\d.]+$`), ""},    // Go's monotonic clock reading
	{regexp.MustCompile(`(UTC|GMT)([-+])(\d(?::\d\d)?)$`), "$1${2}0$3"},
	{regexp.MustCompile(`^[A-Za-z]{3} ([A-Za-z]{3}) +(\d\d?) ([\d:]+(?: \S+)?) (\d{4})$`), "$1 $2 $4 $3"}, // date(1) and ctime(3)
}

func normalizeTime(text string) string {
	text = strings.TrimSpace(text)
	if len(text) > maxTimeBytes || !strings.Contains(text, ":") { // every rewrite concerns a time of day
		return text
	}
	for _, rewrite := range timeRewrites {
		text = rewrite.ReplaceAllString(text, rewrite.replacement)
	}
	return text
}

// splitDate returns the date at the start of text as year-month-day, and the text after it. date is empty if there is none.
func splitDate(text string) (date, rest string) {
	if m := compactPattern.FindStringSubmatch(text); m != nil {
		clock := fmt.Sprintf("%s:%s:%s.%s", cmp.Or(m[4], "00"), cmp.Or(m[5], "00"), cmp.Or(m[6], "00"), cmp.Or(m[7], "0"))
		return m[1] + "-" + m[2] + "-" + m[3], clock + m[8]
	}
	for _, pattern := range datePatterns {
		if m := pattern.FindStringSubmatch(text); m != nil {
			return m[pattern.year] + "-" + m[pattern.month] + "-" + m[pattern.day], text[len(m[0]):]
		}
	}
	return "", ""
}
