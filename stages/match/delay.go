package match

import (
	"fmt"
	"strconv"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
)

// cancelRecordVariant distinguishes the ID of a cancel event's record from the other records of its rule.
const cancelRecordVariant = "\x00\x00cancel"

// The reasons of ignored records, each followed by an event ID.
const (
	cancelledReason = "cancelled by event "
	replacedReason  = "replaced by event "
)

// delayPlan is a rule's delay for one event.
type delayPlan struct {
	renderedKey
	dueAt  time.Time // never before the event's time
	sendAt time.Time // dueAt, or the end of the quiet hours that contain it
	err    error     // why the event has no due time
}

func planDelay(p *plan, r *rulePlan) bool {
	if r.rule.Delay == nil || r.bypass || len(r.channelIDs) == 0 {
		return true
	}
	dueAt, err := p.computeDueTime(r)
	r.delay = &delayPlan{dueAt: dueAt, sendAt: dueAt, err: err}
	if err != nil {
		return true
	}
	if r.rule.HasQuietHours {
		r.delay.sendAt = p.computeSendTime(r, dueAt)
	}
	r.delay.renderedKey = p.renderDelayKey(r)
	return true
}

func (p *plan) computeDueTime(r *rulePlan) (time.Time, error) {
	delay := r.rule.Delay
	if delay.Until == nil {
		return p.event.Time.Add(delay.Duration), nil
	}
	until, err := delay.Until.RenderTime(r.fields)
	switch {
	case err != nil:
		return time.Time{}, fmt.Errorf("delay.until: %w", err)
	case until.Sub(p.event.Time) > snapshot.MaxDelay:
		return time.Time{}, fmt.Errorf("delay.until: %s is more than %d days after the event", until.Format(time.RFC3339), snapshot.MaxDelay/units.Day)
	case until.Before(p.event.Time):
		return p.event.Time, nil
	}
	return until, nil
}

func (p *plan) renderDelayKey(r *rulePlan) renderedKey {
	text, _ := p.renderKey(r, "delay.key", r.rule.Delay.Key)
	if text == "" {
		return renderedKey{}
	}
	return renderedKey{p.requireKey(message.DelayKeyPrefix + message.Hash(strconv.FormatInt(r.rule.ID, 10), text)), text}
}

func (r *rulePlan) hasDelayKey() bool { return r.delay != nil && r.delay.key != "" }

// newDelayEntry returns the history entry of the event. sendAt is zero for a cancel event.
func (p *plan) newDelayEntry(sendAt time.Time) acceptedEvent {
	entry := acceptedEvent{Position: p.position, Delay: &delayState{ReplayOf: p.event.ReplayOf}}
	if !sendAt.IsZero() {
		entry.Delay.DueAt = sendAt.UnixNano()
	}
	return entry
}

// checkDelay suppresses an event whose key has a waiting delay that the event cannot replace.
func checkDelay(d decision, r *rulePlan) bool {
	if !r.hasDelayKey() {
		return true
	}
	history, entry := d.histories[r.delay.key], d.newDelayEntry(r.delay.sendAt)
	if _, exists := history.findIndex(d.position); exists {
		return true
	}
	original := history.findWaitingDelay(d.position)
	if r.rule.Delay.Restart && (original == nil || entry.canEndDelay(original)) {
		return true
	}
	if original == nil && d.includeLaterEvents {
		if next := history.findNextDelayEntry(&entry); next != nil && !next.isCancelEvent() {
			original = next
		}
	}
	if original == nil {
		return true
	}
	return d.suppressRule(r, message.Duplicate, message.FormatDuplicateReason(original.Position.EventID, d.formatDelayDetail(r, original)), newDuplicateResult(original))
}

// isExemptFromCaps is true if the delay adds no message: it has no due time, it replaces
// a waiting delay, or it was counted before the event was redelivered.
func (d decision) isExemptFromCaps(r *rulePlan) bool {
	if !r.hasDelayKey() {
		return r.delay != nil && r.delay.err != nil
	}
	history := d.histories[r.delay.key]
	_, exists := history.findIndex(d.position)
	return exists || history.findWaitingDelay(d.position) != nil
}

