// Package markup converts a rendered message to a provider's markup dialect, within the provider's size limit.
//
// The template's Markdown is parsed once, with placeholders for the event values, into runs of literal text and their
// styles. A [Dialect] serializes those runs. A value therefore cannot inject markup, and truncation cannot split a tag.
package markup

import "github.com/tidings/tidings/internal/message"

// TruncationMarker is appended to truncated text.
const TruncationMarker = "… (truncated)"

// Scope selects the parts of a message to render.
type Scope uint8

// The scopes.
const (
	ScopeFull Scope = iota // the title if it is explicit, the text, and the link
	ScopeText              // the text alone
	ScopeBody              // the text without the line that serves as its title; it may be empty
)

// Render serializes contents in order, separated by horizontal rules, and reports whether they fit limit. Truncated text
// ends with [TruncationMarker], followed in [ScopeFull] by the last message's link.
func (d *Dialect) Render(scope Scope, limit Limit, contents ...message.Content) (text string, complete bool) {
	doc := newDocument(limit.maxInputBytes())
	doc.hasTables = d.hasTables
	for i := 0; i < len(contents) && !doc.inputTruncated; i++ {
		if i > 0 {
			doc.addRule()
		}
		doc.addMessage(contents[i], scope)
	}
	runs := doc.finalizeRuns()
	if d.avoidsTypography {
		replaceTypography(runs)
	}
	d.adaptLinks(runs)
	if !doc.inputTruncated {
		if text, complete = d.writeRuns(runs, limit, 0); complete {
			return text, true
		}
	}

	var lastLink string
	if scope == ScopeFull {
		lastLink = contents[len(contents)-1].Link
	}
	suffix := d.renderTruncationSuffix(lastLink, limit)
	if limit.Max -= limit.Unit.Len(zeroWidthSpace + suffix); limit.Max <= 0 {
		return "", false
	}
	text, _ = d.writeRuns(runs, limit, 0)
	if len(text) < limit.Max/2 { // a long link target used most of the limit; render again without links
		text, _ = d.writeRuns(runs, limit, link|image)
	}
	return text + suffix, false
}

// renderTruncationSuffix returns TruncationMarker, and a link to target if that fits in a quarter of limit.
func (d *Dialect) renderTruncationSuffix(target string, limit Limit) string {
	marker := d.formatParagraphBreak() + TruncationMarker
	if d.avoidsTypography {
		marker = asciiTypography.Replace(marker)
	}
	var doc document
	doc.addURL(target)
	limit.Max /= 4
	runs := doc.finalizeRuns()
	d.adaptLinks(runs)
	if text, complete := d.writeRuns(runs, limit, 0); complete && text != "" && limit.Max > 0 {
		return marker + d.formatParagraphBreak() + text
	}
	return marker
}

// addMessage adds the parts of c that are in scope.
func (doc *document) addMessage(c message.Content, scope Scope) {
	if scope == ScopeFull && !c.TitleFromText && c.Title != "" {
		doc.attributes = attributes{styles: bold}
		doc.addText(c.Title)
		doc.ensureLineBreaks(1)
	}
	doc.addContent(c)
	if scope == ScopeBody && c.TitleFromText && c.Format != message.JSON && !doc.startsWithTable() {
		doc.removeHeadline()
	}
	if scope == ScopeFull && c.Link != "" {
		doc.ensureLineBreaks(1)
		doc.addURL(c.Link)
	}
}

// addContent adds a message's text.
func (doc *document) addContent(c message.Content) {
	doc.attributes = attributes{}
	switch c.Format {
	case message.Plain:
		doc.addText(doc.consumeInput(c.Text))
	case message.JSON:
		doc.attributes.styles = block
		doc.addText(doc.consumeInput(c.Text))
	case message.Native:
		doc.addText(doc.consumeInput(extractNativeText(c.Text)))
	case message.HTML:
		doc.addHTML(c.Text)
	default:
		doc.addMarkdown(c)
	}
	doc.attributes = attributes{}
}
