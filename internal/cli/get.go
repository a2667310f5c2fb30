package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/contact"
)

// objectKinds are the kinds that get and delete accept.
var objectKinds = append(slices.Clone(catalog.Kinds), catalog.Contacts)

// objectColumns has, for each kind, the JSON fields that its table shows after the name.
var objectColumns = map[catalog.Kind][]string{
	catalog.Sources:    {"preset", "parse_mode", "status"},
	catalog.Templates:  {"format", "title"},
	catalog.Channels:   {"type", "status", "fallback"},
	catalog.Schedules:  {"timezone"},
	catalog.Heartbeats: {"source_name", "period", "cron", "enabled"},
	catalog.Rules:      {"enabled", "source_name", "event", "channels.#.name"},
	catalog.Silences:   {"until", "comment"},
	catalog.Contacts:   {"display_name", "tags", "timezone", "locale"},
}

// findKind returns the kind that word names in the singular or plural, with "-" or "_" between words.
func findKind(word string) (catalog.Kind, bool) {
	word = strings.NewReplacer("-", " ", "_", " ").Replace(word)
	for _, kind := range objectKinds {
		if word == kind.Singular() || word == kind.Plural() {
			return kind, true
		}
	}
	return "", false
}

func listKindNames() (names []string) {
	for _, kind := range objectKinds {
		names = append(names, strings.TrimPrefix(kind.Path(), "/"))
	}
	return names
}

func newUnknownKindError(word string) error {
	return fmt.Errorf("%q is not one of the kinds %s", word, strings.Join(listKindNames(), ", "))
}

func newGetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get KIND [NAME]",
		Short: "List the objects of a kind, or print one",
		Long: "List the objects of a kind. With a name, print that object as a catalog file, with its credentials masked.\nThe kinds are " +
			strings.Join(listKindNames(), ", ") + ".",
		Example: `  tidings get rules
  tidings get channel ops > ops.yaml    edit it, then: tidings apply -f ops.yaml`,
		Args:      cobra.RangeArgs(1, 2),
		ValidArgs: listKindNames(),
	}
	return newClientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		kind, found := findKind(args[0])
		switch {
		case !found:
			return newUnknownKindError(args[0])
		case len(args) == 2:
			return s.showObject(ctx, kind, args[1])
		}
		objects, err := runWithProgress("Listing", func() ([]any, error) { return s.listObjects(ctx, kind) })
		if err != nil {
			return err
		}
		return s.out.printResult(append([]any{}, objects...), func() { s.out.printObjects(kind, objects) })
	})
}

// listObjects returns every [catalog.Object] of kind, or every [*contact.Contact].
func (s *session) listObjects(ctx context.Context, kind catalog.Kind) (objects []any, err error) {
	if kind != catalog.Contacts {
		all, err := s.All(ctx, kind)
		for _, obj := range all {
			objects = append(objects, obj)
		}
		return objects, err
	}
	for pageNumber := 1; ; pageNumber++ {
		page, err := s.ListContacts(ctx, contact.Filter{}, pageNumber, api.MaxPageSize)
		for _, person := range page.Data {
			objects = append(objects, person)
		}
		if err != nil || len(page.Data) < api.MaxPageSize {
			return objects, err
		}
	}
}

// findObject returns the [catalog.Object] or [*contact.Contact] with exactly this name.
func (s *session) findObject(ctx context.Context, kind catalog.Kind, name string) (any, error) {
	if name == "" { // the API would list every object
		return nil, fmt.Errorf("the name of the %s is empty", kind.Singular())
	}
	if kind == catalog.Contacts {
		return s.GetContact(ctx, name)
	}
	page, err := s.List(ctx, kind, name, 0, 0)
	if err != nil {
		return nil, err
	}
	if len(page.Data) == 0 {
		return nil, fmt.Errorf("there is no %s named %q; \"tidings get %s\" lists them", kind.Singular(), name, kind.Path()[1:])
	}
	return page.Data[0], nil
}

func (s *session) showObject(ctx context.Context, kind catalog.Kind, name string) error {
	obj, err := s.findObject(ctx, kind, name)
	if err != nil {
		return err
	}
	if s.out.json {
		return s.out.printResult(obj, nil)
	}
	return s.out.printCatalog(map[catalog.Kind][]any{kind: {removeServerFields(obj)}})
}

// removeServerFields returns obj without the fields that a catalog file does not have, such as IDs. It may modify obj.
func removeServerFields(obj any) any {
	switch obj := obj.(type) {
	case *contact.Contact:
		return obj.Clone()
	case *catalog.Silence:
		obj.CreatedBy, obj.UpdatedBy = "", ""
	case *catalog.Rule:
		for i := range obj.Channels {
			obj.Channels[i].ID = 0
		}
	}
	head := obj.(catalog.Object).Head()
	*head = catalog.Header{Name: head.Name, Team: head.Team}
	return obj
}

// printObjects prints a table, without the columns that are empty for every object.
func (o *output) printObjects(kind catalog.Kind, objects []any) {
	if len(objects) == 0 {
		printNotice("No %s.", kind.Plural())
		return
	}
	documents := make([]json.RawMessage, len(objects))
	for i, obj := range objects {
		documents[i], _ = compactJSON(obj) // obj was decoded from JSON
	}
	table := make([][]string, 1+len(objects))
	for _, path := range slices.Concat([]string{"name", "team"}, objectColumns[kind]) {
		field, _, _ := strings.Cut(path, ".")
		column := []string{strings.ToUpper(strings.ReplaceAll(field, "source_name", "source"))}
		for _, document := range documents {
			column = append(column, formatObjectCell(path, gjson.GetBytes(document, path)))
		}
		if slices.ContainsFunc(column[1:], func(cell string) bool { return cell != "" }) {
			for i, cell := range column {
				table[i] = append(table[i], dashIfEmpty(cell))
			}
		}
	}
	o.printTable(table)
}

func formatObjectCell(path string, value gjson.Result) string {
	switch {
	case path == "name":
		return value.Str
	case path == "status" && value.Int() == int64(catalog.Enabled):
		return "enabled"
	case path == "status":
		return "disabled"
	case path == "until" && value.Exists():
		return formatTime(value.Time())
	}
	var items []string
	for _, item := range value.Array() {
		items = append(items, item.String())
	}
	return truncateCell(strings.Join(items, ", "), 40)
}
