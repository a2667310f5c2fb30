package snapshot

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/expr/template"
	"github.com/tidings/tidings/internal/message"
)

// MaxDelay is the maximum time from an event to the due time of its delay.
const MaxDelay = maxWindow

// Delay is a rule's compiled delay.
type Delay struct {
	Key          *template.Line // nil if each event is delayed independently
	Duration     time.Duration
	Until        *template.Line // if set, it renders the due time
	Restart      bool
	CancelEvents []Pattern // without duplicates
}

// compileDelay compiles rule.Delay. The field of an error is relative to it.
func compileDelay(env Env, rule *catalog.Rule) (*Delay, error) {
	def := rule.Delay
	key, keyErr := compileLine("key", strings.TrimSpace(def.Key), env.Zone)
	until, untilErr := compileLine("until", strings.TrimSpace(def.Until), env.Zone)
	if err := cmp.Or(keyErr, untilErr); err != nil {
		return nil, err
	}
	switch {
	case key == nil && (def.Restart || len(def.CancelEvents) > 0):
		return nil, fieldErrorf("key", `is required with "restart" or "cancel_events"`)
	case until != nil && def.Duration != 0:
		return nil, fieldErrorf("until", `cannot be combined with "duration"`)
	case until == nil:
		if err := validateWindow("duration", def.Duration.Std()); err != nil {
			return nil, err
		}
	case !strings.Contains(def.Until, "{{"):
		if _, err := until.RenderTime(fields.NewSet(new(message.Event))); err != nil {
			return nil, fieldErrorf("until", "must be a time, or a template such as {{.due_at}}: %w", err)
		}
	}
	delay := &Delay{Key: key, Duration: def.Duration.Std(), Until: until, Restart: def.Restart}
	for i, name := range def.CancelEvents {
		field, pattern := elementPath("cancel_events", i), Pattern(name)
		switch err := validateEventName(name); {
		case err != nil:
			return nil, fieldErrorf(field, "%w", err)
		case name == "":
			return nil, fieldErrorf(field, "%w", errRequired)
		case slices.Contains(delay.CancelEvents, pattern):
			return nil, fieldErrorf(field, "%q is listed twice", name)
		case pattern.Matches(rule.Event):
			return nil, fieldErrorf(field, "%q includes the rule's event %q, so no event could start the delay", name, rule.Event)
		}
		delay.CancelEvents = append(delay.CancelEvents, pattern)
	}
	return delay, nil
}

// validateDelayCombination rejects the controls whose semantics conflict with the rule's delay.
func (r *Rule) validateDelayCombination() error {
	switch {
	case r.Delay == nil:
		return nil
	case r.Digest != nil:
		return fieldErrorf("digest", `cannot be combined with "delay", because both set the time at which a message is sent`)
	case r.Delay.Key != nil && r.Dedupe != nil:
		return fieldErrorf("dedupe", `cannot be combined with "delay.key", which already suppresses repeats; use "caps" to limit the messages per key`)
	case r.Delay.Key != nil && len(r.Bypass) > 0:
		return fieldErrorf("bypass", `cannot be combined with "delay.key"; use "delay.cancel_events" to cancel, or a second rule to send immediately`)
	}
	return nil
}

// IsCancelEvent reports whether events with this name cancel the rule's delays. Such an event never starts one.
func (r *Rule) IsCancelEvent(name string) bool {
	return r.Delay != nil && slices.ContainsFunc(r.Delay.CancelEvents, func(p Pattern) bool { return p.Matches(name) })
}

// listCancelSelectors returns the rule's entries in Snapshot.cancelIndex.
func (r *Rule) listCancelSelectors() (selectors []*Selector) {
	if r.Delay != nil {
		for _, pattern := range r.Delay.CancelEvents {
			selectors = append(selectors, &Selector{Source: r.Source, Event: pattern})
		}
	}
	return selectors
}

// FindRulesCancelledBy returns, sorted by ID, the rules that have event in their cancel_events.
// It includes disabled rules, whose delays still wait.
func (s *Snapshot) FindRulesCancelledBy(event *message.Event) (rules []*Rule) {
	if s.cancelIndex.lastBucketID == 0 { // no rule has had cancel_events
		return nil
	}
	for _, bucket := range s.cancelIndex.appendBuckets(nil, s.ResolveSourceName(event), event.Name) {
		rules = s.cancelIndex.appendAll(rules, bucket)
	}
	rules = slices.DeleteFunc(rules, func(rule *Rule) bool { return !rule.CanSee(event) })
	slices.SortFunc(rules, func(a, b *Rule) int { return cmp.Compare(a.ID, b.ID) })
	return slices.Compact(rules)
}
