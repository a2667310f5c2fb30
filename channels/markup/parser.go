package markup

import (
	"bytes"
	"hash/maphash"
	"regexp"
	"sync/atomic"
	"unicode"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
	"github.com/yuin/goldmark/v2/util"
)

var (
	templateParser = newParser(extension.NewStrikethroughParser())
	tableParser    = newParser(extension.NewStrikethroughParser(), extension.NewTableParser())
)

// newParser returns a parser of CommonMark without the constructs that notification templates trigger by accident:
// indented code (templates are indented for readability), setext headings ("---" is a horizontal rule), HTML blocks, and
// link definitions (which would consume a line such as "[db-1]: down").
func newParser(extensions ...parser.Extension) parser.Parser {
	return parser.New(
		parser.WithDefaultParsers(false),
		parser.WithBlockParsers(
			util.Prioritized(parser.NewThematicBreakParser(), 1),
			util.Prioritized(parser.NewListParser(), 2),
			util.Prioritized(parser.NewListItemParser(), 3),
			util.Prioritized(parser.NewATXHeadingParser(), 4),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 5),
			util.Prioritized(parser.NewBlockquoteParser(), 6),
			util.Prioritized[parser.BlockParser](paragraphParser{parser.NewParagraphParser()}, 7),
		),
		parser.WithInlineParsers(
			util.Prioritized(parser.NewCodeSpanParser(), 1),
			util.Prioritized(parser.NewLinkParser(), 2),
			util.Prioritized[parser.InlineParser](tagParser{}, 3),
			util.Prioritized(parser.NewEmphasisParser(parser.WithParseDelimiterFunc(parseEmphasis)), 4),
		),
		parser.WithExtensions(extensions...),
	)
}

// parseCache is a direct-mapped cache of syntax trees for short sources. With placeholders for its values, a template
// yields the same source for most events. A hash collision evicts the older entry.
var (
	parseCache     [512]atomic.Pointer[parseCacheEntry]
	parseCacheSeed = maphash.MakeSeed()
)

type parseCacheEntry struct {
	source string
	tree   ast.Node
}

// parseTemplate returns the syntax tree of source. It may be shared, and must not be changed.
func parseTemplate(source []byte) ast.Node {
	const maxCachedBytes = 1 << 10
	if len(source) > maxCachedBytes {
		return templateParser.Parse(source)
	}
	slot := &parseCache[maphash.Bytes(parseCacheSeed, source)%uint64(len(parseCache))]
	entry := slot.Load()
	if entry == nil || entry.source != string(source) {
		entry = &parseCacheEntry{string(source), templateParser.Parse(source)}
		slot.Store(entry)
	}
	return entry.tree
}

// paragraphParser also accepts the lines that CommonMark parses as indented code.
type paragraphParser struct{ parser.BlockParser }

func (paragraphParser) CanAcceptIndentedLine() bool { return true }

// parseEmphasis parses "**状态：**正常" as bold. CommonMark requires a space there, which Chinese text omits.
func parseEmphasis(r text.Reader, minimum int, processor parser.DelimiterProcessor, pc parser.Context) ast.Node {
	line, segment := r.PeekLine()
	after := bytes.TrimLeft(line, "*")
	stars := len(line) - len(after)
	if stars < 2 {
		return parser.ParseDelimiter(r, minimum, processor, pc)
	}
	opens, closes := len(after) > 0 && !util.IsSpace(after[0]), !unicode.IsSpace(r.PrecedingCharacter())
	d := parser.NewDelimiter(opens, closes, stars, '*', processor)
	d.Value = text.NewSingleLineValueFromSegment(segment.WithStop(segment.Start+stars), r.Decoder())
	r.Advance(stars)
	pc.PushDelimiter(d)
	return d
}

// tagParser parses text in angle brackets as one node: HTML tags, and the providers' links and mentions.
type tagParser struct{}

var tagPattern = regexp.MustCompile(`^(?:<at [^<>]*>[^<>]*</at>|<[/@!#:a-zA-Z` + placeholderStart + `][^<>\n]*>)`)

func (tagParser) Trigger() []byte { return []byte{'<'} }

func (tagParser) Parse(_ ast.Node, r text.Reader, _ parser.Context) ast.Node {
	line, segment := r.PeekLine()
	n := len(tagPattern.Find(line))
	if n == 0 {
		return nil
	}
	r.Advance(n)
	return ast.NewRawHTML(r.ValueBetween(segment.Start, segment.Start+n))
}
