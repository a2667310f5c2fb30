package fields

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// MaxNesting is the maximum JSON depth. Lazy parsing rescans the input once per level.
const MaxNesting = 128

// CheckJSON validates text as input for [Parse]. A syntax error includes the line and column.
func CheckJSON(text []byte) error {
	if exceedsMaxNesting(text) {
		return fmt.Errorf("JSON nested more than %d levels deep", MaxNesting)
	}
	if gjson.ValidBytes(text) {
		return nil
	}
	syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage)))
	if !ok {
		return errors.New("not valid JSON")
	}
	_, size := utf8.DecodeLastRune(text[:syntax.Offset])
	prefix := text[:int(syntax.Offset)-size] // excludes the invalid character, which may be a newline
	return NewSyntaxError(prefix, syntax)
}

// NewSyntaxError returns cause with the line and column at which prefix, the valid part of a JSON text, ends.
func NewSyntaxError(prefix []byte, cause error) error {
	line := bytes.Count(prefix, []byte("\n")) + 1
	column := utf8.RuneCount(prefix[bytes.LastIndexByte(prefix, '\n')+1:]) + 1
	return fmt.Errorf("not valid JSON: %w at line %d, column %d", cause, line, column)
}

func exceedsMaxNesting(text []byte) bool {
	if bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) <= MaxNesting {
		return false
	}
	var quotes QuoteScanner
	depth := 0
	for _, c := range text {
		switch {
		case quotes.Scan(c):
		case c == '{' || c == '[':
			if depth++; depth > MaxNesting {
				return true
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return false
}

// QuoteScanner tracks whether a position in JSON text is inside a string.
type QuoteScanner struct{ InString, escaped bool }

// Scan consumes the next byte and reports whether the position after it is inside a string.
func (q *QuoteScanner) Scan(c byte) bool {
	switch {
	case q.escaped:
		q.escaped = false
	case c == '\\':
		q.escaped = q.InString
	case c == '"':
		q.InString = !q.InString
	}
	return q.InString
}
