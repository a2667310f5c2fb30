package match

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
)

// alarmRetention is how long a key remembers an alarm that has had no recovery.
const alarmRetention = 90 * units.Day

// possiblySent is the DueAt of an alarm that a channel may have received at an unknown time.
const possiblySent = 1

// Suffixes of a dedupe state. They keep an alarm, an urgent event and a recovery from being duplicates of each other.
const (
	recoverySuffix = "!"
	urgentSuffix   = "^"
)

// recoveryValues distinguish a recovery from the other use of bypass, an urgent event, which is never withheld.
var recoveryValues = []string{
	"resolved", "recovered", "recovery", "restored", "restocked", "cleared", "closed", "ok", "up", "healthy", "恢复", "已恢复",
}

// planBypass marks an event that skips the rule's caps, delay, digest and quiet hours.
func planBypass(_ *plan, r *rulePlan) bool {
	r.bypass = len(r.rule.Bypass) > 0 && r.rule.Bypass.Matches(r.fields)
	for i := 0; r.bypass && !r.isRecovery && i < len(r.rule.Bypass); i++ {
		field := r.rule.Bypass[i].Field
		value := fields.ToText(r.fields.Lookup(field))
		r.isRecovery = isRecoveryValue(value) || value == "true" && isRecoveryValue(field)
	}
	return true
}

// isRecoveryValue tests the last segment of a dotted name, such as alert.resolved.
func isRecoveryValue(name string) bool {
	return slices.Contains(recoveryValues, strings.ToLower(name[strings.LastIndexByte(name, '.')+1:]))
}

func applyBypass(_ decision, r *rulePlan, target *message.Target) { target.Recovers = r.bypass }

// cancelAlarms makes render cancel the scheduled alarms of a bypass event that has no channel.
func cancelAlarms(d decision, r *rulePlan) {
	if r.bypass && r.dedupe.key != "" && len(r.channelIDs) == 0 {
		d.output.RecoveredKeys = append(d.output.RecoveredKeys, r.dedupe.key)
	}
}

// trackAlarm maintains the open alarm of the dedupe key, and tells a recovery whether a channel can have received it.
// It runs after the hooks that add the event to the history and schedule target.
func trackAlarm(d decision, r *rulePlan, target *message.Target) {
	if !r.tracksAlarm() {
		return
	}
	history := d.histories[r.dedupe.key]
	dependsOnRecipient := r.rule.HasQuietHours && !d.snap.HasUniformQuietHours(r.rule)
	if !r.isRecovery {
		dueAt := cmp.Or(target.ScheduledUntil, d.event.Time).UnixNano()
		if r.bypass && dependsOnRecipient {
			dueAt = possiblySent // whatever the quiet hours are
		}
		history.openAlarm(d.position, dueAt)
		return
	}
	if !d.usesDedupe(r) {
		return
	}
	closed := history.closeAlarm(d.position, len(r.skipped) == 0)
	target.ClosesAlarm = closed.DueAt != 0 && closed.DueAt <= d.position.UnixNano
	if closed.DueAt > d.position.UnixNano || dependsOnRecipient && closed.DueAt > possiblySent {
		target.UnsentAlarm = &message.UnsentAlarm{EventID: closed.EventID, DueAt: time.Unix(0, closed.DueAt)}
	}
}

// tracksAlarm reports whether the rule can schedule an alarm that a recovery cancels.
func (r *rulePlan) tracksAlarm() bool {
	return r.dedupe.key != "" && len(r.rule.Bypass) > 0 && (r.rule.Delay != nil || r.rule.Digest != nil || r.rule.HasQuietHours)
}

// openAlarm adds the alarm at pos, which is sent at dueAt, to the open alarm. A redelivered event is added once.
func (h *keyHistory) openAlarm(pos position, dueAt int64) {
	index, exists := h.findIndex(pos)
	if exists && h.Events[index].Alarm.DueAt != 0 {
		return
	}
	if h.OpenAlarm.DueAt != 0 {
		dueAt = min(dueAt, h.OpenAlarm.DueAt)
	} else if slices.ContainsFunc(h.Events[:index], isUntrackedAlarm) {
		dueAt = possiblySent
	}
	h.OpenAlarm, h.changed = alarm{DueAt: dueAt, EventID: pos.EventID}, true
	if exists {
		h.Events[index].Alarm.DueAt = dueAt
	}
}

// isUntrackedAlarm is true for an alarm that was accepted before its rule had a digest or quiet hours, or in history format 1.
func isUntrackedAlarm(event acceptedEvent) bool {
	return event.Alarm.DueAt == 0 && !event.Released && !event.isRecovery()
}

// closeAlarm returns the alarm that the recovery at pos ends. A repeated or redelivered recovery gets the same alarm.
// An alarm that was sent stays open unless the recovery reaches all channels.
func (h *keyHistory) closeAlarm(pos position, reachesAllChannels bool) alarm {
	index, exists := h.findIndex(pos)
	if !exists {
		return alarm{}
	}
	recovery := &h.Events[index]
	if recovery.Alarm.DueAt != 0 || index < len(h.Events)-1 {
		return recovery.Alarm
	}
	recovery.Alarm, h.changed = h.OpenAlarm, true
	if h.OpenAlarm.DueAt == 0 && index > 0 && h.Events[index-1].isRecovery() {
		recovery.Alarm = h.Events[index-1].Alarm
	}
	if reachesAllChannels || h.OpenAlarm.DueAt > pos.UnixNano {
		h.OpenAlarm = alarm{}
	}
	return recovery.Alarm
}

func (e *acceptedEvent) isRecovery() bool { return strings.HasSuffix(e.State, recoverySuffix) }
