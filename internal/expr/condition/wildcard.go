package condition

import (
	"errors"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/expr/fields"
)

// wildcard is the path segment that stands for any element of a list.
const wildcard = "*"

// splitAtWildcards returns the paths before, between and after the wildcards of path, of which some may be empty.
func splitAtWildcards(path string) (parts []string) {
	segments := strings.Split(path, ".")
	for {
		index := slices.Index(segments, wildcard)
		if index < 0 {
			return append(parts, strings.Join(segments, "."))
		}
		parts, segments = append(parts, strings.Join(segments[:index], ".")), segments[index+1:]
	}
}

func (c *condition) hasWildcard() bool { return len(c.fieldParts) > 1 }

// compileValueField validates c.ValueField. Its wildcards must be those of c.Field, and stand for the same elements.
func (c *condition) compileValueField() error {
	c.valueFieldParts = splitAtWildcards(c.ValueField)
	lists := c.valueFieldParts[:len(c.valueFieldParts)-1]
	if len(lists) >= len(c.fieldParts) || !slices.Equal(lists, c.fieldParts[:len(lists)]) {
		return errors.New("can contain * only for the same list as field, as in items.*.stock and items.*.threshold")
	}
	return validatePath(c.ValueField)
}

// evaluateElements reports whether c holds for any of the values that c.fieldParts[depth:] selects below parent.
// An empty or missing list counts as one missing value.
func (c *condition) evaluateElements(parent any, depth int, operand any) bool {
	if depth == len(c.valueFieldParts)-1 {
		operand = lookupPart(parent, c.valueFieldParts[depth])
	}
	value := lookupPart(parent, c.fieldParts[depth])
	if depth == len(c.fieldParts)-1 {
		return c.compare(value, operand)
	}
	list, isList := value.(*fields.List)
	if !isList || len(list.Items()) == 0 {
		return c.evaluateElements(fields.LookupChild(value, wildcard), depth+1, operand) // an object may have the key *
	}
	return slices.ContainsFunc(list.Items(), func(item any) bool { return c.evaluateElements(item, depth+1, operand) })
}

// lookupPart is [fields.Lookup], except that the empty path selects parent itself.
func lookupPart(parent any, path string) any {
	if path != "" {
		return fields.Lookup(parent, path)
	}
	if set, isSet := parent.(*fields.Set); isSet {
		return set.Data()
	}
	return parent
}

// collectValues returns the values that parts select below parent, to explain a condition.
func collectValues(parent any, parts []string) (values []any) {
	value := lookupPart(parent, parts[0])
	if len(parts) == 1 {
		return []any{value}
	}
	if list, isList := value.(*fields.List); isList {
		for _, item := range list.Items() {
			values = append(values, collectValues(item, parts[1:])...)
		}
	}
	return values
}
