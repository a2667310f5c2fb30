package markup

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/message"
)

// valueContext is the construct of a provider's own markup that encloses a value.
type valueContext uint8

const (
	inProse  valueContext = iota
	inLabel               // of a Markdown link
	inURL                 // a bare URL
	inTarget              // of a Markdown link
	inTag                 // between "<" and ">", except the label of a Slack link
	inCodeSpan
	inCodeBlock
)

// contextPatterns match masked text. The first group is the context, and a later pattern overrides an earlier one.
var contextPatterns = []struct {
	*regexp.Regexp
	context valueContext
}{
	{regexp.MustCompile(`\[([^\[\]\n]*)\]\(`), inLabel},
	{regexp.MustCompile(`://([^\s<>|]*)`), inURL},
	{regexp.MustCompile(`\]\(([^\s)]*)\)`), inTarget},
	{regexp.MustCompile(`<([^\s<>|][^<>|\n]*)(?:\|[^<>\n]*)?>`), inTag},
	{regexp.MustCompile("`([^`\n]+)`"), inCodeSpan},
	{regexp.MustCompile("(?s)```(.*?)```"), inCodeBlock},
}

var (
	targetOpener = regexp.MustCompile(`(?:<|\]\(|href=["']?)$`)
	safeTarget   = regexp.MustCompile(`^(?i:https?://|mailto:)`)
)

// maskValues replaces each byte of the values with a letter, so that only the template's markup remains.
func maskValues(text string, values []message.Span) string {
	masked := []byte(text)
	for _, value := range values {
		copy(masked[value.Start:], strings.Repeat("x", value.End-value.Start))
	}
	return string(masked)
}

// findContexts returns the context of each byte of masked.
func (d *Dialect) findContexts(masked string) []valueContext {
	contexts := make([]valueContext, len(masked))
	for _, pattern := range contextPatterns {
		if !d.supportsContext(pattern.context) {
			continue
		}
		for _, match := range pattern.FindAllStringSubmatchIndex(masked, -1) {
			for i := match[2]; i < match[3]; i++ {
				contexts[i] = pattern.context
			}
		}
	}
	return contexts
}

func (d *Dialect) supportsContext(context valueContext) bool {
	switch context {
	case inLabel, inTarget:
		return d.markdown
	case inTag:
		return d.escapeEntities || d.tagStart != ""
	case inCodeSpan, inCodeBlock:
		return d.delimiters != nil
	}
	return true
}

// EscapeValues returns text, which is already written in the dialect, with the non-empty ranges in values escaped.
func (d *Dialect) EscapeValues(text string, values []message.Span) string {
	masked := maskValues(text, values)
	contexts := d.findContexts(masked)
	var enclosing style
	if strings.ContainsFunc(masked, func(c rune) bool { return d.delimiters[c] != "" }) {
		enclosing = italic // a single delimiter in a value could pair with one of the template
	}
	w := writer{Dialect: d, open: &openTag{}, atLineStart: true, last: '\n'}
	offset := 0
	for _, span := range values {
		w.writeTemplateText(text[offset:span.Start])
		value := text[span.Start:span.End]
		switch context := contexts[span.Start]; context {
		case inTarget, inTag:
			w.writeAttributeValue(value, targetOpener.MatchString(masked[max(span.Start-8, 0):span.Start]))
		default:
			w.open.styles = enclosing | contextStyles[context]
			w.inURL = context == inURL
			w.writeValue(value)
		}
		offset = span.End
	}
	w.writeTemplateText(text[offset:])
	return string(w.buf)
}

var contextStyles = map[valueContext]style{inLabel: link, inCodeSpan: code, inCodeBlock: block}

