package form

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/tui/keys"
)

// Actions returns the key bindings of the focused control.
func (f *Form) Actions() []keys.Action {
	if f.menu != nil {
		return f.menuActions()
	}
	s := f.controls[f.focus]
	list := f.fields[s.fieldIndex]
	inRow := list.Columns != nil && !f.lists[list.Key][s.row].isBlank()
	next := func() { f.setFocus(f.focus + 1) }
	var saveFlags keys.Flag
	if s.Kind == button || f.SubmitOnEnter && s.Kind == Text {
		saveFlags = keys.HelpOnly
	}
	return []keys.Action{
		keys.Bind("enter space", f.submitLabel, 0, f.submit).If(s.Kind == button),
		keys.Bind("enter", f.submitLabel, 0, f.submit).If(f.SubmitOnEnter && s.Kind == Text),
		keys.Bind("ctrl+s", f.submitLabel, saveFlags, f.submit),
		keys.BindSync("enter space", "choose", 0, f.openMenu).If(s.Kind == Choice),
		keys.BindSync("enter", "suggestions", 0, f.openMenu).If(!f.SubmitOnEnter && s.Kind == Text && s.text == "" && len(s.Options) > 0),
		keys.Bind("right", "next choice", keys.HelpOnly, func() tea.Cmd { return f.cycleChoice(1) }).If(s.Kind == Choice),
		keys.Bind("left", "previous choice", keys.HelpOnly, func() tea.Cmd { return f.cycleChoice(-1) }).If(s.Kind == Choice),
		keys.Bind("space left right", "switch", 0, func() tea.Cmd { return f.setFocusedText(FormatValue(s.text != yes)) }).If(s.Kind == Toggle),
		keys.BindSync("tab", "next", 0, next),
		keys.BindSync("enter", "next", keys.HelpOnly, next).If(s.Kind != TextArea),
		keys.BindSync("shift+tab", "previous", keys.HelpOnly, func() { f.setFocus(f.focus - 1) }),
		keys.BindSync("down", "down", keys.HelpOnly, func() { f.moveLine(1) }).If(f.input == nil || !f.input.canMove(1)),
		keys.BindSync("up", "up", keys.HelpOnly, func() { f.moveLine(-1) }).If(f.input == nil || !f.input.canMove(-1)),
		keys.Bind("ctrl+x", "remove row", 0, f.removeRow).If(inRow),
		keys.BindSync("ctrl+r", "reveal", 0, func() { f.revealed = !f.revealed }).If(s.Kind == Secret && s.text != "" && s.stored == nil),
	}
}

// Press handles a key that matches no action as text input.
func (f *Form) Press(key tea.KeyMsg) tea.Cmd {
	s := f.controls[f.focus]
	typed := key.Type == tea.KeyRunes || key.Type == tea.KeySpace
	erased := key.Type == tea.KeyBackspace || key.Type == tea.KeyDelete || key.Type == tea.KeyCtrlU
	switch {
	case s.Kind == Choice && f.menu == nil && erased:
		return f.setFocusedText("")
	case s.Kind == Choice && (typed || f.menu != nil):
		if f.menu == nil {
			f.openMenu()
		}
		if f.menu.query.Press(key) {
			f.menu.selected = 0
		}
	case s.stored == catalog.Mask && f.input != nil && (typed || erased):
		// The mask is not the credential, so it can be replaced but not edited.
		f.input = NewInput("", false)
		f.input.Press(key)
		return f.setFocusedText(f.input.Text())
	case s.stored != catalog.Mask && f.input != nil && f.input.Press(key):
		f.ShowOptions()
		return f.setFocusedText(f.input.Text())
	}
	return nil
}

// moveLine moves the focus to the line below or above, in the same column of a list if it can.
func (f *Form) moveLine(direction int) {
	from := f.controls[f.focus]
	for index := f.focus + direction; index >= 0 && index < len(f.controls); index += direction {
		to := f.controls[index]
		if to.fieldIndex == from.fieldIndex && to.row == from.row {
			continue
		}
		index -= to.column
		if same := index + from.column; to.fieldIndex == from.fieldIndex && f.controls[same%len(f.controls)].column == from.column {
			index = same
		}
		f.setFocus(index)
		return
	}
}

func (f *Form) cycleChoice(direction int) tea.Cmd {
	s := f.controls[f.focus]
	if len(s.Options) == 0 {
		return nil
	}
	index := slices.IndexFunc(s.Options, func(o Option) bool { return o.Value == s.text })
	if index < 0 && direction < 0 {
		index = 0
	}
	return f.setFocusedText(s.Options[(index+direction+len(s.Options))%len(s.Options)].Value)
}

func (f *Form) removeRow() tea.Cmd {
	s := f.controls[f.focus]
	key := f.fields[s.fieldIndex].Key
	f.lists[key] = slices.Delete(f.lists[key], s.row, s.row+1)
	first := f.focus - s.column
	cmd := f.handleEdit()
	f.setFocus(first)
	return cmd
}
