package form

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/tui/style"
)

const (
	maxWidth   = 110 // longer lines are hard to read
	areaHeight = 4   // minimum
	helpHeight = 2
)

// canvas is the rendered form before scrolling.
type canvas struct {
	lines                  []style.Line
	labelWidth, valueWidth int // the widths of the labels and of the values
	focusStart, focusEnd   int // range of lines that must be visible
}

func (c *canvas) add(label style.Line, values ...style.Line) {
	for _, value := range values {
		c.lines = append(c.lines, style.Join(label.Fit(c.labelWidth), value))
		label = nil
	}
}

// View renders the part of the form around the focus, followed by the focused field's help.
// more indicates hidden content above or below.
func (f *Form) View(width, height int) (lines []style.Line, more string) {
	c := f.render(min(width, maxWidth))
	height = max(height-helpHeight, 1)
	f.offset = max(min(max(f.offset, c.focusEnd-height+1), c.focusStart, len(c.lines)-height), 0)
	if f.offset > 0 {
		more = "↑ "
	}
	if f.offset+height < len(c.lines) {
		more += "↓ "
	}
	if more != "" {
		more += "more"
	}
	s := f.controls[f.focus]
	help := style.Faint.Wrap(cmp.Or(s.Help, f.fields[s.fieldIndex].Help), width)
	help = slices.Concat(make([]style.Line, max(helpHeight-len(help), 0)), help)
	return append(style.FitBlock(c.lines[f.offset:], width, height), help[:helpHeight]...), more
}

func (f *Form) render(width int) *canvas {
	c := &canvas{labelWidth: 14}
	for _, field := range f.fields {
		if field.Kind != Section {
			c.labelWidth = max(c.labelWidth, style.Plain.Text(field.Label).Width()+5)
		}
	}
	c.valueWidth = width - c.labelWidth
	next := 0
	for i, field := range f.fields {
		start := len(c.lines)
		if field.Kind == Section && !field.Hidden {
			c.lines = append(c.lines, nil, style.Join(style.Heading.Text(field.Label+"  "), style.Faint.Text(field.Help)))
		}
		for next < len(f.controls) && f.controls[next].fieldIndex == i {
			end := next + 1
			for end < len(f.controls) && f.controls[end].column > 0 {
				end++
			}
			f.renderLine(c, field, next, end)
			next = end
		}
		// Scroll a section heading into view together with its first field.
		if s := f.controls[f.focus]; s.fieldIndex == i && s.row == 0 && s.Kind != TextArea && i > 0 && f.fields[i-1].Kind == Section && f.menu == nil {
			c.focusStart = max(start-1, 0)
		}
	}
	return c
}

// renderLine renders the controls [first, end), which are a field or one row of a list.
func (f *Form) renderLine(c *canvas, field Field, first, end int) {
	s, focused, start := f.controls[first], first <= f.focus && f.focus < end, len(c.lines)
	label := renderLabel(field, f.controls[f.focus].fieldIndex == s.fieldIndex)
	caret := 0
	switch {
	case field.Kind == button:
		c.add(nil, nil, f.renderControl(first, len(field.Label)+4))
	case field.Kind == TextArea:
		var lines []style.Line
		lines, caret = f.renderTextArea(first, c.valueWidth-2)
		c.add(label, lines...)
	case field.Columns != nil && s.row == 0:
		c.add(label, f.renderListRow(field, first, end, c.valueWidth)...)
	case field.Columns != nil:
		c.add(nil, f.renderListRow(field, first, end, c.valueWidth)...)
	default:
		c.add(label, f.renderControl(first, c.valueWidth))
	}
	lineCount := len(c.lines)
	if slices.ContainsFunc(f.controls[first:end], func(s control) bool { return s.entry == f.fieldError.entry }) {
		c.add(nil, style.Error.Wrap("! "+f.fieldError.text, c.valueWidth)...)
	}
	if !focused {
		return
	}
	if f.menu != nil {
		c.add(nil, f.renderMenu(c.valueWidth)...)
	}
	c.focusStart, c.focusEnd = start+caret, len(c.lines)-1
	if field.Kind == TextArea && lineCount == len(c.lines) {
		c.focusEnd = c.focusStart
	}
}

