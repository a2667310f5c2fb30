package markup

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/platform/text"
)

// writer serializes runs in a dialect, one rune or token at a time, until the limit is reached.
//
// Tags and whitespace are deferred until visible text follows. Emphasis markers are therefore adjacent to their text, as
// Markdown requires, and a style around an empty value produces no output.
type writer struct {
	*Dialect
	limit Limit

	buf        []byte
	size       int        // of buf, in the limit's unit
	open       *openTag   // the innermost tag that is not closed yet
	attributes attributes // the attributes of the open tags

	pendingNewlines int    // deferred until visible text follows
	pendingSpaces   []byte // written after pendingNewlines
	parserState
}

// openTag is a node of the stack of open tags. It is immutable, so a pointer to it serves as a rollback point.
type openTag struct {
	outer       *openTag
	closer      string
	styles      style // of this tag and the enclosing tags
	closersSize int   // total size of this closer and the enclosing ones
}

// writeRuns serializes runs up to limit, without the excluded styles, and reports whether all of them fit. Text that is
// truncated after a backslash may exceed limit by one zeroWidthSpace.
func (d *Dialect) writeRuns(runs []run, limit Limit, excluded style) (string, bool) {
	capacity := 256
	if len(runs) > 0 {
		capacity += min(runs[len(runs)-1].end, limit.maxInputBytes()) * 9 / 8
	}
	w := writer{Dialect: d, limit: limit, buf: make([]byte, 0, capacity), open: &openTag{}, atLineStart: true, last: '\n'}
	complete := true
	for i := 0; complete && i < len(runs); i++ {
		complete = w.writeRun(runs[i], d.adaptAttributes(runs[i], excluded))
	}
	w.closeStyles(^style(0), false)
	return string(w.buf), complete && (limit.Max <= 0 || w.size <= limit.Max)
}

func (w *writer) writeRun(r run, attrs attributes) bool {
	switch {
	case r.kind == rule:
		return w.writeToken(attributes{}, w.rule)
	case r.kind == tableTag:
		return w.writeToken(attrs, r.text)
	case r.kind == bullet:
		if w.bullet != "" {
			r.text = strings.Replace(r.text, "- ", w.bullet, 1)
		}
		if w.indent != "" {
			r.text = strings.ReplaceAll(r.text, "  ", w.indent+w.indent)
		}
		fits := w.writeToken(attrs, r.text)
		w.atLineStart = true
		return fits
	case r.kind == mention && w.mentions != nil && w.mentions.MatchString(r.text):
		if id := extractMentionID(r.text); w.isMentionOmitted != nil && w.isMentionOmitted(id) {
			r.text = "@" + id
			break
		}
		if w.mentionTemplate != "" {
			r.text = w.mentions.ReplaceAllString(r.text, w.mentionTemplate)
		}
		return w.writeToken(attrs, r.text)
	case r.kind == atSign:
		return w.writeToken(attrs, r.text)
	case r.kind == autolink && attrs.styles&link != 0:
		r.text = shortenURL(r.text)
	}
	for i, size := 0, 0; i < len(r.text); i += size {
		var c rune
		switch c, size = utf8.DecodeRuneInString(r.text[i:]); {
		case c == '\n':
			w.pendingNewlines++
			w.pendingSpaces = w.pendingSpaces[:0]
		case unicode.IsSpace(c):
			w.pendingSpaces = utf8.AppendRune(w.pendingSpaces, c)
		default:
			end, open := len(w.buf), w.open
			w.switchAttributes(attrs, c)
			w.writeLiteralRune(c, r.text[i:])
			if !w.commitOrRollback(end, open) {
				return false
			}
			if isAlphanumeric(c) {
				size += w.writeWords(r.text[i+size:])
			}
		}
	}
	return true
}

