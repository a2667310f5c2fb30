package screen

import (
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/style"
)

// Confirmation describes a confirmation dialog. The user confirms with y, or by typing Keyword if it is set.
type Confirmation struct {
	Title        string
	Description  string
	WriteDetails func(*style.Builder) // optional; writes styled text in place of Description
	Flags        keys.Flag
	Keyword      string
	OnConfirm    func() tea.Cmd
}

// dialog renders a Confirmation over the dimmed background screen.
type dialog struct {
	Session
	Confirmation
	background Screen
	input      *form.Input
}

// Confirm opens a confirmation dialog over the active screen.
func (s Session) Confirm(c Confirmation) { s.Open(&dialog{s, c, s.Active(), form.NewInput("", false)}) }

func (d *dialog) Actions() []keys.Action {
	confirm := func() tea.Cmd {
		d.Close(d)
		return d.OnConfirm()
	}
	return []keys.Action{
		keys.Bind("y Y", "yes", d.Flags, confirm).If(d.Keyword == ""),
		keys.Bind("enter", d.Keyword, d.Flags, confirm).If(d.Keyword != "" && strings.TrimSpace(d.input.Text()) == d.Keyword),
		keys.BindSync("esc", "no", 0, func() { d.Close(d) }),
	}
}

func (d *dialog) Press(key tea.KeyMsg) tea.Cmd {
	if d.Keyword == "" {
		d.Close(d)
	} else {
		d.input.Press(key)
	}
	return nil
}

func (d *dialog) View(width, height int) []style.Line {
	out, textStyle := style.Builder{Width: min(width-10, 64)}, style.Strong
	if d.Flags != 0 {
		textStyle = style.Error
	}
	out.AddText(textStyle, d.Title)
	if d.Description != "" {
		out.AddLine()
		out.AddText(style.Plain, d.Description)
	}
	if d.WriteDetails != nil {
		out.AddLine()
		d.WriteDetails(&out)
	}
	if maxLines := height - 4; len(out.Lines) > maxLines {
		out.Lines = append(out.Lines[:maxLines-1], style.Faint.Textf("… and %d more lines", len(out.Lines)-maxLines+1))
	}
	out.AddLine()
	if d.Keyword == "" {
		out.AddLine(style.Heading.Text("y"), style.Faint.Text(" yes   any other key: no"))
	} else {
		out.AddLine(style.Plain.Textf("Type %q and press enter: ", d.Keyword), d.input.View(16))
	}
	return style.OverlayDialog(d.background.View(width, height), style.Box(nil, nil, out.Lines, out.Width+4, len(out.Lines)+2))
}

// searchBar is a text input above a list, which it filters on every edit.
type searchBar struct {
	Session
	background  Screen
	placeholder string
	input       *form.Input
	apply       func(text string) tea.Cmd
}

// SearchAction returns the / binding. It opens a search bar that starts with text and calls apply on every edit.
func (s Session) SearchAction(text, placeholder string, apply func(string) tea.Cmd) keys.Action {
	return keys.BindSync("/", "search", 0, func() { s.Open(&searchBar{s, s.Active(), placeholder, form.NewInput(text, false), apply}) })
}

func (s *searchBar) Actions() []keys.Action {
	return []keys.Action{
		keys.BindSync("enter down up", "keep", 0, func() { s.Close(s) }),
		keys.Bind("esc", "clear", 0, func() tea.Cmd {
			s.Close(s)
			return s.apply("")
		}),
	}
}

func (s *searchBar) Press(key tea.KeyMsg) tea.Cmd {
	if !s.input.Press(key) {
		return nil
	}
	return s.apply(strings.TrimSpace(s.input.Text()))
}

func (s *searchBar) View(width, height int) []style.Line {
	line := style.Join(style.Heading.Text(" / "), s.input.View(width-4))
	if s.input.Text() == "" {
		line = style.Join(line, style.Faint.Text(s.placeholder))
	}
	return append([]style.Line{line.Fit(width)}, s.background.View(width, height-1)...)
}
