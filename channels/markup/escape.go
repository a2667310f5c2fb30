package markup

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// zeroWidthSpace separates characters that together would be markup, in any dialect.
	zeroWidthSpace = "\u200b"
	// hairSpace is the narrowest character that Markdown treats as whitespace.
	hairSpace = "\u200a"
)

// parserState models the provider's parser at the end of the output. Text is escaped only where that parser would read
// it as markup, so that ordinary values arrive unchanged.
type parserState struct {
	last                rune
	lastIsMarkup        bool // last is markup, not text
	atLineStart         bool // the line has no text yet
	inURL               bool
	inEntity            bool   // only letters, digits and "#" have followed the last "&"
	mayBeLinkDefinition bool   // a line of this paragraph began with "["
	unpairedDelimiters  string // unescaped delimiters in this paragraph that could open emphasis
}

func (s *parserState) beginLine(newParagraph bool) {
	s.endWord()
	s.atLineStart = true
	if newParagraph {
		s.mayBeLinkDefinition, s.unpairedDelimiters = false, ""
	}
}

func (s *parserState) endWord() {
	s.last, s.lastIsMarkup, s.inURL, s.inEntity = ' ', false, false, false
}

func isAlphanumeric(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) }

func isPunctuation(c rune) bool { return unicode.IsPunct(c) || unicode.IsSymbol(c) }

// writeLiteralRune writes c, the first rune of text, escaped so that it is displayed literally.
func (w *writer) writeLiteralRune(c rune, text string) {
	inCode := w.open.styles&(code|block) != 0
	if w.atLineStart && !inCode && !unicode.IsLetter(c) {
		w.mayBeLinkDefinition = w.mayBeLinkDefinition || c == '['
		if w.lineStart != nil && w.lineStart.MatchString(text[:min(len(text), 16)]) {
			w.writeZeroWidthSpace()
		}
	}
	w.separateFromPrevious(c)
	if c == '#' && w.endsHeading(text) {
		w.writeZeroWidthSpace()
	}
	replacement := ""
	if c < utf8.RuneSelf && !isAlphanumeric(c) {
		replacement = w.escapeRune(c, text, inCode)
	}
	switch {
	case replacement == "":
		w.buf = utf8.AppendRune(w.buf, c)
		w.size += w.limit.Unit.runeSize(c)
	case w.limitExcludesMarkup && replacement[0] == '&':
		w.buf = append(w.buf, replacement...)
		w.size += w.limit.Unit.runeSize(c)
	default:
		w.writeText(replacement)
	}
	w.inURL = w.inURL || c == ':' && isAlphanumeric(w.last) && strings.HasPrefix(text, "://")
	w.inEntity = c == '&' || w.inEntity && (c == '#' || isAlphanumeric(c))
	w.last, w.lastIsMarkup, w.atLineStart = c, false, false
}

// separateFromPrevious writes zeroWidthSpace if the previous rune and c would form a tag, link, escape or fence.
func (w *writer) separateFromPrevious(c rune) {
	inCode := w.open.styles&(code|block) != 0
	var joins bool
	switch w.last {
	case '<':
		joins = strings.ContainsRune(w.tagStart, c)
	case ']':
		joins = w.markdown && (c == '(' || c == ':' && w.mayBeLinkDefinition && !inCode)
	case '\\':
		joins = w.backslashEscapes() && c < utf8.RuneSelf && isPunctuation(c)
	case '`':
		joins = w.delimiters != nil && c == '`' && w.open.styles&block != 0
	}
	if joins || c == ';' && w.inEntity && w.markdown && !inCode {
		w.writeText(zeroWidthSpace)
	}
}

// endsHeading reports whether Markdown could strip the "#" at the start of text as a heading's closing sequence.
func (w *writer) endsHeading(text string) bool {
	if !w.markdown || w.last != ' ' || w.open.styles&^quote != heading {
		return false
	}
	next, size := utf8.DecodeRuneInString(strings.TrimLeft(text, "#"))
	return size == 0 || unicode.IsSpace(next)
}

// backslashEscapes reports whether a backslash here would escape the next rune and cannot itself be escaped.
func (w *writer) backslashEscapes() bool {
	return w.markdown && !w.eagerDelimiters && w.open.styles&(code|block) == 0
}

