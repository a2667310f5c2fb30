// Package format converts API values to text and styled lines.
package format

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/style"
)

// Number formats n with thousands separators.
func Number[N int | uint64](n N) string { return humanize.Comma(int64(n)) }

// Count formats n with a noun, such as "1 rule" or "3 rules".
func Count(n int, noun string) string {
	return Number(n) + " " + english.PluralWord(n, noun, noun+"s")
}

// WithPrefix returns prefix + text, or the empty string if text is empty.
func WithPrefix(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

// Names joins the first six names, and appends the count of the rest.
func Names(names []string) string {
	const maxNames = 6
	if len(names) > maxNames {
		return fmt.Sprintf("%s and %s more", strings.Join(names[:maxNames], ", "), Number(len(names)-maxNames))
	}
	return strings.Join(names, ", ")
}

// NameCounts joins names with their counts, in descending order of count.
func NameCounts(counts map[string]int) string {
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	for i, name := range names {
		if counts[name] > 1 {
			names[i] += " (" + Number(counts[name]) + ")"
		}
	}
	return Names(names)
}

// Duration formats d rounded to seconds, minutes or days, depending on its magnitude.
func Duration(d time.Duration) string {
	unit := time.Second
	switch {
	case d >= 2*units.Day:
		unit = units.Day
	case d >= 10*time.Minute:
		unit = time.Minute
	}
	return units.Duration(max(d, 0).Round(unit)).String()
}

// ShortTime formats t in at most eight cells: the time if t is today, otherwise the date.
func ShortTime(t time.Time) string {
	t = t.Local()
	if t.Format(time.DateOnly) != time.Now().Format(time.DateOnly) {
		return t.Format("Jan 02")
	}
	return t.Format(time.TimeOnly)
}

// DateTime formats t in the local time zone. The zero time yields the empty string.
func DateTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

// OrDash renders text, or a dash if it is empty.
func OrDash(text string) style.Line {
	if text == "" {
		return style.Faint.Text("-")
	}
	return style.Plain.Text(text)
}

// OnOff renders an enabled flag.
func OnOff(on bool) style.Line {
	if on {
		return style.Success.Text("on")
	}
	return style.Warning.Text("OFF")
}

// StatusStyle returns the style in which status is shown.
func StatusStyle(status message.Status) style.Style {
	switch status {
	case message.Success, message.Merged:
		return style.Success
	case message.Pending:
		return style.Accent
	case message.Retrying, message.Capped:
		return style.Warning
	case message.Failed, message.Expired, message.Invalid, message.Rejected:
		return style.Error
	}
	return style.Faint
}

// Status renders status. Errors and retries are upper case, so that they stand out without color.
func Status(status message.Status) style.Line {
	textStyle := StatusStyle(status)
	if textStyle == style.Error || status == message.Retrying {
		return textStyle.Text(strings.ToUpper(string(status)))
	}
	return textStyle.Text(string(status))
}

// Capitalize converts the first rune of text to upper case.
func Capitalize(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	return strings.ToUpper(string(first)) + text[size:]
}

// FirstLine returns the first line of text without Markdown heading and emphasis markers.
func FirstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return strings.Trim(line, "#* \r")
}

// StyledNumber renders n in textStyle, or faint if it is zero.
func StyledNumber[N int | uint64](n N, textStyle style.Style) style.Line {
	if n == 0 {
		textStyle = style.Faint
	}
	return textStyle.Text(Number(n))
}

// PastTimeHelp is the help text of a form field that takes a time in the past.
const PastTimeHelp = "A duration before now such as 2h, or a time such as 2026-03-01 09:30."

// ErrInvalidTime reports input that is neither a duration nor a timestamp.
var ErrInvalidTime = errors.New("must be a duration such as 2h, or a time such as 2026-03-01 09:30")

// TimeField formats the value of a form field that holds a timestamp or a duration.
func TimeField(value any) string {
	if t, ok := units.ParseTime(form.FormatValue(value), time.Local); ok {
		return DateTime(t)
	}
	return form.FormatValue(value)
}
