package screen

import (
	"maps"
	"slices"

	"github.com/tidings/tidings/internal/report"
	"github.com/tidings/tidings/tui/format"
)

// documentEdit is a form's document when it was opened, and now.
type documentEdit struct{ before, after Document }

// rebase returns the document that applies the edit to current in place of base, and the paths of the fields that both changed.
// The fields of a nested object such as config are merged individually. A list is one value.
func (edit documentEdit) rebase(base, current Document) (merged Document, overlapping []string) {
	merged = Document{}
	for _, key := range slices.Sorted(maps.Keys(edit.after)) {
		innerAfter, isObject := edit.after[key].(Document)
		innerCurrent, isCurrentObject := current[key].(Document)
		if !isObject || !isCurrentObject {
			var overlaps bool
			if merged[key], overlaps = edit.rebaseField(key, base, current); overlaps {
				overlapping = append(overlapping, key)
			}
			continue
		}
		innerBefore, _ := edit.before[key].(Document)
		innerBase, _ := base[key].(Document)
		members, names := Document{}, maps.Clone(innerAfter)
		maps.Copy(names, innerCurrent)
		for _, name := range slices.Sorted(maps.Keys(names)) {
			value, overlaps := documentEdit{innerBefore, innerAfter}.rebaseField(name, innerBase, innerCurrent)
			if formValue, isInForm := innerAfter[name]; value != nil || isInForm && formValue == nil {
				members[name] = value
			}
			if overlaps {
				overlapping = append(overlapping, key+"."+name)
			}
		}
		merged[key] = members
	}
	return merged, overlapping
}

func (edit documentEdit) rebaseField(key string, base, current Document) (value any, overlaps bool) {
	if isSameValue(edit.before[key], edit.after[key]) {
		return current[key], false
	}
	return edit.after[key], !isSameValue(base[key], current[key]) && !isSameValue(edit.after[key], current[key])
}

func (edit documentEdit) listChanges() []report.FieldChange {
	return report.ListChanges(omitNulls(edit.before).(Document), omitNulls(edit.after).(Document))
}

// isSameValue compares the JSON of a and b, because a form and the server use different Go types for one value.
func isSameValue(a, b any) bool { return format.Value(omitNulls(a)) == format.Value(omitNulls(b)) }

// omitNulls returns a copy of value without the null members that a form writes for its empty fields.
func omitNulls(value any) any {
	switch value := value.(type) {
	case Document:
		members := Document{}
		for name, member := range value {
			if member != nil {
				members[name] = omitNulls(member)
			}
		}
		return members
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = omitNulls(item)
		}
		return items
	}
	return value
}
