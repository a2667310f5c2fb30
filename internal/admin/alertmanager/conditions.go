package alertmanager

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

const labelPrefix = "labels."

// hasLabels keeps a silence whose matchers are all negations from suppressing events that are not alerts.
var hasLabels = catalog.Condition{Field: "labels", Op: "exists"}

// toConditions returns conditions that hold for exactly the alerts that matchers match.
func toConditions(matchers []Matcher) (conditions []catalog.Condition, err error) {
	requiresLabel, isSelective := false, false
	for i, m := range matchers {
		test, err := m.compile()
		if err != nil {
			return nil, fielderror.Wrap(fmt.Sprintf("matchers[%d]", i), err)
		}
		matchesAbsent := test("")
		requiresLabel = requiresLabel || !matchesAbsent
		isSelective = isSelective || !matchesAbsent || m.isNegated()
		conditions = append(conditions, m.toCondition(matchesAbsent))
	}
	if !isSelective {
		return nil, fielderror.Wrap("matchers", errors.New("at least one matcher must not match the empty string"))
	}
	if !requiresLabel {
		conditions = append(conditions, hasLabels)
	}
	return conditions, nil
}

func (m Matcher) toCondition(matchesAbsent bool) catalog.Condition {
	newCondition := func(op, negatedOp string, value any) catalog.Condition {
		if m.isNegated() {
			op = negatedOp
		}
		return catalog.Condition{Field: labelPrefix + m.Name, Op: op, Value: value}
	}
	absence := newCondition("not_exists", "exists", nil)
	_, isNumber := fields.ToDecimal(m.Value)
	switch {
	case !m.IsRegex && m.Value == "":
		return absence
	case !m.IsRegex && isNumber: // eq would take 1.10 for 1.1
		return newCondition("matches", "not_matches", "^"+regexp.QuoteMeta(m.Value)+"$")
	case !m.IsRegex:
		return newCondition("eq", "ne", m.Value)
	}
	test := newCondition("matches", "not_matches", anchorPattern(m.Value))
	switch {
	case matchesAbsent == m.isNegated(): // as the operator treats a missing field
		return test
	case matchesAbsent:
		return catalog.Condition{Any: []catalog.Condition{test, absence}}
	default:
		return catalog.Condition{All: []catalog.Condition{test, absence}}
	}
}

// toMatchers is the inverse of toConditions. It returns nil unless every condition is a test of a label that a matcher can express.
func toMatchers(conditions []catalog.Condition) (matchers []Matcher) {
	for _, c := range conditions {
		if reflect.DeepEqual(c, hasLabels) {
			continue
		}
		m, ok := toMatcher(c)
		if !ok {
			return nil
		}
		matchers = append(matchers, m)
	}
	return matchers
}

func toMatcher(c catalog.Condition) (Matcher, bool) {
	if c.IsGroup() {
		members := c.Any
		if members == nil {
			members = c.All
		}
		m, ok := toMatcher(members[0])
		return m, ok && reflect.DeepEqual(c, m.toCondition(c.Any != nil))
	}
	name, isLabel := strings.CutPrefix(c.Field, labelPrefix)
	m := Matcher{Name: name, Value: fields.ToText(c.Value), IsEqual: new(c.Op != "ne" && !strings.HasPrefix(c.Op, "not_"))}
	switch c.Op {
	case "eq", "ne":
	case "exists", "not_exists":
		m.Value, m.IsEqual = "", new(c.Op == "not_exists")
	case "matches", "not_matches":
		m.Value, m.IsRegex = convertPattern(m.Value)
	case "contains":
		m.Value, m.IsRegex = ".*"+regexp.QuoteMeta(m.Value)+".*", true
	case "in", "not_in":
		m.Value, m.IsRegex = formatAlternatives(c.Value), true
	default:
		return m, false
	}
	return m, isLabel && c.ValueField == ""
}

// convertPattern returns the value of a matcher for a regular expression that may match any part of a label.
func convertPattern(pattern string) (value string, isRegex bool) {
	inner := strings.TrimSuffix(strings.TrimPrefix(pattern, "^(?:"), ")$")
	if _, err := regexp.Compile(inner); err == nil && pattern == anchorPattern(inner) {
		return inner, true
	}
	literal := strings.ReplaceAll(strings.Trim(pattern, "^$"), `\`, "")
	if literal != "" && pattern == "^"+regexp.QuoteMeta(literal)+"$" {
		return literal, false
	}
	return ".*(?:" + pattern + ").*", true
}

// formatAlternatives returns a regular expression for the value of an "in" condition.
func formatAlternatives(value any) string {
	var alternatives []string
	if items, isList := value.([]any); isList {
		for _, item := range items {
			alternatives = append(alternatives, regexp.QuoteMeta(fields.ToText(item)))
		}
	} else {
		for item := range strings.SplitSeq(fields.ToText(value), ",") {
			alternatives = append(alternatives, regexp.QuoteMeta(strings.TrimSpace(item)))
		}
	}
	return strings.Join(alternatives, "|")
}
