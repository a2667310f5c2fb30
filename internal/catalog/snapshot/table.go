package snapshot

import (
	"iter"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/catalog"
)

// table indexes the compiled objects of one kind by ID and by name.
type table[T any] struct {
	names  sortedMap[int64, string]
	byID   sortedMap[int64, *T]
	byName sortedMap[string, *T]
}

func (t *table[T]) copyOnWrite() {
	t.names.copyOnWrite()
	t.byID.copyOnWrite()
	t.byName.copyOnWrite()
}

func (t *table[T]) get(id int64) *T { return t.byID.get(id) }

func (t *table[T]) getByName(name string) *T { return t.byName.get(name) }

// list returns the objects in order of name.
func (t *table[T]) list() []*T { return slices.Collect(valuesWithPrefix(&t.byName, "")) }

func (t *table[T]) put(header catalog.Header, item *T) {
	t.names.set(header.ID, header.Name)
	t.byID.set(header.ID, item)
	t.byName.set(header.Name, item)
}

// remove returns the removed object, or nil.
func (t *table[T]) remove(id int64) *T {
	name, found := t.names.delete(id)
	if !found {
		return nil
	}
	item, _ := t.byID.delete(id)
	deleteIfMapped(&t.byName, name, item)
	return item
}

// deleteIfMapped deletes key only if it maps to item. It maps to another object when two objects swap names.
func deleteIfMapped[T any](m *sortedMap[string, *T], key string, item *T) {
	if m.get(key) == item {
		m.delete(key)
	}
}

// valuesWithPrefix yields the values of m whose keys begin with prefix.
func valuesWithPrefix[V any](m *sortedMap[string, V], prefix string) iter.Seq[V] {
	return func(yield func(V) bool) {
		for key, value := range m.ascend(prefix) {
			if !strings.HasPrefix(key, prefix) || !yield(value) {
				return
			}
		}
	}
}
