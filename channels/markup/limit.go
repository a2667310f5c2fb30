package markup

import (
	"math"
	"unicode/utf16"
	"unicode/utf8"
)

// Limit is a provider's maximum text size. The zero Limit is unlimited.
type Limit struct {
	Max  int
	Unit Unit
}

// Unit is the unit in which a provider measures text size.
type Unit uint8

// The units.
const (
	Bytes       Unit = iota // of UTF-8
	JSONBytes               // inside a JSON string that was encoded with HTML escaping off
	GoJSONBytes             // the same with HTML escaping on, as json.Marshal encodes it
	Characters
	UTF16 // code units
)

// Len returns the size of text in this unit.
func (u Unit) Len(text string) int {
	n := 0
	for _, c := range text {
		n += u.runeSize(c)
	}
	return n
}

func (u Unit) runeSize(c rune) int {
	switch u {
	case Characters:
		return 1
	case UTF16:
		return utf16.RuneLen(c)
	case JSONBytes, GoJSONBytes:
		switch {
		case c == '"', c == '\\', c == '\n', c == '\r', c == '\t', c == '\b', c == '\f':
			return len(`\n`)
		case c < ' ', c == '\u2028', c == '\u2029', u == GoJSONBytes && (c == '<' || c == '>' || c == '&'):
			return len(`\u003c`)
		}
	}
	return utf8.RuneLen(c)
}

// maxInputBytes returns how many non-whitespace input bytes can affect the output under this limit. It allows for
// four-byte characters, and for markup that the dialect drops or does not count.
func (l Limit) maxInputBytes() int {
	if l.Max <= 0 {
		return math.MaxInt
	}
	return 8*l.Max + 16<<10
}
