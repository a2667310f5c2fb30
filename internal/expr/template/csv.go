package template

import (
	"regexp"
	"strings"

	"github.com/tidings/tidings/internal/message"
)

const csvDelimiters = ",;\t\r\n"

var (
	formulaStart  = regexp.MustCompile(`^\s*[=+\-@]`)
	decimalNumber = regexp.MustCompile(`^\s*[+-]?[\d.,]+$`)
)

// escapeCSV keeps each value of a rendered CSV file in its cell, as text. Only the
// template's own delimiters and quotes, which are outside of spans, define the cells.
func escapeCSV(text string, spans []message.Span) []byte {
	var escaped []byte
	var cell csvCell
	inQuotes := false
	for i := 0; i < len(text); i++ {
		for len(spans) > 0 && spans[0].End <= i {
			spans = spans[1:]
		}
		isInSpan := func(index int) bool { return len(spans) > 0 && index >= spans[0].Start }
		switch c := text[i]; {
		case isInSpan(i):
			cell.appendByte(c, true)
		case inQuotes && strings.HasPrefix(text[i:], `""`) && !isInSpan(i+1):
			cell.appendByte(c, false)
			i++
		case c == '"' && (inQuotes || len(cell.text) == 0):
			inQuotes, cell.isQuoted = !inQuotes, true
		case !inQuotes && strings.IndexByte(csvDelimiters, c) >= 0:
			escaped = append(append(escaped, cell.encode()...), c)
			cell = csvCell{text: cell.text[:0]}
		default:
			cell.appendByte(c, false)
		}
	}
	return append(escaped, cell.encode()...)
}

// csvCell is the unquoted text of one cell.
type csvCell struct {
	text             []byte
	isQuoted         bool
	hasValue         bool
	hasLiteralPrefix bool // the template wrote the cell's start, so a formula is intended
}

func (c *csvCell) appendByte(b byte, isValue bool) {
	c.hasValue = c.hasValue || isValue
	c.hasLiteralPrefix = c.hasLiteralPrefix || !c.hasValue && b != ' '
	c.text = append(c.text, b)
}

func (c *csvCell) encode() string {
	text := string(c.text)
	if !c.hasLiteralPrefix && formulaStart.MatchString(text) && !decimalNumber.MatchString(text) {
		text = "'" + text
	}
	if c.isQuoted || strings.ContainsAny(text, `"`+csvDelimiters) {
		return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return text
}
