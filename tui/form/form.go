package form

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
)

// Form edits one document.
type Form struct {
	// OnChange is called after every edit.
	OnChange func() tea.Cmd
	// SubmitOnEnter makes enter in a Text field submit the form instead of moving to the next field.
	SubmitOnEnter bool

	layout      func(*Form) []Field
	submitLabel string
	submit      func() tea.Cmd
	initial     map[string]any
	entries     map[string]*entry // by the field's key
	lists       map[string][]row  // by the field's key

	fields   []Field
	controls []control
	focus    int
	input    *Input // of the focused control, if it accepts text
	menu     *menu  // of the focused control, while its options are open

	fieldError fieldError
	dirty      bool
	revealed   bool
	offset     int
}

type row []*entry

// control is a focusable element: a field, or a cell of a list.
type control struct {
	Field
	*entry
	path        string // path as reported in validation errors
	fieldIndex  int    // the index of its field, or of its list
	row, column int
}

type fieldError struct {
	entry *entry
	text  string
}

// New returns a form with the initial values. layout is called after every edit, so fields can depend
// on each other. The form ends with a button labelled submitLabel that calls submit.
func New(initial map[string]any, layout func(*Form) []Field, submitLabel string, submit func() tea.Cmd) *Form {
	f := &Form{
		OnChange: func() tea.Cmd { return nil },
		layout:   layout, submitLabel: submitLabel, submit: submit, initial: initial,
		entries: map[string]*entry{}, lists: map[string][]row{},
	}
	f.UpdateLayout()
	f.setFocus(0)
	return f
}

// Text returns the current text of a non-list field.
func (f *Form) Text(key string) string {
	if e := f.entries[key]; e != nil {
		return e.text
	}
	return FormatValue(lookupPath(f.initial, key))
}

// IsObjectEnabled reports whether the toggle with EnablesObject and this key is on.
func (f *Form) IsObjectEnabled(key string) bool {
	if e := f.entries[key]; e != nil {
		return e.text == yes
	}
	return lookupPath(f.initial, key) != nil
}

// Set sets the text of a non-list field, and marks the form as dirty.
func (f *Form) Set(key, text string) tea.Cmd {
	f.SetDefault(key, text)
	return f.handleEdit()
}

// SetDefault is Set without marking the form as dirty.
func (f *Form) SetDefault(key, text string) {
	f.entries[key] = &entry{text: text}
	f.UpdateLayout()
	f.setFocus(f.focus)
}

// SetDefaultRows replaces the items of a list, without marking the form as dirty.
func (f *Form) SetDefaultRows(key string, items []any) {
	f.initial[key] = items
	delete(f.lists, key)
	f.UpdateLayout()
	f.Focus(key)
}

// Dirty reports whether the form was edited.
func (f *Form) Dirty() bool { return f.dirty }

// UpdateLayout rebuilds the fields from the layout function. Call it when their options change.
func (f *Form) UpdateLayout() {
	f.fields = append(f.layout(f), Field{Kind: button, Label: f.submitLabel})
	f.controls = nil
	for i, field := range f.fields {
		switch {
		case field.Hidden || field.Kind == Section:
		case field.Columns != nil:
			f.layoutList(i, field)
		default:
			if f.entries[field.Key] == nil {
				f.entries[field.Key] = field.newEntry(lookupPath(f.initial, field.Key))
			}
			f.controls = append(f.controls, control{Field: field, entry: f.entries[field.Key], path: field.Key, fieldIndex: i})
		}
	}
	f.focus = min(f.focus, len(f.controls)-1)
}

// layoutList adds the controls of a list. The list ends with one blank row, in which the user adds an item.
func (f *Form) layoutList(fieldIndex int, list Field) {
	rows, exists := f.lists[list.Key]
	if !exists {
		rows = readRows(list, lookupPath(f.initial, list.Key))
	}
	blankRow := make(row, len(list.Columns))
	for i, column := range list.Columns {
		blankRow[i] = &entry{text: column.Default}
	}
	rows = append(rows, blankRow)
	for len(rows) > 1 && rows[len(rows)-2].isBlank() {
		rows = rows[:len(rows)-1]
	}
	f.lists[list.Key] = rows

	nonBlankCount := 0
	for r, cells := range rows {
		for c, column := range list.Columns {
			path := strings.TrimSuffix(fmt.Sprintf("%s[%d].%s", list.Key, nonBlankCount, column.Key), ".")
			if cells.isBlank() || list.Kind == Pairs {
				path = list.Key
			}
			if c == 0 || !cells.isBlank() {
				f.controls = append(f.controls, control{column, cells[c], path, fieldIndex, r, c})
			}
		}
		if !cells.isBlank() {
			nonBlankCount++
		}
	}
}

func (r row) isBlank() bool { return strings.TrimSpace(r[0].text) == "" }

func readRows(list Field, stored any) (rows []row) {
	pairs, _ := stored.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		rows = append(rows, row{list.Columns[0].newEntry(name), list.Columns[1].newEntry(pairs[name])})
	}
	items, _ := stored.([]any)
	if list.ToRows != nil {
		items = list.ToRows(items)
	}
	for _, item := range items {
		cells := make(row, len(list.Columns))
		for i, column := range list.Columns {
			cells[i] = column.newEntry(lookupPath(item, column.Key))
		}
		rows = append(rows, cells)
	}
	return rows
}

// Focus moves to the field that best matches a path, and reports whether any does.
func (f *Form) Focus(path string) bool {
	isWithin := func(inner, outer string) bool {
		return inner == outer || strings.HasPrefix(inner, outer+".") || strings.HasPrefix(inner, outer+"[")
	}
	index := slices.IndexFunc(f.controls, func(s control) bool { return isWithin(s.path, path) })
	if index < 0 {
		index = slices.IndexFunc(f.controls, func(s control) bool { return isWithin(path, f.fields[s.fieldIndex].Key) })
	}
	if path == "" || index < 0 {
		return false
	}
	f.setFocus(index)
	return true
}

// SetFieldError shows reason at the field that path names, and reports whether that field exists.
func (f *Form) SetFieldError(path, reason string) bool {
	if !f.Focus(path) {
		return false
	}
	s := f.controls[f.focus]
	f.fieldError = fieldError{s.entry, s.Label + ": " + strings.TrimPrefix(reason, path+": ")}
	return true
}

func (f *Form) setFocus(index int) {
	f.focus, f.input, f.menu, f.revealed = (index+len(f.controls))%len(f.controls), nil, nil, false
	if s := f.controls[f.focus]; s.Kind == Text || s.Kind == Secret || s.Kind == TextArea {
		f.input = NewInput(s.text, s.Kind == TextArea)
	}
}

// setFocusedText sets the text of the focused control.
func (f *Form) setFocusedText(text string) tea.Cmd {
	*f.controls[f.focus].entry = entry{text: text}
	return f.handleEdit()
}

func (f *Form) handleEdit() tea.Cmd {
	f.dirty, f.fieldError = true, fieldError{}
	f.UpdateLayout()
	return f.OnChange()
}

// Focused reports whether the focus is in the field, or the list, with this key.
func (f *Form) Focused(key string) bool { return f.fields[f.controls[f.focus].fieldIndex].Key == key }
