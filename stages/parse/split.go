package parse

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

// Every part repeats the rest of the body, so a small body can expand greatly.
const (
	maxParts      = 10_000
	maxPartsBytes = 32 << 20
)

// splitEvent returns one event for each element of the list at source.Split, or nil if there is no such list.
// explicitName is the event name that the sender set outside the body, if any.
func splitEvent(source *snapshot.Source, set *fields.Set, explicitName string) ([]*message.Event, error) {
	path := source.Split
	if path == snapshot.SplitLines || source.SenderPreset != nil && source.SenderPreset.CloudEvents {
		if _, isBatch := set.Data().(*fields.List); isBatch {
			path = "Data"
		}
	}
	if path == "" || splitsText(source) || isPart(set.Event()) || set.Event().IsTrackedAlert {
		return nil, nil
	}
	list, isList := set.Lookup(path).(*fields.List)
	if !isList {
		return nil, nil
	}
	elements := list.Items()
	if len(elements) > maxParts {
		return nil, fmt.Errorf("%s has %d elements; a body splits into at most %d", path, len(elements), maxParts)
	}

	if list != fields.Lookup(set.Data(), path) {
		path = strings.TrimPrefix(path, "Data.") // "Data" denotes the root, not a key in it
	}
	parts := make([]*message.Event, len(elements))
	var json []byte
	total := 0
	for i, element := range elements {
		partName := set.Event().Name
		value := buildPart(set.Data(), path, list, element)
		if name, data := parseEnvelope(element); data != nil && acceptsEnvelopes(source) {
			partName = cmp.Or(explicitName, strings.Clone(name)) // a substring would retain the whole body
			value = fields.NewObject(mergeMembers(value.(*fields.Object).Members(), data))
		}
		json = fields.AppendJSON(json[:0], value)
		if total += len(json); total > maxPartsBytes {
			return nil, fmt.Errorf("splitting %s would make more than %d MiB of events", path, maxPartsBytes>>20)
		}
		parts[i] = newPart(set.Event(), i, len(elements), slices.Clone(json), "application/json")
		parts[i].Name, parts[i].FieldsAt = partName, message.Span{End: len(json)}
	}
	return parts, nil
}

// newPart returns the part with the given index among partCount, without fields.
func newPart(parent *message.Event, index, partCount int, payload []byte, contentType string) *message.Event {
	part := new(*parent)
	part.ID, part.Parts = message.PartID(parent.ID, index), partCount
	part.Payload, part.ContentType, part.Charset, part.FieldsAt, part.Extracted = payload, contentType, "", message.Span{}, nil
	if part.IdempotencyKey != "" {
		part.IdempotencyKey += "#" + strconv.Itoa(index)
	}
	return part
}

// isPart reports whether event is or replays one part of a split body. Its payload is already unwrapped and split.
func isPart(event *message.Event) bool {
	return event.Parts > 0 || event.ReplayOf != message.RootID(event.ReplayOf)
}

// parseEnvelope returns the members of an element of the form {"event":"…","data":{…}}. data is nil for any other element.
func parseEnvelope(element any) (name string, data *fields.Object) {
	name, isNamed := fields.LookupChild(element, "event").(string)
	if isNamed {
		data, _ = fields.LookupChild(element, "data").(*fields.Object)
	}
	return name, data
}

// buildPart returns root with list reduced to element, and with element's fields merged into the top level.
func buildPart(root any, path string, list *fields.List, element any) any {
	rest := replaceList(root, path, list, fields.NewList([]any{element}))
	if object, ok := rest.(*fields.Object); ok {
		return fields.NewObject(mergeMembers(object.Members(), element))
	}
	if _, ok := element.(*fields.Object); ok { // the body is a list, and has no fields of its own
		return element
	}
	return rest
}

// replaceList returns a copy of value with replacement instead of list. It copies only the containers along path.
func replaceList(value any, path string, list, replacement *fields.List) any {
	replaceInChild := func(key string, child any) any {
		if rest, found := strings.CutPrefix(path, key); found && (rest == "" || rest[0] == '.') {
			return replaceList(child, strings.TrimPrefix(rest, "."), list, replacement)
		}
		return child
	}
	switch value := value.(type) {
	case *fields.Object:
		members := slices.Clone(value.Members())
		for i, member := range members {
			members[i].Value = replaceInChild(member.Key, member.Value)
		}
		return fields.NewObject(members)
	case *fields.List:
		if value == list {
			return replacement
		}
		items := slices.Clone(value.Items())
		for i, item := range items {
			items[i] = replaceInChild(strconv.Itoa(i), item)
		}
		return fields.NewList(items)
	default:
		return value
	}
}

// mergeMembers returns base with the members of overrides, if that is an object, replacing those with the same key.
func mergeMembers(base []fields.Member, overrides any) []fields.Member {
	object, ok := overrides.(*fields.Object)
	if !ok {
		return base
	}
	overridden := make(map[string]bool, len(object.Members()))
	for _, member := range object.Members() {
		overridden[member.Key] = true
	}
	base = slices.DeleteFunc(slices.Clone(base), func(m fields.Member) bool { return overridden[m.Key] })
	return append(base, object.Members()...)
}
