package template

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/expr/fields"
)

var collectionHelpers = map[string]any{
	"len":      (*renderer).measureLength,
	"index":    (*renderer).lookupKeys,
	"get":      func(r *renderer, parent taggedValue, key string) any { return r.lookupKeys(parent, key) },
	"field":    (*renderer).lookupPath,
	"contains": (*renderer).containsValue,
	"has":      func(r *renderer, item any, items []any) bool { return r.containsValue(item, fields.NewList(items)) },
	"hasKey":   func(parent any, key string) bool { return fields.LookupChild(parent, key) != nil },

	"list":    func(items ...any) []any { return items },
	"append":  func(items []any, item any) []any { return append(slices.Clip(items), item) },
	"concat":  func(lists ...[]any) []any { return slices.Concat(lists...) },
	"until":   (*renderer).buildSequence,
	"first":   func(list any) any { return fields.LookupChild(list, "0") },
	"last":    getLastItem,
	"slice":   (*renderer).sliceValue,
	"compact": func(items []any) []any { return slices.DeleteFunc(slices.Clone(items), isBlank) },
	"reverse": reverseItems,
	"uniq":    (*renderer).removeDuplicates,
	"join":    (*renderer).joinItems,
	"where":   (*renderer).filterItems,
	"pluck":   (*renderer).pluckField,

	"sortAlpha": func(r *renderer, items []any) []any { return r.sortItems(items, func(item any) any { return item }) },
	"sortBy": func(r *renderer, path string, items []any) []any {
		return r.sortItems(items, func(item any) any { return r.lookupPath(path, item) })
	},

	"dict": (*renderer).buildObject,
	"keys": func(object []fields.Member) []any {
		return mapSlice(object, func(m fields.Member) any { return m.Key })
	},
	"values": func(object []fields.Member) []any {
		return mapSlice(object, func(m fields.Member) any { return m.Value })
	},
	"pick": func(r *renderer, object []fields.Member, keys ...[]any) []fields.Member {
		return r.filterMembers(object, keys, true)
	},
	"omit": func(r *renderer, object []fields.Member, keys ...[]any) []fields.Member {
		return r.filterMembers(object, keys, false)
	},
	"pairs": (*renderer).formatPairs,
}

func mapSlice[From, To any](items []From, transform func(From) To) []To {
	results := make([]To, len(items))
	for i, item := range items {
		results[i] = transform(item)
	}
	return results
}

func (r *renderer) measureLength(value any) int {
	switch value := value.(type) {
	case *fields.List:
		return len(value.Items())
	case *fields.Object:
		return len(value.SortedMembers())
	default:
		return utf8.RuneCountInString(r.toText(value))
	}
}

func (r *renderer) lookupKeys(parent taggedValue, keys ...string) any {
	for _, key := range keys {
		parent = r.lookupChild(parent, key)
	}
	return parent
}

func (r *renderer) lookupPath(path string, parent taggedValue) any {
	r.chargeSteps((1 + strings.Count(path, ".")) * (1 + len(path)/bytesPerStep)) // each dot may end a key
	return fields.Lookup(parent, path)
}

func (r *renderer) buildSequence(count int) []any {
	count = max(count, 0)
	r.chargeSteps(count * callSteps)
	items := make([]any, count)
	for i := range items {
		items[i] = fields.NumberFromInt(int64(i))
	}
	return items
}

func (r *renderer) containsValue(part, container any) bool {
	r.chargeSteps((fields.EstimateSize(part) + fields.EstimateSize(container)) / bytesPerStep)
	if list, ok := container.(*fields.List); ok {
		r.chargeSteps(len(list.Items()))
	}
	return fields.Contains(container, part)
}

func getLastItem(items []any) any {
	if len(items) == 0 {
		return nil
	}
	return items[len(items)-1]
}

// sliceValue slices a list or a string. Out-of-range bounds are clamped.
func (r *renderer) sliceValue(value any, bounds ...int) any {
	start, end := 0, r.measureLength(value)
	if len(bounds) > 1 {
		end = min(max(bounds[1], 0), end)
	}
	if len(bounds) > 0 {
		start = min(max(bounds[0], 0), end)
	}
	if list, ok := value.(*fields.List); ok {
		return list.Items()[start:end]
	}
	return extractSubstring(start, end, r.toText(value))
}

func reverseItems(items []any) []any {
	items = slices.Clone(items)
	slices.Reverse(items)
	return items
}

func (r *renderer) removeDuplicates(items []any) []any {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(items), func(item any) bool {
		key := r.toText(item)
		isDuplicate := seen[key]
		seen[key] = true
		return isDuplicate
	})
}

func (r *renderer) joinItems(separator string, items []any) string {
	present := slices.DeleteFunc(slices.Clone(items), func(item any) bool { return item == nil })
	return r.joinStrings(separator, mapSlice(present, r.toText))
}

func (r *renderer) filterItems(path string, expected any, items []any) []any {
	return slices.DeleteFunc(slices.Clone(items), func(item any) bool { return !r.equalsAny(r.lookupPath(path, item), expected) })
}

func (r *renderer) pluckField(path string, items []any) []any {
	return mapSlice(items, func(item any) any { return r.lookupPath(path, item) })
}

// sortItems is a stable sort: numbers first, in numeric order, then other values as text.
func (r *renderer) sortItems(items []any, key func(any) any) []any {
	type entry struct {
		item     any
		text     string
		number   fields.Decimal
		isNumber bool
	}
	entries := mapSlice(items, func(item any) entry {
		e := entry{item: item, text: r.toText(key(item))}
		e.number, e.isNumber = fields.ToDecimal(e.text)
		return e
	})
	slices.SortStableFunc(entries, func(a, b entry) int {
		r.chargeSteps(1)
		switch {
		case a.isNumber && b.isNumber:
			return a.number.Compare(b.number)
		case a.isNumber:
			return -1
		case b.isNumber:
			return 1
		default:
			return strings.Compare(a.text, b.text)
		}
	})
	return mapSlice(entries, func(e entry) any { return e.item })
}

func (r *renderer) buildObject(pairs ...any) []fields.Member {
	if len(pairs)%2 != 0 {
		abortf("the key %s has no value", r.quoteValue(getLastItem(pairs)))
	}
	var members []fields.Member
	for pair := range slices.Chunk(pairs, 2) {
		members = append(members, fields.Member{Key: r.toText(pair[0]), Value: pair[1]})
	}
	return members
}

// filterMembers returns the members listed in keys if keep is true, and the others if it is false.
func (r *renderer) filterMembers(object []fields.Member, keys [][]any, keep bool) []fields.Member {
	keySet := map[string]bool{}
	for _, key := range slices.Concat(keys...) {
		keySet[r.toText(key)] = true
	}
	return slices.DeleteFunc(slices.Clone(object), func(m fields.Member) bool { return keySet[m.Key] != keep })
}

// formatPairs formats an object as a label list: env=prod, job=node.
func (r *renderer) formatPairs(object []fields.Member) string {
	return r.joinStrings(", ", mapSlice(object, func(m fields.Member) string { return m.Key + "=" + r.toText(m.Value) }))
}
