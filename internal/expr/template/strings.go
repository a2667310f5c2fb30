package template

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/platform/text"
)

// Lengths and indexes count runes. A helper that can amplify its input calls checkSize before allocating.
var textHelpers = map[string]any{
	"print":   (*renderer).sprint,
	"println": func(r *renderer, texts ...string) string { return r.joinStrings(" ", texts) + "\n" },
	"printf":  (*renderer).sprintf,
	"cat":     func(r *renderer, texts ...string) string { return r.joinStrings(" ", texts) },

	"trunc":     sliceRunes,
	"abbrev":    abbreviateText,
	"substr":    extractSubstring,
	"firstLine": extractFirstLine,
	"nospace":   func(text string) string { return strings.Join(strings.Fields(text), "") },
	"squote":    func(text string) string { return "'" + text + "'" },
	"plural": func(r *renderer, one, many taggedValue, count any) any {
		if r.equalsAny(count, "1") {
			return one
		}
		return many
	},

	"repeat":  (*renderer).repeatText,
	"replace": (*renderer).replaceText,
	"indent":  (*renderer).indentText,
	"nindent": func(r *renderer, spaces int, text string) string { return "\n" + r.indentText(spaces, text) },
	"splitList": func(r *renderer, separator, text string) []string {
		if text == "" {
			return nil
		}
		r.chargeSteps(strings.Count(text, separator) * 2)
		return strings.Split(text, separator)
	},

	"regexMatch": func(r *renderer, pattern *regexp.Regexp, text string) bool {
		return r.chargeRegexScan(pattern, text).MatchString(text)
	},
	"regexFind": func(r *renderer, pattern *regexp.Regexp, text string) string {
		return r.chargeRegexScan(pattern, text).FindString(text)
	},
	"regexReplaceAll": (*renderer).regexReplace,
}

func (r *renderer) joinStrings(separator string, texts []string) string {
	size := 0
	for _, text := range texts {
		size += len(text) + len(separator)
	}
	r.checkSize(size - len(separator))
	return strings.Join(texts, separator)
}

// sprint puts a space between two values when neither is a string, as fmt.Sprint does.
func (r *renderer) sprint(values ...any) string {
	var texts []string
	isText := func(value any) bool { return value == nil || getKind(value) == "string" }
	for i, value := range values {
		if i > 0 && !isText(values[i-1]) && !isText(value) {
			texts = append(texts, " ")
		}
		texts = append(texts, r.toText(value))
	}
	return r.joinStrings("", texts)
}

// findRuneOffset returns the byte offset of the rune at index, or len(text) if index is past the end.
func findRuneOffset(text string, index int) int {
	for offset := range text {
		if index--; index < 0 {
			return offset
		}
	}
	return len(text)
}

// sliceRunes returns the first length runes of text, or the last -length if length is negative.
func sliceRunes(length int, text string) string {
	if length < 0 {
		return text[findRuneOffset(text, utf8.RuneCountInString(text)+length):]
	}
	return text[:findRuneOffset(text, length)]
}

func abbreviateText(length int, value string) string { return text.TruncateRunes(value, length) }

func extractSubstring(start, end int, text string) string {
	if end >= 0 {
		text = text[:findRuneOffset(text, end)]
	}
	return text[findRuneOffset(text, start):]
}

func extractFirstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return strings.TrimSpace(line)
}

func (r *renderer) repeatText(count int, text string) string {
	count = max(count, 0)
	r.checkSize(count * len(text))
	return strings.Repeat(text, count)
}

func (r *renderer) replaceText(old, replacement, text string) string {
	r.checkSize(len(text) + strings.Count(text, old)*(len(replacement)-len(old)))
	return strings.ReplaceAll(text, old, replacement)
}

func (r *renderer) indentText(spaces int, text string) string {
	padding := r.repeatText(spaces, " ")
	return padding + r.replaceText("\n", "\n"+padding, text)
}

func compileRegex(text string) *regexp.Regexp {
	pattern, err := regexp.Compile(text)
	if err != nil {
		abortf("%s", abbreviateText(200, err.Error()))
	}
	return pattern
}

// chargeRegexScan charges the worst-case cost of a search: the whole pattern at every byte.
func (r *renderer) chargeRegexScan(pattern *regexp.Regexp, text string) *regexp.Regexp {
	r.chargeSteps(len(text) * (1 + len(pattern.String())/bytesPerStep) / 2)
	return pattern
}

func (r *renderer) regexReplace(pattern *regexp.Regexp, text, replacement string) string {
	var result []byte
	end, references := 0, strings.Count(replacement, "$")
	for _, match := range r.chargeRegexScan(pattern, text).FindAllStringSubmatchIndex(text, (r.stepLimit-r.steps)/callSteps+1) {
		r.chargeSteps(callSteps + len(replacement)/bytesPerStep)
		r.checkSize(len(result) + references*(match[1]-match[0]))
		result = pattern.ExpandString(append(result, text[end:match[0]]...), replacement, text, match)
		end = match[1]
	}
	return string(result) + text[end:]
}

func (r *renderer) toJSON(value any) jsonText {
	r.chargeSteps(fields.EstimateSize(value) / bytesPerStep)
	return jsonText(fields.AppendJSON(nil, value))
}

func (r *renderer) toPrettyJSON(value any) jsonText {
	compact := []byte(r.toJSON(value))
	// Indentation grows with depth, so check the size before allocating.
	var quotes fields.QuoteScanner
	size, depth := len(compact), 0
	for _, c := range compact {
		switch {
		case quotes.Scan(c):
		case c == '{' || c == '[':
			depth++
			size += 4 * depth
		case c == '}' || c == ']':
			depth--
		case c == ',':
			size += 2 * depth
		}
	}
	r.checkSize(size)
	var pretty bytes.Buffer
	if err := json.Indent(&pretty, compact, "", "  "); err != nil {
		abortf("%s", err)
	}
	return jsonText(pretty.String())
}

// fromJSON returns nil for invalid JSON.
func (r *renderer) fromJSON(text string) any {
	r.chargeSteps(len(text) / 2)
	if fields.CheckJSON([]byte(text)) != nil {
		return nil
	}
	return fields.Parse(text)
}

// decodeBase64 returns "" unless the result is valid UTF-8 without NUL bytes.
func decodeBase64(encoded string) string {
	text, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || !utf8.Valid(text) || slices.Contains(text, 0) {
		return ""
	}
	return string(text)
}
