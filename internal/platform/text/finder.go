package text

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"
)

const (
	// caseBit is the bit in which the cases of an ASCII letter differ, and those of many other letters.
	caseBit = 0x20
	// windowBytes is how much of a text a [Finder] copies at a time, which bounds its memory.
	windowBytes = 4 << 10
)

// Finder searches texts for one substring, ignoring case. An invalid byte counts as U+FFFD. It is not safe for concurrent use.
//
// Folding a text is slow, so it first rules out most texts by a comparison that ignores caseBit in every byte.
type Finder struct {
	folded []byte // the substring
	masked []byte // folded, with caseBit set in every byte
	// variants are the characters that fold to one of the substring, but differ from it in more than caseBit.
	variants           [][]byte
	hasReplacementChar bool
	window             []byte
}

// NewFinder returns a finder of substring.
func NewFinder(substring string) *Finder {
	folded := strings.Map(foldCase, substring)
	f := &Finder{folded: []byte(folded), masked: setCaseBits([]byte(folded)), hasReplacementChar: strings.Contains(folded, "\uFFFD")}
	for _, r := range slices.Compact(slices.Sorted(slices.Values([]rune(folded)))) {
		for _, variant := range listOtherCases(r) {
			if !bytes.Equal(setCaseBits(utf8.AppendRune(nil, variant)), setCaseBits(utf8.AppendRune(nil, r))) {
				f.variants = append(f.variants, utf8.AppendRune(nil, variant))
			}
		}
	}
	return f
}

// Match reports whether text contains the substring.
func (f *Finder) Match(text []byte) bool {
	return f.mayMatch(text) && bytes.Contains(bytes.Map(foldCase, text), f.folded)
}

// MatchString is [Finder.Match] for a string.
func (f *Finder) MatchString(text string) bool {
	return f.Match(unsafe.Slice(unsafe.StringData(text), len(text))) // Match only reads it
}

// mayMatch returns false only if text does not contain the substring.
func (f *Finder) mayMatch(text []byte) bool {
	if f.hasReplacementChar || len(f.masked) == 0 {
		return true
	}
	for _, variant := range f.variants {
		if bytes.IndexByte(text, variant[0]) >= 0 && bytes.Contains(text, variant) { // IndexByte is several times faster
			return true
		}
	}
	for start := 0; start+len(f.masked) <= len(text); start += windowBytes {
		f.window = append(f.window[:0], text[start:min(start+windowBytes+len(f.masked), len(text))]...)
		if bytes.Contains(setCaseBits(f.window), f.masked) {
			return true
		}
	}
	return false
}

// setCaseBits sets caseBit in every byte of text, and returns text.
func setCaseBits(text []byte) []byte {
	rest := text
	for ; len(rest) >= 8; rest = rest[8:] {
		binary.LittleEndian.PutUint64(rest, binary.LittleEndian.Uint64(rest)|caseBit*0x0101010101010101)
	}
	for i := range rest {
		rest[i] |= caseBit
	}
	return text
}

// foldCase converts to upper case first, because some letters, such as Σ, have two lowercase forms.
func foldCase(r rune) rune {
	if r < utf8.RuneSelf {
		return unicode.ToLower(r)
	}
	return unicode.ToLower(unicode.ToUpper(r))
}

// listOtherCases returns the other characters that foldCase converts to folded.
func listOtherCases(folded rune) (others []rune) {
	if folded == 'i' {
		others = []rune{'İ', 'ı'} // SimpleFold omits the Turkish letters
	}
	for r := unicode.SimpleFold(folded); r != folded; r = unicode.SimpleFold(r) {
		others = append(others, r)
	}
	return others
}