// writeTemplateText writes text unchanged, but does not let it complete markup that the preceding value began.
func (w *writer) writeTemplateText(text string) {
	if text == "" {
		return
	}
	first, _ := utf8.DecodeRuneInString(text)
	w.separateFromPrevious(first)
	w.writeMarkup(text)
	w.inEntity = false
	linePrefix := strings.TrimRight(text, " \t>-")
	w.atLineStart = strings.HasSuffix(linePrefix, "\n") || w.atLineStart && linePrefix == ""
	if w.last == ' ' || w.last == '\n' {
		w.endWord()
	}
	w.lastIsMarkup = w.lastIsMarkup && !isAlphanumeric(w.last)
}

func (w *writer) writeValue(value string) {
	for i, c := range value {
		switch {
		case c == '\n' && w.open.styles&(code|link) == 0:
			w.separateFromPrevious(c)
			w.writeText("\n")
			w.endWord()
			w.atLineStart = true
		case c == '\n' || c == ' ' || c == '\t':
			w.writeText(strings.ReplaceAll(string(c), "\n", " "))
			w.endWord()
		default:
			w.writeLiteralRune(c, value[i:])
		}
	}
}

// writeAttributeValue writes a value inside a tag or a link target. It cannot end either, or name everyone.
func (w *writer) writeAttributeValue(value string, beginsTarget bool) {
	if beginsTarget && !safeTarget.MatchString(value) || !beginsTarget && IsBroadcastMention(value) {
		w.writeText(zeroWidthSpace)
	}
	value = percentEncode(value, "<>|\"'()\\`")
	if w.escapeEntities {
		value = strings.ReplaceAll(value, "&", "&amp;")
	}
	w.writeMarkup(value)
	w.atLineStart = false
}

// EscapeTelegramMarkdownV2 is like [Dialect.EscapeValues] for the parse mode MarkdownV2, which allows a backslash anywhere.
func EscapeTelegramMarkdownV2(text string, values []message.Span) string {
	return replaceValues(text, values, func(value string, _ int) string {
		return markdownV2Reserved.ReplaceAllString(TelegramText.escapeWhole(value), `\$0`)
	})
}

// EscapeTelegramMarkdown is like [Dialect.EscapeValues] for the parse mode Markdown, which has no escapes inside an entity.
func EscapeTelegramMarkdown(text string, values []message.Span) string {
	masked := maskValues(text, values)
	closers := make([]byte, len(masked)) // the delimiter that ends the entity, label or target around each byte, or 0
	for _, entity := range telegramEntity.FindAllStringIndex(masked, -1) {
		closer := masked[entity[1]-1]
		for i := entity[1] - 1; i >= entity[0]; i-- {
			if masked[entity[0]] == '[' && masked[i] == ']' {
				closer = ']'
			}
			closers[i] = closer
		}
	}
	return replaceValues(text, values, func(value string, start int) string {
		if closer := string(rune(closers[start])); closers[start] != 0 {
			return strings.ReplaceAll(value, closer, telegramCloserReplacements[closer])
		}
		return markdownReserved.ReplaceAllString(TelegramText.escapeWhole(value), `\$0`)
	})
}

var (
	markdownV2Reserved         = regexp.MustCompile("[-_*\\[\\]()~`>#+=|{}.!\\\\]")
	markdownReserved           = regexp.MustCompile("[_*`\\[]")
	telegramEntity             = regexp.MustCompile("(?s)```.*?```|`[^`]*`|\\*[^*]*\\*|_[^_]*_|\\[[^\\]]*\\](?:\\([^)]*\\))?")
	telegramCloserReplacements = map[string]string{"*": "∗", "_": "ˍ", "`": "ˋ", "]": "］", ")": "%29"}
)

func (d *Dialect) escapeWhole(value string) string {
	return d.EscapeValues(value, []message.Span{{End: len(value)}})
}

// replaceValues replaces each range in values with the result of replace, which also gets the range's start.
func replaceValues(text string, values []message.Span, replace func(value string, start int) string) string {
	var out strings.Builder
	offset := 0
	for _, span := range values {
		out.WriteString(text[offset:span.Start])
		out.WriteString(replace(text[span.Start:span.End], span.Start))
		offset = span.End
	}
	return out.String() + text[offset:]
}
