package style_test

import (
	"strings"
	"testing"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/tidings/tidings/tui/style"
)

func render(lines ...style.Line) string { return style.Render(lines) }

func TestTextSanitizesControlCharacters(t *testing.T) {
	for input, expected := range map[string]string{
		"\x1b[31mred\x1b[0m":    "red",
		"\x1b[2Jcleared":        "�[2Jcleared",
		"\x1b]52;c;aGk=\x07":    "�]52;c;aGk=�",
		"\u009b2J \u202eevil":   "�2J �evil",
		"\x1b\x1b[0m[2J":        "�[2J",
		"one\r\ntwo\tthree\xff": "one  two three�",
		"磁盘 🔥":                  "磁盘 🔥",
	} {
		if actual := render(style.Plain.Text(input)); actual != expected {
			t.Errorf("%q is shown as %q, expected %q", input, actual, expected)
		}
	}
}

var unicodeText = rapid.Custom(func(t *rapid.T) string {
	pieces := []string{"a", "word", " ", "磁盘", "🔥", "👩‍💻", "⚠️", "e\u0301", "\n", "\t", "\x1b[2J", "\x00", "\xff"}
	return strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), "")
})

func TestBlocksHaveRequestedWidth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		width := rapid.IntRange(8, 40).Draw(t, "width")
		title, body := style.Strong.Text(unicodeText.Draw(t, "title")), style.Plain.Text(unicodeText.Draw(t, "body"))
		box := style.Box(title, body, []style.Line{body, style.Join(title, body), body.FitRight(width - 4)}, width, 5)
		overlay := style.Overlay(box, []style.Line{title.Fit(rapid.IntRange(1, width).Draw(t, "over"))})
		for line := range strings.SplitSeq(render(append(box, overlay...)...), "\n") {
			if ansi.StringWidth(line) != width || strings.ContainsFunc(line, unicode.IsControl) {
				t.Fatalf("%q is not %d cells without control characters", line, width)
			}
		}
	})
}

func TestWrapPreservesText(t *testing.T) {
	stripWhitespace := func(s string) string { return strings.Join(strings.Fields(s), "") }
	rapid.Check(t, func(t *rapid.T) {
		input, width := unicodeText.Draw(t, "text"), rapid.IntRange(2, 20).Draw(t, "width")
		lines := style.Plain.Wrap(input, width)
		for _, line := range lines {
			if line.Width() > width {
				t.Fatalf("%q is wider than %d", render(line), width)
			}
		}
		if actual, expected := stripWhitespace(render(lines...)), stripWhitespace(render(style.Plain.Text(input))); actual != expected {
			t.Fatalf("wrapped to %q, expected %q", actual, expected)
		}
	})
}

func TestSparklineScalesToItsPeak(t *testing.T) {
	if actual, expected := render(style.Sparkline([]float64{900, 0, 1, 50, 100}, 4)), "▁▂▅█"; actual != expected {
		t.Errorf("got %s, expected %s", actual, expected)
	}
}

func TestStripColorKeepsBoldAndReverse(t *testing.T) {
	actual := style.StripColor("\x1b[1;38;5;75mtab\x1b[0m \x1b[7m \x1b[0m")
	if strings.Contains(actual, "38;5") || !strings.Contains(actual, "\x1b[1mtab") || !strings.Contains(actual, "\x1b[7m ") {
		t.Errorf("got %q, expected bold and reverse but no colour", actual)
	}
}

func TestTextSimplifiesEmojiSequences(t *testing.T) {
	for _, c := range []struct {
		text, expected string
		width          int
	}{
		{"⚠️ warn", "⚠ warn", 6},
		{"1️⃣ disk", "1 disk", 6},
		{"👍🏽", "👍", 2},
		{"👩🏽\u200d💻", "👩💻", 4},
		{"🔴 库", "🔴 库", 5},
		{"a\u200db", "a\u200db", 2},
	} {
		if line := style.Plain.Text(c.text); render(line) != c.expected || line.Width() != c.width {
			t.Errorf("%q shows as %q in %d cells, expected %q in %d", c.text, render(line), line.Width(), c.expected, c.width)
		}
	}
}
