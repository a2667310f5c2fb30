package channels

import (
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

// NativeString locates a string in a native body. The elements of an array have the names of the array.
type NativeString struct {
	Name       string
	Siblings   map[string]gjson.Result // the members of the object that contains the string
	ParentName string                  // the name of that object
	Body       gjson.Result
}

// Escaper returns text with the ranges in values escaped for a provider's markup.
type Escaper func(text string, values []message.Span) string

// EscaperSelector returns the escaper for a string, or nil if the provider parses no markup in it.
type EscaperSelector func(NativeString) Escaper

// mentionOpener matches the start of a mention in the syntax of any provider. Its groups are the text before and after
// the position that a zero-width space has to separate.
var mentionOpener = regexp.MustCompile(`(<)([!@#]|at\b|users/)|(@)(everyone|here|channel|all\b|所有人)`)

// nativeEscaper rewrites the strings of a JSON document that contain values, in one pass.
type nativeEscaper struct {
	document      string
	values        []message.Span // those that the pass has not yet left behind
	selectEscaper EscaperSelector
	out           []byte
	offset        int // out holds the document up to here
}

func escapeNativeValues(document string, values []message.Span, root NativeString, selectEscaper EscaperSelector) string {
	e := nativeEscaper{document: document, values: values, selectEscaper: selectEscaper}
	e.visitValue(gjson.Parse(document), root)
	return string(e.out) + document[e.offset:]
}

func (e *nativeEscaper) visitValue(value gjson.Result, location NativeString) {
	switch {
	case value.Type == gjson.String:
		e.rewriteString(value.Index+1, value.Index+len(value.Raw)-1, location)
	case value.IsObject():
		location.ParentName, location.Siblings = location.Name, value.Map()
		for name, member := range value.ForEach {
			location.Name = name.Str
			e.visitValue(member, location)
		}
	case value.IsArray():
		for _, element := range value.ForEach {
			e.visitValue(element, location)
		}
	}
}

// rewriteString escapes the values in document[start:end], which is the content of a string.
func (e *nativeEscaper) rewriteString(start, end int, location NativeString) {
	for len(e.values) > 0 && e.values[0].End <= start {
		e.values = e.values[1:]
	}
	if len(e.values) == 0 || e.values[0].Start >= end {
		return
	}
	// Feishu and DingTalk applications nest a document in a string.
	isDocument := location.ParentName == "" && (location.Name == "msgParam" || location.Name == "content" && location.Siblings["msg_type"].Exists()) &&
		e.document[start] == '{' && e.values[0].Start > start
	text, values := e.decodeString(start, end, isDocument)
	if isDocument {
		text = escapeNativeValues(text, values, location, e.selectEscaper)
	} else if e.selectEscaper != nil {
		if escape := e.selectEscaper(location); escape != nil {
			text = escape(text, values)
		}
	}
	e.out = fields.AppendEscaped(append(e.out, e.document[e.offset:start]...), text)
	e.offset = end
}

// decodeString returns the text of a string and its non-empty values, whose mentions are disabled. If the text is a
// document, the values stay JSON-escaped.
func (e *nativeEscaper) decodeString(start, end int, isDocument bool) (string, []message.Span) {
	var text strings.Builder
	var values []message.Span
	for _, span := range e.values {
		if span.Start >= end {
			break
		}
		valueStart, valueEnd := max(span.Start, start), min(span.End, end)
		text.WriteString(unescapeJSON(e.document[start:valueStart]))
		value := e.document[valueStart:valueEnd]
		if !isDocument {
			value = mentionOpener.ReplaceAllString(unescapeJSON(value), "$1$3\u200b$2$4")
		}
		if value != "" {
			values = append(values, message.Span{Start: text.Len(), End: text.Len() + len(value)})
		}
		text.WriteString(value)
		start = valueEnd
	}
	text.WriteString(unescapeJSON(e.document[start:end]))
	return text.String(), values
}

func unescapeJSON(content string) string { return gjson.Parse(`"` + content + `"`).Str }
