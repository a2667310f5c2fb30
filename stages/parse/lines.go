package parse

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

// splitLines returns an unparsed part for each line that is not blank, or nil if there are none.
func (b body) splitLines() ([]*message.Event, error) {
	if err := b.checkText(); err != nil {
		return nil, err
	}
	var lines [][]byte
	for line := range bytes.Lines(convertCarriageReturns(b.text)) {
		if len(bytes.TrimSpace(line)) > 0 {
			lines = append(lines, bytes.TrimRight(line, "\r\n"))
		}
		if len(lines) > maxParts {
			return nil, fmt.Errorf("the body has more than %d lines; a body splits into at most that many events", maxParts)
		}
	}
	parts := make([]*message.Event, len(lines))
	for i, line := range lines {
		parts[i] = newPart(b.Event, i, len(lines), line, "text/plain")
	}
	return parts, nil
}

// convertCarriageReturns returns text with line feeds if its lines end in a carriage return alone, as from a serial device.
func convertCarriageReturns(text []byte) []byte {
	if bytes.Contains(bytes.TrimSpace(text), []byte("\n")) {
		return text
	}
	return bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
}

// readJSONLines reads NDJSON as a list. isNDJSON is false unless a valid first line is followed by another.
func (b body) readJSONLines() (isNDJSON bool, err error) {
	list := append(make([]byte, 0, len(b.text)+2), '[')
	lineNumber, itemCount := 0, 0
	for line := range bytes.Lines(convertCarriageReturns(b.text)) {
		lineNumber++
		if line = bytes.TrimSpace(line); len(line) == 0 {
			continue
		}
		if itemCount == 0 && line[0] != '{' && !strings.Contains(b.mediaType, "ndjson") && !strings.Contains(b.mediaType, "jsonl") {
			return false, nil
		}
		if err := fields.CheckJSON(line); err != nil {
			return itemCount > 0, fmt.Errorf("line %d of the NDJSON body is %w", lineNumber, err)
		}
		list, itemCount = append(append(list, line...), ','), itemCount+1
	}
	list[len(list)-1] = ']'
	b.Extracted = list
	return true, nil
}

func (b body) readRegexGroups(pattern *regexp.Regexp) error {
	if err := b.checkText(); err != nil {
		return err
	}
	// Normalize and trim line endings first, and fall back to the original text if the pattern needs them.
	text := strings.TrimRight(strings.ReplaceAll(string(b.text), "\r\n", "\n"), "\n")
	match := pattern.FindStringSubmatchIndex(text)
	if match == nil && len(text) != len(b.text) {
		text = string(b.text)
		match = pattern.FindStringSubmatchIndex(text)
	}
	if match == nil {
		return errors.New("the body does not match the source's parse_pattern" + findPatternHint(pattern, text))
	}
	rest := convertCarriageReturns([]byte(text[max(match[1]-1, 0):]))
	if _, laterLines, _ := bytes.Cut(rest, []byte("\n")); len(laterLines) > 0 && pattern.Match(laterLines) {
		b.Note = "further matches of parse_pattern were not read; set split: lines on the source to read each line"
	}
	groups := make([]fields.Member, 0, pattern.NumSubexp())
	for i, name := range pattern.SubexpNames() {
		if start, end := match[2*i], match[2*i+1]; name != "" && start >= 0 {
			groups = append(groups, fields.Member{Key: name, Value: text[start:end]})
		}
	}
	b.setExtracted(groups)
	return nil
}

var asciiClass = regexp.MustCompile(`\\[wsdb]`)

// findPatternHint returns the likely reason why pattern does not match text, or "".
func findPatternHint(pattern *regexp.Regexp, text string) string {
	firstLine, _, isMultiline := strings.Cut(text, "\n")
	switch {
	case isMultiline && pattern.MatchString(firstLine):
		return "; its first line does, so set split: lines on the source"
	case asciiClass.MatchString(pattern.String()) && strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }):
		return `; \w, \d and \s match only ASCII: write [\pL\pN_] for \w, \pN for \d and [\s\pZ] for \s`
	default:
		return ""
	}
}
