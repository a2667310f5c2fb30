package catalog

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tidings/tidings/internal/platform/fielderror"
)

// Document is a complete catalog, as applied and exported. Its JSON form has one list per kind.
type Document map[Kind][]Object

// DecodeDocument parses a catalog with the rules of [Decode], and assigns default names to unnamed rules and silences.
// The input is usually converted from YAML, so scalars are coerced between string, number and boolean.
// A [*fielderror.Error] has a path such as rules[3].caps[0].limit.
func DecodeDocument(data []byte) (Document, error) {
	lists, err := ParseLists(data)
	if err != nil {
		return nil, err
	}
	document := Document{}
	for _, key := range slices.Sorted(maps.Keys(lists)) {
		kind := Kind(key)
		if kind == Contacts {
			continue // see package contact
		}
		if !slices.Contains(Kinds, kind) {
			return nil, fielderror.Wrap(key, fmt.Errorf("unknown list; the lists are %v", append(slices.Clip(Kinds), Contacts)))
		}
		items := lists[key]
		if !items.IsList() && !items.IsNull() {
			var value any
			_ = Unmarshal(items.RawMessage, &value) // ParseLists has checked the syntax
			return nil, fielderror.Wrap(key, newTypeError(typeList, value))
		}
		if document[kind], err = decodeList(kind, items); err != nil {
			return nil, err
		}
	}
	return document, nil
}

// ObjectPath returns the field path of an object in a document, such as rules[3].
func ObjectPath(kind Kind, index int) string { return fmt.Sprintf("%s[%d]", kind, index) }

func decodeList(kind Kind, items RawList) ([]Object, error) {
	objects := []Object{}
	usedNames := map[string]bool{}
	for i, item := range items.DecodeItems() {
		fields, ok := item.(map[string]any)
		if !ok {
			return nil, fielderror.Wrap(ObjectPath(kind, i), fmt.Errorf("must be an object with the fields of a %s", kind.Singular()))
		}
		obj, err := decoder{coerceScalars: true}.decodeObject(kind, fields)
		if err == nil {
			err = requireNames(obj, fields)
		}
		if err != nil {
			return nil, fielderror.Wrap(ObjectPath(kind, i), err)
		}
		name := obj.Head().Name
		if name != "" && usedNames[name] {
			return nil, fielderror.Wrap(ObjectPath(kind, i)+".name", fmt.Errorf("an earlier %s is also named %q", kind.Singular(), name))
		}
		objects, usedNames[name] = append(objects, obj), true
	}
	for _, obj := range objects {
		AssignDefaultName(obj, func(name string) bool { return usedNames[name] })
		usedNames[obj.Head().Name] = true
	}
	return objects, nil
}

// requireNames rejects references by ID, which mean different objects on each server.
// It drops the channel IDs that a rule copied from a response has beside the names.
func requireNames(obj Object, fields map[string]any) error {
	rule, ok := obj.(*Rule)
	if !ok {
		return nil
	}
	for _, idField := range slices.Sorted(maps.Keys(nameFieldsByIDField)) {
		if fields[idField] != nil {
			return fielderror.Wrap(idField, fmt.Errorf("a catalog file refers to objects by name: use %s", nameFieldsByIDField[idField]))
		}
	}
	for i := range rule.Channels {
		rule.Channels[i].ID, rule.Channels[i].ChannelID = 0, 0
	}
	return nil
}
