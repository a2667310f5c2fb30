package tui

import (
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/screen"
	"github.com/tidings/tidings/tui/style"
)

// commandPrompt opens a view by its name. It lists the views that match the text, over the dimmed background screen.
type commandPrompt struct {
	session    screen.Session
	tabs       []tab
	background screen.Screen
	input      *form.Input
	cursor     int // an index into listMatches
}

func (m *model) openCommandPrompt() {
	m.session.Open(&commandPrompt{session: m.session, tabs: m.tabs, background: m.Active(), input: form.NewInput("", false)})
}

// getCommand returns the text typed so far. Names may be spelled as in catalog files or API paths.
func (p *commandPrompt) getCommand() string {
	return strings.NewReplacer("_", " ", "-", " ").Replace(strings.ToLower(strings.TrimSpace(p.input.Text())))
}

// listMatches returns the views whose name begins with the text, followed by those whose name contains it.
func (p *commandPrompt) listMatches() []tab {
	var byPrefix, bySubstring []tab
	command := p.getCommand()
	for _, t := range p.tabs {
		name := strings.ToLower(t.name)
		if strings.HasPrefix(name, command) || command == t.key {
			byPrefix = append(byPrefix, t)
		} else if strings.Contains(name, command) {
			bySubstring = append(bySubstring, t)
		}
	}
	return slices.Concat(byPrefix, bySubstring)
}

func (p *commandPrompt) Actions() []keys.Action {
	matches := p.listMatches()
	move := func(delta int) { p.cursor = (p.cursor + delta + len(matches)) % len(matches) }
	complete := func() { p.input, p.cursor = form.NewInput(strings.ToLower(matches[p.cursor].name), false), 0 }
	return []keys.Action{
		keys.Bind("enter", "open", 0, p.run),
		keys.BindSync("tab", "complete", 0, complete).If(len(matches) > 0),
		keys.BindSync("down ctrl+n", "next", 0, func() { move(1) }).If(len(matches) > 1),
		keys.BindSync("up ctrl+p", "previous", 0, func() { move(-1) }).If(len(matches) > 1),
		keys.BindSync("esc", "cancel", 0, func() { p.session.Close(p) }),
	}
}

func (p *commandPrompt) run() tea.Cmd {
	switch matches, command := p.listMatches(), p.getCommand(); {
	case command == "q" || command == "quit":
		return tea.Quit
	case len(matches) == 0:
		p.session.ShowError(fmt.Sprintf("No view is named %q. Clear the text to list all views.", p.input.Text()))
	default:
		p.session.Send(screen.SelectTabMsg{Tab: matches[p.cursor].screen})
	}
	return nil
}

func (p *commandPrompt) Press(key tea.KeyMsg) tea.Cmd {
	if p.input.Press(key) {
		p.cursor = 0
	}
	return nil
}

func (p *commandPrompt) View(width, height int) []style.Line {
	const boxWidth, chromeHeight = 36, 3
	lines := []style.Line{style.Join(style.Heading.Text(": "), p.input.View(boxWidth-6))}
	matches, rowCount := p.listMatches(), max(min(len(p.tabs), height-chromeHeight), 1)
	first := max(p.cursor-rowCount+1, 0)
	for i, t := range matches[first:min(first+rowCount, len(matches))] {
		label := style.Plain.Text("  " + t.name)
		if first+i == p.cursor {
			label = style.Heading.Text("> " + t.name)
		}
		lines = append(lines, style.Justify(label, style.Faint.Text(t.key), boxWidth-4))
	}
	return style.OverlayDialog(p.background.View(width, height), style.Box(style.Strong.Text("Views"), nil, lines, boxWidth, rowCount+chromeHeight))
}
