package match

import (
	"context"
	"math"
	"slices"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/message"
)

// MatchEvents decides the events of batch in order. It appends those that have a target or cancel a delivery to out.Matched, and
// completes the others. Any error comes from store or contacts, and the call can be retried with the same batch.
func MatchEvents(ctx context.Context, snap *snapshot.Snapshot, store KeyStore, contacts contact.Directory, batch []*message.Event, out *message.Outbox) error {
	plans, err := buildPlans(ctx, snap, contacts, batch, math.MaxInt)
	if err != nil {
		return err
	}
	return executePlans(ctx, snap, store, plans, out)
}

func executePlans(ctx context.Context, snap *snapshot.Snapshot, store KeyStore, plans []plan, out *message.Outbox) error {
	decided := make([]*message.MatchedEvent, len(plans))
	err := updateHistories(ctx, store, len(plans),
		func(i int) []string { return plans[i].keys },
		func(i int, histories historyByKey) { decided[i] = plans[i].decideEvent(histories) })
	if err != nil {
		return err
	}
	for i, m := range decided {
		isRendered := len(m.Targets) > 0 || len(m.RecoveredKeys) > 0 || len(m.DelayCancellations) > 0
		m.Event.Revision = max(m.Event.Revision, snap.Revision) // later stages must know the rules selected here
		if len(m.Alerts) > 0 {
			plans[i].forwardAlerts(m, isRendered, out)
		}
		if isRendered {
			out.Matched = append(out.Matched, m)
		} else if len(m.Alerts) == 0 {
			out.CompleteEvent(plans[i].event, m.Result, m.Decisions...)
		}
	}
	return nil
}

// decision is one attempt to execute a plan. The attempt is repeated after a write conflict, so it must not modify the plan.
type decision struct {
	*plan
	histories historyByKey
	output    *message.MatchedEvent
	// includeLaterEvents also counts events that have a later time but were decided first.
	includeLaterEvents bool
}

// decideEvent runs the check and apply hooks of the controls.
func (p *plan) decideEvent(histories historyByKey) *message.MatchedEvent {
	output := &message.MatchedEvent{Event: *p.event, Decisions: slices.Clip(p.records), Result: p.result}
	d := decision{plan: p, histories: histories, output: output}
	for i := range controls {
		if hook := controls[i].checkEvent; hook != nil && !hook(d) {
			return output
		}
	}
	for i := range p.rules {
		r := &p.rules[i]
		// Check against earlier events first, so that a redelivered event is suppressed for the same reason.
		if len(r.channelIDs) > 0 && d.checkRule(r, false) && d.checkRule(r, true) {
			d.addTargets(d.narrowRule(r))
		} else {
			d.stopRule(r)
		}
	}
	for i := range controls {
		if hook := controls[i].applyEvent; hook != nil {
			hook(d)
		}
	}
	return output
}

func (d decision) checkRule(r *rulePlan, includeLaterEvents bool) bool {
	d.includeLaterEvents = includeLaterEvents
	for i := range controls {
		if hook := controls[i].checkRule; hook != nil && !hook(d, r) {
			return false
		}
	}
	return true
}

func (d decision) narrowRule(r *rulePlan) *rulePlan {
	for i := range controls {
		if hook := controls[i].narrowRule; hook != nil {
			r = hook(d, r)
		}
	}
	return r
}

func (d decision) stopRule(r *rulePlan) {
	for i := range controls {
		if hook := controls[i].applyStopped; hook != nil {
			hook(d, r)
		}
	}
}

// addTargets runs the apply hooks on the target of the rule's first channel, and copies it for the other channels.
func (d decision) addTargets(r *rulePlan) {
	output, first := d.output, len(d.output.Targets)
	output.Targets = append(output.Targets, message.Target{RuleID: r.rule.ID, ChannelID: r.channelIDs[0], Ref: r.ref, Note: r.note, Contact: r.contactRef.name})
	for i := range controls {
		if hook := controls[i].apply; hook != nil {
			hook(d, r, &output.Targets[first])
		}
	}
	target := output.Targets[first]
	for _, target.ChannelID = range r.channelIDs[1:] {
		output.Targets = append(output.Targets, target)
	}
	output.Decisions = append(output.Decisions, r.skipped...)
}

// suppressRule logs why the rule sends nothing, and returns false.
func (d decision) suppressRule(r *rulePlan, status message.Status, reason string, result message.IngestResult) bool {
	d.output.Decisions = append(d.output.Decisions, r.newRecord(d.event, nil, status, reason))
	d.output.Result.Add(result)
	return false
}

// ReleaseKeys records deliveries that ended unsent, and releases each key whose deliveries all have.
func ReleaseKeys(ctx context.Context, store KeyStore, releases []*message.DedupeKeyRelease) error {
	return updateHistories(ctx, store, len(releases),
		func(i int) []string { return []string{releases[i].Key} },
		func(i int, histories historyByKey) { histories[releases[i].Key].addFailure(releases[i]) })
}
