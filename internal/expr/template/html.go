package template

import (
	"fmt"
	"html"
	"slices"
	"strings"
	"unicode"
)

// htmlContext is the HTML tokenizer state at the next output byte.
type htmlContext int

const (
	inText htmlContext = iota
	inTagName
	inTag // between attributes
	inAttributeName
	beforeValue
	inValue
	inComment
	inRawText // of a script or style element
)

// htmlState tokenizes the HTML output, to select the escaping of the next value.
type htmlState struct {
	context        htmlContext
	tag, attribute string // in lower case
	quote          byte   // of the attribute's value; 0 if it has none
	recent         []byte // the last bytes of a comment or raw text element
	url            urlState
}

// maxNameLength exceeds the length of every tag, attribute and scheme name that affects escaping.
const maxNameLength = 32

var urlAttributes = []string{"href", "src", "srcset", "action", "formaction", "background", "poster", "cite", "data", "xlink:href"}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\n' || c == '\r' || c == '\f' }

func appendNameByte(name string, c byte) string {
	if len(name) >= maxNameLength {
		return name
	}
	return name + string(unicode.ToLower(rune(c)))
}

func (h *htmlState) read(text string) {
	for i, c := range []byte(text) {
		switch h.context {
		case inText:
			if c == '<' {
				h.context, h.tag = inTagName, ""
			}
		case inTagName:
			h.readTagName(c)
		case inTag, inAttributeName:
			h.readAttributeName(c)
		case beforeValue, inValue:
			if h.readValue(c) {
				h.url.read(text[i : i+1])
			}
		case inComment:
			if h.endsWith(c, "-->") {
				h.context = inText
			}
		case inRawText:
			if h.endsWith(c, "</"+h.tag) {
				h.context, h.tag = inTag, ""
			}
		}
	}
}

func (h *htmlState) readTagName(c byte) {
	switch {
	case h.tag == "" && c == '<':
	case h.tag == "" && c != '/' && c != '!' && (c > unicode.MaxASCII || !unicode.IsLetter(rune(c))):
		h.context = inText // as in "a < b"
	case c == '>':
		h.endTag()
	case isSpace(c) || c == '/' && h.tag != "":
		h.context, h.attribute = inTag, ""
	default:
		if h.tag = appendNameByte(h.tag, c); h.tag == "!--" {
			h.context, h.recent = inComment, nil
		}
	}
}

func (h *htmlState) readAttributeName(c byte) {
	switch {
	case c == '>':
		h.endTag()
	case c == '=':
		h.context, h.url = beforeValue, urlState{}
	case isSpace(c) || c == '/':
		h.context = inTag
	case h.context == inTag:
		h.context, h.attribute = inAttributeName, appendNameByte("", c)
	default:
		h.attribute = appendNameByte(h.attribute, c)
	}
}

// readValue reports whether c is part of the value.
func (h *htmlState) readValue(c byte) bool {
	if h.context == beforeValue {
		if isSpace(c) {
			return false
		}
		if h.context, h.quote = inValue, 0; c == '"' || c == '\'' {
			h.quote = c
			return false
		}
	}
	switch {
	case h.quote == 0 && c == '>':
		h.endTag()
	case h.quote == 0 && isSpace(c), h.quote != 0 && c == h.quote:
		h.context = inTag
	}
	return h.context == inValue
}

func (h *htmlState) endTag() {
	h.context, h.recent = inText, nil
	if h.tag == "script" || h.tag == "style" {
		h.context = inRawText
	}
}

func (h *htmlState) endsWith(c byte, end string) bool {
	h.recent = append(h.recent[max(len(h.recent)-len(end)+1, 0):], c)
	return strings.EqualFold(string(h.recent), end)
}

// escape escapes text for the current context. It aborts in contexts that have no safe escaping.
func (h *htmlState) escape(text string, isEncoded bool) string {
	inAttribute := h.context == beforeValue || h.context == inValue
	switch {
	case h.context == inText:
		return html.EscapeString(text)
	case h.context == inComment, h.context == inTagName && h.tag == "": // as in "a <{{.b}}": an entity opens no tag
		return encodeEntities(text)
	case h.context == inRawText && h.tag == "style", inAttribute && h.attribute == "style":
		// Allow colors and lengths, but not another property or a URL.
		if strings.ContainsFunc(text, func(c rune) bool { return !isAlphanumeric(c) && !strings.ContainsRune("#%.,-", c) }) {
			text = "unset"
		}
	case !inAttribute || strings.HasPrefix(h.attribute, "on") || h.attribute == "srcdoc":
		abortf("a value cannot be escaped in a tag name, attribute name or script; use raw if it is trusted")
	case slices.Contains(urlAttributes, h.attribute):
		text = h.url.escape(text, isEncoded)
	}
	switch {
	case h.context == inRawText:
		return text
	case h.context == inValue && h.quote != 0:
		return html.EscapeString(text)
	case h.context == beforeValue && text == "":
		return `""` // or the next attribute would become this one's value
	default:
		return encodeEntities(text)
	}
}

func isAlphanumeric(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) }

// encodeEntities encodes the first rune and every non-alphanumeric rune as a numeric character reference.
func encodeEntities(text string) string {
	var escaped strings.Builder
	for i, c := range text {
		if i > 0 && isAlphanumeric(c) {
			escaped.WriteRune(c)
		} else {
			fmt.Fprintf(&escaped, "&#%d;", c)
		}
	}
	return escaped.String()
}
