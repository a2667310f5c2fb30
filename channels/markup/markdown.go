package markup

import (
	"bytes"
	"html"
	"regexp"
	"strconv"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	extast "github.com/yuin/goldmark/v2/extension/ast"
	goldmarktext "github.com/yuin/goldmark/v2/text"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/text"
)

// During parsing, each event value is replaced by a placeholder: its index between these two private-use characters,
// which the parser treats as a word.
const (
	placeholderStart = "\uf8f0"
	placeholderEnd   = "\uf8f1"
)

// markdownReader adds a template's Markdown to a document.
type markdownReader struct {
	*document
	source         []byte
	values         []string
	indent         int // of list items
	nextItemNumber int // in the current ordered list
}

var preElement = regexp.MustCompile(`(?s)<pre>(?:<code[^<>]*>)?\n?(.*?)\n?(?:</code>)?</pre>`)

func (doc *document) addMarkdown(c message.Content) {
	r := markdownReader{document: doc, source: make([]byte, 0, 256), values: make([]string, 0, 8)}
	r.buildSource(c)
	r.source = bytes.TrimPrefix(r.source, []byte("\ufeff"))
	if bytes.Contains(r.source, []byte("<pre>")) {
		r.source = preElement.ReplaceAllFunc(r.source, convertPreToFence)
	}
	if doc.hasTables && bytes.ContainsRune(r.source, '|') {
		r.addChildren(tableParser.Parse(r.source))
	} else {
		r.addChildren(parseTemplate(r.source))
	}
}

// buildSource fills r.source with the template text and placeholders, up to the input budget. It then appends up to
// extraBytes more template text, so that the markup around a truncated value is closed.
func (r *markdownReader) buildSource(c message.Content) {
	offset, extraBytes := 0, 256
	for i := 0; i <= len(c.Spans) && extraBytes > 0; i++ {
		templateText := c.Text[offset:]
		if i < len(c.Spans) {
			templateText = c.Text[offset:c.Spans[i].Start]
		}
		n := len(r.consumeInput(templateText))
		if r.inputTruncated {
			more := min(len(templateText)-n, extraBytes)
			n, extraBytes = n+more, extraBytes-more-1
		}
		r.appendTemplateText(templateText[:n])
		if i < len(c.Spans) {
			offset = c.Spans[i].End
			r.appendPlaceholder(r.consumeInput(c.Text[c.Spans[i].Start:offset]))
		}
	}
}

// convertPreToFence converts a <pre> element to a fenced code block, which preserves its lines.
func convertPreToFence(element []byte) []byte {
	const mark = "\n``````````\n"
	return []byte(mark + html.UnescapeString(string(preElement.FindSubmatch(element)[1])) + mark)
}

// appendTemplateText appends template text to r.source. A literal placeholderStart is replaced by a placeholder.
func (r *markdownReader) appendTemplateText(s string) {
	for {
		before, after, found := strings.Cut(s, placeholderStart)
		r.source = append(r.source, before...)
		if !found {
			return
		}
		r.appendPlaceholder(placeholderStart)
		s = after
	}
}

func (r *markdownReader) appendPlaceholder(value string) {
	r.source = append(r.source, placeholderStart...)
	r.source = strconv.AppendInt(r.source, int64(len(r.values)), 10)
	r.source = append(r.source, placeholderEnd...)
	r.values = append(r.values, text.Sanitize(value)) // validate the same text that is displayed
}

// cutPlaceholder splits source around its first placeholder and returns the placeholder's value.
func (r *markdownReader) cutPlaceholder(source string) (templateText, value, rest string) {
	templateText, rest, _ = strings.Cut(source, placeholderStart)
	digits, after, _ := strings.Cut(rest, placeholderEnd)
	if i, err := strconv.ParseUint(digits, 10, 31); err == nil && int(i) < len(r.values) {
		return templateText, r.values[i], after
	}
	return templateText, "", rest
}

// expandPlaceholders replaces the placeholders in source with their values and applies decode to the other text.
func (r *markdownReader) expandPlaceholders(source string, decode func(string) string) string {
	var b strings.Builder
	for source != "" {
		var templateText, value string
		templateText, value, source = r.cutPlaceholder(source)
		b.WriteString(decode(templateText))
		b.WriteString(value)
	}
	return b.String()
}

func verbatim(s string) string { return s }

var escapeDecoder = goldmarktext.NewDecoder()

// unescape resolves Markdown's backslashes and entities.
func unescape(s string) string {
	if !strings.ContainsAny(s, `\&`) {
		return s
	}
	return string(escapeDecoder.Decode([]byte(s)))
}

