// Package cache holds the console's copies of server state: the catalog, the stats and the newest log records.
// They are read and written only on Bubble Tea's goroutine.
package cache

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/screen"
)

// cooldownFactor limits reloads of a large, frequently changing catalog:
// the cooldown after a load is this multiple of the load's duration.
const cooldownFactor = 10

// Catalog is the console's copy of the catalog.
type Catalog struct {
	session      screen.Session
	Collections  map[catalog.Kind]*Collection
	ChannelTypes []api.ChannelType
	Presets      []api.Preset
	sharedNames  map[catalog.Kind][]string // of the objects without a team, which a key with a team can only refer to
}

// Collection holds the objects of one kind.
type Collection struct {
	Entries []Entry
	Version int // incremented on every change to Entries
	Err     error

	Loaded, loading, fresh bool
	cooldownUntil          time.Time

	referrers        map[reference][]string // names of this collection's objects, by the object that they reference
	referrersVersion int
}

// Entry is an object with derived data that is too slow to compute on every key press.
type Entry struct {
	catalog.Object
	SearchText string // all field values, in lower case
	refs       []reference
}

type reference struct {
	kind catalog.Kind
	name string
}

// NewCatalog returns an empty cache that loads through session.
func NewCatalog(session screen.Session) *Catalog {
	collections := map[catalog.Kind]*Collection{}
	for _, kind := range catalog.Kinds {
		collections[kind] = &Collection{}
	}
	return &Catalog{session: session, Collections: collections}
}

func newEntry(obj catalog.Object) Entry {
	var searchText strings.Builder
	writeValues(&searchText, catalog.EditableFields(obj))
	entry := Entry{Object: obj, SearchText: strings.ToLower(searchText.String())}
	for _, ref := range catalog.ListReferences(obj) {
		if key := (reference{ref.Kind, *ref.Name}); !slices.Contains(entry.refs, key) {
			entry.refs = append(entry.refs, key)
		}
	}
	return entry
}

func writeValues(out *strings.Builder, value any) {
	switch value := value.(type) {
	case map[string]any:
		for _, inner := range value {
			writeValues(out, inner)
		}
	case []any:
		for _, inner := range value {
			writeValues(out, inner)
		}
	default:
		fmt.Fprintln(out, value)
	}
}

// Invalidate marks all collections as stale, so that Refresh reloads them.
func (c *Catalog) Invalidate() {
	for _, collection := range c.Collections {
		collection.fresh = false
	}
}

// Refresh reloads the stale collections whose cooldown has expired.
func (c *Catalog) Refresh() tea.Cmd {
	var cmds []tea.Cmd
	for kind, collection := range c.Collections {
		if !collection.fresh && !collection.loading && time.Now().After(collection.cooldownUntil) {
			cmds = append(cmds, c.loadCollection(kind, collection))
		}
	}
	return tea.Batch(cmds...)
}

// loadCollection loads the objects of kind, plus the channel types for channels, the presets for templates and the shared names for sources.
func (c *Catalog) loadCollection(kind catalog.Kind, collection *Collection) tea.Cmd {
	var channelTypes []api.ChannelType
	var presets []api.Preset
	var sharedNames map[catalog.Kind][]string
	hasTeam := c.session.Identity().Team != ""
	version, startedAt := collection.Version, time.Now()
	collection.loading, collection.fresh = true, true
	return c.session.Fetch(func(ctx context.Context) ([]Entry, error) {
		objects, err := c.session.Client.All(ctx, kind)
		switch {
		case err == nil && kind == catalog.Channels:
			channelTypes, err = c.session.Client.ChannelTypes(ctx)
		case err == nil && kind == catalog.Templates:
			presets, err = c.session.Client.Presets(ctx)
		case err == nil && kind == catalog.Sources && hasTeam:
			sharedNames, err = c.session.Client.ListSharedNames(ctx)
		}
		for _, preset := range presets {
			objects = append(objects, &preset.Template)
		}
		entries := make([]Entry, len(objects))
		for i, obj := range objects {
			entries[i] = newEntry(obj)
		}
		return entries, err
	}, func(entries []Entry, err error) tea.Cmd {
		collection.loading, collection.Err = false, err
		if err != nil || collection.Version != version { // the response may predate a concurrent Put or Remove
			collection.fresh = false
			return nil
		}
		collection.Entries, collection.Loaded = entries, true
		collection.cooldownUntil = time.Now().Add(cooldownFactor * time.Since(startedAt))
		collection.Version++
		if channelTypes != nil {
			c.ChannelTypes = channelTypes
		}
		if sharedNames != nil {
			c.sharedNames = sharedNames
		}
		if presets != nil {
			c.Presets = presets
		}
		return nil
	})
}

