package fields

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Parse returns the value of valid JSON, or nil for an empty string.
func Parse(json string) any { return parseValue(strings.TrimSpace(json)) }

func parseValue(json string) any {
	if json == "" {
		return nil
	}
	switch json[0] {
	case 'n':
		return nil
	case 't', 'f':
		return json[0] == 't'
	case '"':
		return unquote(json)
	case '{':
		return &Object{unparsed: json, size: len(json)}
	case '[':
		return &List{unparsed: json, size: len(json)}
	default:
		return Number(json)
	}
}

func unquote(json string) string {
	if len(json) < 2 || strings.Contains(json, `\`) {
		return gjson.Parse(json).Str
	}
	return json[1 : len(json)-1]
}

// Member is a key of an object with its value.
type Member struct {
	Key   string
	Value any
}

// Object is a JSON object. For duplicate keys the last value wins, as in most JSON parsers.
type Object struct {
	unparsed  string
	size      int
	members   []Member
	scanCount int
	index     map[string]any
	sorted    []Member
}

// maxScans is the number of linear searches after which Get builds an index.
const maxScans = 32

// NewObject returns an object that takes ownership of members.
func NewObject(members []Member) *Object {
	object := &Object{members: members, size: containerSize}
	for _, member := range members {
		object.size += len(member.Key) + EstimateSize(member.Value)
	}
	return object
}

// Members returns the members in source order. The caller must not modify them.
func (o *Object) Members() []Member {
	if o.unparsed != "" {
		o.members = make([]Member, 0, 8)
		for key, span := range ScanMembers(o.unparsed) {
			o.members = append(o.members, Member{key, parseValue(o.unparsed[span.Start:span.End])})
		}
		o.unparsed = ""
	}
	return o.members
}

// Get returns the value of a key, or nil.
func (o *Object) Get(key string) any {
	members := o.Members()
	if o.scanCount++; o.scanCount <= maxScans || len(members) <= maxScans {
		for _, member := range slices.Backward(members) {
			if member.Key == key {
				return member.Value
			}
		}
		return nil
	}
	if o.index == nil {
		o.index = make(map[string]any, len(members))
		for _, member := range members {
			o.index[member.Key] = member.Value
		}
	}
	return o.index[key]
}

// SortedMembers returns the members sorted by key, without duplicates. The caller must not modify them.
func (o *Object) SortedMembers() []Member {
	if o.sorted == nil {
		sorted := slices.Clone(o.Members())
		slices.Reverse(sorted) // so that compacting keeps the last of each key
		slices.SortStableFunc(sorted, func(a, b Member) int { return strings.Compare(a.Key, b.Key) })
		o.sorted = slices.CompactFunc(sorted, func(a, b Member) bool { return a.Key == b.Key })
	}
	return o.sorted
}

// List is a JSON array.
type List struct {
	unparsed string
	size     int
	items    []any
}

// NewList returns a list that takes ownership of items.
func NewList(items []any) *List {
	list := &List{items: items, size: containerSize}
	for _, item := range items {
		list.size += EstimateSize(item) + 1
	}
	return list
}

// Items returns the elements. The caller must not change them.
func (l *List) Items() []any {
	if l.unparsed != "" {
		for span := range scanChildren(l.unparsed) {
			l.items = append(l.items, parseValue(l.unparsed[span.Start:span.End]))
		}
		l.unparsed = ""
	}
	return l.items
}

// containerSize is the size of an empty constructed object or list, so that a size limit also limits nesting.
const containerSize = 64

// EstimateSize estimates the length of value as text, without parsing it.
func EstimateSize(value any) int {
	switch value := value.(type) {
	case string:
		return len(value)
	case Number:
		return len(value)
	case *Object:
		return value.size
	case *List:
		return value.size
	default:
		return len("false")
	}
}
