// Package keys declares key bindings. Dispatch, the footer and the help screen all read the same [Action].
package keys

import (
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/tui/style"
)

// Flag is a bit set of action attributes.
type Flag uint8

// The flags.
const (
	NeedsResponder Flag = 1 << iota // requires the role responder or higher
	NeedsEditor                     // requires the role editor or higher
	Destructive                     // cannot be undone
	HelpOnly                        // listed in the help screen but not in the footer
	Movement                        // moves the cursor
	Global                          // available on every tab
)

// Action is a key binding. The zero Action matches no key.
type Action struct {
	Keys  []string // as Bubble Tea names them; the footer shows the first
	Label string
	Flags Flag
	Run   func() tea.Cmd
}

// Bind returns an action for a space-separated list of key names.
func Bind(keys, label string, flags Flag, run func() tea.Cmd) Action {
	return Action{Keys: strings.Fields(keys), Label: label, Flags: flags, Run: run}
}

// BindSync is Bind for an action that returns no tea.Cmd.
func BindSync(keys, label string, flags Flag, run func()) Action {
	return Bind(keys, label, flags, func() tea.Cmd { run(); return nil })
}

// If returns a if condition is true, and otherwise the zero Action.
func (a Action) If(condition bool) Action {
	if !condition {
		return Action{}
	}
	return a
}

// Has reports whether a has any of flags.
func (a Action) Has(flags Flag) bool { return a.Flags&flags != 0 }

// GetRequiredRole returns the lowest role that may run a.
func (a Action) GetRequiredRole() access.Role {
	switch {
	case a.Has(NeedsEditor):
		return access.Editor
	case a.Has(NeedsResponder):
		return access.Responder
	}
	return access.Viewer
}

// Find returns the first of the actions that a key triggers.
func Find(actions []Action, key tea.KeyMsg) (Action, bool) {
	name := key.String()
	if key.Type == tea.KeySpace {
		name = "space"
	}
	for _, a := range actions {
		if slices.Contains(a.Keys, name) {
			return a, true
		}
	}
	return Action{}, false
}

var arrows = strings.NewReplacer("pgup", "pgup", "pgdown", "pgdn", "up", "↑", "down", "↓", "left", "←", "right", "→")

// RenderKeys renders the first count key names of a.
func (a Action) RenderKeys(count int) style.Line {
	textStyle := style.Heading
	if a.Has(Destructive) {
		textStyle = style.Error
	}
	return textStyle.Text(arrows.Replace(strings.Join(a.Keys[:min(count, len(a.Keys))], " ")))
}

// RenderHints renders the leading actions that fit in width, and returns the rest.
func RenderHints(actions []Action, width int) (line style.Line, rest []Action) {
	for i, a := range actions {
		extended := style.Join(line, style.Space(1), a.RenderKeys(1), style.Faint.Text(" "+a.Label+" "))
		if extended.Width() > width {
			return line, actions[i:]
		}
		line = extended
	}
	return line, nil
}

// MoveActions returns the cursor movement bindings. They call moveBy with a line delta.
func MoveActions(pageSize int, moveBy func(lines int) tea.Cmd) []Action {
	const maxDistance = 1 << 30
	move := func(keys, label string, lines int) Action {
		return Bind(keys, label, Movement|HelpOnly, func() tea.Cmd { return moveBy(lines) })
	}
	return []Action{
		move("j down", "down", 1), move("k up", "up", -1),
		move("ctrl+d pgdown", "page down", pageSize), move("ctrl+u pgup", "page up", -pageSize),
		move("g home", "top", -maxDistance), move("G end", "bottom", maxDistance),
	}
}
