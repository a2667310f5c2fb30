package text

import (
	"strings"
	"unicode/utf8"
)

// Ellipsis is the suffix of truncated text.
const Ellipsis = "…"

// TruncateRunes shortens text to at most limit runes, including the [Ellipsis].
func TruncateRunes(text string, limit int) string {
	if len(text) <= limit || utf8.RuneCountInString(text) <= limit {
		return text
	}
	for offset := range text {
		limit--
		if limit <= 0 {
			return text[:offset] + Ellipsis
		}
	}
	return text
}

// TruncateBytes shortens text to at most limit bytes, including the [Ellipsis], at a rune boundary.
func TruncateBytes(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return TakeBytes(text, limit-len(Ellipsis)) + Ellipsis
}

// TakeBytes returns the first limit bytes of text, without any invalid or incomplete UTF-8 sequence.
func TakeBytes(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
