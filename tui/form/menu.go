package form

import (
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/style"
)

const menuHeight = 7

// menu is the dropdown of a control's options.
type menu struct {
	query    *Input // filters the options; for suggestions, it is the control's own input
	selected int    // index in matchingOptions; -1 keeps the typed text
}

// ShowOptions opens the dropdown of the focused field, if it has options. A suggestion is preselected only
// if it is the last one left and completes the typed text.
func (f *Form) ShowOptions() {
	switch s := f.controls[f.focus]; {
	case s.Kind == Choice:
		f.openMenu()
	case len(s.Options) > 0:
		f.menu = &menu{query: f.input, selected: -1}
		typed := strings.ToLower(f.input.Text())
		if matches := f.matchingOptions(); len(matches) == 1 && typed != "" {
			if value := strings.ToLower(matches[0].Value); value != typed && strings.Contains(value, typed) {
				f.menu.selected = 0
			}
		}
	}
}

func (f *Form) openMenu() {
	f.menu = &menu{query: f.input}
	if s := f.controls[f.focus]; s.Kind == Choice {
		f.menu.query = NewInput("", false)
		f.menu.selected = max(slices.IndexFunc(s.Options, func(o Option) bool { return o.Value == s.text }), 0)
	}
}

// matchingOptions returns the options that contain the query, with an exact match first.
func (f *Form) matchingOptions() (found []Option) {
	query := strings.ToLower(f.menu.query.Text())
	for _, option := range f.controls[f.focus].Options {
		switch {
		case query != "" && strings.EqualFold(option.Value, query):
			found = slices.Insert(found, 0, option)
		case strings.Contains(strings.ToLower(option.Value+" "+option.Note), query):
			found = append(found, option)
		}
	}
	return found
}

func (f *Form) menuActions() []keys.Action {
	move := func(delta int) func() {
		return func() { f.menu.selected = min(max(f.menu.selected+delta, 0), len(f.matchingOptions())-1) }
	}
	return []keys.Action{
		keys.Bind("enter tab", "pick", 0, f.pickOption),
		keys.BindSync("down", "next", 0, move(1)),
		keys.BindSync("up", "previous", 0, move(-1)),
		keys.BindSync("esc", "close list", 0, func() { f.menu = nil }),
		keys.BindSync("shift+tab", "previous field", keys.HelpOnly, func() { f.setFocus(f.focus - 1) }),
		keys.Bind("ctrl+s", f.submitLabel, keys.HelpOnly, func() tea.Cmd {
			if cmd := f.pickOption(); f.menu == nil {
				return tea.Batch(cmd, f.submit())
			}
			return nil
		}),
	}
}

// pickOption accepts the highlighted option, and focuses the next control.
func (f *Form) pickOption() (cmd tea.Cmd) {
	s, matches := f.controls[f.focus], f.matchingOptions()
	if index := f.menu.selected; index >= 0 && index < len(matches) {
		list := f.fields[s.fieldIndex]
		for i, column := range list.Columns {
			if s.AutofillKey != "" && column.Key == s.AutofillKey {
				*f.lists[list.Key][s.row][i] = entry{text: matches[index].Note}
			}
		}
		cmd = f.setFocusedText(matches[index].Value)
	} else if s.Kind == Choice {
		return nil
	}
	f.setFocus(f.focus + 1)
	return cmd
}

func (f *Form) renderMenu(width int) (lines []style.Line) {
	matches, border := f.matchingOptions(), style.Border.Text("│ ")
	if len(matches) == 0 && f.controls[f.focus].Kind == Choice {
		return []style.Line{style.Join(border, style.Faint.Text("nothing to choose"))}
	}
	first := max(min(f.menu.selected-menuHeight/2, len(matches)-menuHeight), 0)
	visible, valueWidth := matches[first:min(first+menuHeight, len(matches))], 12
	for _, option := range visible {
		valueWidth = max(valueWidth, style.Plain.Text(option.Value).Width())
	}
	for i, option := range visible {
		line := style.Join(style.Plain.Text(option.Value).Fit(valueWidth+2), style.Faint.Text(option.Note)).Fit(width - 4)
		if first+i == f.menu.selected {
			lines = append(lines, style.Join(border, style.Join(style.Heading.Text("> "), line).Selected()))
		} else {
			lines = append(lines, style.Join(border, style.Space(2), line))
		}
	}
	if len(visible) < len(matches) {
		lines = append(lines, style.Join(border, style.Faint.Textf("  … %d in all", len(matches))))
	}
	return lines
}
