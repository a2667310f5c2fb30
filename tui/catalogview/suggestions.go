package catalogview

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/screen"
)

const (
	recentRecordLimit  = 50 // log records scanned for recent events
	maxSuggestedFields = 300
	maxFieldDepth      = 12
)

// fetchRecentEvents returns one record for each recent, successfully parsed event that matches filter.
func (d Dependencies) fetchRecentEvents(ctx context.Context, filter api.Filter) (events []api.LogRecord, err error) {
	page, err := d.Client.Logs(ctx, filter, 1, recentRecordLimit)
	for _, record := range page.Data {
		seen := slices.ContainsFunc(events, func(other api.LogRecord) bool { return other.EventID == record.EventID })
		if !seen && record.Status != message.Invalid && record.Status != message.Rejected {
			events = append(events, record)
		}
	}
	return events, err
}

// eventField is a scalar field of an event.
type eventField struct {
	keys  []string // path from the root
	value string
}

// flattenFields lists the scalar fields of an event. It visits only the first element of an array.
func flattenFields(fields jsontext.Value) (found []eventField) {
	var walk func(keys []string, value gjson.Result)
	walk = func(keys []string, value gjson.Result) {
		keys = slices.Clip(keys)
		switch {
		case len(found) == maxSuggestedFields || len(keys) > maxFieldDepth:
		case value.IsArray():
			walk(append(keys, "0"), value.Get("0"))
		case value.IsObject():
			for key, inner := range value.ForEach {
				walk(append(keys, key.Str), inner)
			}
		case value.Type == gjson.Null || keys == nil:
		case value.Type == gjson.String:
			found = append(found, eventField{keys, value.Str})
		default:
			found = append(found, eventField{keys, value.Raw})
		}
	}
	walk(nil, gjson.ParseBytes(fields))
	return found
}

// formatPath returns the path of the field in a condition.
func (f eventField) formatPath() string { return strings.Join(f.keys, ".") }

var identifierPattern = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)

// templateExpression returns the template action that prints the field.
func (f eventField) templateExpression() string {
	var value string
	for _, key := range f.keys {
		switch {
		case identifierPattern.MatchString(key):
			value += "." + key
		case key == "0":
			value = fmt.Sprintf("(index %s 0)", cmp.Or(value, ".Data"))
		default:
			value = fmt.Sprintf("(index %s %q)", cmp.Or(value, ".Data"), key)
		}
	}
	return "{{" + value + "}}"
}

// suggestions holds the event names and fields of a source's recent events, as form options.
type suggestions struct {
	Dependencies
	eventID string // the event from which the form was opened, if any
	source  string // the source that events and fields belong to
	events  []form.Option
	fields  []form.Option

	prefillsIdentity bool // the conditions start with the fields that identify the alert of eventID
}

// attachTo loads the suggestions, and reloads them when the editor's source_name changes.
func (s *suggestions) attachTo(e *screen.Editor) tea.Cmd {
	onChange := e.OnChange
	e.OnChange = func() tea.Cmd {
		if e.Text("source_name") == s.source {
			return onChange()
		}
		s.eventID = ""
		return tea.Batch(onChange(), s.load(e))
	}
	return tea.Batch(onChange(), s.load(e))
}

func (s *suggestions) load(e *screen.Editor) tea.Cmd {
	source, eventID := e.Text("source_name"), s.eventID
	s.source = source
	var event api.Event
	return s.Fetch(func(ctx context.Context) (found suggestions, err error) {
		recent, err := s.fetchRecentEvents(ctx, api.Filter{Source: source})
		for _, record := range recent {
			if name := (form.Option{Value: record.Event}); !slices.Contains(found.events, name) {
				found.events = append(found.events, name)
			}
			eventID = cmp.Or(eventID, record.EventID)
		}
		if eventID == "" {
			return found, err
		}
		event, err = s.Client.Event(ctx, eventID)
		for _, field := range flattenFields(event.Fields) {
			found.fields = append(found.fields, form.Option{Value: field.formatPath(), Note: field.value})
		}
		return found, err
	}, func(found suggestions, _ error) tea.Cmd { // the form works without suggestions
		if source != s.source {
			return nil
		}
		s.events, s.fields = found.events, found.fields
		e.UpdateLayout()
		if s.eventID == "" || e.Dirty() || e.Active() != e {
			return nil
		}
		if conditions := s.buildIdentityConditions(event); s.prefillsIdentity && conditions != nil {
			e.SetDefaultRows("conditions", conditions)
			return e.RefreshPreview()
		}
		if e.Focused("conditions") {
			e.ShowOptions()
		}
		return nil
	})
}

// buildIdentityConditions returns the conditions that match the alert of event, as items of a document.
func (s *suggestions) buildIdentityConditions(event api.Event) (conditions []any) {
	var rules []*catalog.Rule
	for _, record := range event.Records {
		if rule := s.Catalog.Find[*catalog.Rule](record.Rule); rule != nil {
			rules = append(rules, rule)
		}
	}
	for _, field := range findIdentityFields(flattenFields(event.Fields), rules) {
		conditions = append(conditions, screen.Document{"field": field.formatPath(), "op": "eq", "value": field.value})
	}
	return conditions
}

var operators = []form.Option{
	{Value: "eq", Note: "is equal to"}, {Value: "ne", Note: "is not equal to"},
	{Value: "gt", Note: "is greater than"}, {Value: "gte", Note: "is at least"},
	{Value: "lt", Note: "is less than"}, {Value: "lte", Note: "is at most"},
	{Value: "contains", Note: "has this text, or this element"}, {Value: "matches", Note: "matches a regular expression"},
	{Value: "not_matches", Note: "does not match a regular expression"},
	{Value: "in", Note: "is one of: a, b, c"}, {Value: "not_in", Note: "is none of: a, b, c"},
	{Value: "exists", Note: "is present; takes no value"}, {Value: "not_exists", Note: "is absent; takes no value"},
}

// conditionsField returns the form field for a list of conditions, with the event's fields as suggestions.
func (s *suggestions) conditionsField(key, label, help string) form.Field {
	return form.Field{Key: key, Label: label, Kind: form.Rows, Help: help, ToRows: wrapGroups, FromRows: unwrapGroups, Columns: []form.Field{
		{Key: "field", Label: "Field", Placeholder: "+ add a field", Weight: 7, Options: s.fields, AutofillKey: "value", Format: formatConditionField},
		{Key: "op", Label: "Test", Kind: form.Choice, Weight: 4, Options: operators, Default: "eq", Required: true},
		{Key: "value", Label: "Value", Weight: 6, Format: formatConditionValue, Help: "Numbers compare as numbers. For in and not_in, put commas between the values."},
		{Key: "value_field", Label: "Or field", Weight: 3, Options: s.fields, Help: "Compare with another field instead of a value, as in: stock lt threshold."},
	}}
}

func formatConditions(conditions []catalog.Condition) string {
	parts := make([]string, len(conditions))
	for i, c := range conditions {
		parts[i] = c.FormatGroup(func(test catalog.Condition) string {
			return strings.TrimSpace(test.Field + " " + test.Op + " " + formatConditionValue(test.Value) + test.ValueField)
		})
	}
	return strings.Join(parts, " and ")
}

// formatConditionValue formats a condition's value. Unlike form.FormatValue, it prints booleans as true and false.
func formatConditionValue(value any) string {
	if boolean, ok := value.(bool); ok {
		return strconv.FormatBool(boolean)
	}
	return form.FormatValue(value)
}
