package template

import (
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

const (
	formatURL    message.Format = "url"    // of a message's link
	formatBase64 message.Format = "base64" // of an encoded attachment
)

// output is the rendered text, with the parser state needed to escape the next value.
type output struct {
	format   message.Format
	text     []byte
	spans    []message.Span
	quotes   fields.QuoteScanner // for JSON
	html     htmlState
	isNative bool // the JSON has spans, so that a channel can escape the values for its markup
	url      urlState
}

func (o *output) reset(format message.Format) {
	*o = output{format: format, text: o.text[:0], spans: o.spans[:0]}
	if format == message.Native {
		o.format, o.isNative = message.JSON, true
	}
}

// writeMarkup writes text without escaping and advances the parser state.
func (o *output) writeMarkup(text string) {
	o.write(text)
	switch o.format {
	case message.JSON:
		for _, c := range []byte(text) {
			o.quotes.Scan(c)
		}
	case message.HTML:
		o.html.read(text)
	case formatURL:
		o.url.read(text)
	}
}

func (o *output) write(text string) {
	o.checkCapacity(len(text))
	o.text = append(o.text, text...)
}

func (o *output) checkCapacity(more int) {
	size := len(o.text) + more
	if o.format == formatBase64 {
		size = size * 2 / 3 // at most the decoded size, even with line breaks
	}
	if size > maxOutputBytes {
		abortf("the result is larger than %d MiB", maxOutputBytes>>20)
	}
}

// isProse reports whether the next value is read by a person, and not by a program.
func (o *output) isProse() bool {
	switch o.format {
	case message.HTML:
		return o.html.context == inText
	default:
		return o.format == message.Markdown || o.format == message.Plain
	}
}

// printValue writes value, escaped for the output format.
func (r *renderer) printValue(value any) {
	o := &r.out
	text := r.toText(value)
	if _, isLocal := value.(localNumber); isLocal && o.isProse() {
		text = r.locale.formatDecimal(text)
	}
	o.checkCapacity(len(text))
	_, isVerbatim := value.(verbatim)
	_, isConstant := value.(constant)
	_, isEncoded := value.(urlText)
	switch {
	case isVerbatim && o.format != formatList:
		o.writeMarkup(text)
	case o.format == message.JSON:
		start := len(o.text)
		o.printJSON(value, text)
		if o.isNative && !isConstant {
			o.addSpan(start)
		}
	case o.format == message.HTML:
		o.writeMarkup(o.html.escape(text, isEncoded))
	case o.format == formatURL:
		o.writeMarkup(o.url.escape(text, isEncoded))
	case o.format == formatTarget:
		o.write(escapeTargetValue(text, isEncoded))
	case isConstant:
		o.write(text)
	default:
		o.printSpan(text)
	}
}

// printSpan records a span even for an empty value, so that a markup dialect can drop the enclosing markup.
func (o *output) printSpan(text string) {
	start := len(o.text)
	o.write(text)
	o.addSpan(start)
}

// addSpan marks the text from start to the end as a value.
func (o *output) addSpan(start int) {
	span := message.Span{Start: start, End: len(o.text)}
	// Merge adjacent spans: two values that are safe separately could form markup when concatenated.
	if last := len(o.spans) - 1; last >= 0 && o.spans[last].End == span.Start {
		o.spans[last].End = span.End
	} else {
		o.spans = append(o.spans, span)
	}
}

// printJSON writes value as string contents inside a JSON string, and as a JSON value elsewhere.
func (o *output) printJSON(value any, text string) {
	switch _, isJSON := value.(jsonText); {
	case o.quotes.InString:
		o.text = fields.AppendEscaped(o.text, text)
	case isJSON:
		o.write(text)
	default:
		o.text = fields.AppendJSON(o.text, unwrapValue(value))
	}
	o.checkCapacity(0)
}