// applyDelay schedules target for the due time, and ends the delay that the event replaces.
func applyDelay(d decision, r *rulePlan, target *message.Target) {
	if r.delay == nil {
		return
	}
	if r.delay.err != nil {
		target.Error = r.delay.err.Error()
		return
	}
	if r.delay.dueAt.After(d.event.Time) {
		target.ScheduledUntil = r.delay.dueAt
		target.ScheduleReason = "delayed" + r.delay.formatSuffix() + " until " + d.formatTime(r.delay.dueAt)
	}
	if !r.hasDelayKey() {
		return
	}
	target.DedupeKey = r.delay.key
	history := d.histories[r.delay.key]
	entry, replaced := history.addDelayEntry(d.newDelayEntry(r.delay.sendAt))
	if replaced != nil {
		d.addCancellation(r.delay.key, replaced, "")
	}
	if entry.isEnded() { // by a later event that was decided first
		d.addCancellation(r.delay.key, entry, "")
	}
}

// planCancellations renders the key of each rule that has the event in its cancel_events. Conditions and silences do not apply.
func planCancellations(p *plan) {
	for _, rule := range p.cancelCandidates {
		r := new(p.newRulePlan(rule))
		p.renderRef(r)
		r.delay = &delayPlan{renderedKey: p.renderDelayKey(r)}
		p.cancelledRules = append(p.cancelledRules, r)
	}
}

// applyCancellations cancels the delays of a cancel event, and logs each.
// If there is none and the event has no other record, it logs that instead.
func applyCancellations(d decision) {
	for _, r := range d.cancelledRules {
		if r.hasDelayKey() {
			d.cancelDelay(r)
		}
	}
	if len(d.cancelledRules) > 0 && len(d.output.Targets)+len(d.output.Decisions) == 0 {
		r := d.cancelledRules[0]
		reason := "nothing to cancel: no delay waits" + r.delay.formatSuffix()
		if !r.hasDelayKey() {
			reason = "nothing to cancel: " + r.note
		}
		d.addCancelRecord(r, message.Unmatched, reason)
	}
}

func (d decision) cancelDelay(r *rulePlan) {
	history := d.histories[r.delay.key]
	entry, waiting := history.addDelayEntry(d.newDelayEntry(time.Time{}))
	if waiting != nil {
		recordID := d.addCancelRecord(r, message.Filtered, "cancelled "+d.describeDelay(r, waiting))
		d.addCancellation(r.delay.key, waiting, recordID)
		d.output.Result.Add(message.IngestResult{Outcome: message.Suppressed, Reason: message.ReasonDelayCancelled})
		d.storeIdempotencyKey() // so that a retry of the request does not cancel a later delay
	} else if due := history.findDueDelay(entry); due != nil {
		d.addCancelRecord(r, message.Unmatched, "too late for "+d.describeDelay(r, due)+": only its messages that are still unsent are cancelled")
		d.output.DelayCancellations = append(d.output.DelayCancellations, newCancellation(r.delay.key, due, cancelledReason+d.event.ID))
	}
}

func (d decision) describeDelay(r *rulePlan, start *acceptedEvent) string {
	return "event " + start.Position.EventID + d.formatDelayDetail(r, start)
}

func (d decision) formatDelayDetail(r *rulePlan, start *acceptedEvent) string {
	return fmt.Sprintf(", delayed%s until %s", r.delay.formatSuffix(), d.formatTime(start.getDueTime()))
}

func (d decision) addCancelRecord(r *rulePlan, status message.Status, reason string) (recordID string) {
	record := r.newRecord(d.event, nil, status, reason)
	record.ID = message.RecordID(d.event.ID, r.rule.ID, 0, cancelRecordVariant)
	d.output.Decisions = append(d.output.Decisions, record)
	return record.ID
}

// addCancellation makes render cancel the deliveries of an ended delay.
func (d decision) addCancellation(key string, ended *acceptedEvent, recordID string) {
	reason := cancelledReason
	if ended.Delay.IsReplaced {
		reason = replacedReason
	}
	cancellation := newCancellation(key, ended, reason+ended.Delay.EndedBy.EventID)
	cancellation.RecordID = recordID
	d.output.DelayCancellations = append(d.output.DelayCancellations, cancellation)
}

func newCancellation(key string, start *acceptedEvent, reason string) message.DelayCancellation {
	return message.DelayCancellation{Key: key, EventID: start.Position.EventID, DueAt: start.getDueTime(), Reason: reason}
}

func (p *plan) formatTime(t time.Time) string { return t.In(p.snap.Env.Zone).Format(time.RFC3339) }
