package file

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/internal/platform/yamlfile"
)

// Format returns a catalog, given as compact JSON, as a file that [Parse] reads back the same.
// It does not use the YAML library, which folds a whole template into one line of escapes if it has an emoji.
func Format(document []byte) string {
	var file strings.Builder
	writeEntries(&file, gjson.ParseBytes(document), "", "")
	return file.String()
}

// writeEntries writes the entries of a list or a map, the first after firstPrefix and the rest after indent.
func writeEntries(file *strings.Builder, parent gjson.Result, firstPrefix, indent string) {
	for key, value := range parent.ForEach {
		file.WriteString(firstPrefix)
		if parent.IsArray() {
			file.WriteString("-")
		} else {
			file.WriteString(formatInlineScalar(key.Str) + ":")
		}
		firstPrefix = indent
		switch inner := indent + "  "; {
		case value.Type == gjson.String:
			file.WriteString(" " + formatScalar(yamlfile.Escape(value.Str), inner) + "\n")
		case value.Type != gjson.JSON || value.Raw == "[]" || value.Raw == "{}":
			file.WriteString(" " + value.Raw + "\n")
		case parent.IsArray():
			writeEntries(file, value, " ", inner)
		default:
			writeEntries(file, value, "\n"+inner, inner)
		}
	}
}

var (
	// plainScalar matches text that needs no quotes in any version of YAML, unless it is a keyword.
	plainScalar = regexp.MustCompile(`^\pL[\pL\pN_./@-]*([ :][\pL\pN_./@-]+)*$`)
	keyword     = regexp.MustCompile(`(?i)^(true|false|yes|no|on|off|y|n|null)$`)
	// blockSafeText matches text that needs no escapes in a block scalar. U+200D joins emoji.
	blockSafeText = regexp.MustCompile(`^[\pL\pN\pP\pS][\pL\pN\pP\pS\pM\p{Zs}\x{200D}\n]*$`)
)

func formatScalar(text, indent string) string {
	lines, endsInNewline := strings.CutSuffix(text, "\n")
	if !strings.Contains(text, "\n") || strings.HasSuffix(lines, "\n") || !blockSafeText.MatchString(text) {
		return formatInlineScalar(text)
	}
	var block strings.Builder
	block.WriteString("|")
	if !endsInNewline {
		block.WriteString("-")
	}
	for line := range strings.SplitSeq(lines, "\n") {
		block.WriteString("\n")
		if line != "" {
			block.WriteString(indent + line)
		}
	}
	return block.String()
}

func formatInlineScalar(text string) string {
	switch {
	case plainScalar.MatchString(text) && !keyword.MatchString(text):
		return text
	case strings.ContainsAny(text, `"\`) && !strings.ContainsAny(text, "'\n") && blockSafeText.MatchString(text):
		return "'" + text + "'"
	}
	return strconv.Quote(text) // YAML supports all of Go's escapes
}
