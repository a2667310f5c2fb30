package snapshot

import (
	"iter"

	"github.com/tidwall/btree/v2"
)

// sortedMap is a copy-on-write B-tree map. The zero value is empty.
//
// It hides btree.Map behind an interface, because the compiler generates every method of every btree.Map type in each
// package that imports a struct with such a field. That took five seconds per package, for most packages of this module.
type sortedMap[K string | int64, V any] struct{ tree tree[K] }

type tree[K any] interface {
	Get(K) any
	Set(K, any) (any, bool)
	Delete(K) (any, bool)
	Len() int
	Ascend(K) iter.Seq2[K, any]
}

// cloneTree returns a lazy copy of source, or for nil an empty tree with the key type of key.
// It is neither generic nor inlined, so that only this package refers to btree.
//
//go:noinline
func cloneTree(source, key any) any {
	switch source := source.(type) {
	case *btree.Map[string, any]:
		return source.Clone()
	case *btree.Map[int64, any]:
		return source.Clone()
	}
	if _, isString := key.(string); isString {
		return new(btree.Map[string, any])
	}
	return new(btree.Map[int64, any])
}

// copyOnWrite makes m, a shallow copy of another snapshot's map, copy each node before modifying it.
func (m *sortedMap[K, V]) copyOnWrite() { m.tree = cloneTree(m.tree, *new(K)).(tree[K]) }

func (m *sortedMap[K, V]) lookup(key K) (value V, found bool) {
	if m.tree != nil {
		value, found = m.tree.Get(key).(V)
	}
	return value, found
}

// get returns the zero value for an absent key.
func (m *sortedMap[K, V]) get(key K) V {
	value, _ := m.lookup(key)
	return value
}

func (m *sortedMap[K, V]) set(key K, value V) {
	if m.tree == nil {
		m.copyOnWrite()
	}
	m.tree.Set(key, value)
}

func (m *sortedMap[K, V]) delete(key K) (value V, found bool) {
	if value, found = m.lookup(key); found {
		m.tree.Delete(key)
	}
	return value, found
}

func (m *sortedMap[K, V]) isEmpty() bool { return m.tree == nil || m.tree.Len() == 0 }

// ascend yields the entries from the key first on.
func (m *sortedMap[K, V]) ascend(first K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		if m.isEmpty() {
			return
		}
		for key, value := range m.tree.Ascend(first) {
			if !yield(key, value.(V)) {
				return
			}
		}
	}
}
