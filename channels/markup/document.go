package markup

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/platform/text"
)

// style is a bit set of text styles. Styles that open together nest in declaration order, outermost first.
type style uint16

const (
	quote style = 1 << iota
	heading
	block // code block
	link
	color
	bold
	italic
	underline
	strike
	spoiler
	image
	code

	lineStyles = quote | heading | block
)

// attributes holds the styles of a run and their parameters.
type attributes struct {
	styles style
	level  int    // of a heading
	target string // of a link or an image
	color  string
}

type runKind uint8

const (
	literal  runKind = iota // plain text; "\n" is a line break
	atSign                  // an "@" from the template, which may mention a user
	mention                 // a provider's mention tag from the template, such as <@U123>
	bullet                  // a list item's indentation and marker
	autolink                // a URL that links to itself
	rule
	tableTag // an HTML tag of a table
)

// run is a contiguous range of a document's text with the same attributes.
type run struct {
	kind runKind
	attributes
	end  int // offset in document.buf
	text string
}

// document is a flat list of runs. It has no nesting, so unbalanced tags in a template cannot unbalance the output.
type document struct {
	attributes     attributes // applied to the next run
	runs           []run
	buf            []byte
	remainingInput int  // budget of non-whitespace input bytes
	inputTruncated bool // the input exceeded the budget
	hasTables      bool // Markdown tables are parsed
}

func newDocument(room int) *document {
	return &document{remainingInput: room, runs: make([]run, 0, 8), buf: make([]byte, 0, 256)}
}

// consumeInput returns the prefix of input that fits remainingInput, and deducts it.
func (doc *document) consumeInput(input string) string {
	if doc.inputTruncated {
		return ""
	}
	for i := range len(input) {
		if input[i] <= ' ' {
			continue
		}
		if doc.remainingInput--; doc.remainingInput < 0 && utf8.RuneStart(input[i]) {
			doc.inputTruncated = true
			return input[:i]
		}
	}
	return input
}

// addText adds literal text with control characters removed.
func (doc *document) addText(s string) {
	s = text.Sanitize(s)
	if doc.attributes.styles&(link|image) != 0 { // otherwise a label would become one link per line
		s = strings.ReplaceAll(s, "\n", " ")
	}
	doc.buf = append(doc.buf, s...)
	if last := len(doc.runs) - 1; last >= 0 && doc.runs[last].kind == literal && doc.runs[last].attributes == doc.attributes {
		doc.runs[last].end = len(doc.buf)
	} else if s != "" {
		doc.addRun(literal, "")
	}
}

func (doc *document) addRun(k runKind, text string) {
	doc.buf = append(doc.buf, text...)
	doc.runs = append(doc.runs, run{kind: k, attributes: doc.attributes, end: len(doc.buf)})
}

// ensureLineBreaks makes the document end in at least n line breaks, unless it is empty or ends in a list marker.
func (doc *document) ensureLineBreaks(n int) {
	if len(doc.runs) == 0 || doc.runs[len(doc.runs)-1].kind == bullet {
		return
	}
	for i := len(doc.buf) - 1; i >= 0 && n > 0 && doc.buf[i] == '\n'; i-- {
		n--
	}
	if n > 0 {
		doc.addRun(literal, "\n\n"[:n])
	}
}

func (doc *document) addRule() {
	doc.attributes = attributes{}
	doc.addRun(literal, "") // so that the rule is on its own line even after an empty list item
	doc.ensureLineBreaks(2)
	doc.addRun(rule, "")
	doc.addRun(literal, "\n\n")
}

// addURL adds a URL as a link to itself.
func (doc *document) addURL(url string) {
	doc.attributes = attributes{}
	doc.beginLink(link, url, false)
	doc.addRun(autolink, text.SanitizeLine(url))
	doc.attributes = attributes{}
}

var (
	webScheme    = regexp.MustCompile(`^(?i)(https?://|mailto:)\S`)
	anyScheme    = regexp.MustCompile(`^(?i)[a-z][a-z0-9+.-]*:\S`)
	scriptScheme = regexp.MustCompile(`^(?i)(javascript|vbscript|data):`)
)

// beginLink applies the link or image style to the following runs, and reports whether target is allowed. Application
// schemes, such as tg: or dingtalk:, are allowed only if the scheme comes from the template.
func (doc *document) beginLink(s style, target string, fromTemplate bool) bool {
	target = strings.TrimSpace(target)
	if !webScheme.MatchString(target) && (!fromTemplate || !anyScheme.MatchString(target) || scriptScheme.MatchString(target)) {
		return false
	}
	doc.attributes.styles = doc.attributes.styles&^(link|image) | s
	doc.attributes.target = percentEncode(target, "<>\"`|\\")
	return true
}

// percentEncode encodes the given ASCII characters, spaces and control characters.
func percentEncode(url, chars string) string {
	var out []byte
	for _, b := range []byte(strings.ToValidUTF8(url, "\ufffd")) {
		if b <= ' ' || b == 0x7f || strings.IndexByte(chars, b) >= 0 {
			out = fmt.Appendf(out, "%%%02X", b)
		} else {
			out = append(out, b)
		}
	}
	return string(out)
}

// finalizeRuns sets the text of each run and returns the runs.
func (doc *document) finalizeRuns() []run {
	all, start := string(doc.buf), 0
	for i := range doc.runs {
		r := &doc.runs[i]
		r.text, start = all[start:r.end], r.end
	}
	return doc.runs
}

// findFirstLine returns the bounds, in the buffer, of the first line that is not blank.
func (doc *document) findFirstLine() (start, end int) {
	start = len(doc.buf) - len(bytes.TrimLeftFunc(doc.buf, unicode.IsSpace))
	for _, r := range doc.runs {
		if r.end > start {
			if r.kind != bullet {
				break
			}
			start = r.end
		}
	}
	line, _, _ := bytes.Cut(doc.buf[start:], []byte("\n"))
	return start, start + len(line)
}

// removeHeadline removes the first line, unless it exceeds maxHeadlineRunes. The line's link targets are kept.
func (doc *document) removeHeadline() {
	start, end := doc.findFirstLine()
	if utf8.RuneCount(doc.buf[start:end]) > maxHeadlineRunes {
		return
	}
	var kept document
	from := 0
	for _, r := range doc.runs {
		if from < end && r.styles&(link|image) != 0 && r.target != string(doc.buf[from:r.end]) {
			kept.addURL(r.target)
			kept.ensureLineBreaks(1)
		}
		if r.end > end {
			kept.attributes = r.attributes
			kept.addRun(r.kind, string(doc.buf[max(from, end):r.end]))
		}
		from = r.end
	}
	doc.runs, doc.buf = kept.runs, kept.buf
}
