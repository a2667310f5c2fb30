package snapshot

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/expr/condition"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/expr/template"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// Rule is a compiled rule. Unused options are nil or empty.
type Rule struct {
	ID      int64
	Name    string
	Team    string
	Enabled bool
	Selector
	Otherwise bool
	Priority  message.Priority
	Category  string

	Template       string
	DigestTemplate string // empty for the built-in summary
	Channels       []RuleChannel
	Ref            *template.Line
	Contact        *template.Line
	UsesContacts   bool // it has Contact, or a channel has references
	HasQuietHours  bool // on the rule or on any of its channels

	Dedupe     *Dedupe
	Caps       []Cap
	Delay      *Delay
	Digest     *Digest
	QuietHours *QuietHours
	Bypass     condition.List
	Incident   *Incident

	UpdatedAt time.Time
}

// RuleChannel is one of a rule's channels.
type RuleChannel struct {
	Name       string
	Enabled    bool
	Template   string         // defaults to the rule's template
	To         *template.Line // nil for the channel's default recipients
	QuietHours *QuietHours    // defaults to the rule's
}

func compileRule(env Env, def *catalog.Rule) (*Rule, error) {
	switch {
	case def.SourceName == "":
		return nil, fielderror.Wrap("source_name", errRequired)
	case def.Event == "":
		return nil, fieldErrorf("event", `is required; "*" matches every event`)
	}
	r := &Rule{ID: def.ID, Name: def.Name, Team: def.Team, Enabled: def.Enabled, Otherwise: def.Otherwise, Template: def.TemplateName}
	r.UpdatedAt = def.UpdatedAt
	var err error
	if r.Selector, err = compileSelector(env, def.SourceName, def.Event, def.Conditions); err != nil {
		return nil, err
	}
	if r.Priority, err = parsePriority(def.Priority); err != nil {
		return nil, err
	}
	if err := catalog.ValidateCategory(def.Category); err != nil {
		return nil, fielderror.Wrap("category", err)
	}
	r.Category = def.Category
	if r.Ref, err = compileLine("ref", def.Ref, env.Zone); err != nil {
		return nil, err
	}
	if r.Contact, err = compileLine("contact", strings.TrimSpace(def.Contact), env.Zone); err != nil {
		return nil, err
	}
	if err := cmp.Or(r.compileChannels(env, def), r.compileControls(env, def), r.compileIncident(env, def), r.validateDelayCombination()); err != nil {
		return nil, err
	}
	r.hasContact, r.UsesContacts, r.HasQuietHours = r.Contact != nil, r.Contact != nil, r.QuietHours != nil
	if r.Dedupe != nil && r.Dedupe.State != nil {
		r.hasState, r.stateKey = true, r.Dedupe.Key
	}
	for i := range r.Channels {
		entry := &r.Channels[i]
		entry.QuietHours = cmp.Or(entry.QuietHours, r.QuietHours)
		r.UsesContacts, r.HasQuietHours = r.UsesContacts || entry.HasReferences(), r.HasQuietHours || entry.QuietHours != nil
	}
	return r, nil
}

func parsePriority(name string) (message.Priority, error) {
	for _, priority := range message.Priorities {
		if strings.EqualFold(cmp.Or(strings.TrimSpace(name), "normal"), priority.String()) {
			return priority, nil
		}
	}
	return 0, fieldErrorf("priority", "must be high, normal or low, not %q", name)
}

// TracksState reports whether the events of one dedupe key are successive states, such as firing and resolved.
func (r *Rule) TracksState() bool {
	return r.Dedupe != nil && (r.Dedupe.State != nil || len(r.Bypass) > 0)
}

func (r *Rule) compileChannels(env Env, def *catalog.Rule) (err error) {
	r.Channels, err = compileRuleChannels(env, def.Channels, def.TemplateName)
	if slices.ContainsFunc(r.Channels, func(c RuleChannel) bool { return c.Template == "" }) {
		return fielderror.Wrap("template_name", errRequired)
	}
	return err
}

// compileRuleChannels compiles the channels of a rule or an escalation step.
func compileRuleChannels(env Env, entries []catalog.RuleChannel, defaultTemplate string) (compiled []RuleChannel, err error) {
	listed := map[string]bool{}
	for i, entry := range entries {
		field := elementPath("channels", i)
		channel := RuleChannel{Name: entry.Name, Enabled: entry.Enabled, Template: cmp.Or(entry.TemplateName, defaultTemplate)}
		switch {
		case channel.Name == "":
			return nil, fielderror.Wrap(field+".name", errRequired)
		case listed[channel.Name]:
			return nil, fieldErrorf(field, "%q is listed twice", channel.Name)
		}
		if channel.To, err = compileLine(field+".to", entry.To, env.Zone); err != nil {
			return nil, err
		}
		if entry.QuietHours != nil {
			if channel.QuietHours, err = compileQuietHours(env, entry.QuietHours); err != nil {
				return nil, fielderror.Wrap(field+".quiet_hours", err)
			}
		}
		listed[channel.Name] = true
		compiled = append(compiled, channel)
	}
	return compiled, nil
}

// Candidates returns the number of enabled rules for the event's source and name, and, sorted by ID, the rules
// whose conditions must be evaluated: all of them if count is at most scanThreshold, and otherwise
// only those whose "eq" and "in" conditions match the event's values.
func (s *Snapshot) Candidates(set *fields.Set, scanThreshold int) (rules []*Rule, count int) {
	ev := set.Event()
	buckets := s.ruleIndex.appendBuckets(make([]indexBucket, 0, 4), s.ResolveSourceName(ev), ev.Name)
	for _, bucket := range buckets {
		count += bucket.size
	}
	for _, bucket := range buckets {
		if count <= scanThreshold {
			rules = s.ruleIndex.appendAll(rules, bucket)
		} else {
			rules = s.ruleIndex.appendCandidates(rules, bucket, set)
		}
	}
	slices.SortFunc(rules, func(a, b *Rule) int { return cmp.Compare(a.ID, b.ID) })
	rules = slices.Compact(rules)
	if ev.IsTeamOnly || ev.Source == message.BuiltinSource {
		candidateCount := len(rules)
		rules = slices.DeleteFunc(rules, func(rule *Rule) bool { return !rule.CanSee(ev) })
		count -= candidateCount - len(rules)
	}
	return rules, count
}

// HasRuleRecipient reports whether a rule sets "to" for the named channel.
func (s *Snapshot) HasRuleRecipient(ruleID int64, channel string) bool {
	rule := s.Rule(ruleID)
	return rule != nil && slices.ContainsFunc(rule.Channels, func(c RuleChannel) bool { return c.Name == channel && c.To != nil })
}
