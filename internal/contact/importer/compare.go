package importer

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"iter"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/tidings/tidings/internal/platform/fielderror"
)

// maxComparedTags bounds the memory of a file in which most contacts have a tag of their own.
const maxComparedTags = 10_000

// compareRows sets the error of each row that conflicts with an earlier one.
func compareRows(rows iter.Seq[Row]) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		seen := seenValues{seed: maphash.MakeSeed(), linesByNameHash: map[uint64]int{}, tagsByFoldedTag: map[string]seenTag{}}
		for row := range rows {
			if row.Err == nil {
				row.Err = cmp.Or(seen.addName(row), seen.addTags(row))
			}
			if !yield(row) {
				return
			}
		}
	}
}

type seenValues struct {
	// Hashes take a third of the memory of names. Two of a million collide in one of 37 million imports, and the next has another seed.
	seed            maphash.Seed
	linesByNameHash map[uint64]int
	tagsByFoldedTag map[string]seenTag
}

type seenTag struct {
	tag  string
	line int
}

func (s *seenValues) addName(row Row) error {
	hash := maphash.String(s.seed, row.Contact.Name)
	if earlierLine := s.linesByNameHash[hash]; earlierLine > 0 {
		return fielderror.Wrap("name", fmt.Errorf("%q is also on line %d", row.Contact.Name, earlierLine))
	}
	s.linesByNameHash[hash] = row.Line
	return nil
}

// addTags rejects a second spelling of a tag, whose contacts a broadcast to the first would silently miss.
func (s *seenValues) addTags(row Row) error {
	for _, tag := range row.Contact.Tags {
		folded := strings.TrimSuffix(strings.ToLower(norm.NFKC.String(tag)), ".")
		earlier, found := s.tagsByFoldedTag[folded]
		if found && earlier.tag != tag {
			return fielderror.Wrap("tags", fmt.Errorf("%+q is written %+q on line %d: use one spelling, because tags are compared exactly", tag, earlier.tag, earlier.line))
		}
		if !found && len(s.tagsByFoldedTag) < maxComparedTags {
			s.tagsByFoldedTag[folded] = seenTag{tag, row.Line}
		}
	}
	return nil
}
