package catalog

import (
	"slices"
	"testing"
)

func TestListScheduleNamesOmitsComputedNames(t *testing.T) {
	for to, expected := range map[string][]string{
		"schedule:a, contact:b； schedule: c d":                {"a", "c d"},
		"{{if .x}}schedule:a{{else}}schedule:b{{end}}":        {"a", "b"},
		`{{printf "%s,%s" .a .b}},schedule:a`:                 {"a"},
		"schedule:{{.team}}":                                  nil,
		"schedule:db-{{if .x}}primary{{else}}backup{{end}}":   nil,
		"schedule:{{if .x}}primary{{else}}secondary{{end}},x": nil,
	} {
		if got := listScheduleNames(to); !slices.Equal(got, expected) {
			t.Errorf("the schedules of %q are %q, expected %q", to, got, expected)
		}
	}
}
