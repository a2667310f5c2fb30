package markup

import (
	"strings"
	"unicode"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/text"
)

// maxHeadlineRunes is the maximum length of a headline.
const maxHeadlineRunes = 200

// ExtractHeadline returns the first non-blank line of a message as plain text of at most 200 characters. For the JSON
// format it returns the start of the document with whitespace collapsed.
func ExtractHeadline(c message.Content) string {
	if c.Format == message.Native {
		return parseHeadline(c)
	}
	if c.Format == message.JSON {
		prefix := c.Text[:min(len(c.Text), 8*maxHeadlineRunes)]
		return formatHeadline(strings.Join(strings.Fields(prefix), " "))
	}
	if c.Format != message.HTML {
		start := len(c.Text) - len(strings.TrimLeftFunc(strings.TrimPrefix(c.Text, "\ufeff"), unicode.IsSpace))
		end := len(c.Text)
		if n := strings.IndexByte(c.Text[start:], '\n'); n >= 0 {
			end = start + n
		}
		if c.Format == message.Plain || !hasMarkup(c, start, end) {
			if line := formatHeadline(c.Text[start:end]); line != "" {
				return line
			}
		} else if line := parseHeadline(truncateAfterLine(c, end)); line != "" {
			return line
		}
	}
	return parseHeadline(c)
}

func parseHeadline(c message.Content) string {
	doc := newDocument(16 * maxHeadlineRunes)
	doc.addContent(c)
	start, end := doc.findFirstLine()
	return formatHeadline(string(doc.buf[start:end]))
}

// hasMarkup reports whether the template text in the line c.Text[start:end], excluding values, may contain markup.
func hasMarkup(c message.Content, start, end int) bool {
	offset := start
	for _, span := range c.Spans {
		if span.Start >= end {
			break
		}
		if span.Start > offset && mayContainMarkup(c.Text[offset:span.Start], offset == start) {
			return true
		}
		offset = max(offset, span.End)
	}
	return offset < end && mayContainMarkup(c.Text[offset:end], offset == start)
}

func mayContainMarkup(templateText string, startsLine bool) bool {
	if startsLine && strings.IndexByte("#>-+0123456789", templateText[0]) >= 0 {
		return true
	}
	return strings.ContainsAny(templateText, "*_~`<&\\") || strings.Contains(templateText, "](")
}

// truncateAfterLine returns c truncated at the line break at offset end, or untruncated if that is inside a value.
func truncateAfterLine(c message.Content, end int) message.Content {
	for i, span := range c.Spans {
		if span.Start > end {
			c.Spans = c.Spans[:i]
			break
		}
		if span.End > end { // the line break is inside a value, whose enclosing markup closes later
			return c
		}
	}
	c.Text = c.Text[:end]
	return c
}

// formatHeadline returns the first line of value, sanitized and truncated to maxHeadlineRunes.
func formatHeadline(value string) string {
	line, _, _ := strings.Cut(text.Sanitize(value), "\n")
	return text.TruncateRunes(strings.ReplaceAll(strings.TrimSpace(line), "\t", " "), maxHeadlineRunes)
}
