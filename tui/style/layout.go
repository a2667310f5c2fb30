package style

import (
	"slices"
	"strings"

	"github.com/charmbracelet/colorprofile"
)

// FitBlock returns exactly height lines of exactly width cells.
func FitBlock(lines []Line, width, height int) []Line {
	filled := make([]Line, max(height, 0))
	copy(filled, lines)
	for i, line := range filled {
		filled[i] = line.Fit(width)
	}
	return filled
}

// HorizontalRule returns a horizontal line with a title at its left and a note at its right. Either may be nil.
func HorizontalRule(title, note Line, width int) Line {
	padLabel := func(label Line, maxWidth int) Line {
		if label.Width() == 0 || maxWidth < 4 {
			return nil
		}
		return Join(Space(1), label.Fit(min(label.Width(), maxWidth-2)), Space(1))
	}
	note = padLabel(note, width/2)
	title = padLabel(title, width-3-note.Width())
	dash := Border.Text("─")
	return Join(dash, title, repeat(Border, "─", width-2-title.Width()-note.Width()), note, dash)
}

// Box draws a border around body, which gets width-4 cells and height-2 lines.
func Box(title, note Line, body []Line, width, height int) []Line {
	left, right := Border.Text("│ "), Border.Text(" │")
	lines := []Line{Join(Border.Text("╭"), HorizontalRule(title, note, width-2), Border.Text("╮"))}
	for _, line := range FitBlock(body, width-4, height-2) {
		lines = append(lines, Join(left, line, right))
	}
	return append(lines, Join(Border.Text("╰"), repeat(Border, "─", width-2), Border.Text("╯")))
}

// JoinHorizontal puts two blocks of the same height side by side.
func JoinHorizontal(left, right []Line) []Line {
	lines := make([]Line, len(left))
	for i := range left {
		lines[i] = Join(left[i], right[i])
	}
	return lines
}

// Center puts a block in the middle of an empty area.
func Center(block []Line, width, height int) []Line {
	return Overlay(FitBlock(nil, width, height), block)
}

// Overlay centers block over background, whose lines must have equal widths.
func Overlay(background, block []Line) []Line {
	if len(background) == 0 {
		return nil
	}
	lines, totalWidth, width := slices.Clone(background), background[0].Width(), 0
	for _, line := range block {
		width = min(max(width, line.Width()), totalWidth)
	}
	block = FitBlock(block, width, min(len(block), len(lines)))
	x, y := (totalWidth-width)/2, (len(lines)-len(block))/2
	for i, line := range block {
		left, _ := lines[y+i].Split(x)
		_, right := lines[y+i].Split(x + width)
		if right.Width() > totalWidth-x-width { // half of a wide character is covered
			_, right = right.Split(2)
		}
		lines[y+i] = Justify(Join(left.Fit(x), line), right, totalWidth)
	}
	return lines
}

// OverlayDialog is Overlay with a dimmed background.
func OverlayDialog(background, dialog []Line) []Line {
	dimmed := make([]Line, len(background))
	for i, line := range background {
		for _, s := range line {
			dimmed[i] = append(dimmed[i], span{text: s.text, width: s.width, style: Border})
		}
	}
	return Overlay(dimmed, dialog)
}

// Sparkline renders the last width values, scaled to their maximum.
func Sparkline(values []float64, width int) Line {
	values = values[max(len(values)-width, 0):]
	bars, peak := []rune("▁▂▃▄▅▆▇█"), slices.Max(append([]float64{1}, values...))
	line := repeat(Border, "▁", width-len(values))
	for _, value := range values {
		if value > 0 {
			line = append(line, Accent.Text(string(bars[1+int(value/peak*float64(len(bars)-2))]))...)
		} else {
			line = append(line, Border.Text(string(bars[0]))...)
		}
	}
	return line
}

// StripColor removes colors from rendered output. It keeps bold and reverse, so that the caret stays visible.
func StripColor(screen string) string {
	var out strings.Builder
	_, _ = (&colorprofile.Writer{Forward: &out, Profile: colorprofile.ASCII}).WriteString(screen) // a Builder cannot fail
	return out.String()
}

// ToASCII replaces box-drawing characters, arrows and bars with ASCII, for terminals that render them two cells wide.
var ToASCII = strings.NewReplacer(
	"─", "-", "│", "|", "╭", "+", "╮", "+", "╰", "+", "╯", "+", "…", "~", "•", "*", "·", "-", "●", "*",
	"←", "<", "→", ">", "↑", "^", "↓", "v", "‹", "<", "›", ">",
	"▁", "_", "▂", ".", "▃", ":", "▄", "-", "▅", "=", "▆", "+", "▇", "*", "█", "#",
).Replace

// Arrow returns a right arrow of width cells.
func Arrow(width int) Line { return Join(repeat(Border, "─", width-1), Border.Text("›")) }
