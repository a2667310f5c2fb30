// Package alertmanager presents Tidings' alerts, rules and silences in the types of Alertmanager's API v2.
// docs/alertmanager.md is the reference.
package alertmanager

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Matcher is a test of one label. An absent label has the empty value, and a regular expression must match the whole value.
type Matcher struct {
	Name    string `json:"name"`
	Value   string `json:"value"`
	IsRegex bool   `json:"isRegex"`
	IsEqual *bool  `json:"isEqual"` // nil means true
}

func (m Matcher) isNegated() bool { return m.IsEqual != nil && !*m.IsEqual }

func (m Matcher) equals(other Matcher) bool {
	return m.Name == other.Name && m.Value == other.Value && m.IsRegex == other.IsRegex && m.isNegated() == other.isNegated()
}

// compile returns a function that tests a label's value.
func (m Matcher) compile() (func(value string) bool, error) {
	switch {
	case m.Name == "":
		return nil, errors.New("the label name is empty")
	case !m.IsRegex:
		return func(value string) bool { return (value == m.Value) != m.isNegated() }, nil
	}
	pattern, err := CompileAnchored(m.Value)
	return func(value string) bool { return pattern.MatchString(value) != m.isNegated() }, err
}

// CompileAnchored compiles a regular expression that must match a whole string.
func CompileAnchored(pattern string) (*regexp.Regexp, error) {
	if _, err := regexp.Compile(pattern); err != nil { // the anchors could balance a stray parenthesis
		return nil, err
	}
	return regexp.Compile(anchorPattern(pattern))
}

func anchorPattern(pattern string) string { return "^(?:" + pattern + ")$" }

// Filter is a conjunction of matchers.
type Filter struct {
	matchers []Matcher
	tests    []func(value string) bool
}

var (
	matcherSyntax = regexp.MustCompile(`^\s*("(?:[^"\\]|\\.)*"|[^\s{}!=~,"]+)\s*(=~|!~|!=|=)\s*("(?s:[^"\\]|\\.)*"|[^"]*?)\s*$`)
	// Other backslashes stay, so that a regular expression needs no doubled ones.
	matcherEscapes = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n")
)

// ParseFilter parses expressions such as job="api" and instance!~db.*.
func ParseFilter(expressions []string) (filter Filter, err error) {
	for _, expression := range expressions {
		parts := matcherSyntax.FindStringSubmatch(expression)
		if parts == nil {
			return Filter{}, fmt.Errorf(`%.200q is not a matcher such as job="api" or instance!~"db.*"`, expression)
		}
		operator := parts[2]
		matcher := Matcher{Name: unquote(parts[1]), Value: unquote(parts[3]), IsRegex: strings.HasSuffix(operator, "~"), IsEqual: new(operator[0] == '=')}
		test, err := matcher.compile()
		if err != nil {
			return Filter{}, fmt.Errorf("%.200q: %w", expression, err)
		}
		filter.matchers, filter.tests = append(filter.matchers, matcher), append(filter.tests, test)
	}
	return filter, nil
}

func unquote(text string) string {
	if strings.HasPrefix(text, `"`) {
		text = text[1 : len(text)-1]
	}
	return matcherEscapes.Replace(text)
}

// Matches reports whether labels pass every matcher.
func (f Filter) Matches(labels map[string]string) bool {
	for i, test := range f.tests {
		if !test(labels[f.matchers[i].Name]) {
			return false
		}
	}
	return true
}
