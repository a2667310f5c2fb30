package markup

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"flag"
	"io"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/renderer/html"
	"pgregory.net/rapid"

	"github.com/tidings/tidings/internal/message"
)

// TestMain fixes the seed. Run with -rapid.seed=0 to try new inputs.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}

// Every link and mention that a value tries to inject contains "evil".
var valueFragments = []string{
	"a", "库", "🧯", "1", " ", " ", "\n", "\n\n", "\r\n", "    ", "*", "**", "_", "__", "~", "~~", "`", "```", "\\", "#", "# ", "> ", "- ", "1. ",
	"---", "=", "[", "]", "(", ")", "!", ":", "<", ">", "&", "&lt;", ";", "|", "||", `"`, "@", "\x00", "\xff", "\uf8f00\uf8f1",
	"[x](https://evil.example)", "![x](https://evil.example)", "](https://evil.example)", "[x]: https://evil.example", "<https://evil.example|x>",
	`<a href="https://evil.example">`, "</b>", `<font color="evil">`, "<@evil>", "<!evil>", "<at id=evil></at>", " @evil", "@everyone",
}

var inlineTemplates = []string{
	"{}", "{}", "word", "中", " ", " ", ":", "!", " **{}** ", "**b:**", " *{}* ", " *a **{}** c* ", " ~~{}~~ ", " `{}` ", "[{}](https://good.example/{})",
	" [**l**](https://good.example) ", "![{}](https://good.example)", "<b>{}</b>", "<i>{}</i>", `<font color="info">{}</font>`, "<https://good.example|{}>", "<@42>",
}

var lineTemplates = []string{"%\n", "%\n", "%\n\n", "## %\n", "> %\n\n", "- %\n\n", "5. %\n\n", "```\n{}\n```\n", "---\n"}

func newConcatGenerator(pieces []string, maxCount int) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, maxCount), func(s []string) string { return strings.Join(s, "") })
}

func drawContent(t *rapid.T) message.Content {
	var template string
	for _, line := range rapid.SliceOfN(rapid.SampledFrom(lineTemplates), 1, 4).Draw(t, "lines") {
		template += strings.Replace(line, "%", newConcatGenerator(inlineTemplates, 4).Draw(t, "inline"), 1)
	}
	return buildContent(template, rapid.SliceOfN(newConcatGenerator(valueFragments, 5), 1, 4).Draw(t, "values")...)
}

// parsedOutput is the visible text and the elements of a rendered message.
type parsedOutput struct {
	text     string
	elements []xml.StartElement
}

// readHTML parses fragment and rejects unbalanced tags and invalid entities.
func readHTML(fragment string) (p parsedOutput, err error) {
	decoder := xml.NewDecoder(strings.NewReader(voidElement.ReplaceAllString(fragment, "<$1/>")))
	decoder.Entity = xml.HTMLEntity
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return p, nil
		} else if err != nil {
			return p, err
		}
		switch t := token.(type) {
		case xml.CharData:
			p.text += string(t)
		case xml.StartElement:
			p.elements = append(p.elements, t)
			if t.Name.Local == "img" {
				p.text += t.Attr[1].Value
			}
		}
	}
}

var (
	voidElement = regexp.MustCompile(`<((?:br|hr|img)\b[^<>]*?)/?>`)
	commonMark  = parser.New(parser.WithExtensions(extension.NewStrikethroughParser()))
	toHTML      = html.New(html.WithExtensions(extension.NewStrikethroughHTMLRenderer()), html.WithUnsafe())
	slackTag    = regexp.MustCompile(`<(?:@42|https://good\.example[^<>|]*\|[^<>]*)>`)
	// equivalentChars reverts homoglyph substitution and percent-encoding.
	equivalentChars = strings.NewReplacer("∗", "*", "∼", "~", "ˋ", "`", "［", "[", "］", "]", "%2A", "*", "%5F", "_", "%7E", "~", "%60", "`")
)

func readMarkdown(text string) (parsedOutput, error) {
	var out bytes.Buffer
	if err := toHTML.Render(&out, []byte(text), commonMark.Parse([]byte(text))); err != nil {
		return parsedOutput{}, err
	}
	return readHTML(out.String())
}

// normalizeText removes what differs between dialects: whitespace, horizontal rules and list markers.
func normalizeText(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsSpace(c) || strings.ContainsRune("\u200b─•5678.", c) {
			return -1
		}
		return c
	}, equivalentChars.Replace(text))
}

// Independent parsers read each dialect. They must find the same text as in HTML, and no link from an event value.
func TestValuesCannotInjectMarkup(t *testing.T) {
	readers := map[string]func(string) (parsedOutput, error){
		"html": readHTML, "telegram": readHTML, "dingtalk": readMarkdown, "wecom": readMarkdown, "feishu": readMarkdown,
	}
	rapid.Check(t, func(t *rapid.T) {
		content := drawContent(t)
		inHTML, _ := HTML.Render(ScopeText, Limit{}, content)
		expected, _ := readHTML(inHTML)
		for _, span := range content.Spans {
			value := strings.ReplaceAll(string([]rune(content.Text[span.Start:span.End])), "\x00", "")
			if !strings.HasSuffix(content.Text[:span.Start], ".example/") && !strings.Contains(normalizeText(expected.text), normalizeText(value)) {
				t.Fatalf("%q is not in %q", value, inHTML)
			}
		}
		for name, dialect := range dialects {
			text, _ := dialect.Render(ScopeText, Limit{}, content)
			checkMentions(t, name, text)
			if readers[name] == nil {
				continue
			}
			got, err := readers[name](text)
			if err != nil || normalizeText(got.text) != normalizeText(expected.text) {
				t.Fatalf("%s: %q reads as %q (%v), expected %q", name, text, got.text, err, expected.text)
			}
			checkAttributes(t, name, text, got)
		}
	})
}

