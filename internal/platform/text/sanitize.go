// Package text sanitizes and truncates untrusted text for notifications and terminals.
package text

import (
	"regexp"
	"strings"
	"unicode"
)

// colorCodes matches the ANSI color and erase-line sequences that are common in build logs.
var colorCodes = regexp.MustCompile(`\x1b\[[\d;]*[mK]`)

func stripColorCodes(text string) string {
	if !strings.Contains(text, "\x1b") {
		return text
	}
	return colorCodes.ReplaceAllString(text, "")
}

// Sanitize prepares text for a notification. It normalizes line breaks to "\n" and removes color codes, control
// characters other than tab, and bidirectional overrides, which would reorder the text around a value.
func Sanitize(text string) string {
	if isPrintableASCII(text) {
		return text
	}
	return strings.Map(func(c rune) rune {
		switch {
		case c == '\n', c == '\r', c == '\u0085', c == '\u2028', c == '\u2029':
			return '\n'
		case c != '\t' && unicode.IsControl(c), '\u202a' <= c && c <= '\u202e', '\u2066' <= c && c <= '\u2069':
			return -1
		}
		return c
	}, strings.ReplaceAll(stripColorCodes(text), "\r\n", "\n"))
}

// isPrintableASCII counts tabs and "\n" as printable.
func isPrintableASCII(text string) bool {
	for i := range len(text) {
		if b := text[i]; (b < ' ' || b > '~') && b != '\n' && b != '\t' {
			return false
		}
	}
	return true
}

// SanitizeLine applies [Sanitize], trims the result and collapses each run of spaces, tabs and line breaks to one space.
func SanitizeLine(text string) string {
	return strings.Join(strings.FieldsFunc(Sanitize(text), func(c rune) bool { return c <= ' ' }), " ")
}

// ReplaceControls prepares text for one terminal line. It removes color codes, replaces tabs and line breaks
// with spaces, and replaces other control characters with U+FFFD, so that an escape sequence stays readable.
func ReplaceControls(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r >= ' ' && r <= '~':
			return r
		case r == '\n', r == '\t', r == '\r', unicode.In(r, unicode.Zl, unicode.Zp):
			return ' '
		case IsControl(r):
			return unicode.ReplacementChar
		}
		return r
	}, stripColorCodes(text))
}

// FormatBlock applies [ReplaceControls] to each line of text, and prefixes every line but the first with indent.
func FormatBlock(text, indent string) string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, ReplaceControls(strings.TrimRight(line, "\r\n")))
	}
	return strings.Join(lines, "\n"+indent)
}

// IsControl reports whether r is a control character or a bidirectional formatting character.
func IsControl(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }
