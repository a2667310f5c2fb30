// Package form is the console's form widget. Fields are declarative, their input becomes a JSON document,
// and a validation error that names a path in that document is shown at the field.
package form

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Kind is how a field is edited.
type Kind uint8

// The kinds of field.
const (
	Text     Kind = iota // one line; Options are suggestions
	Secret               // one line, masked
	TextArea             // several lines
	Choice               // one of Options
	Toggle               // true or false
	Rows                 // a list of objects with Columns, or of plain values if the one column has no Key
	Pairs                // an object whose names and values are the two Columns
	Section              // a heading without a value
	button
)

// Field declares one field, or one column of a list.
type Field struct {
	Key         string // its dotted path in the document
	Label       string
	Kind        Kind
	Help        string
	Placeholder string // shown while it is empty: an example, or what empty means
	Required    bool
	Hidden      bool // not shown, and null in the document
	Options     []Option
	// EnablesObject marks a Toggle whose Key names an object, which exists while the toggle is on even if all its fields are empty.
	// The fields of the object must follow it, and be Hidden while it is off.
	EnablesObject bool

	// Parse and Format convert between text and the document's value, where that is not the text itself.
	Parse  func(text string) (any, error)
	Format func(value any) string

	// Columns defines the columns of a list. A row is included once its first column is non-empty.
	Columns     []Field
	Weight      int    // a column's relative width
	Default     string // a column's text in a new row
	AutofillKey string // key of the column that receives the Note of the option selected in this one

	// ToRows and FromRows convert between the document's list and one object per row, where they differ.
	ToRows, FromRows func(items []any) []any
}

// Option is a value to pick.
type Option struct{ Value, Note string }

// Options returns options without notes.
func Options(values ...string) []Option {
	options := make([]Option, len(values))
	for i, value := range values {
		options[i].Value = value
	}
	return options
}

// ParseInt is a Field.Parse function for integers.
func ParseInt(text string) (any, error) {
	number, err := strconv.Atoi(text)
	if err != nil {
		return nil, errors.New("must be a whole number")
	}
	return number, nil
}

// ParseList is a Field.Parse function for a list separated by commas or spaces.
func ParseList(text string) (any, error) {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '，' || r == ' ' }), nil
}

// NewListParser returns a Field.Parse function for a list whose items may contain spaces. Any of separators ends an item.
func NewListParser(separators string) func(string) (any, error) {
	return func(text string) (any, error) {
		var items []string
		for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
		return items, nil
	}
}

// ParseBool is a Field.Parse function for a yes/no Choice.
func ParseBool(text string) (any, error) { return text == yes, nil }

const yes, no = "yes", "no"

// FormatValue formats a document value as field text.
func FormatValue(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case bool:
		if value {
			return yes
		}
		return no
	case []any:
		items := make([]string, len(value))
		for i, item := range value {
			items[i] = fmt.Sprint(item)
		}
		return strings.Join(items, ", ")
	}
	return fmt.Sprint(value)
}

// entry is the content of a field or of a list cell.
type entry struct {
	text string
	// stored is the initial value. It is written back unchanged until the text is edited,
	// so that focusing a field never changes its type or whitespace.
	stored any
}

func (f Field) newEntry(stored any) *entry {
	if f.EnablesObject {
		return &entry{text: FormatValue(stored != nil)}
	}
	if f.Format != nil && stored != nil {
		return &entry{f.Format(stored), stored}
	}
	return &entry{FormatValue(stored), stored}
}

// parseEntry returns the document value of e, which is nil if e is empty.
func (f Field) parseEntry(e *entry) (any, error) {
	text := strings.TrimSpace(e.text)
	switch {
	case f.Kind == Toggle && text != "":
		return ParseBool(text)
	case text == "" && f.Required:
		return nil, errors.New("is required")
	case e.stored != nil:
		return e.stored, nil
	case text == "":
		return nil, nil
	case f.Parse != nil:
		return f.Parse(text)
	case f.Kind == TextArea:
		return e.text, nil
	}
	return text, nil
}
