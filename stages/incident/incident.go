package incident

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/text"
)

const (
	// resolvedRetention is how long KV keeps a resolved incident or alert, to recognize late and redelivered inputs.
	resolvedRetention = time.Hour
	// recentEntryCount is how many timeline entries the state keeps. The history has all.
	recentEntryCount = 20
	maxEntryBytes    = 1 << 10
)

// incident is the state of one incident during a batch. Its Clock is the time of every decision.
type incident struct {
	*incidents.State
	*batch
	rule *snapshot.Rule // nil if it was deleted

	stored          message.Incident // as it was read
	isTouched       bool
	isPending       bool
	isTimerConsumed bool

	// What the batch has changed.
	newEntries    []message.TimelineEntry
	changedAlerts []message.Alert
	forgottenKeys []string
}

func (inc *incident) isOpen() bool { return inc.Incident.Status != message.Resolved }

func (inc *incident) formatStateKey() string { return incidents.StatePrefix + inc.Incident.ID }

// touch must precede any change. It moves the clock to the time of an input.
func (inc *incident) touch(inputTime time.Time) {
	inc.Clock = latest(inc.Clock, inputTime)
	if !inc.isTouched {
		inc.isTouched, inc.touched = true, append(inc.touched, inc)
		inc.tx.markChanged(inc.formatStateKey())
		inc.tx.setTimer(incidents.WakePrefix+inc.Incident.ID, inc.Clock, nil) // reserves its place in the commit
	}
}

// wake handles the incident's timer, or a sweep.
func (inc *incident) wake() {
	inc.isTimerConsumed = true
	if !inc.RecheckAt.IsZero() {
		inc.RecheckAt = inc.Clock
	}
	inc.advance()
}

// advance does everything that is due.
func (inc *incident) advance() {
	inc.indexInhibitors()
	inc.expireAlerts()
	if !inc.isOpen() {
		return
	}
	if settingsID := inc.Snapshot.ComputeSettingsID(inc.rule); settingsID != inc.SettingsID {
		inc.SettingsID, inc.Incident.Rule, inc.Incident.Team = settingsID, inc.rule.Name, inc.rule.Team
		inc.RecheckAt = inc.Clock // for a channel that was added
	}
	switch {
	case inc.isDue(inc.findAckExpiry()):
		inc.unacknowledge(cause{reason: reasonUnacknowledged})
	case inc.StartedAt.IsZero() && !inc.isDue(inc.findGroupWaitEnd()):
		return
	case inc.StartedAt.IsZero() || inc.isDue(earliest(inc.FlushAt, inc.RecheckAt, inc.findNextReminder())):
		inc.notifyChannels(cause{})
	}
	inc.escalate()
}

func (inc *incident) isDue(t time.Time) bool { return !t.IsZero() && !t.After(inc.Clock) }

func (inc *incident) findGroupWaitEnd() time.Time {
	return inc.Incident.CreatedAt.Add(inc.rule.Incident.GroupWait)
}

// findNextWake returns when advance has something to do, or the zero time.
func (inc *incident) findNextWake() time.Time {
	if inc.StartedAt.IsZero() {
		return earliest(inc.findGroupWaitEnd(), inc.findNextExpiry())
	}
	return earliest(inc.findNextExpiry(), inc.findAckExpiry(), inc.FlushAt, inc.RecheckAt, inc.findNextReminder(), inc.findNextStepTime())
}

// describeRuleEnd says why the incident's rule can no longer resolve its alerts, or returns "".
func describeRuleEnd(snap *snapshot.Snapshot, incident *message.Incident) string {
	switch rule := snap.Rule(incident.RuleID); {
	case rule == nil:
		return "its rule was deleted"
	case !rule.Enabled:
		return "its rule was disabled"
	case rule.Incident == nil:
		return `its rule no longer has "incident"`
	case rule.Source != snap.ResolveSourceName(&message.Event{Source: incident.Source, SourceID: incident.SourceID}):
		return "its rule has another source"
	}
	return ""
}

// closeIfRuleEnded sends no notification, because nothing says that the alerts have recovered.
func (inc *incident) closeIfRuleEnded() (isClosed bool) {
	reason := describeRuleEnd(inc.Snapshot, &inc.Incident)
	if reason != "" {
		inc.Audiences = nil
		inc.resolve(cause{}, "Closed without a notification, because "+reason)
	}
	return reason != ""
}

