package snapshot

import (
	"cmp"
	"strings"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/expr/condition"
	"github.com/tidings/tidings/internal/expr/template"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// Selector is the part of a rule or silence that matches events.
type Selector struct {
	Source     string // empty for all
	Event      Pattern
	Conditions condition.List

	hasContact bool // conditions on Contact read the rule's contact, and not the event
	// hasState is set for a rule with dedupe.state, which must also see the events that fail its conditions. stateKey is its dedupe key.
	hasState bool
	stateKey *template.Line
}

func compileSelector(env Env, source, event string, conditions []catalog.Condition) (Selector, error) {
	list, err := condition.Compile(conditions, env.Zone)
	if err := cmp.Or(fielderror.Wrap("conditions", err), fielderror.Wrap("event", validateEventName(event))); err != nil {
		return Selector{}, err
	}
	return Selector{Source: source, Event: Pattern(event), Conditions: list}, nil
}

// Pattern is an event name in which each * matches any substring.
type Pattern string

// Matches reports whether the event name matches p.
func (p Pattern) Matches(event string) bool {
	literal, pattern, hasWildcard := strings.Cut(string(p), "*")
	if !hasWildcard {
		return event == literal
	}
	event, found := strings.CutPrefix(event, literal)
	for found {
		if literal, pattern, hasWildcard = strings.Cut(pattern, "*"); !hasWildcard {
			return strings.HasSuffix(event, literal)
		}
		_, event, found = strings.Cut(event, literal)
	}
	return false
}

// prefix returns p up to and including its first *.
func (p Pattern) prefix() (prefix string, hasWildcard bool) {
	if at := strings.IndexByte(string(p), '*'); at >= 0 {
		return string(p[:at+1]), true
	}
	return string(p), false
}
