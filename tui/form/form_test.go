package form_test

import (
	"encoding/json"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/style"
)

func newForm(t *testing.T, initial string, fields ...form.Field) *form.Form {
	t.Helper()
	var document map[string]any
	if err := catalog.Unmarshal([]byte(initial), &document); err != nil {
		t.Fatal(err)
	}
	return form.New(document, func(*form.Form) []form.Field { return fields }, "save", func() tea.Cmd { return nil })
}

// press sends special keys, and pastes strings.
func press(f *form.Form, inputs ...any) {
	for _, input := range inputs {
		var key tea.KeyMsg
		if text, ok := input.(string); ok {
			key = tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(text), Paste: true}
		} else {
			key.Type = input.(tea.KeyType)
		}
		if action, ok := keys.Find(f.Actions(), key); ok {
			action.Run()
		} else {
			f.Press(key)
		}
	}
}

func assertDocument(t *testing.T, f *form.Form, expected string) {
	t.Helper()
	document, err := f.Document()
	if actual, _ := json.Marshal(document); string(actual) != expected || err != nil {
		t.Errorf("the document is %s (%v)\n           expected %s", actual, err, expected)
	}
}

func renderForm(f *form.Form, height int) string {
	lines, _ := f.View(70, height)
	return style.Render(lines)
}

var conditions = form.Field{Key: "when", Label: "When", Kind: form.Rows, Columns: []form.Field{
	{Key: "field", Label: "Field", Options: []form.Option{{Value: "host", Note: "db-2"}}, AutofillKey: "value"},
	{Key: "op", Label: "Test", Kind: form.Choice, Default: "eq", Options: form.Options("not_in", "in", "eq")},
	{Key: "value", Label: "Value"},
}}

func TestNavigationPreservesDocument(t *testing.T) {
	const stored = `{"text":"a\tb\r\n","when":[{"field":"n","op":"in","value":[1.50,"x, y",true]}]}`
	f := newForm(t, stored, form.Field{Key: "text", Kind: form.TextArea}, conditions)
	press(f, tea.KeyLeft, tea.KeyTab, tea.KeyTab, tea.KeyTab, tea.KeyLeft, tea.KeyTab, tea.KeyTab)
	if assertDocument(t, f, stored); f.Dirty() {
		t.Error("Dirty() = true, expected false")
	}
}

func TestRowsAreAddedAndRemoved(t *testing.T) {
	f := newForm(t, `{}`, conditions)
	press(f, "ho", tea.KeyDown, tea.KeyEnter, tea.KeyDown, "zone", tea.KeyTab, "in", tea.KeyEnter, "a, b")
	assertDocument(t, f, `{"when":[{"field":"host","op":"eq","value":"db-2"},{"field":"zone","op":"in","value":"a, b"}]}`)
	press(f, tea.KeyUp, tea.KeyCtrlX)
	assertDocument(t, f, `{"when":[{"field":"zone","op":"in","value":"a, b"}]}`)
	press(f, tea.KeyCtrlX)
	assertDocument(t, f, `{"when":null}`)
}

func TestEmptiedFieldsAreNull(t *testing.T) {
	f := newForm(t, `{"dedupe":{"key":"k","window":"5m"}}`, form.Field{Key: "dedupe.key"}, form.Field{Key: "dedupe.window"}, form.Field{Key: "flag", Kind: form.Toggle})
	press(f, tea.KeyCtrlU)
	assertDocument(t, f, `{"dedupe":{"key":null,"window":"5m"},"flag":null}`)
	press(f, tea.KeyTab, tea.KeyCtrlU, tea.KeyTab, tea.KeySpace)
	assertDocument(t, f, `{"dedupe":null,"flag":true}`)
}

func TestSecretIsMaskedAndReplacedOnEdit(t *testing.T) {
	f := newForm(t, `{"token":"********","headers":{"X-Key":"********"}}`, form.Field{Key: "token", Kind: form.Secret},
		form.Field{Key: "headers", Kind: form.Pairs, Columns: []form.Field{{Key: "name"}, {Key: "value", Kind: form.Secret}}})
	press(f, tea.KeyCtrlW, "hunter2\r\n")
	assertDocument(t, f, `{"headers":{"X-Key":"********"},"token":"hunter2"}`)
	if strings.Contains(renderForm(f, 10), "hunter2") {
		t.Error("the secret is not masked")
	}
	if press(f, tea.KeyCtrlR); !strings.Contains(renderForm(f, 10), "hunter2") {
		t.Error("the secret cannot be revealed")
	}
}

func TestSetFieldErrorScrollsToCell(t *testing.T) {
	var fields []form.Field
	for key := range strings.SplitSeq("abcdefghijkl", "") {
		fields = append(fields, form.Field{Key: key, Label: key})
	}
	f := newForm(t, `{"when":[{"field":"","op":"eq"},{"field":"a","op":"eq"},{"field":"b","op":"eq","value":"x"}]}`, append(fields, conditions)...)
	if !f.SetFieldError("when[1].value", "when[1].value: is no number") || !strings.Contains(renderForm(f, 8), "! Value: is no number") {
		t.Fatalf("the field error is not visible:\n%s", renderForm(f, 8))
	}
	press(f, "y")
	if view := renderForm(f, 8); !strings.Contains(view, "xy") || strings.Contains(view, "no number") {
		t.Errorf("expected typing to edit that cell and clear the field error:\n%s", view)
	}
	if f.SetFieldError("elsewhere", "no") {
		t.Error("SetFieldError returned true for an unknown field")
	}
}

func TestViewKeepsCaretVisible(t *testing.T) {
	f := newForm(t, `{}`, form.Field{Key: "line"}, form.Field{Key: "text", Kind: form.TextArea})
	if press(f, strings.Repeat("磁盘", 400)+"END"); !strings.Contains(renderForm(f, 8), "END") {
		t.Errorf("the end of a long line is not visible:\n%s", renderForm(f, 8))
	}
	if press(f, tea.KeyTab, strings.Repeat("line\r\n", 150)+"LAST"); !strings.Contains(renderForm(f, 8), "LAST") {
		t.Errorf("the end of a long text is not visible:\n%s", renderForm(f, 8))
	}
	if lines := strings.Count(f.Text("text"), "\n"); lines != 150 {
		t.Errorf("150 pasted line breaks became %d", lines)
	}
}
