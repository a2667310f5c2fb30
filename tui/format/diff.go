package format

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"reflect"
	"slices"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/tui/style"
)

// WriteChanges writes the parts of each field that differ, with - before the old value and + before the new one.
func WriteChanges(out *style.Builder, changes []api.FieldChange) {
	for _, change := range changes {
		for _, part := range change.Narrow() {
			out.AddText(style.Strong, part.Field)
			removed, added := splitChange(part)
			for _, value := range removed {
				out.AddIndented(style.Error.Text("  - "), style.Error, Value(value))
			}
			for _, value := range added {
				out.AddIndented(style.Success.Text("  + "), style.Success, Value(value))
			}
		}
	}
}

// splitChange returns the items that only the old list or only the new list has, or else the whole old and new values.
func splitChange(change api.FieldChange) (removed, added []any) {
	oldItems, wasList := change.Old.([]any)
	newItems, isList := change.New.([]any)
	if wasList && isList {
		removed, added = subtractItems(oldItems, newItems), subtractItems(newItems, oldItems)
	}
	if len(removed)+len(added) > 0 {
		return removed, added
	}
	if change.Old != nil {
		removed = []any{change.Old}
	}
	if change.New != nil {
		added = []any{change.New}
	}
	return removed, added
}

func subtractItems(items, others []any) []any {
	return slices.DeleteFunc(slices.Clone(items), func(item any) bool {
		return slices.ContainsFunc(others, func(other any) bool { return reflect.DeepEqual(item, other) })
	})
}

// ChangedFields joins the names of the fields of changes.
func ChangedFields(changes []api.FieldChange) string {
	names := make([]string, len(changes))
	for i, change := range changes {
		names[i] = change.Field
	}
	return Names(names)
}

// Value formats a non-empty string as it is, and any other JSON value as JSON.
func Value(value any) string {
	if text, ok := value.(string); ok && text != "" {
		return text
	}
	data, _ := json.Marshal(value, json.Deterministic(true), jsontext.SpaceAfterComma(true), jsontext.AllowInvalidUTF8(true)) // cannot fail: value has only JSON types
	return string(data)
}
