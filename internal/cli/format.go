package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize"

	"github.com/tidings/tidings/internal/platform/text"
	"github.com/tidings/tidings/internal/platform/units"
)

// addPrefix returns prefix + text, or "" if text is empty.
func addPrefix(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func dashIfEmpty(text string) string { return cmp.Or(text, "-") }

// formatCount returns text such as "1 record" or "1,200 records".
func formatCount(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

func formatTime(t time.Time) string { return t.Local().Format(time.DateTime) }

// formatAge returns a duration in its largest unit, such as 3h.
func formatAge(age time.Duration) string {
	for _, unit := range []time.Duration{units.Day, time.Hour, time.Minute} {
		if age >= unit {
			return units.Duration(age.Truncate(unit)).String()
		}
	}
	return fmt.Sprintf("%ds", max(age, 0)/time.Second)
}

func truncateCell(value string, width int) string {
	return ansi.Truncate(text.ReplaceControls(value), width, "…")
}

func formatValue(value any) string {
	switch value := value.(type) {
	case nil:
		return "(none)"
	case string:
		return value
	}
	data, _ := compactJSON(value) // value was decoded from JSON
	return string(data)
}
