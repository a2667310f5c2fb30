// Package style renders styled text for the terminal.
//
// All output consists of [Line] values, and text becomes a Line only through a [Style], which
// replaces control characters and measures the width in cells. No view can skip either step.
package style

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"

	"github.com/tidings/tidings/internal/platform/text"
)

// Style is a semantic text style.
type Style uint8

// The styles.
const (
	Plain Style = iota
	Faint
	Strong
	Accent
	Heading
	Success
	Warning
	Error
	Border
	Caret
)

var (
	accent    = lipgloss.AdaptiveColor{Light: "25", Dark: "75"}
	selection = lipgloss.AdaptiveColor{Light: "254", Dark: "237"}

	styles = [...]lipgloss.Style{
		Plain:   lipgloss.NewStyle(),
		Faint:   newColorStyle("242", "246"),
		Strong:  lipgloss.NewStyle().Bold(true),
		Accent:  lipgloss.NewStyle().Foreground(accent),
		Heading: lipgloss.NewStyle().Foreground(accent).Bold(true),
		Success: newColorStyle("28", "114"),
		Warning: newColorStyle("130", "215"),
		Error:   newColorStyle("160", "203"),
		Border:  newColorStyle("249", "240"),
		Caret:   lipgloss.NewStyle().Reverse(true),
	}
)

func newColorStyle(light, dark string) lipgloss.Style {
	return lipgloss.NewStyle().Foreground(lipgloss.AdaptiveColor{Light: light, Dark: dark})
}

// Text returns text as one line.
func (s Style) Text(value string) Line {
	value = simplifyEmoji(text.ReplaceControls(value))
	return Line{{text: value, width: ansi.StringWidth(value), style: s}}
}

// Textf is Text with a format.
func (s Style) Textf(format string, args ...any) Line { return s.Text(fmt.Sprintf(format, args...)) }

// Wrap returns text as lines of at most width cells. It keeps line breaks, and breaks at a space where it can.
func (s Style) Wrap(value string, width int) []Line {
	width = max(width, 2)
	var lines []Line
	for paragraph := range strings.Lines(value) {
		rest := simplifyEmoji(text.ReplaceControls(strings.ReplaceAll(strings.TrimRight(paragraph, "\r\n"), "\t", "    ")))
		for {
			end, _ := fitPrefix(rest, width)
			if end == len(rest) {
				break
			}
			if space := strings.LastIndexByte(rest[:end+1], ' '); space > end/2 {
				end = space
			}
			first, _ := ansi.FirstGraphemeCluster(rest, ansi.GraphemeWidth)
			end = max(end, len(first))
			lines, rest = append(lines, s.Text(rest[:end])), strings.TrimPrefix(rest[end:], " ")
		}
		lines = append(lines, s.Text(rest))
	}
	return lines
}

// fitPrefix returns the length, in bytes and cells, of the longest prefix of whole graphemes that fits in width.
func fitPrefix(text string, width int) (length, cells int) {
	for length < len(text) {
		cluster, clusterWidth := ansi.FirstGraphemeCluster(text[length:], ansi.GraphemeWidth)
		if cells+clusterWidth > width {
			break
		}
		length, cells = length+len(cluster), cells+clusterWidth
	}
	return length, cells
}

// simplifyEmoji reduces emoji sequences to their base symbols. Terminals agree on the width of a symbol
// but not of a sequence, and a one-cell difference misaligns the frame.
func simplifyEmoji(text string) string {
	const textStyle, emojiStyle, keycap, joiner = '\uFE0E', '\uFE0F', '\u20E3', '\u200D'
	const lightSkin, darkSkin = '\U0001F3FB', '\U0001F3FF'
	var last rune
	return strings.Map(func(r rune) rune {
		switch {
		case r == textStyle, r == emojiStyle, r == keycap, r >= lightSkin && r <= darkSkin:
			return -1
		case r == joiner && unicode.IsSymbol(last): // ZWJ is kept between letters, where it affects shaping
			return -1
		}
		last = r
		return r
	}, text)
}
