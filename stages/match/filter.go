package match

import (
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
)

func filterDisabled(_ *plan, r *rulePlan) bool {
	if !r.rule.Enabled {
		return r.exclude(message.Unmatched, "the rule is disabled")
	}
	return true
}

func filterEventName(p *plan, r *rulePlan) bool {
	if r.rule.IsCancelEvent(p.event.Name) {
		return r.exclude(message.Unmatched, "the event is in the rule's delay.cancel_events, and has nothing to cancel")
	}
	if !r.rule.Event.Matches(p.event.Name) {
		return r.exclude(message.Unmatched, fmt.Sprintf("the rule is for event %q", r.rule.Event))
	}
	return true
}

func filterConditions(p *plan, r *rulePlan) bool {
	switch {
	case r.rule.Conditions.Matches(r.fields):
		return true
	case p.explainsConditions && r.fields.HasReadVariables() && r.contactRef.contact == nil:
		return r.exclude(message.Filtered, r.contactRef.describeProblem()+", so "+r.rule.Conditions.Explain(r.fields))
	case p.explainsConditions:
		return r.exclude(message.Filtered, r.rule.Conditions.Explain(r.fields))
	default:
		return r.exclude(message.Filtered, "")
	}
}

// filterOtherwise requires that regular rules are planned before "otherwise" rules.
func filterOtherwise(p *plan, r *rulePlan) bool {
	if !r.rule.Otherwise {
		if r.rule.Team == "" {
			p.hasRegularMatch = true
		} else if !slices.Contains(p.matchedTeams, r.rule.Team) {
			p.matchedTeams = append(p.matchedTeams, r.rule.Team)
		}
	} else if p.isOtherwiseExcluded(r.rule) {
		return r.exclude(message.Unmatched, `it is an "otherwise" rule, and another rule takes the event`)
	}
	return true
}

// isOtherwiseExcluded reports whether a regular rule takes the event from an "otherwise" rule. A rule of another team does not.
func (p *plan) isOtherwiseExcluded(rule *snapshot.Rule) bool {
	return p.hasRegularMatch || slices.ContainsFunc(p.matchedTeams, rule.YieldsTo)
}

// filterAlertUpdate keeps annotations that change with every evaluation, such as a measured value, from sending a message each time.
func filterAlertUpdate(p *plan, r *rulePlan) bool {
	if p.event.IsAlertUpdate && r.rule.Incident == nil {
		return r.exclude(message.Unmatched, "only the alert's annotations changed, and the rule has no incident")
	}
	return true
}

// filterChannels skips the channels that are missing, disabled or silenced. A rule with no channel left
// continues only if it tracks state, because its key must record a state change even if nothing is sent.
func filterChannels(p *plan, r *rulePlan) bool {
	p.renderRef(r)
	silences := p.snap.Silences(p.fields, p.event.Time)
	for _, entry := range r.rule.Channels {
		channel := p.snap.ChannelNamed(entry.Name)
		skip := func(status message.Status, reason string) {
			r.skipped = append(r.skipped, r.newRecord(p.event, channel, status, reason))
		}
		switch silence := silences.FindForChannel(r.rule.Team, entry.Name); {
		case channel == nil:
			channel = &snapshot.Channel{Name: entry.Name}
			skip(message.Filtered, "the channel does not exist")
		case !entry.Enabled:
			skip(message.Filtered, "the channel is disabled in this rule")
		case !channel.Enabled:
			skip(message.Filtered, "the channel is disabled")
		case silence != nil:
			skip(message.Silenced, silence.Reason())
		default:
			r.channelIDs = append(r.channelIDs, channel.ID)
		}
	}
	if len(r.channelIDs) > 0 {
		return true
	}
	if len(r.rule.Channels) == 0 {
		r.skipped = append(r.skipped, r.newRecord(p.event, nil, message.Filtered, "the rule has no channel"))
	}
	p.records = append(p.records, r.skipped...)
	if slices.ContainsFunc(r.skipped, isSilenced) {
		p.result.Add(message.IngestResult{Outcome: message.Suppressed, Reason: message.ReasonSilenced})
	} else {
		p.result.Add(message.IngestResult{Outcome: message.NoChannel})
	}
	return r.rule.TracksState()
}

func isSilenced(record message.LogRecord) bool { return record.Status == message.Silenced }
