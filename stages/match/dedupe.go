package match

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
)

func planDedupe(p *plan, r *rulePlan) bool {
	if r.rule.Dedupe == nil {
		return true
	}
	text, ok := p.renderKey(r, "dedupe", r.rule.Dedupe.Key)
	if !ok {
		return true
	}
	if line := r.rule.Dedupe.State; line != nil {
		state, err := line.RenderKey(r.fields)
		if err != nil {
			r.addNote("dedupe skipped: state: " + err.Error())
			return true
		}
		r.dedupeState = message.Hash(state)
	}
	switch {
	case r.isRecovery:
		r.dedupeState += recoverySuffix
	case r.bypass:
		r.dedupeState += urgentSuffix
	}
	r.dedupe = renderedKey{"d" + message.Hash(strconv.FormatInt(r.rule.ID, 10), text), text}
	if p.usesDedupe(r) || r.rule.TracksState() {
		p.requireKey(r.dedupe.key)
	}
	return true
}

// usesDedupe is false for a replay, which is never a duplicate and has none.
func (p *plan) usesDedupe(r *rulePlan) bool { return r.dedupe.key != "" && p.event.ReplayOf == "" }

// checkDedupe suppresses a rule if the event is a duplicate on all its channels.
func checkDedupe(d decision, r *rulePlan) bool {
	if !d.usesDedupe(r) {
		return true
	}
	var original *acceptedEvent
	for _, channelID := range r.channelIDs {
		if original = d.findOriginal(r, channelID); original == nil {
			return true
		}
	}
	return d.suppressRule(r, message.Duplicate, r.formatDuplicateReason(original), newDuplicateResult(original))
}

// skipDuplicateChannels leaves only the channels that missed the original event, because they were silenced or disabled.
func skipDuplicateChannels(d decision, r *rulePlan) *rulePlan {
	if !d.usesDedupe(r) || len(r.channelIDs) == 1 {
		return r
	}
	d.includeLaterEvents = true
	if !slices.ContainsFunc(r.channelIDs, func(id int64) bool { return d.findOriginal(r, id) != nil }) {
		return r
	}
	narrowed := *r
	narrowed.channelIDs, narrowed.skipped = nil, slices.Clip(r.skipped)
	for _, id := range r.channelIDs {
		if original := d.findOriginal(r, id); original != nil {
			narrowed.skipped = append(narrowed.skipped, r.newRecord(d.event, d.snap.Channel(id), message.Duplicate, r.formatDuplicateReason(original)))
		} else {
			narrowed.channelIDs = append(narrowed.channelIDs, id)
		}
	}
	return &narrowed
}

func (d decision) findOriginal(r *rulePlan, channelID int64) *acceptedEvent {
	return d.histories[r.dedupe.key].findDuplicate(d.position, r.dedupeState, channelID, r.rule.Dedupe.Window, d.includeLaterEvents)
}

func (r *rulePlan) formatDuplicateReason(original *acceptedEvent) string {
	return message.FormatDuplicateReason(original.Position.EventID, fmt.Sprintf(": one per %s%s", units.Duration(r.rule.Dedupe.Window), r.dedupe.formatSuffix()))
}

func applyDedupe(d decision, r *rulePlan, target *message.Target) {
	target.DedupeKey = r.dedupe.key
	if !d.usesDedupe(r) {
		recordStateChange(d, r)
		return
	}
	accepted := acceptedEvent{Position: d.position, State: r.dedupeState}
	for i := range r.skipped {
		accepted.MissedChannelIDs = append(accepted.MissedChannelIDs, r.skipped[i].ChannelID)
	}
	d.histories[r.dedupe.key].add(accepted, r.rule.Dedupe.Window, 1)
}

// recordStateChange adds a stopped or replayed event that changes the state, as already released.
// It suppresses nothing, and the events before it no longer do.
func recordStateChange(d decision, r *rulePlan) {
	if r.dedupe.key == "" || !r.rule.TracksState() {
		return
	}
	history := d.histories[r.dedupe.key]
	// An event that fails the conditions has no bypass suffix, and matters only if there is an earlier state to end.
	if last := len(history.Events) - 1; r.excludedAs != "" && (last < 0 || strings.HasPrefix(history.Events[last].State, r.dedupeState)) {
		return
	}
	if !history.isAdjacentToState(d.position, r.dedupeState) {
		history.add(acceptedEvent{Position: d.position, State: r.dedupeState, Released: true}, r.rule.Dedupe.Window, 1)
	}
}

func newDuplicateResult(original *acceptedEvent) message.IngestResult {
	return message.IngestResult{Outcome: message.Suppressed, Reason: message.ReasonDuplicate, DuplicateOf: message.RootID(original.Position.EventID)}
}
