package report

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// ListChanges returns the top-level fields in which two JSON objects differ, sorted by name. Either may be nil.
func ListChanges(before, after map[string]any) (changes []FieldChange) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if !reflect.DeepEqual(before[name], after[name]) {
			changes = append(changes, FieldChange{Field: name, Old: before[name], New: after[name]})
		}
	}
	return changes
}

// Narrow reduces the change of a list, an object or a long text to the parts that differ.
// It returns change itself if no part does, as for a masked credential.
func (change FieldChange) Narrow() []FieldChange {
	if parts := listDifferences(change.Field, change.Old, change.New); len(parts) > 0 {
		return parts
	}
	return []FieldChange{change}
}

func listDifferences(path string, before, after any) (changes []FieldChange) {
	if reflect.DeepEqual(before, after) {
		return nil
	}
	switch before := before.(type) {
	case map[string]any:
		if after, ok := after.(map[string]any); ok {
			for _, member := range ListChanges(before, after) {
				changes = append(changes, listDifferences(path+"."+member.Field, member.Old, member.New)...)
			}
			return changes
		}
	case []any:
		if after, ok := after.([]any); ok && len(after) == len(before) {
			for i := range before {
				changes = append(changes, listDifferences(fmt.Sprintf("%s[%d]", path, i), before[i], after[i])...)
			}
			return changes
		}
	case string:
		if after, ok := after.(string); ok {
			return []FieldChange{trimCommonLines(path, before, after)}
		}
	}
	return []FieldChange{{Field: path, Old: before, New: after}}
}

// trimCommonLines returns the change of a text without the lines that both versions begin and end with.
// It keeps at least one line of each.
func trimCommonLines(path, before, after string) FieldChange {
	oldLines, newLines := strings.Split(before, "\n"), strings.Split(after, "\n")
	isMultiline, firstLine := len(oldLines) > 1 && len(newLines) > 1, 1
	for len(oldLines) > 1 && len(newLines) > 1 && oldLines[0] == newLines[0] {
		oldLines, newLines, firstLine = oldLines[1:], newLines[1:], firstLine+1
	}
	for len(oldLines) > 1 && len(newLines) > 1 && oldLines[len(oldLines)-1] == newLines[len(newLines)-1] {
		oldLines, newLines = oldLines[:len(oldLines)-1], newLines[:len(newLines)-1]
	}
	if isMultiline {
		path = fmt.Sprintf("%s, line %d", path, firstLine)
	}
	return FieldChange{Field: path, Old: strings.Join(oldLines, "\n"), New: strings.Join(newLines, "\n")}
}