// writeWords follows a letter or digit. It writes the further ones at the start of text, with single spaces between them,
// as far as they fit, and returns their length in bytes. No dialect escapes those, so they need none of writeRun's checks.
func (w *writer) writeWords(text string) (length int) {
	room := len(text)
	if w.limit.Max > 0 { // no unit counts more than the bytes of these characters
		room = min(room, w.limit.Max-w.size-w.open.closersSize)
	}
	last, size, hasSpace := w.last, w.size, false
	for length < room {
		next := length
		if text[next] == ' ' && next+1 < room {
			next++
		}
		c, byteCount, unitCount := rune(text[next]), 1, 1
		if isASCII := 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9'; !isASCII {
			if c, byteCount = utf8.DecodeRuneInString(text[next:]); !isAlphanumeric(c) || next+byteCount > room {
				break
			}
			unitCount = w.limit.Unit.runeSize(c)
		}
		hasSpace = hasSpace || next > length
		last, size, length = c, size+next-length+unitCount, next+byteCount
	}
	if hasSpace {
		w.endWord()
	}
	w.buf, w.size, w.last = append(w.buf, text[:length]...), size, last
	return length
}

// shortenURL returns the label for a URL. A long URL, such as a Prometheus query, would count twice against the limit.
func shortenURL(url string) string {
	const maxLabelLength = 100
	if len(url) <= maxLabelLength {
		return url
	}
	base, _, _ := strings.Cut(url, "?")
	return text.TruncateRunes(base+"…", maxLabelLength)
}

// writeToken writes text unescaped and unsplit, and reports whether it fit.
func (w *writer) writeToken(attrs attributes, text string) bool {
	end, open := len(w.buf), w.open
	first, _ := utf8.DecodeRuneInString(text)
	w.switchAttributes(attrs, first)
	w.separateFromPrevious(first)
	w.writeText(text)
	w.last, _ = utf8.DecodeLastRuneInString(text)
	w.atLineStart, w.lastIsMarkup = false, false
	return w.commitOrRollback(end, open)
}

// commitOrRollback reports whether the output fits the limit with its tags closed. If not, it restores end and open.
func (w *writer) commitOrRollback(end int, open *openTag) bool {
	if w.limit.Max <= 0 || w.size+w.open.closersSize <= w.limit.Max {
		return true
	}
	w.buf, w.open = w.buf[:end], open
	w.last = w.decodeLastRune()
	w.lastIsMarkup = false
	return false
}

// switchAttributes writes the tags and pending whitespace that must precede the rune next with attributes attrs.
func (w *writer) switchAttributes(attrs attributes, next rune) {
	if len(w.buf) == 0 {
		w.pendingNewlines = 0
	}
	if attrs == w.attributes && w.pendingNewlines == 0 {
		w.flushSpaces()
		return
	}
	toClose := w.open.styles &^ attrs.styles
	if attrs.target != w.attributes.target {
		toClose |= link | image
	}
	if attrs.color != w.attributes.color {
		toClose |= color
	}
	if attrs.level != w.attributes.level {
		toClose |= heading
	}
	if attrs.styles&^w.open.styles != 0 {
		toClose |= code // nothing nests in code
	}
	if (attrs.styles^w.open.styles)&lineStyles != 0 && !w.atLineStart {
		w.pendingNewlines = max(w.pendingNewlines, 1)
	}
	if w.pendingNewlines > 0 {
		toClose |= ^w.multiline
	}
	previous := w.open.styles
	w.closeStyles(toClose, w.pendingNewlines == 0 && len(w.pendingSpaces) == 0 && !w.isWordBoundary(next))
	w.flushNewlines(previous, attrs.styles)
	w.openStyles(attrs, attrs.styles&lineStyles, next)
	w.flushSpaces()
	w.openStyles(attrs, attrs.styles, next)
	w.attributes = attrs
}

