package auditview

import (
	"context"
	"maps"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/platform/units"
	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/screen"
)

func (t *tab) openFilterForm() {
	kinds := slices.Collect(maps.Keys(singularKinds))
	for _, kind := range catalog.Kinds {
		kinds = append(kinds, string(kind))
	}
	slices.Sort(kinds)
	e := t.OpenEditor("Filter the audit log", "apply", filterToDocument(t.filter), func(*form.Form) []form.Field {
		return []form.Field{
			{Key: "name", Label: "Name", Placeholder: "any", Help: "The exact name of an object, or the ID of a record, event or incident."},
			{Key: "kind", Label: "Kind", Kind: form.Choice, Placeholder: "any", Options: form.Options(kinds...), Help: "Backspace clears it."},
			{Key: "actor", Label: "Actor", Placeholder: "any", Help: "The name of an API key."},
			{Key: "action", Label: "Action", Placeholder: "any", Help: "Such as create, update, delete, revert, resend or acknowledge."},
			{Key: "team", Label: "Team", Placeholder: "any", Hidden: t.Identity().Team != ""},
			{Key: "since", Label: "Since", Placeholder: "e.g. 2h", Parse: parsePastTime, Help: format.PastTimeHelp},
			{Key: "until", Label: "Until", Placeholder: "now", Parse: parsePastTime, Help: format.PastTimeHelp},
		}
	})
	e.Disposable, e.SubmitOnEnter = true, true
	e.Submit = func() tea.Cmd {
		return e.SubmitWith(func(_ context.Context, doc screen.Document) (audit.Filter, error) { return documentToFilter(doc), nil }, t.applyFilter)
	}
}

// parsePastTime converts a duration before now, or a timestamp, to the text of a local time.
func parsePastTime(text string) (any, error) {
	if duration, err := units.ParseDuration(text); err == nil {
		return format.DateTime(time.Now().Add(-duration)), nil
	}
	if at, ok := units.ParseTime(text, time.Local); ok {
		return format.DateTime(at), nil
	}
	return nil, format.ErrInvalidTime
}

func filterToDocument(filter audit.Filter) screen.Document {
	return screen.Document{
		"name": filter.Name, "kind": filter.Kind, "actor": filter.Actor, "action": filter.Action, "team": filter.Team,
		"since": format.DateTime(filter.Since), "until": format.DateTime(filter.Until),
	}
}

func documentToFilter(doc screen.Document) audit.Filter {
	getText := func(key string) string { return form.FormatValue(doc[key]) }
	filter := audit.Filter{Name: getText("name"), Kind: getText("kind"), Actor: getText("actor"), Action: getText("action"), Team: getText("team")}
	filter.Since, _ = units.ParseTime(getText("since"), time.Local) // empty text yields the zero time
	filter.Until, _ = units.ParseTime(getText("until"), time.Local)
	return filter
}

func formatFilter(filter audit.Filter) (text string) {
	doc := filterToDocument(filter)
	for _, name := range slices.Sorted(maps.Keys(doc)) {
		text += format.WithPrefix("  "+name+"=", form.FormatValue(doc[name]))
	}
	return text
}
