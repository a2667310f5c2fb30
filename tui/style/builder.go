package style

import "strings"

// labelWidth is the minimum width of a field label.
const labelWidth = 12

// Builder accumulates headings, fields and wrapped text at a fixed width.
type Builder struct {
	Width int
	Lines []Line
}

// AddLine appends the concatenation of parts, or a blank line if there are none.
func (b *Builder) AddLine(parts ...Line) { b.Lines = append(b.Lines, Join(parts...)) }

// AddHeading starts a section.
func (b *Builder) AddHeading(title string) {
	if len(b.Lines) > 0 {
		b.AddLine()
	}
	b.AddLine(Heading.Text(title))
}

// AddText appends wrapped text.
func (b *Builder) AddText(style Style, text string) {
	b.Lines = append(b.Lines, style.Wrap(text, b.Width)...)
}

// AddIndented appends text after prefix, wrapped with a hanging indent.
func (b *Builder) AddIndented(prefix Line, style Style, text string) {
	for _, line := range style.Wrap(text, b.Width-prefix.Width()) {
		b.AddLine(prefix, line)
		prefix = Space(prefix.Width())
	}
}

// AddField appends a labelled value, unless it is blank.
func (b *Builder) AddField(label string, style Style, value string) {
	if strings.TrimSpace(value) != "" {
		prefix := Faint.Text(label + " ")
		b.AddIndented(prefix.Fit(max(labelWidth, prefix.Width())), style, value)
	}
}