// resolve ends the incident and all its alerts, and tells those who were told that it fired.
func (inc *incident) resolve(cause cause, entryText string) {
	members := inc.loadMembers()
	for _, member := range members {
		if member.Alert.Status == message.Firing {
			inc.markResolved(member, inc.Clock)
		}
	}
	inc.setStatus(message.Resolved)
	inc.Incident.ResolvedAt, inc.Incident.ResolvedBy, inc.Incident.MuteReason = inc.Clock, cause.actor, ""
	inc.addEntry(message.TimelineEntry{Kind: message.TimelineResolved, Text: entryText, Actor: cause.actor, Comment: cause.comment})
	cause.reason = reasonResolved
	inc.notifyAudiences(cause, members)
	inc.removeMembers(func(*incidents.Member) bool { return true })
	inc.forgottenKeys = append(inc.forgottenKeys, inc.GroupKey)
	inc.Channels, inc.Audiences = nil, nil
}

func (inc *incident) setStatus(status message.IncidentStatus) {
	inc.addToTotals(-1)
	inc.Incident.Status = status
	inc.addToTotals(+1)
}

func (inc *incident) addToTotals(delta int) {
	switch inc.Incident.Status {
	case message.Firing:
		inc.tx.totals.FiringCount += delta
	case message.Acknowledged:
		inc.tx.totals.AcknowledgedCount += delta
	}
}

func (inc *incident) addEntry(entry message.TimelineEntry) {
	entry.Sequence, entry.Time, entry.Text = inc.getNextSequence(), inc.Clock, text.TruncateBytes(entry.Text, maxEntryBytes)
	inc.newEntries = append(inc.newEntries, entry)
	inc.Timeline = append(inc.Timeline[max(len(inc.Timeline)+1-recentEntryCount, 0):], entry)
}

func (inc *incident) addEntryf(kind message.TimelineKind, eventID, format string, args ...any) {
	inc.addEntry(message.TimelineEntry{Kind: kind, EventID: eventID, Text: fmt.Sprintf(format, args...)})
}

func (inc *incident) getNextSequence() int64 {
	if len(inc.Timeline) == 0 {
		return 1
	}
	return inc.Timeline[len(inc.Timeline)-1].Sequence + 1
}

// save adds the incident's timer, history and record to the commit.
func (inc *incident) save() {
	var wakeAt time.Time
	inc.Incident.NextStepAt = time.Time{}
	if inc.isOpen() {
		wakeAt, inc.Incident.NextStepAt = inc.findNextWake(), inc.findNextStepTime()
	}
	switch key := incidents.WakePrefix + inc.Incident.ID; {
	case wakeAt.Equal(inc.WakeAt) && !inc.isTimerConsumed:
		delete(inc.tx.writes, key)
	case wakeAt.IsZero():
		inc.tx.deleteKey(key)
	default:
		inc.tx.setTimer(key, wakeAt, []byte{bus.FormatVersion})
	}
	inc.WakeAt = wakeAt

	if len(inc.newEntries) > 0 || len(inc.changedAlerts) > 0 || !isSameSummary(inc.Incident, inc.stored) {
		inc.Incident.Version++
		inc.Incident.UpdatedAt = inc.Clock
		inc.appendHistory()
	}
	inc.savePages()
	inc.appendForgottenKeys()
	if !inc.isOpen() { // the record becomes a timer, whose firing removes it
		inc.tx.setTimer(inc.formatStateKey(), inc.Clock.Add(resolvedRetention), incidents.Encode(inc.State))
	}
}

func isSameSummary(a, b message.Incident) bool {
	isSameStepTime := a.NextStepAt.Equal(b.NextStepAt) // it is recomputed, so its location may differ
	a.NextStepAt = b.NextStepAt
	return isSameStepTime && reflect.DeepEqual(a, b)
}

// earliest returns the earliest of times that is not zero, or the zero time.
func earliest(times ...time.Time) time.Time {
	times = slices.DeleteFunc(times, time.Time.IsZero)
	if len(times) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(times, time.Time.Compare)
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
