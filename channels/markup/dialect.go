package markup

import (
	"regexp"
	"strconv"
	"strings"
)

// Dialect describes a provider's markup: the styles that it supports and the text that must be escaped.
type Dialect struct {
	// tags maps each style to its syntax, with {url}, {color}, {#} and {level} as parameters. Without a tag, a heading falls
	// back to bold, an image to a link, and any other style is dropped.
	tags            map[style]tag
	maxHeadingLevel int    // deeper headings become bold
	multiline       style  // styles that stay open across lines; the others are reopened on each line
	newline         string // "\n" if empty
	indent          string // replaces leading spaces, if the provider collapses them
	bullet          string // replaces "- "
	rule            string

	mentions        *regexp.Regexp // supported mention tags; other tags are written as text
	mentionTemplate string         // optional replacement template for a match of mentions
	bareMention     *regexp.Regexp // matches an "@" that would notify, starting one byte before it

	isMentionOmitted func(id string) bool     // nil if none is
	isLinkSupported  func(target string) bool // nil if all are
	omitsLinks       bool
	maxEntities      int  // the number of styled ranges that the provider keeps; 0 for no limit
	hasTables        bool // tables are written as HTML, and not shown literally

	escapeEntities      bool // &, < and > are written as HTML entities
	limitExcludesMarkup bool // only visible text counts against the limit
	bareLinks           bool // a link whose label equals its target is written as a bare URL
	markdown            bool // the provider parses Markdown links, backslash escapes and entities
	avoidsTypography    bool // ellipses and bullets are written in ASCII, in text that has no other reason to use UCS-2
	// tagStart holds the characters that start a tag after "<", for dialects without escapeEntities.
	tagStart string
	// delimiters maps each emphasis delimiter to its escaped form.
	delimiters      map[rune]string
	eagerDelimiters bool           // delimiters pair up regardless of spaces and paragraphs
	lineStart       *regexp.Regexp // matches text that would be markup at the start of a line
}

type tag struct{ open, close string }

func newSymmetricTag(mark string) tag { return tag{mark, mark} }
func newHTMLTag(name string) tag      { return tag{"<" + name + ">", "</" + name + ">"} }

// formatParagraphBreak returns the separator between paragraphs.
func (d *Dialect) formatParagraphBreak() string { return d.formatLineBreaks(2) }

func (d *Dialect) formatLineBreaks(n int) string {
	switch d.newline {
	case "":
		return strings.Repeat("\n", n)
	case "\n\n":
		return d.newline
	}
	return strings.Repeat(d.newline, n)
}

// adaptAttributes maps the attributes of r to those that the dialect supports, minus the excluded styles.
func (d *Dialect) adaptAttributes(r run, excluded style) attributes {
	attrs := r.attributes
	attrs.styles &^= excluded
	if attrs.styles&heading != 0 && attrs.level > d.maxHeadingLevel {
		attrs.styles = attrs.styles&^heading | bold
	}
	if _, ok := d.tags[image]; !ok && attrs.styles&image != 0 {
		attrs.styles = attrs.styles&^image | link
	}
	switch {
	case attrs.styles&block != 0:
		attrs.styles = block
	case attrs.styles&image != 0:
		attrs.styles &= lineStyles | image
	case r.kind == mention:
		attrs.styles &= lineStyles
	case d.bareLinks && r.text == attrs.target:
		attrs.styles &^= link
	}
	for rest := attrs.styles; rest != 0; rest &= rest - 1 {
		if _, ok := d.tags[rest&-rest]; !ok {
			attrs.styles &^= rest & -rest
		}
	}
	return attrs
}

// expandTag substitutes attrs for the parameter in an opening or closing tag.
func (d *Dialect) expandTag(tagTemplate string, attrs attributes) string {
	before, rest, found := strings.Cut(tagTemplate, "{")
	if !found {
		return tagTemplate
	}
	name, after, _ := strings.Cut(rest, "}")
	var argument string
	switch name {
	case "#":
		argument = strings.Repeat("#", attrs.level)
	case "level":
		argument = strconv.Itoa(attrs.level)
	case "color":
		argument = attrs.color
	case "url":
		argument = attrs.target
		if d.escapeEntities {
			argument = strings.ReplaceAll(argument, "&", "&amp;")
		} else if d.markdown {
			argument = percentEncode(argument, "()")
		}
	}
	return before + argument + after
}
