package style

import (
	"slices"
	"strings"
)

// Line is one line of styled text. Its methods leave it unchanged.
type Line []span

type span struct {
	text     string
	width    int
	style    Style
	selected bool
}

// Join concatenates lines.
func Join(lines ...Line) Line { return slices.Concat(lines...) }

// Space returns width spaces.
func Space(width int) Line { return repeat(Plain, " ", width) }

func repeat(style Style, cell string, width int) Line {
	if width <= 0 {
		return nil
	}
	return Line{{text: strings.Repeat(cell, width), width: width, style: style}}
}

// Width returns how many cells l takes.
func (l Line) Width() (width int) {
	for _, s := range l {
		width += s.width
	}
	return width
}

// Split splits l at offset cells. A wide character that spans the boundary goes to the right part.
func (l Line) Split(offset int) (left, right Line) {
	for i, s := range l {
		if s.width > offset {
			head, tail := s, s
			length, cells := fitPrefix(s.text, offset)
			head.text, head.width = s.text[:length], cells
			tail.text, tail.width = s.text[length:], s.width-cells
			return Join(l[:i], Line{head}), Join(Line{tail}, l[i+1:])
		}
		offset -= s.width
	}
	return l, nil
}

// Fit pads l to width, or cuts it with an ellipsis.
func (l Line) Fit(width int) Line {
	if width <= 0 {
		return nil
	}
	if l.Width() > width {
		left, right := l.Split(width - 1)
		l = Join(left, right[0].style.Text("…"))
	}
	return Join(l, Space(width-l.Width()))
}

// FitRight is Fit with left padding.
func (l Line) FitRight(width int) Line { return Join(Space(width-l.Width()), l).Fit(width) }

// Justify aligns left and right to the two ends of a line. left is truncated if both do not fit.
func Justify(left, right Line, width int) Line {
	return Join(left.Fit(width-right.Width()), right).Fit(width)
}

// Selected returns l on the background of a selection.
func (l Line) Selected() Line {
	l = slices.Clone(l)
	for i := range l {
		l[i].selected = true
	}
	return l
}

// Render returns lines as text with ANSI escape sequences.
func Render(lines []Line) string {
	var out strings.Builder
	for i, line := range lines {
		if i > 0 {
			out.WriteByte('\n')
		}
		for _, s := range line {
			switch {
			case s.selected && s.style != Caret:
				out.WriteString(styles[s.style].Background(selection).Render(s.text))
			case s.style == Plain:
				out.WriteString(s.text)
			default:
				out.WriteString(styles[s.style].Render(s.text))
			}
		}
	}
	return out.String()
}
