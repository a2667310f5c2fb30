package form

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tidings/tidings/internal/platform/fielderror"
)

// Document returns the form's values. An empty field is null, and so is an object whose fields are all null.
// The error is a [*fielderror.Error] for the first invalid field; the document contains all other fields.
func (f *Form) Document() (map[string]any, error) {
	document := map[string]any{}
	isEnabled := map[string]bool{} // by the key of an object
	var first error
	for _, field := range f.fields {
		var value any
		var err error
		switch {
		case field.Key == "":
			continue
		case field.Hidden:
		case field.EnablesObject:
			isEnabled[field.Key], value = f.IsObjectEnabled(field.Key), map[string]any{}
		case field.Columns != nil:
			value, err = writeRows(field, f.lists[field.Key])
		default:
			value, err = field.parseEntry(f.entries[field.Key])
		}
		first = cmp.Or(first, fielderror.Wrap(field.Key, err))
		if outer, inner, nested := strings.Cut(field.Key, "."); nested {
			if document[outer] == nil {
				document[outer] = map[string]any{}
			}
			setMember(document[outer].(map[string]any), inner, value)
		} else {
			document[outer] = value
		}
	}
	for key, value := range document {
		if object, ok := value.(map[string]any); ok && allNull(object) && !isEnabled[key] {
			document[key] = nil
		}
	}
	return document, first
}

// setMember sets a member of object, or for a dotted key, of an object inside it. The server replaces such an inner
// object as a whole, so it gets no null members, and is null itself while it has no others.
func setMember(object map[string]any, key string, value any) {
	outer, inner, isNested := strings.Cut(key, ".")
	if !isNested {
		object[key] = value
		return
	}
	members, exists := object[outer].(map[string]any)
	switch {
	case value != nil && exists:
		members[inner] = value
	case value != nil:
		object[outer] = map[string]any{inner: value}
	case !exists:
		object[outer] = nil
	}
}

func allNull(object map[string]any) bool {
	for _, value := range object {
		if value != nil {
			return false
		}
	}
	return true
}

func writeRows(list Field, rows []row) (any, error) {
	var items []any
	pairs := map[string]any{}
	for _, cells := range rows {
		if cells.isBlank() {
			continue
		}
		object := map[string]any{}
		for i, column := range list.Columns {
			value, err := column.parseEntry(cells[i])
			if err != nil {
				return nil, fielderror.Wrap(fmt.Sprintf("[%d].%s", len(items), column.Key), err)
			}
			object[column.Key] = value
		}
		if list.Kind == Pairs {
			name := strings.TrimSpace(cells[0].text)
			if _, exists := pairs[name]; exists {
				return nil, fmt.Errorf("%q is listed twice", name)
			}
			pairs[name] = object[list.Columns[1].Key]
		}
		if scalar, ok := object[""]; ok {
			items = append(items, scalar)
		} else {
			items = append(items, object)
		}
	}
	switch {
	case items == nil && list.Required:
		return nil, errors.New("add at least one")
	case items == nil:
		return nil, nil
	case list.Kind == Pairs:
		return pairs, nil
	case list.FromRows != nil:
		return list.FromRows(items), nil
	}
	return items, nil
}

// lookupPath returns the value at a dotted path in document. The empty path returns document.
func lookupPath(document any, path string) any {
	for key := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		object, _ := document.(map[string]any)
		document = object[key]
	}
	return document
}
