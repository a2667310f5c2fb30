package fields

import (
	"iter"
	"strings"

	"github.com/tidings/tidings/internal/message"
)

// scanChildren yields the spans of the elements of a valid JSON array, or of the keys and values of an object in turn.
// It skips a string with a vectorized search for its end. gjson reads each byte, which took a quarter of the CPU time of a large event.
func scanChildren(json string) iter.Seq[message.Span] {
	return func(yield func(message.Span) bool) {
		for i := strings.IndexAny(json, "{[") + 1; i < len(json); {
			switch json[i] {
			case '}', ']':
				return
			case ',', ':', ' ', '\t', '\r', '\n':
				i++
			default:
				end := findValueEnd(json, i)
				if !yield(message.Span{Start: i, End: end}) {
					return
				}
				i = end
			}
		}
	}
}

// ScanMembers yields the keys of a valid JSON object, and the spans of their values.
func ScanMembers(json string) iter.Seq2[string, message.Span] {
	return func(yield func(string, message.Span) bool) {
		var rawKey string
		for span := range scanChildren(json) {
			if rawKey == "" {
				rawKey = json[span.Start:span.End]
				continue
			}
			if !yield(unquote(rawKey), span) {
				return
			}
			rawKey = ""
		}
	}
}

// findValueEnd returns the index after the value that begins at start.
func findValueEnd(json string, start int) int {
	switch json[start] {
	case '"':
		return findStringEnd(json, start)
	case '{', '[':
		return findContainerEnd(json, start)
	}
	if length := strings.IndexAny(json[start:], ",]} \t\r\n"); length >= 0 {
		return start + length
	}
	return len(json)
}

func findContainerEnd(json string, start int) int {
	depth := 0
	for i := start; i < len(json); i++ {
		switch json[i] {
		case '"':
			i = findStringEnd(json, i) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(json)
}

func findStringEnd(json string, start int) int {
	for end := start + 1; ; {
		length := strings.IndexByte(json[end:], '"')
		if length < 0 {
			return len(json)
		}
		text := json[end : end+length]
		end += length + 1
		if backslashCount := len(text) - len(strings.TrimRight(text, `\`)); backslashCount%2 == 0 {
			return end
		}
	}
}
