package snapshot

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/expr/condition"
	"github.com/tidings/tidings/internal/expr/fields"
)

// index finds the rules or silences that may match an event without evaluating all of them.
//
// Items with the same source, event pattern and equality fields share a bucket, in which they are keyed
// by the values that they require. For example, 50,000 per-merchant silences form one bucket, and an
// event needs one lookup in it. The caller must still evaluate the conditions of each result.
type index[T any] struct {
	buckets       sortedMap[string, indexBucket] // keyed by source, pattern prefix, pattern and field names
	items         sortedMap[string, *T]          // keyed by bucket key prefix, values and ID
	prefixLengths sortedMap[int64, int]          // item count by the byte offset of the first wildcard
	lastBucketID  int64                          // the source of unique bucket key prefixes
}

type indexBucket struct {
	keyPrefix string
	event     Pattern
	fields    []string
	size      int
}

// separator terminates each component of a key.
const separator = "\x00"

// maxValueKeys limits the value combinations indexed for an item that has several "in" conditions.
const maxValueKeys = 1000

// computeIndexKeys returns a selector's bucket key, the bucket's field names, and the selector's value keys in that bucket.
func computeIndexKeys(sel *Selector) (key string, fieldNames, valueKeys []string) {
	equalities := slices.Clone(sel.Conditions.Equalities())
	if sel.hasContact { // the contact is looked up after the candidates are found
		equalities = slices.DeleteFunc(equalities, func(e condition.Equality) bool { return strings.HasPrefix(e.Field+".", contact.Variable+".") })
	}
	if sel.hasState { // only an event with another key cannot change the state
		equalities = slices.DeleteFunc(equalities, func(e condition.Equality) bool { return !sel.stateKey.PrintsField(e.Field) })
	}
	slices.SortStableFunc(equalities, func(a, b condition.Equality) int { return strings.Compare(a.Field, b.Field) })
	valueKeys = []string{""}
	for _, equality := range equalities {
		if len(valueKeys) > 1 && len(equality.Keys) > 1 && len(valueKeys)*len(equality.Keys) > maxValueKeys {
			continue
		}
		var extended []string
		for _, valueKey := range valueKeys {
			for _, value := range equality.Keys {
				extended = append(extended, valueKey+value+separator)
			}
		}
		fieldNames, valueKeys = append(fieldNames, equality.Field), extended
	}
	prefix, _ := sel.Event.prefix()
	return sel.Source + separator + prefix + separator + string(sel.Event) + separator + strings.Join(fieldNames, separator), fieldNames, valueKeys
}

func (ix *index[T]) copyOnWrite() {
	ix.buckets.copyOnWrite()
	ix.items.copyOnWrite()
	ix.prefixLengths.copyOnWrite()
}

func (ix *index[T]) add(sel *Selector, id int64, item *T) {
	key, fieldNames, valueKeys := computeIndexKeys(sel)
	bucket, found := ix.buckets.lookup(key)
	if !found {
		ix.lastBucketID++
		bucket = indexBucket{keyPrefix: strconv.FormatInt(ix.lastBucketID, 36) + separator, event: sel.Event, fields: fieldNames}
	}
	for _, valueKey := range valueKeys {
		ix.items.set(bucket.keyPrefix+valueKey+strconv.FormatInt(id, 36), item)
	}
	ix.resizeBucket(key, bucket, +1)
}

func (ix *index[T]) remove(sel *Selector, id int64) {
	key, _, valueKeys := computeIndexKeys(sel)
	bucket := ix.buckets.get(key)
	for _, valueKey := range valueKeys {
		ix.items.delete(bucket.keyPrefix + valueKey + strconv.FormatInt(id, 36))
	}
	ix.resizeBucket(key, bucket, -1)
}

func (ix *index[T]) resizeBucket(key string, bucket indexBucket, delta int) {
	if bucket.size += delta; bucket.size > 0 {
		ix.buckets.set(key, bucket)
	} else {
		ix.buckets.delete(key)
	}
	if prefix, hasWildcard := bucket.event.prefix(); hasWildcard {
		if count := ix.prefixLengths.get(int64(len(prefix) - 1)); count+delta > 0 {
			ix.prefixLengths.set(int64(len(prefix)-1), count+delta)
		} else {
			ix.prefixLengths.delete(int64(len(prefix) - 1))
		}
	}
}

func (ix *index[T]) hasSource(source string) bool {
	for range valuesWithPrefix(&ix.buckets, source+separator) {
		return true
	}
	return false
}

// appendBuckets appends the buckets of source whose pattern matches event.
func (ix *index[T]) appendBuckets(found []indexBucket, source, event string) []indexBucket {
	visit := func(literal, wildcard string) {
		for bucket := range valuesWithPrefix(&ix.buckets, source+separator+literal+wildcard+separator) {
			if bucket.event.Matches(event) {
				found = append(found, bucket)
			}
		}
	}
	if !strings.Contains(event, "*") { // a name that contains * matches only wildcard patterns
		visit(event, "")
	}
	for length := range ix.prefixLengths.ascend(0) {
		if length > int64(len(event)) {
			break
		}
		visit(event[:length], "*")
	}
	return found
}

// appendAll appends every item of bucket, once per value key.
func (ix *index[T]) appendAll(found []*T, bucket indexBucket) []*T {
	return slices.AppendSeq(found, valuesWithPrefix(&ix.items, bucket.keyPrefix))
}

// appendCandidates appends the items of bucket whose required values equal those in set.
func (ix *index[T]) appendCandidates(found []*T, bucket indexBucket, set *fields.Set) []*T {
	valueKey := bucket.keyPrefix
	for _, field := range bucket.fields {
		value, ok := condition.ComputeFieldKey(set, field)
		if !ok {
			return found
		}
		valueKey += value + separator
	}
	for item := range valuesWithPrefix(&ix.items, valueKey) {
		found = append(found, item)
	}
	return found
}
