package match

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/expr/template"
	"github.com/tidings/tidings/internal/message"
)

// maxExplainedRules is the most rules for an event name that each get a log record when their conditions fail.
// More rules are treated as a routing table: an event gets one such record, and only if it fails them all.
const maxExplainedRules = 10

// plan is the part of an event's decision that does not depend on stored state.
type plan struct {
	snap     *snapshot.Snapshot
	event    *message.Event
	fields   *fields.Set
	position position

	candidates       []*snapshot.Rule // those that the snapshot's index finds
	ruleCount        int              // of all enabled rules for the event's source and name
	cancelCandidates []*snapshot.Rule // those that have the event in delay.cancel_events
	contacts         []contactRef     // of both kinds of candidates

	explainsConditions bool     // a rule whose conditions fail gets a reason
	hasRegularMatch    bool     // the conditions of a rule without "otherwise" and without a team hold
	matchedTeams       []string // the teams for which those of a rule without "otherwise" hold

	records []message.LogRecord // of the rules that send nothing
	result  message.IngestResult
	rules   []rulePlan // those that have a channel to send to, or that track state

	cancelledRules []*rulePlan // of cancelCandidates

	alerts []message.AlertUpdate // of the rules with an incident

	idempotencyKey string   // in the store; empty if the event has none
	keys           []string // every key that the decision may read
}

// rulePlan is the state that the controls share for one rule and one event.
type rulePlan struct {
	rule       *snapshot.Rule
	contactRef contactRef  // zero if the rule has no contact
	fields     *fields.Set // the event's, with the rule's contact
	// excludedAs and reason are set if the rule does not select the event.
	excludedAs message.Status
	reason     string

	ref        string
	note       string
	channelIDs []int64             // the channels to send to
	skipped    []message.LogRecord // of the other channels

	bypass      bool
	isRecovery  bool // bypass, and the event says that its alarm has ended
	dedupe      renderedKey
	dedupeState string
	caps        []capCounter
	delay       *delayPlan
	digest      renderedKey
}

// renderedKey is a control's key for one event. It is zero if the control does not apply.
type renderedKey struct {
	key  string // in the store
	text string // the template's output
}

// buildPlans plans the events of batch in order, and stops once they would produce maxRecords log records.
// An error comes from directory.
func buildPlans(ctx context.Context, snap *snapshot.Snapshot, directory contact.Directory, batch []*message.Event, maxRecords int) ([]plan, error) {
	plans, candidateCount := make([]plan, 0, len(batch)), 0
	for i := 0; i < len(batch) && candidateCount/maxExplainedRules < maxRecords; i++ {
		plans = append(plans, newPlan(snap, batch[i]))
		plans[i].findCandidates()
		candidateCount += len(plans[i].candidates)
	}
	if err := lookupContacts(ctx, directory, plans); err != nil {
		return nil, err
	}
	scratch := new(rulePlan)
	for i := range plans {
		plans[i].planCandidates(scratch)
		plans[i].planRecoveries()
		maxRecords -= plans[i].countRecords()
		if maxRecords <= 0 {
			return plans[:i+1], nil
		}
	}
	return plans, nil
}

func newPlan(snap *snapshot.Snapshot, event *message.Event) plan {
	return plan{snap: snap, event: event, fields: fields.NewSet(event), position: position{event.Time.UnixNano(), event.ID}}
}

// findCandidates finds the rules that may take or cancel the event, and the names of their contacts.
func (p *plan) findCandidates() {
	p.candidates, p.ruleCount = p.snap.Candidates(p.fields, maxExplainedRules)
	p.cancelCandidates = p.snap.FindRulesCancelledBy(p.event)
	p.nameContacts(p.candidates)
	p.nameContacts(p.cancelCandidates)
}

// planCandidates plans the event and its candidate rules. It reuses r for each rule, to save allocations.
func (p *plan) planCandidates(r *rulePlan) {
	for i := range controls {
		if hook := controls[i].planEvent; hook != nil {
			hook(p)
		}
	}
	candidates, ruleCount := p.candidates, p.ruleCount
	if len(p.cancelledRules) > 0 { // applyCancellations logs the event for those rules
		candidateCount := len(candidates)
		candidates = slices.DeleteFunc(candidates, func(rule *snapshot.Rule) bool { return rule.IsCancelEvent(p.event.Name) })
		ruleCount -= candidateCount - len(candidates)
		if ruleCount == 0 {
			return
		}
	}
	if ruleCount == 0 {
		reason := fmt.Sprintf("no enabled rule of source %q takes event %q", p.event.Source, p.event.Name)
		p.records = append(p.records, p.event.NewRecord(0, 0, "", message.Unmatched, reason))
		return
	}
	p.explainsConditions = ruleCount <= maxExplainedRules
	var selectingTeams []string // of the rules that select the event
	for rule := range orderRules(candidates) {
		if rule.Otherwise && p.isOtherwiseExcluded(rule) {
			continue // the rule sends nothing, and is not logged
		}
		*r = p.newRulePlan(rule)
		r.note = p.event.Note
		if p.planRule(r) == len(controls) {
			p.rules = append(p.rules, *r)
		} else if r.excludedAs == message.Filtered && rule.Dedupe != nil && rule.Dedupe.State != nil && planDedupe(p, r) {
			p.rules = append(p.rules, *r) // without channels: a recovery that fails the conditions still ends the state
		}
		if r.excludedAs == "" {
			if !slices.Contains(selectingTeams, rule.Team) {
				selectingTeams = append(selectingTeams, rule.Team)
			}
		} else if p.explainsConditions {
			p.renderRef(r)
			record := r.newRecord(p.event, nil, r.excludedAs, r.reason)
			if record.Team != p.event.Team { // otherwise each team would see every event of a shared source
				record.Team = ""
			}
			record.HasOtherMatch = r.excludedAs == message.Filtered // until confirmOtherMatches
			p.addFilteredRecord(record)
		}
	}
	p.confirmOtherMatches(selectingTeams)
	if len(selectingTeams) == 0 && !p.explainsConditions {
		reason := fmt.Sprintf("the conditions of all %d rules for this event fail; a preview explains them", ruleCount)
		p.addFilteredRecord(p.event.NewRecord(0, 0, "", message.Filtered, reason))
	}
}

