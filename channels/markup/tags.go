package markup

import (
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/net/html"
)

// elementStyles maps the supported HTML elements to styles.
var elementStyles = map[string]style{
	"b": bold, "strong": bold, "i": italic, "em": italic, "u": underline, "ins": underline,
	"s": strike, "del": strike, "strike": strike, "code": code, "pre": block, "blockquote": quote,
	"tg-spoiler": spoiler, "a": link, "font": color,
}

var (
	broadcastPattern  = regexp.MustCompile(`^(?i)[\s@!]*((all|everyone|here|channel)\b|所有人)`)
	identifierPattern = regexp.MustCompile(`^[\w.@+-]+$`)
	colorName         = regexp.MustCompile(`^#?[\w-]+$`)
	mentionTag        = regexp.MustCompile(`^<(?:[@!#]|at |a?:|t:)`)
	angleLink         = regexp.MustCompile(`^<((?:[a-zA-Z][\w+.-]+:|` + placeholderStart + `)[^\s|]*)(?:\|(.*))?>$`)
)

// IsBroadcastMention reports whether any provider treats name as a mention of the whole group.
func IsBroadcastMention(name string) bool { return broadcastPattern.MatchString(name) }

// addTag adds template text in angle brackets: a mention, a link or an HTML tag.
func (r *markdownReader) addTag(source string) {
	if mentionTag.MatchString(source) {
		r.addMention(source)
		return
	}
	if m := angleLink.FindStringSubmatch(source); m != nil {
		if strings.Contains(source, "|") || hasTemplateScheme(m[1]) {
			r.addLink(link, m[1], func() { r.addInlineText(m[2]) })
			return
		}
	}
	z := html.NewTokenizer(strings.NewReader(source))
	z.Next()
	if !r.applyElement(z.Token(), func(s string) (string, bool) { return r.expandPlaceholders(s, verbatim), hasTemplateScheme(s) }) {
		r.addInlineText(source)
	}
}

// addMention adds a mention tag. It adds plain text instead if a value could escape the tag or mention everyone.
func (r *markdownReader) addMention(source string) {
	text, named := r.expandPlaceholders(source, verbatim), ""
	for source != "" {
		var templateText, value string
		hasValue := strings.Contains(source, placeholderStart)
		templateText, value, source = r.cutPlaceholder(source)
		isLabel := strings.HasSuffix(templateText, ">") && !strings.ContainsFunc(value, isUnsafeInLabel)
		if !hasValue || isLabel {
			continue
		}
		if named += value; !identifierPattern.MatchString(value) || IsBroadcastMention(value) || IsBroadcastMention(named) {
			r.addText(text)
			return
		}
	}
	r.addRun(mention, strings.ToValidUTF8(text, "\ufffd"))
}

func isUnsafeInLabel(c rune) bool { return unicode.IsControl(c) || strings.ContainsRune("<>[]*`", c) }

// applyElement applies an HTML tag to the current attributes and reports whether the tag is supported. resolve expands
// an attribute value and reports whether its URL scheme comes from the template.
func (doc *document) applyElement(t html.Token, resolve func(string) (value string, fromTemplate bool)) bool {
	if t.Type != html.StartTagToken && t.Type != html.EndTagToken && t.Type != html.SelfClosingTagToken {
		return false
	}
	if t.Data == "br" {
		doc.addText("\n")
		return true
	}
	s, known := elementStyles[t.Data]
	if s&lineStyles != 0 {
		doc.ensureLineBreaks(1)
	}
	if t.Type != html.StartTagToken {
		doc.attributes.styles &^= s
		return known
	}
	doc.attributes.styles |= s &^ (link | color)
	for _, a := range t.Attr {
		switch value, fromTemplate := resolve(a.Val); {
		case s == link && a.Key == "href":
			doc.beginLink(link, value, fromTemplate)
		case s == color && a.Key == "color" && colorName.MatchString(value):
			doc.attributes.styles |= color
			doc.attributes.color = value
		}
	}
	return known
}

// elementBreaks is the number of line breaks before and after each HTML block element.
var elementBreaks = map[string]int{
	"p": 2, "h1": 2, "h2": 2, "h3": 2, "h4": 2, "h5": 2, "h6": 2, "table": 2, "hr": 2,
	"div": 1, "tr": 1, "li": 1, "ul": 1, "ol": 1, "dt": 1, "dd": 1,
}

var (
	whitespacePattern = regexp.MustCompile(`\s+`)
	layoutTagPattern  = regexp.MustCompile(`(?i)<(?:br|p|div|table|li|h[1-6]|body)\b`)
)

// addHTML adds the visible content of an HTML document. HTML without layout elements is assumed to be written for a chat
// provider, and keeps its line breaks.
func (doc *document) addHTML(source string) {
	collapse := layoutTagPattern.MatchString(source[:min(len(source), 8<<10)])
	z := html.NewTokenizer(strings.NewReader(source))
	for hidden := false; z.Next() != html.ErrorToken && !doc.inputTruncated; {
		t := z.Token()
		if t.Type == html.TextToken {
			if !hidden {
				doc.addHTMLText(doc.consumeInput(t.Data), collapse)
			}
			continue
		}
		hidden = t.Type == html.StartTagToken && (t.Data == "style" || t.Data == "script" || t.Data == "title")
		doc.ensureLineBreaks(elementBreaks[t.Data])
		doc.applyElement(t, func(s string) (string, bool) { return s, false })
		switch {
		case t.Type == html.StartTagToken && t.Data == "li":
			doc.addText("• ")
		case t.Type == html.EndTagToken && (t.Data == "td" || t.Data == "th"):
			doc.addHTMLText(" ", true)
		}
	}
}

func (doc *document) addHTMLText(text string, collapse bool) {
	if collapse && doc.attributes.styles&block == 0 {
		text = whitespacePattern.ReplaceAllString(text, " ")
		if n := len(doc.buf); n == 0 || doc.buf[n-1] <= ' ' {
			text = strings.TrimPrefix(text, " ")
		}
	}
	doc.addText(text)
}

// extractMentionID returns the ID in a tag such as <@U1> or <at id="ou_1">Name</at>.
func extractMentionID(tag string) string {
	id, _, _ := strings.Cut(tag, ">")
	return strings.Trim(id[strings.LastIndexByte(id, '=')+1:], `<@!&#"'`)
}
