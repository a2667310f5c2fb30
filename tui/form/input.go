package form

import (
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/bubbles/cursor"
	"github.com/charmbracelet/bubbles/textarea"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/tui/style"
)

// Input is a text input. It uses the Bubbles textarea for editing, and package style for rendering.
type Input struct {
	area      textarea.Model
	multiline bool
}

// NewInput returns an input with its caret after text.
func NewInput(text string, multiline bool) *Input {
	area := textarea.New()
	area.MaxHeight = 0
	area.SetWidth(area.MaxWidth)
	area.Cursor.SetMode(cursor.CursorStatic)
	area.SetValue(strings.ReplaceAll(text, "\r\n", "\n"))
	area.KeyMap.InsertNewline.SetEnabled(multiline)
	area.Focus()
	return &Input{area, multiline}
}

// Text returns what was typed.
func (in *Input) Text() string { return in.area.Value() }

// Press applies a key, and reports whether the text changed.
func (in *Input) Press(key tea.KeyMsg) bool {
	if key.Paste {
		pasted := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(key.Runes))
		if !in.multiline {
			pasted = strings.ReplaceAll(strings.Trim(pasted, "\n"), "\n", " ")
		}
		key.Runes = []rune(pasted)
	}
	before := in.Text()
	in.area, _ = in.area.Update(key)
	return in.Text() != before
}

// canMove reports whether the caret can move by the given number of lines.
func (in *Input) canMove(lines int) bool {
	to := in.area.Line() + lines
	return in.multiline && to >= 0 && to < in.area.LineCount()
}

// renderCaretLine renders the line with the caret, and returns the cell offset of the caret's end.
func (in *Input) renderCaretLine(mask func(string) string) (style.Line, int) {
	text := []rune(strings.Split(in.Text(), "\n")[in.area.Line()])
	info := in.area.LineInfo()
	index := min(info.StartColumn+info.ColumnOffset, len(text))
	under, after := " ", ""
	if index < len(text) {
		under, after = mask(string(text[index])), mask(string(text[index+1:]))
	}
	throughCaret := style.Join(style.Plain.Text(mask(string(text[:index]))), style.Caret.Text(under))
	return style.Join(throughCaret, style.Plain.Text(after)), throughCaret.Width()
}

// View renders one line, scrolled so that the caret is visible.
func (in *Input) View(width int) style.Line { return in.renderScrolled(width, noMask) }

func (in *Input) renderScrolled(width int, mask func(string) string) style.Line {
	line, caret := in.renderCaretLine(mask)
	if caret > width {
		_, line = line.Split(caret - width + 1)
	}
	line, _ = line.Split(width)
	return line
}

// renderWrapped renders all lines, wrapped, and returns the index of the line with the caret.
func (in *Input) renderWrapped(width int) (lines []style.Line, caretLine int) {
	for i, text := range strings.Split(in.Text(), "\n") {
		line := style.Plain.Text(text)
		if i == in.area.Line() {
			var caret int
			line, caret = in.renderCaretLine(noMask)
			before, _ := line.Split(caret)
			caretLine = len(lines) + len(hardWrap(before, width)) - 1
		}
		lines = append(lines, hardWrap(line, width)...)
	}
	return lines, caretLine
}

// hardWrap wraps line at width regardless of word boundaries, so that text does not reflow during typing.
func hardWrap(line style.Line, width int) (lines []style.Line) {
	for line.Width() > width {
		var head style.Line
		head, line = line.Split(max(width, 2))
		lines = append(lines, head)
	}
	return append(lines, line)
}

func noMask(text string) string { return text }

func maskText(text string) string { return strings.Repeat("•", utf8.RuneCountInString(text)) }