// escapeRune returns the escaped form of c, the ASCII punctuation at the start of text, or "" if it needs none.
func (w *writer) escapeRune(c rune, text string, inCode bool) string {
	switch {
	case w.escapeEntities && c == '&':
		return "&amp;"
	case w.escapeEntities && c == '<':
		return "&lt;"
	case w.escapeEntities && c == '>':
		return "&gt;"
	case w.escapeEntities && c == '"' && w.open.styles&image != 0:
		return "&quot;"
	case c == '@' && w.wouldMention(text):
		return "@" + zeroWidthSpace
	case c == '`' && w.delimiters != nil && w.open.styles&code != 0:
		return homoglyphs[c] // no dialect has an escape inside code
	case inCode:
		return ""
	case w.markdown && c == '[' && w.open.styles&(link|image) != 0:
		return "［"
	case w.markdown && c == ']' && w.open.styles&(link|image) != 0:
		return "］"
	}
	replacement := w.delimiters[c]
	if replacement == "" || w.isInertDelimiter(c, text[1:]) {
		return ""
	}
	if w.inURL { // percent-encoding keeps the URL valid
		return percentEncode(text[:1], text[:1])
	}
	return replacement
}

func (w *writer) wouldMention(text string) bool {
	if w.bareMention == nil {
		return false
	}
	before := " "
	if w.inURL || !w.lastIsMarkup && w.last < utf8.RuneSelf && isAlphanumeric(w.last) {
		before = "a"
	}
	return w.bareMention.MatchString(before + text[:min(len(text), 16)])
}

// isInertDelimiter reports whether the delimiter c, followed by rest, cannot pair up and so needs no escaping.
func (w *writer) isInertDelimiter(c rune, rest string) bool {
	next, _ := utf8.DecodeRuneInString(rest)
	if after := strings.TrimLeft(rest, " \t"); w.open.styles&^lineStyles != 0 && (after == "" || after[0] == '\n') {
		next = utf8.RuneError // a closing tag may come before the space
	}
	inWord := !w.lastIsMarkup && isAlphanumeric(w.last) && isAlphanumeric(next)
	styles := w.open.styles &^ (lineStyles | color | link)
	switch {
	case c == '_' && inWord:
		return true
	case c == '|':
		return next != c && w.last != c && rest != "" && !w.lastIsMarkup
	case c == '`', c == '\\', w.eagerDelimiters && !w.inURL, next == c, w.last == c:
		return false
	case w.last == ' ' && unicode.IsSpace(next) && styles == 0:
		return true
	case styles != 0 && (styles != bold || !inWord), w.lastIsMarkup && w.delimiters[w.last] != "":
		return false
	case w.last != ' ' && strings.ContainsRune(w.unpairedDelimiters, c):
		return false
	}
	if !unicode.IsSpace(next) && !strings.ContainsRune(w.unpairedDelimiters, c) {
		w.unpairedDelimiters += string(c)
	}
	return true
}

// separateFromOpener writes a separator if the preceding output would change how opener is parsed.
func (w *writer) separateFromOpener(opener string) {
	if opener == "" || w.delimiters == nil || w.last == ' ' {
		return
	}
	first := rune(opener[0])
	switch {
	case w.delimiters[first] != "" && (w.lastIsMarkup && w.last == first && w.open.closer != "**" || strings.ContainsRune(w.unpairedDelimiters, first)):
		w.writeText(hairSpace) // otherwise opener would close an earlier delimiter or merge with the previous closer
		w.endWord()
	case w.last == '!' && first == '[', w.last == '\\' && w.backslashEscapes():
		w.writeZeroWidthSpace()
	default:
		w.separateFromPrevious(first)
	}
}

// isWordBoundary reports whether Markdown treats c as whitespace or punctuation next to an emphasis marker.
func (w *writer) isWordBoundary(c rune) bool {
	return unicode.IsSpace(c) || unicode.IsPunct(c) && w.delimiters[c] == ""
}

// needsPadding reports whether Markdown's flanking rules would ignore an emphasis marker that has a word on its outer
// side and the rune inside, which is text or the next marker, on its inner side.
func (w *writer) needsPadding(marker string, inside rune, insideIsMarker bool) bool {
	return w.markdown && !w.eagerDelimiters && marker != "" && (marker[0] == '*' || marker[0] == '~') &&
		!isAlphanumeric(inside) && (!insideIsMarker || inside != rune(marker[0]))
}

func (w *writer) writeZeroWidthSpace() {
	w.writeText(zeroWidthSpace)
	w.last = w.decodeLastRune()
}
