package file

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/platform/yamlfile"
)

// Merge returns one catalog with the objects and tests of files, in order. A name that two files define is an error.
// Errors of the result name the file and line that they come from, and their field paths index the merged lists.
func Merge(files []*File) (*File, error) {
	if len(files) == 1 {
		return files[0], nil
	}
	merged := &File{root: &yamlfile.Node{Kind: yamlfile.Map, Line: 1}, itemFiles: map[*yamlfile.Node]string{}}
	lists := map[string]*yamlfile.Node{}
	var names []string
	for _, f := range files {
		names = append(names, f.name)
		for _, field := range f.root.Fields {
			if lists[field.Key] == nil {
				lists[field.Key] = &yamlfile.Node{Kind: yamlfile.List}
				merged.root.Fields = append(merged.root.Fields, yamlfile.Field{Key: field.Key, Line: field.Line, Value: lists[field.Key]})
			}
			for _, item := range field.Value.Items {
				lists[field.Key].Items = append(lists[field.Key].Items, item)
				merged.itemFiles[item] = f.name
			}
		}
	}
	merged.name = strings.Join(slices.Compact(names), ", ")
	for _, kind := range append(slices.Clip(catalog.Kinds), catalog.Contacts) {
		if err := merged.checkUniqueNames(kind, lists[string(kind)]); err != nil {
			return nil, err
		}
	}
	// Decode again, so that generated names are unique across the files.
	if err := merged.decode(); err != nil {
		return nil, merged.LocateError(err)
	}
	return merged, nil
}

// checkUniqueNames returns an error with both locations if two items of list, which may be nil, have the same name.
func (f *File) checkUniqueNames(kind catalog.Kind, list *yamlfile.Node) error {
	if list == nil {
		return nil
	}
	locations := map[string]string{}
	for _, item := range list.Items {
		for _, field := range item.Unpack().Fields {
			name := field.Value.Text
			if field.Key != "name" || field.Value.Kind != yamlfile.Scalar || name == "" {
				continue
			}
			location := fmt.Sprintf("%s: line %d", f.itemFiles[item], field.Line)
			if locations[name] != "" {
				return fmt.Errorf("%s: %s %q is already defined at %s", location, kind.Singular(), name, locations[name])
			}
			locations[name] = location
		}
	}
	return nil
}