// addInlineText adds inline text. An "@" from the template may mention a user, but not everyone through a value.
func (r *markdownReader) addInlineText(source string) {
	for source != "" {
		var templateText, value string
		templateText, value, source = r.cutPlaceholder(source)
		templateText = unescape(templateText)
		for {
			before, after, found := strings.Cut(templateText, "@")
			if !found || after == "" && IsBroadcastMention(value) {
				break
			}
			r.addText(before)
			r.addRun(atSign, "@")
			templateText = after
		}
		r.addText(templateText)
		r.addText(value)
	}
}

func (r *markdownReader) addChildren(parent ast.Node) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if b, isBlock := n.(ast.BlockNode); isBlock && n.PreviousSibling() != nil {
			if b.HasBlankPreviousLines() {
				r.ensureLineBreaks(2)
			} else {
				r.ensureLineBreaks(1)
			}
		}
		r.addNode(n)
	}
}

// addStyledChildren adds the children of n with the additional style s.
func (r *markdownReader) addStyledChildren(n ast.Node, s style) {
	previous := r.attributes.styles & s
	r.attributes.styles |= s
	r.addChildren(n)
	r.attributes.styles = r.attributes.styles&^s | previous
}

func (r *markdownReader) addNode(node ast.Node) {
	switch n := node.(type) {
	case *ast.Text:
		r.addInlineText(n.Value.Str(r.source))
		if n.SoftLineBreak() || n.HardLineBreak() {
			r.addText("\n")
		}
	case *ast.Emphasis:
		r.addStyledChildren(n, italic)
	case *ast.Strong:
		r.addStyledChildren(n, bold)
	case *extast.Strikethrough:
		r.addStyledChildren(n, strike)
	case *ast.Heading:
		r.attributes.level = n.Level
		r.addStyledChildren(n, heading)
	case *ast.Blockquote:
		r.addStyledChildren(n, quote)
	case *ast.CodeSpan:
		r.addCodeSpan(n)
	case *ast.CodeBlock:
		r.addCodeBlock(n)
	case *ast.Link:
		r.addLink(link, n.Destination.Str(r.source), func() { r.addChildren(n) })
	case *ast.Image:
		r.addLink(image, n.Destination.Str(r.source), func() { r.addChildren(n) })
	case *ast.RawHTML:
		r.addTag(n.Value.Str(r.source))
	case *ast.List:
		outer := r.nextItemNumber
		r.nextItemNumber = n.Start
		r.addChildren(n)
		r.nextItemNumber = outer
	case *ast.ListItem:
		r.addListItem(n)
	case *extast.Table:
		r.addTableNode(n)
	case *ast.ThematicBreak:
		outer := r.attributes
		r.addRule()
		r.attributes = outer
	default:
		r.addChildren(n)
	}
}

func (r *markdownReader) addCodeSpan(n *ast.CodeSpan) {
	outer := r.attributes
	r.attributes.styles |= code
	// Strip one space at each end as CommonMark does, but keep the line breaks, which Value.Value would replace.
	written := n.Value.Str(r.source)
	padding := (len(written) - len(n.Value.Value(r.source))) / 2
	r.addText(r.expandPlaceholders(written[padding:len(written)-padding], verbatim))
	r.attributes = outer
}

func (r *markdownReader) addCodeBlock(n *ast.CodeBlock) {
	outer := r.attributes
	r.attributes = attributes{styles: block}
	// The info string names a language and is dropped, unless it contains an event value.
	if info := n.Info.Str(r.source); strings.Contains(info, placeholderStart) {
		r.addText(r.expandPlaceholders(info, verbatim) + "\n")
	}
	r.addText(r.expandPlaceholders(n.Value.Str(r.source), verbatim))
	r.attributes = outer
}

// addLink adds a link or an image. A destination that is not allowed as a target is added as text.
func (r *markdownReader) addLink(s style, destination string, label func()) {
	outer, start := r.attributes, len(r.buf)
	target := r.expandPlaceholders(destination, unescape)
	linked := r.beginLink(s, target, hasTemplateScheme(destination))
	label()
	switch unlabelled := strings.TrimSpace(string(r.buf[start:])) == ""; {
	case unlabelled:
		r.addText(target)
	case !linked && target != "":
		r.addText(" (" + target + ")")
	}
	r.attributes = outer
}

// hasTemplateScheme reports whether the scheme of destination contains no event value.
func hasTemplateScheme(destination string) bool {
	scheme, _, _ := strings.Cut(destination, ":")
	return !strings.Contains(scheme, placeholderStart)
}

func (r *markdownReader) addListItem(n *ast.ListItem) {
	marker := "- "
	if n.Parent().(*ast.List).IsOrdered() {
		marker = strconv.Itoa(r.nextItemNumber) + ". "
		r.nextItemNumber++
	}
	outer, indent := r.attributes, r.indent
	r.attributes = attributes{styles: outer.styles & quote}
	r.addRun(bullet, strings.Repeat(" ", min(indent, 16))+marker)
	r.attributes = outer
	r.indent += len(marker)
	r.addChildren(n)
	r.indent = indent
	r.addRun(literal, "") // ends the item even if it is empty
}
