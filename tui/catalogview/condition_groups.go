package catalogview

import (
	"encoding/json/v2"
	"slices"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/screen"
)

// wrapGroups turns each any or all into a row that has the whole group as its field. The form writes an unedited
// cell back unchanged, so the group can be kept or removed, although only the API and catalog files can edit it.
func wrapGroups(conditions []any) []any {
	rows := slices.Clone(conditions)
	for i, item := range rows {
		if condition, _ := item.(screen.Document); condition["any"] != nil || condition["all"] != nil {
			rows[i] = screen.Document{"field": condition, "op": "holds"}
		}
	}
	return rows
}

// unwrapGroups is the inverse of wrapGroups.
func unwrapGroups(rows []any) []any {
	for i, row := range rows {
		if group, isGroup := row.(screen.Document)["field"].(screen.Document); isGroup {
			rows[i] = group
		}
	}
	return rows
}

// formatConditionField formats a field path, or a group that wrapGroups put in its place.
func formatConditionField(value any) string {
	if _, isGroup := value.(screen.Document); !isGroup {
		return form.FormatValue(value)
	}
	var group catalog.Condition
	data, _ := json.Marshal(value) // neither call can fail: value was encoded from a condition
	_ = catalog.Unmarshal(data, &group)
	return formatConditions([]catalog.Condition{group})
}
