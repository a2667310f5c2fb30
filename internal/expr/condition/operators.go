package condition

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/expr/fields"
)

type operator struct {
	name string
	// prepare converts a condition's constant value to the operand. It is nil for unary operators.
	prepare func(value any) (any, error)
	// test is not called for a missing field: the result is then false, or true if negated is set.
	test    func(value, operand any) bool
	negated bool
	// orders replaces test for the operators that order values: it lists the results of fields.Compare that hold.
	orders []int
}

var operators = []operator{
	{name: "eq", prepare: prepareScalar, test: fields.Equal},
	{name: "ne", prepare: prepareScalar, test: fields.Equal, negated: true},
	{name: "gt", prepare: prepareOrderable, orders: []int{1}},
	{name: "gte", prepare: prepareOrderable, orders: []int{0, 1}},
	{name: "lt", prepare: prepareOrderable, orders: []int{-1}},
	{name: "lte", prepare: prepareOrderable, orders: []int{-1, 0}},
	{name: "exists", test: exists},
	{name: "not_exists", test: exists, negated: true},
	{name: "contains", prepare: prepareScalar, test: fields.Contains},
	{name: "in", prepare: prepareKeySet, test: isMember},
	{name: "not_in", prepare: prepareKeySet, test: isMember, negated: true},
	{name: "matches", prepare: prepareRegex, test: matchesRegex},
	{name: "not_matches", prepare: prepareRegex, test: matchesRegex, negated: true},
}

func listOperatorNames() []string {
	names := make([]string, len(operators))
	for i, operator := range operators {
		names[i] = operator.name
	}
	return names
}

func exists(_, _ any) bool { return true }

func prepareScalar(value any) (any, error) {
	switch value.(type) {
	case string, fields.Number, bool:
		return value, nil
	default:
		return nil, fmt.Errorf("%s is not a string, a number, true or false", formatExcerpt(value))
	}
}

// prepareOrderable accepts only numbers and times: lexicographically, "critical" is less than "info".
func prepareOrderable(value any) (any, error) {
	if _, ok := fields.Compare(value, value, time.UTC); !ok {
		return nil, fmt.Errorf("%s is neither a number nor a time", formatExcerpt(value))
	}
	return value, nil
}

// keySet is the sorted keys of a constant list.
type keySet []string

// prepareKeySet accepts a list or a comma-separated string. The result has no lazily parsed state, so it is safe for
// concurrent use.
func prepareKeySet(value any) (any, error) {
	items := []any{value}
	switch value := value.(type) {
	case *fields.List:
		items = value.Items()
	case string:
		items = nil
		for choice := range strings.SplitSeq(value, ",") {
			if choice = strings.TrimSpace(choice); choice != "" {
				items = append(items, choice)
			}
		}
	}
	if len(items) == 0 {
		return nil, errors.New("must contain at least one value")
	}
	keys := make(keySet, len(items))
	for i, item := range items {
		if _, err := prepareScalar(item); err != nil {
			return nil, err
		}
		keys[i] = fields.ComputeKey(item)
	}
	slices.Sort(keys)
	return slices.Compact(keys), nil
}

func isMember(value, operand any) bool {
	switch operand := operand.(type) {
	case keySet:
		_, found := slices.BinarySearch(operand, fields.ComputeKey(value))
		return found
	case *fields.List:
		return fields.Contains(operand, value)
	default:
		return fields.Equal(value, operand)
	}
}

func prepareRegex(value any) (any, error) {
	if _, err := prepareScalar(value); err != nil {
		return nil, err
	}
	return regexp.Compile(fields.ToText(value))
}

func matchesRegex(value, operand any) bool {
	return operand.(*regexp.Regexp).MatchString(fields.ToText(value))
}
