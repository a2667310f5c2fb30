// Package condition compiles and evaluates the conditions of rules and silences.
package condition

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/platform/text"
)

// List is a conjunction of compiled conditions. It is safe for concurrent use.
type List []condition

type condition struct {
	Spec
	zone     *time.Location
	operator *operator
	operand  any // the result of operator.prepare(Value)
	// fieldParts and valueFieldParts are the results of splitAtWildcards.
	fieldParts, valueFieldParts []string
	members                     List // of a group
}

// Matches reports whether every condition is true for the event in set.
func (l List) Matches(set *fields.Set) bool { return l.findFirstFailure(set) == nil }

// Explain describes the first false condition and the field's actual value. It returns "" if all are true.
func (l List) Explain(set *fields.Set) string {
	if c := l.findFirstFailure(set); c != nil {
		return c.explain(set)
	}
	return ""
}

func (c *condition) explain(set *fields.Set) string {
	switch {
	case c.Any != nil:
		return c.explainAlternatives(set)
	case c.All != nil:
		return c.members.Explain(set)
	case c.ValueField != "":
		return fmt.Sprintf("%s %s %s does not hold: %s, %s", c.Field, c.Op, c.ValueField, describeField(set, c.Field), describeField(set, c.ValueField))
	case c.operator.prepare == nil:
		return fmt.Sprintf("%s %s does not hold: %s", c.Field, c.Op, describeField(set, c.Field))
	default:
		return fmt.Sprintf("%s %s %s does not hold: %s", c.Field, c.Op, formatExcerpt(c.Value), describeField(set, c.Field))
	}
}

func (c *condition) explainAlternatives(set *fields.Set) string {
	const maxExplained = 3 // bounds the length of a log record's reason
	var reasons []string
	for i := range min(len(c.members), maxExplained) {
		reasons = append(reasons, c.members[i].explain(set))
	}
	if len(c.members) > maxExplained {
		reasons = append(reasons, fmt.Sprintf("and %d more", len(c.members)-maxExplained))
	}
	return "no condition of any holds (" + strings.Join(reasons, "; ") + ")"
}

func (l List) findFirstFailure(set *fields.Set) *condition {
	for i := range l {
		if !l[i].evaluate(set) {
			return &l[i]
		}
	}
	return nil
}

func (c *condition) evaluate(set *fields.Set) bool {
	switch {
	case c.Any != nil:
		for i := range c.members {
			if c.members[i].evaluate(set) {
				return true
			}
		}
		return false
	case c.All != nil:
		return c.members.Matches(set)
	case c.hasWildcard():
		return c.evaluateElements(set, 0, c.operand)
	case c.ValueField != "":
		return c.compare(set.Lookup(c.Field), set.Lookup(c.ValueField))
	}
	return c.compare(set.Lookup(c.Field), c.operand)
}

// compare applies the operator. value is nil if Field is missing, and operand if ValueField is.
func (c *condition) compare(value, operand any) bool {
	if c.ValueField != "" && operand == nil {
		return c.operator.negated
	}
	if c.operator.orders != nil {
		order, ok := fields.Compare(value, operand, c.zone)
		return ok && slices.Contains(c.operator.orders, order)
	}
	return (value != nil && c.operator.test(value, operand)) != c.operator.negated
}

func describeField(set *fields.Set, field string) string {
	value := set.Lookup(field)
	if parts := splitAtWildcards(field); value == nil && len(parts) > 1 {
		if values := collectValues(set, parts); len(values) > 0 {
			value = fields.NewList(values)
		}
	}
	if value == nil {
		return field + " is missing"
	}
	return field + " is " + formatExcerpt(value)
}

// formatExcerpt returns value as truncated JSON, to bound the length of a log record's reason.
func formatExcerpt(value any) string {
	const limit = 120
	json := string(fields.AppendJSON(nil, value))
	if len(json) > limit {
		return text.TakeBytes(json, limit) + text.Ellipsis
	}
	return json
}

// Equality is a condition that is true only if [ComputeFieldKey] of Field is one of Keys.
type Equality struct {
	Field string
	Keys  []string
}

// Equalities returns the eq and in conditions that have constant values, by which a list can be indexed.
// It omits groups and wildcard paths, which require no single value.
func (l List) Equalities() []Equality {
	var equalities []Equality
	for _, c := range l {
		switch {
		case c.ValueField != "" || c.hasWildcard():
		case c.Op == "eq":
			equalities = append(equalities, Equality{c.Field, []string{fields.ComputeKey(c.operand)}})
		case c.Op == "in":
			equalities = append(equalities, Equality{c.Field, c.operand.(keySet)})
		}
	}
	return equalities
}

// ComputeFieldKey returns the equality key of a field's value, and whether the field exists.
func ComputeFieldKey(set *fields.Set, field string) (string, bool) {
	value := set.Lookup(field)
	return fields.ComputeKey(value), value != nil
}