// Put inserts or replaces saved objects immediately, without waiting for the next load.
func (collection *Collection) Put(objects ...catalog.Object) {
	saved := indexByID(objects)
	for i, entry := range collection.Entries {
		if obj, ok := saved[entry.Head().ID]; ok {
			collection.Entries[i] = newEntry(obj)
			delete(saved, entry.Head().ID)
		}
	}
	for _, obj := range saved {
		end := len(collection.Entries)
		for end > 0 && IsBuiltIn(collection.Entries[end-1]) {
			end--
		}
		collection.Entries = slices.Insert(collection.Entries, end, newEntry(obj))
	}
	collection.Version++
}

// Remove drops deleted objects immediately, without waiting for the next load.
func (collection *Collection) Remove(objects ...catalog.Object) {
	removed := indexByID(objects)
	collection.Entries = slices.DeleteFunc(collection.Entries, func(entry Entry) bool { return removed[entry.Head().ID] != nil })
	collection.Version++
}

func indexByID(objects []catalog.Object) map[int64]catalog.Object {
	index := make(map[int64]catalog.Object, len(objects))
	for _, obj := range objects {
		index[obj.Head().ID] = obj
	}
	return index
}

// IsBuiltIn reports whether obj is a preset's template. These come last in their collection.
func IsBuiltIn(obj catalog.Object) bool { return obj.Head().ID == 0 }

// Find returns the object of that name, or nil.
func (c *Catalog) Find[T catalog.Object](name string) (found T) {
	for _, entry := range c.Collections[found.Kind()].Entries {
		if entry.Head().Name == name {
			return entry.Object.(T)
		}
	}
	return found
}

// UserDefinedNames returns the names of the objects of kind that are not built in.
func (c *Catalog) UserDefinedNames(kind catalog.Kind) (names []string) {
	for _, entry := range c.Collections[kind].Entries {
		if !IsBuiltIn(entry) {
			names = append(names, entry.Head().Name)
		}
	}
	return names
}

// Options returns the objects of kind as form options.
func (c *Catalog) Options(kind catalog.Kind) []form.Option {
	options := make([]form.Option, len(c.Collections[kind].Entries))
	for i, entry := range c.Collections[kind].Entries {
		options[i].Value = entry.Head().Name
		switch obj := entry.Object.(type) {
		case *catalog.Channel:
			options[i].Note = obj.Type
		case *catalog.Source:
			options[i].Note = obj.Preset
		}
	}
	for _, name := range c.sharedNames[kind] {
		options = append(options, form.Option{Value: name, Note: "shared"})
	}
	return options
}

// RulesUsing returns the names of the rules that reference obj.
func (c *Catalog) RulesUsing(obj catalog.Object) []string {
	rules := c.Collections[catalog.Rules]
	if rules.referrersVersion != rules.Version {
		rules.referrers, rules.referrersVersion = map[reference][]string{}, rules.Version
		for _, rule := range rules.Entries {
			for _, ref := range rule.refs {
				rules.referrers[ref] = append(rules.referrers[ref], rule.Head().Name)
			}
		}
	}
	return rules.referrers[reference{obj.Kind(), obj.Head().Name}]
}

// ChannelType returns the channel type with the given name, or the zero value.
func (c *Catalog) ChannelType(name string) api.ChannelType {
	if index := slices.IndexFunc(c.ChannelTypes, func(t api.ChannelType) bool { return t.Type == name }); index >= 0 {
		return c.ChannelTypes[index]
	}
	return api.ChannelType{}
}

// SourceOptions returns the stored sources and the built-in source as form options.
func (c *Catalog) SourceOptions() []form.Option {
	return append(c.Options(catalog.Sources), form.Option{Value: message.BuiltinSource, Note: "built in: failed deliveries and low storage"})
}
