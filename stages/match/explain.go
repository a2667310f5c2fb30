package match

import (
	"cmp"
	"context"
	"slices"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/message"
)

// Explanation is the decision of one rule about one event, including what the log omits.
type Explanation struct {
	Rule *snapshot.Rule
	// Status and Reason say why the rule does not select the event. They are empty if it does.
	Status message.Status
	Reason string
	// ChannelIDs are the enabled channels of a rule that selects the event, silenced or not.
	ChannelIDs []int64

	passedControls int
}

// ExplainRules plans event with the same controls as [MatchEvents], but for every one of rules.
// It sorts the result by the number of controls that each rule passed, in descending order.
func ExplainRules(ctx context.Context, snap *snapshot.Snapshot, contacts contact.Directory, event *message.Event, rules []*snapshot.Rule) ([]Explanation, error) {
	plans := []plan{newPlan(snap, event)}
	p := &plans[0]
	p.nameContacts(rules)
	if err := lookupContacts(ctx, contacts, plans); err != nil {
		return nil, err
	}
	p.explainsConditions = true
	explanations := make([]Explanation, 0, len(rules))
	for rule := range orderRules(rules) {
		r := new(p.newRulePlan(rule))
		passed := p.planRule(r)
		for _, record := range r.skipped {
			if isSilenced(record) {
				r.channelIDs = append(r.channelIDs, record.ChannelID)
			}
		}
		explanations = append(explanations, Explanation{rule, r.excludedAs, r.reason, r.channelIDs, passed})
	}
	slices.SortStableFunc(explanations, func(a, b Explanation) int { return cmp.Compare(b.passedControls, a.passedControls) })
	return explanations, nil
}

// SelectRecords returns those of an event's log records that apply to a rule that selects
// the event: its own, or the one record of a control that suppressed the whole event.
func (e *Explanation) SelectRecords(records []message.LogRecord) []message.LogRecord {
	return slices.DeleteFunc(slices.Clone(records), func(record message.LogRecord) bool {
		return record.RuleID != e.Rule.ID && record.RuleID != 0
	})
}