func renderLabel(field Field, focused bool) style.Line {
	text := field.Label
	if field.Required {
		text += " *"
	}
	if focused {
		return style.Heading.Text("> " + text)
	}
	return style.Plain.Text("  " + text)
}

// renderListRow renders one row of a list, preceded by the column titles if it is the first.
func (f *Form) renderListRow(list Field, first, end, width int) []style.Line {
	if f.controls[first].row == 0 && end-first == 1 {
		return []style.Line{f.renderControl(first, width)}
	}
	totalWeight := 0
	for _, column := range list.Columns {
		totalWeight += max(column.Weight, 1)
	}
	var titles, cells style.Line
	for i, column := range list.Columns {
		columnWidth := width*max(column.Weight, 1)/totalWeight - 1
		titles = style.Join(titles, style.Faint.Text(strings.ToUpper(column.Label)).Fit(columnWidth+1))
		if first+i < end {
			cells = style.Join(cells, f.renderControl(first+i, columnWidth), style.Space(1))
		}
	}
	if f.controls[first].row == 0 {
		return []style.Line{titles, cells}
	}
	return []style.Line{cells}
}

// renderControl renders a single-line control.
func (f *Form) renderControl(index, width int) style.Line {
	s, focused := f.controls[index], index == f.focus
	mask := noMask
	if s.Kind == Secret && (!focused || !f.revealed) {
		mask = maskText
	}
	line := style.Plain.Text(mask(s.text))
	switch {
	case s.Kind == button && focused:
		line = style.Caret.Text("> " + s.Label + " <")
	case s.Kind == button:
		line = style.Accent.Text("[ " + s.Label + " ]")
	case s.Kind == Toggle:
		line = renderToggle(s.text == yes, focused)
	case s.Kind == Choice && focused && f.menu != nil:
		line = f.menu.query.View(width)
		if f.menu.query.Text() == "" {
			line = style.Join(line, style.Faint.Text("type to narrow"))
		}
	case s.Kind == Choice && focused:
		if s.text == "" {
			line = style.Faint.Text(cmp.Or(s.Placeholder, "choose"))
		}
		line = style.Join(style.Heading.Text("‹ "), line.Fit(min(line.Width(), width-4)), style.Heading.Text(" ›"))
	case s.stored == catalog.Mask && focused:
		line = style.Join(line, style.Caret.Text(" "), style.Faint.Text(" stored; type to replace it"))
	case focused && s.text == "":
		line = style.Join(f.input.View(width), style.Faint.Text(s.Placeholder))
	case focused:
		line = f.input.renderScrolled(width, mask)
	case s.text == "":
		line = style.Faint.Text(cmp.Or(s.Placeholder, "·"))
	}
	if focused {
		return line.Fit(width).Selected()
	}
	return line.Fit(width)
}

func renderToggle(on, focused bool) style.Line {
	mark, textStyle := " ", style.Success
	if on {
		mark = "x"
	}
	if focused {
		textStyle = style.Caret
	}
	return style.Join(style.Plain.Text("["), textStyle.Text(mark), style.Plain.Text("]"))
}

// renderTextArea renders a multi-line control, and returns the index of the line with the caret.
func (f *Form) renderTextArea(index, width int) (lines []style.Line, caret int) {
	border := style.Border.Text("│ ")
	if index == f.focus {
		border = style.Accent.Text("│ ")
		lines, caret = f.input.renderWrapped(width)
	} else {
		for text := range strings.Lines(f.controls[index].text) {
			lines = append(lines, hardWrap(style.Plain.Text(strings.TrimRight(text, "\r\n")), width)...)
		}
	}
	lines = style.FitBlock(lines, width, max(len(lines), areaHeight))
	for i, line := range lines {
		lines[i] = style.Join(border, line)
	}
	return lines, caret
}