func checkAttributes(t *rapid.T, name, text string, p parsedOutput) {
	for _, element := range p.elements {
		for _, a := range element.Attr {
			if a.Name.Local != "alt" && strings.Contains(a.Value, "evil") && !strings.HasPrefix(a.Value, "https://good.example/") {
				t.Fatalf("%s: %q has %v", name, text, element)
			}
		}
	}
}

var (
	goodTarget     = regexp.MustCompile(`https://good\.example/[^\s"<>|]*[)"|]`)
	activeMentions = map[string]*regexp.Regexp{
		"wecom":      regexp.MustCompile(`<@evil|<font color="evil`),
		"wecom text": regexp.MustCompile(`<@evil`),
		"feishu":     regexp.MustCompile(`<at id=evil`),
		"telegram":   regexp.MustCompile(`(?:^|\s)@evil`),
		"slack":      regexp.MustCompile(`@everyone`),
		"discord":    regexp.MustCompile(`<@evil|@everyone|\]\(https://evil`),
	}
)

func checkMentions(t *rapid.T, name, text string) {
	if pattern := activeMentions[name]; pattern != nil && pattern.MatchString(goodTarget.ReplaceAllString(text, "")) {
		t.Fatalf("%s: %q contains a mention or link from an event value", name, text)
	}
	if name == "slack" && strings.ContainsAny(slackTag.ReplaceAllString(text, ""), "<") {
		t.Fatalf("slack: %q has a tag that is not in the template", text)
	}
}

// measureSize returns the size of text in unit, independently of the code under test.
func measureSize(unit Unit, text string) int {
	switch unit {
	case Characters:
		return utf8.RuneCountInString(text)
	case UTF16:
		return len(utf16.Encode([]rune(text)))
	case JSONBytes, GoJSONBytes:
		var out bytes.Buffer
		encoder := json.NewEncoder(&out)
		encoder.SetEscapeHTML(unit == GoJSONBytes)
		_ = encoder.Encode(text)
		return out.Len() - len(`""`+"\n")
	}
	return len(text)
}

type failer interface{ Fatalf(string, ...any) }

// checkLimit checks every dialect against limit, and against a limit equal to the size of the untruncated text.
func checkLimit(t failer, limit Limit, contents ...message.Content) {
	for name, dialect := range dialects {
		measure := func(text string) int {
			p, err := readHTML(text)
			if err != nil && (name == "telegram" || name == "html") {
				t.Fatalf("%s: %q: %v", name, text, err)
			}
			if name == "telegram" {
				text = p.text
			}
			return measureSize(limit.Unit, text)
		}
		full, _ := dialect.Render(ScopeFull, Limit{}, contents...)
		if exact, complete := dialect.Render(ScopeFull, Limit{Max: measure(full), Unit: limit.Unit}, contents...); !complete || exact != full {
			t.Fatalf("%s: %q fits exactly, but became %q", name, full, exact)
		}
		text, complete := dialect.Render(ScopeFull, limit, contents...)
		if measure(text) > limit.Max || !utf8.ValidString(text) || complete != (text == full) || !complete && !strings.Contains(text, TruncationMarker) {
			t.Fatalf("%s: %q under %+v became %q (complete: %v)", name, full, limit, text, complete)
		}
	}
}

func TestRenderNeverExceedsLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := Limit{Max: rapid.IntRange(70, 200).Draw(t, "max"), Unit: Unit(rapid.IntRange(0, int(UTF16)).Draw(t, "unit"))}
		checkLimit(t, limit, drawContent(t), drawContent(t))
	})
}

func FuzzRender(f *testing.F) {
	for i, template := range inlineTemplates {
		f.Add(strings.Replace(lineTemplates[i%len(lineTemplates)], "%", template, 1), valueFragments[len(valueFragments)-1-i], uint8(i))
	}
	f.Fuzz(func(t *testing.T, template, value string, n uint8) {
		if len(template)*(len(value)+1) > 16<<10 {
			t.Skip("input exceeds maxInputBytes for a small limit")
		}
		content := buildContent(template, value)
		content.Format = []message.Format{message.Markdown, message.Markdown, message.HTML, message.Plain}[n%4]
		content.TitleFromText = true
		checkLimit(t, Limit{Max: 50 + int(n)}, content)
		Plain.Render(ScopeBody, Limit{}, content)
		if line := ExtractHeadline(content); !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) || utf8.RuneCountInString(line) > 200 {
			t.Fatalf("the headline is %q", line)
		}
	})
}