func (w *writer) flushNewlines(from, to style) {
	if w.pendingNewlines == 0 {
		return
	}
	breaks := w.formatLineBreaks(w.pendingNewlines)
	switch {
	case w.open.styles&block != 0:
		breaks = strings.Repeat("\n", w.pendingNewlines)
	case w.indent != "" && (from|to)&^w.open.styles&lineStyles != 0:
		breaks = "\n" // HTML's block elements break the line themselves
	case w.markdown && from&^to&quote != 0:
		breaks = w.formatParagraphBreak() // otherwise the next line would continue the quote
	}
	if breaks == "\n" && w.last == '\\' && w.backslashEscapes() {
		w.writeZeroWidthSpace()
	}
	w.writeText(breaks)
	w.pendingNewlines = 0
	w.beginLine(strings.HasSuffix(breaks, "\n\n") || !w.markdown)
}

func (w *writer) flushSpaces() {
	if len(w.pendingSpaces) == 0 {
		return
	}
	spaces := string(w.pendingSpaces)
	if w.atLineStart && w.open.styles&block == 0 {
		if w.indent != "" {
			spaces = strings.ReplaceAll(spaces, " ", w.indent)
		} else if w.markdown && (len(spaces) > 3 || strings.Contains(spaces, "\t")) {
			spaces = zeroWidthSpace + spaces // otherwise the indentation would start a code block
		}
	}
	w.writeText(spaces)
	w.pendingSpaces = w.pendingSpaces[:0]
	w.endWord()
}

// openStyles opens those of the styles that are not open yet.
func (w *writer) openStyles(attrs attributes, styles style, next rune) {
	inWord := false
	for rest := styles &^ w.open.styles; rest != 0; rest &= rest - 1 {
		s := rest & -rest
		opener, closer := w.expandTag(w.tags[s].open, attrs), w.expandTag(w.tags[s].close, attrs)
		w.separateFromOpener(opener)
		inWord = inWord || !w.lastIsMarkup && len(w.buf) > 0 && !w.isWordBoundary(w.decodeLastRune())
		w.writeMarkup(opener)
		inside := next
		if following := rest & (rest - 1); following != 0 {
			inside, _ = utf8.DecodeRuneInString(w.tags[following&-following].open)
		}
		if inWord && w.needsPadding(opener, inside, rest != s) {
			w.writeZeroWidthSpace()
		}
		w.atLineStart = w.atLineStart && s&lineStyles != 0
		w.open = &openTag{outer: w.open, closer: closer, styles: w.open.styles | s, closersSize: w.open.closersSize + w.measureMarkup(closer)}
	}
}

// closeStyles closes styles and any styles nested in them. inWord means that a word continues directly after them.
func (w *writer) closeStyles(styles style, inWord bool) {
	for w.open.styles&styles != 0 {
		if w.last == '\\' && w.open.closer != "" && w.backslashEscapes() ||
			inWord && w.needsPadding(w.open.closer, w.decodeLastRune(), w.lastIsMarkup) {
			w.writeZeroWidthSpace()
		}
		w.writeMarkup(w.open.closer)
		w.open = w.open.outer
	}
}

func (w *writer) decodeLastRune() rune {
	c, _ := utf8.DecodeLastRune(w.buf)
	return c
}

// writeText writes text that counts against the limit in every dialect.
func (w *writer) writeText(text string) {
	w.buf = append(w.buf, text...)
	w.size += w.limit.Unit.Len(text)
}

// writeMarkup writes markup, which counts against the limit unless limitExcludesMarkup is set.
func (w *writer) writeMarkup(markup string) {
	if markup == "" {
		return
	}
	w.buf = append(w.buf, markup...)
	w.size += w.measureMarkup(markup)
	w.last, _ = utf8.DecodeLastRuneInString(markup)
	w.lastIsMarkup, w.inURL = true, false
}

func (w *writer) measureMarkup(markup string) int {
	if w.limitExcludesMarkup {
		return 0
	}
	return w.limit.Unit.Len(markup)
}