// confirmOtherMatches clears HasOtherMatch in each record unless a rule whose records its team can see selects the event.
func (p *plan) confirmOtherMatches(selectingTeams []string) {
	for i := range p.records {
		record := &p.records[i]
		isVisible := record.Team == "" && len(selectingTeams) > 0 || slices.Contains(selectingTeams, record.Team)
		record.HasOtherMatch = record.HasOtherMatch && isVisible
	}
}

// orderRules yields the regular rules, and then the "otherwise" rules.
func orderRules(rules []*snapshot.Rule) iter.Seq[*snapshot.Rule] {
	return func(yield func(*snapshot.Rule) bool) {
		for _, otherwise := range []bool{false, true} {
			for _, rule := range rules {
				if rule.Otherwise == otherwise && !yield(rule) {
					return
				}
			}
		}
	}
}

// planRule runs the planRule hooks, and returns the number of controls that the rule passed.
func (p *plan) planRule(r *rulePlan) int {
	for i := range controls {
		if hook := controls[i].planRule; hook != nil && !hook(p, r) {
			return i
		}
	}
	return len(controls)
}

func (p *plan) countRecords() int {
	count := len(p.records) + len(p.cancelledRules) + len(p.alerts)
	for i := range p.rules {
		count += len(p.rules[i].channelIDs) + len(p.rules[i].skipped)
	}
	return count
}

// requireKey makes the history of key available to the decision, and returns key.
func (p *plan) requireKey(key string) string {
	p.keys = append(p.keys, key)
	return key
}

func (p *plan) addFilteredRecord(record message.LogRecord) {
	p.records = append(p.records, record)
	p.result.Add(message.IngestResult{Outcome: message.Suppressed, Reason: message.ReasonCondition})
}

func (p *plan) renderRef(r *rulePlan) {
	if r.rule.Ref == nil {
		return
	}
	var err error
	if r.ref, err = renderLine(r.rule.Ref, r.fields); err != nil {
		r.addNote("ref: " + err.Error())
	}
}

// renderKey renders a control's key. If that fails or yields no text, the control
// is skipped, so that events which lack a field do not share one key.
func (p *plan) renderKey(r *rulePlan, controlName string, key *template.Line) (text string, ok bool) {
	if key == nil {
		return "", true
	}
	text, err := key.RenderKey(r.fields)
	switch {
	case err != nil:
		r.addNote(fmt.Sprintf("%s skipped: key: %v", controlName, err))
	case text == "":
		r.addNote(controlName + " skipped: the key rendered empty")
	}
	return text, err == nil && text != ""
}

func renderLine(line *template.Line, set *fields.Set) (string, error) {
	text, err := line.Render(set)
	return strings.TrimSpace(text), err
}

// exclude records why the rule does not select the event, and returns false.
func (r *rulePlan) exclude(status message.Status, reason string) bool {
	r.excludedAs, r.reason = status, reason
	return false
}

// newRecord returns a log record of the rule for channel, or for all its channels if channel is nil.
func (r *rulePlan) newRecord(event *message.Event, channel *snapshot.Channel, status message.Status, reason string) message.LogRecord {
	var id int64
	var name, variant string
	if channel != nil {
		// If the channel is no longer skipped when the event is redelivered, the delivery needs a different record ID.
		id, name, variant = channel.ID, channel.Name, "\x00"+channel.Name
	}
	record := event.NewRecord(r.rule.ID, id, variant, status, reason)
	record.Rule, record.Channel, record.Ref, record.Contact = r.rule.Name, name, r.ref, r.contactRef.name
	record.Team = r.rule.Team
	return record
}

func (r *rulePlan) addNote(note string) {
	if r.note != "" {
		r.note += "; "
	}
	r.note += note
}

// formatSuffix returns the key as it appears at the end of a reason.
func (k renderedKey) formatSuffix() string {
	if k.text == "" {
		return ""
	}
	return fmt.Sprintf(" for key %.120q", k.text)
}
