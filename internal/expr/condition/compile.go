package condition

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// maxDepth is the maximum nesting of any and all.
const maxDepth = 8

// Spec is an uncompiled condition: either a test of one event field, or a group with Any or All.
type Spec struct {
	Field      string `json:"field,omitempty"`
	Op         string `json:"op,omitempty"`
	Value      any    `json:"value,omitempty"` // a string, json.Number, bool, or a list of those
	ValueField string `json:"value_field,omitempty"`

	Any []Spec `json:"any,omitempty"` // at least one must hold
	All []Spec `json:"all,omitempty"` // every one must hold; it is useful within Any
}

// IsGroup reports whether s combines other conditions.
func (s Spec) IsGroup() bool { return s.Any != nil || s.All != nil }

// FormatGroup returns a group as text, such as (a or b). formatTest formats each condition that is not a group.
func (s Spec) FormatGroup(formatTest func(Spec) string) string {
	if !s.IsGroup() {
		return formatTest(s)
	}
	members, operator := s.Any, " or "
	if s.Any == nil {
		members, operator = s.All, " and "
	}
	parts := make([]string, len(members))
	for i, member := range members {
		parts[i] = member.FormatGroup(formatTest)
	}
	return "(" + strings.Join(parts, operator) + ")"
}

// Compile validates and compiles conditions. Its error is a [*fielderror.Error] with a path such as [0].op.
// zone is the zone of times without a UTC offset, as it is in templates.
func Compile(conditions []Spec, zone *time.Location) (List, error) {
	return compileList(conditions, cmp.Or(zone, time.Local), 0)
}

func compileList(conditions []Spec, zone *time.Location, depth int) (List, error) {
	list := make(List, len(conditions))
	for i, spec := range conditions {
		list[i].Spec, list[i].zone = spec, zone
		var field string
		var err error
		if spec.IsGroup() {
			field, err = list[i].compileGroup(depth + 1)
		} else {
			field, err = list[i].compile()
		}
		if err != nil {
			return nil, fielderror.Wrap(fmt.Sprintf("[%d].%s", i, field), err)
		}
	}
	return list, nil
}

// compileGroup sets c.members. On error, field is the name of the invalid field.
func (c *condition) compileGroup(depth int) (field string, err error) {
	field, members := "any", c.Any
	if c.Any == nil {
		field, members = "all", c.All
	}
	switch {
	case c.Any != nil && c.All != nil:
		return field, errors.New("cannot be combined with all: nest one in the other")
	case c.Field != "" || c.Op != "" || c.Value != nil || c.ValueField != "":
		return field, errors.New("cannot be combined with field, op, value or value_field")
	case len(members) == 0:
		return field, errors.New("must contain at least one condition")
	case depth > maxDepth:
		return field, fmt.Errorf("is nested more than %d levels deep", maxDepth)
	}
	c.members, err = compileList(members, c.zone, depth)
	return field, err
}

// compile sets c.operator and c.operand. On error, field is the name of the invalid field.
func (c *condition) compile() (field string, err error) {
	if err := validatePath(c.Field); err != nil {
		return "field", err
	}
	c.fieldParts = splitAtWildcards(c.Field)
	index := slices.IndexFunc(operators, func(o operator) bool { return o.name == c.Op })
	if index < 0 {
		return "op", fmt.Errorf("%q is not one of %s", c.Op, strings.Join(listOperatorNames(), ", "))
	}
	c.operator = &operators[index]
	hasValue := c.Value != nil && c.Value != "" // forms submit an unused value as ""

	switch {
	case c.ValueField != "" && (c.operator.prepare == nil || c.Op == "matches" || c.Op == "not_matches"):
		return "value_field", fmt.Errorf("%s cannot compare with another field", c.Op)
	case c.ValueField != "" && hasValue:
		return "value_field", errors.New("value and value_field are mutually exclusive")
	case c.ValueField != "":
		return "value_field", c.compileValueField()
	case c.operator.prepare == nil && hasValue && fmt.Sprint(c.Value) != "true":
		return "value", fmt.Errorf("must be omitted for operator %s", c.Op)
	case c.operator.prepare == nil:
		return "", nil
	case c.Value == nil:
		return "value", fmt.Errorf("is required for operator %s", c.Op)
	}
	encoded, err := json.Marshal(c.Value)
	if err != nil {
		return "value", err
	}
	c.Value = fields.Parse(string(encoded))
	c.operand, err = c.operator.prepare(c.Value)
	return "value", err
}

func validatePath(path string) error {
	if strings.TrimSpace(path) == "" {
		return errors.New("must be a field path such as price or alerts.0.labels.severity")
	}
	if strings.HasPrefix(path, ".") || strings.HasPrefix(path, "{{") {
		return fmt.Errorf("must be a field path, not a template expression: use %s", strings.Trim(path, "{}. "))
	}
	return nil
}
