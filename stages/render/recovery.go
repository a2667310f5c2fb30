package render

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/message"
)

// cancellationMargin is the time that a cancellation needs to be stored before the alarm's timer fires.
const cancellationMargin = time.Second

// CancelRecoveredAlarms cancels the scheduled alarms that m recovers from, so that a stale alarm never follows its recovery.
// It searches scheduled, and the outbox for those that are not stored yet.
// It clears each Target.UnsentAlarm of m that it does not find, because that alarm may still be sent.
func CancelRecoveredAlarms(machine delivery.Machine, m *message.MatchedEvent, scheduled []*message.Delivery) {
	keys := listRecoveredKeys(m)
	if len(keys) == 0 {
		return
	}
	alarms := slices.DeleteFunc(slices.Concat(scheduled, machine.Outbox.Scheduled), func(d *message.Delivery) bool {
		return !slices.Contains(keys, d.DedupeKey) || !isOutdatedBy(&d.Event, &m.Event)
	})
	for _, alarm := range alarms {
		if alarm.Record.Status.IsWaiting() {
			stored := &message.Delivery{Record: alarm.Record, Location: message.Elsewhere}
			machine.Transition(stored, delivery.Change{Trigger: delivery.Cancel, Reason: "overtaken by event " + m.Event.ID})
		}
	}
	for i := range m.Targets {
		target := &m.Targets[i]
		if target.UnsentAlarm != nil && !slices.ContainsFunc(alarms, func(d *message.Delivery) bool {
			return d.DedupeKey == target.DedupeKey && d.Event.ID == target.UnsentAlarm.EventID
		}) {
			target.UnsentAlarm = nil
		}
	}
}

// isOutdatedBy reports whether alarm precedes recovery. A replayed recovery says nothing about the alarms after its original.
func isOutdatedBy(alarm, recovery *message.Event) bool {
	if recovery.ReplayOf != "" {
		return message.RootID(cmp.Or(alarm.ReplayOf, alarm.ID)) <= recovery.ReplayOf
	}
	return !alarm.Time.After(recovery.Time)
}

func listRecoveredKeys(m *message.MatchedEvent) []string {
	keys := slices.Clone(m.RecoveredKeys)
	for _, target := range m.Targets {
		if target.Recovers && target.DedupeKey != "" {
			keys = append(keys, target.DedupeKey)
		}
	}
	return slices.Compact(keys)
}
