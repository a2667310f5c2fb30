package incident

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/text"
)

// Past these limits a new alert is rejected. Bytes are those of the alerts' fields.
const (
	maxOpenAlerts     = 250_000
	maxOpenBytes      = 512 << 20
	maxIncidentAlerts = 10_000
	maxIncidentBytes  = 32 << 20
)

// maxTimelineAlerts is the size up to which an incident's timeline names each alert. The log always has a record for each.
const maxTimelineAlerts = 20

// computeAlertKey returns the index key of an alert.
func computeAlertKey(update message.AlertUpdate) string {
	return message.Hash(update.Key) + strconv.FormatInt(update.RuleID, 36)
}

// computeGroupKey returns the index key of the incident that an alert would join.
func computeGroupKey(update message.AlertUpdate) string {
	if !update.IsGrouped {
		return computeAlertKey(update) + "g"
	}
	parts := []string{strconv.FormatInt(update.RuleID, 10)}
	for _, field := range update.Group {
		parts = append(parts, field.Path, field.Value)
	}
	return message.Hash(parts...)
}

// alertEvent is what one event means to one rule, and what becomes of it.
type alertEvent struct {
	message.AlertUpdate
	event    *message.Event
	rule     *snapshot.Rule
	indexKey string

	status message.Status
	reason string
	result message.IngestResult
}

func (a *alertEvent) accept(format string, args ...any) {
	a.status, a.reason, a.result = message.Merged, fmt.Sprintf(format, args...), message.IngestResult{Outcome: message.Accepted}
	for _, entry := range a.rule.Channels {
		if entry.Enabled {
			a.result.Channels = append(a.result.Channels, entry.Name)
		}
	}
}

func (a *alertEvent) markDuplicate(earlierEventID, reason string) {
	a.status, a.reason = message.Duplicate, reason
	a.result = message.IngestResult{Outcome: message.Suppressed, Reason: message.ReasonDuplicate, DuplicateOf: message.RootID(earlierEventID)}
}

func (a *alertEvent) filter(reason string) {
	a.status, a.reason = message.Filtered, reason
	a.result = message.IngestResult{Outcome: message.Suppressed, Reason: message.ReasonNotFiring}
}

func (a *alertEvent) reject(reason string) {
	a.status, a.reason = message.Failed, reason
	a.result = message.IngestResult{Outcome: message.Overloaded, Errors: []string{fmt.Sprintf("rule %q: %s", a.rule.Name, reason)}}
}

// applyAlertEvent updates the event's alert in each rule, logs what became of it, and replies to the sender.
func (b *batch) applyAlertEvent(input *message.IncidentInput) {
	event, result := &input.Event, input.Result
	b.out.AppendEvent(event)
	for _, record := range input.Decisions {
		b.out.AppendRecord(record)
	}
	for _, update := range input.Alerts {
		a := alertEvent{AlertUpdate: update, event: event, rule: b.Snapshot.Rule(update.RuleID), indexKey: computeAlertKey(update)}
		b.updateAlert(&a)
		if a.IsUnselected && a.status != message.Merged {
			continue
		}
		result.Add(a.result)
		b.appendRecord(&a)
	}
	if result.Outcome == message.Overloaded && input.IdempotencyKey != "" { // so that the sender's retry is no duplicate
		b.out.Releases = append(b.out.Releases, &message.DedupeKeyRelease{Key: input.IdempotencyKey, EventID: event.ID})
	}
	b.out.AddReply(event, result)
}

func (b *batch) appendRecord(a *alertEvent) {
	if a.Note != "" {
		a.reason += "; " + a.Note
	}
	record := a.event.NewRecord(a.RuleID, 0, "", a.status, a.reason)
	record.Ref = a.Ref
	record.AddContact(a.Contact)
	if a.rule != nil {
		record.Rule, record.Team = a.rule.Name, a.rule.Team
	}
	if a.status != message.Failed {
		b.out.AppendRecord(record)
		return
	}
	machine := delivery.Machine{Snapshot: b.Snapshot, Outbox: b.out, Now: b.Now}
	machine.Transition(&message.Delivery{Record: record}, delivery.Change{Trigger: delivery.FailRender, Reason: a.reason})
}

func (b *batch) updateAlert(a *alertEvent) {
	if reason := describeRuleEnd(b.Snapshot, &message.Incident{RuleID: a.RuleID, Source: a.event.Source, SourceID: a.event.SourceID}); reason != "" {
		a.filter("the alert is dropped, because " + reason)
		return
	}
	entry := b.tx.getIndexEntry(a.indexKey)
	switch order := cmp.Or(cmp.Compare(a.event.Time.UnixNano(), entry.EventTime), cmp.Compare(a.event.ID, entry.EventID)); {
	case order == 0:
		a.markDuplicate(a.event.ID, "the event was applied before a redelivery")
		return
	case order < 0:
		a.markDuplicate(entry.EventID, "out of order: the later event "+entry.EventID+" of its alert was applied first")
		return
	}

	var member *incidents.Member
	inc := b.findIncident(entry.IncidentID)
	if inc != nil {
		inc.touch(a.event.Time)
		inc.expirePage(entry.PageIndex) // in case the timer is late
		member = inc.findMember(a.indexKey, entry.PageIndex)
	}
	switch {
	case a.Resolves && (member == nil || member.Alert.Status == message.Resolved):
		a.filter("a recovery of an alert that is not firing")
	case a.Resolves:
		inc.recoverAlert(a, member)
	case member != nil:
		inc.refireAlert(a, member)
	default:
		inc, member = b.addAlert(a, entry.IncidentID)
	}
	if a.status == message.Failed || a.status == message.Filtered && a.IsUnselected {
		return
	}

	entry.EventID, entry.EventTime = a.event.ID, a.event.Time.UnixNano()
	if member == nil {
		entry.ExpiresAt = a.event.Time.Add(resolvedRetention).Unix()
	} else {
		entry.IncidentID, entry.PageIndex, entry.ExpiresAt = inc.Incident.ID, member.PageIndex, 0
	}
	b.tx.setIndexEntry(a.indexKey, entry)
	if inc != nil && !inc.isPending {
		inc.isPending, b.pending = true, append(b.pending, inc)
	}
}

// addAlert adds a firing alert to the open incident of its group, or to a new one. It returns nil if a limit rejects the alert.
func (b *batch) addAlert(a *alertEvent, previousIncidentID string) (*incident, *incidents.Member) {
	groupKey := computeGroupKey(a.AlertUpdate)
	inc := b.findIncident(b.tx.getIndexEntry(groupKey).IncidentID)
	if inc != nil && describeRuleEnd(b.Snapshot, &inc.Incident) != "" { // it is of the rule's earlier source, and a sweep will close it
		inc = nil
	}
	if reason := b.checkLimits(inc); reason != "" {
		a.reject(reason)
		return nil, nil
	}
	member := &incidents.Member{IndexKey: a.indexKey, Alert: message.Alert{
		ID: message.Hash(a.indexKey), Key: text.TruncateRunes(text.SanitizeLine(a.Key), incidents.MaxNameLength), Status: message.Firing, StartedAt: a.event.Time,
	}}
	setFiringEvent(member, a.event)
	if inc == nil {
		inc = b.openIncident(a, groupKey, member)
		a.accept("opened incident %s", inc.Incident.ID)
	} else {
		inc.touch(a.event.Time)
		inc.addAlertEntry(message.TimelineAlertFired, member, "fired")
		a.accept("joined incident %s", inc.Incident.ID)
	}
	if previousIncidentID != inc.Incident.ID {
		inc.Incident.AlertCount++
	}
	inc.addMember(member)
	inc.markFiring(member)
	return inc, member
}

func (b *batch) checkLimits(inc *incident) (reason string) {
	switch totals := &b.tx.totals; {
	case totals.AlertCount >= maxOpenAlerts || totals.AlertBytes >= maxOpenBytes:
		return fmt.Sprintf("too many open alerts: the limit is %d alerts with %d MiB of fields", maxOpenAlerts, maxOpenBytes>>20)
	case inc != nil && (inc.StoredCount >= maxIncidentAlerts || inc.StoredBytes >= maxIncidentBytes):
		return fmt.Sprintf("incident %s is full: the limit is %d alerts with %d MiB of fields; add a field to group_by",
			inc.Incident.ID, maxIncidentAlerts, maxIncidentBytes>>20)
	}
	return ""
}

func (b *batch) openIncident(a *alertEvent, groupKey string, first *incidents.Member) *incident {
	id := message.DerivedEventID(a.event.Time, a.event.ID+groupKey)
	state := &incidents.State{
		Incident: message.Incident{
			ID: id, RuleID: a.rule.ID, Rule: a.rule.Name, Team: a.rule.Team, SourceID: a.event.SourceID, Source: a.event.Source, CreatedAt: a.event.Time,
		},
		GroupKey: groupKey, Ref: a.Ref, Contact: a.Contact, SettingsID: b.Snapshot.ComputeSettingsID(a.rule),
	}
	for _, field := range a.Group {
		field.Value = text.TruncateRunes(field.Value, incidents.MaxNameLength)
		state.Incident.Group = append(state.Incident.Group, field)
	}
	_, state.InhibitionsID = b.Snapshot.ListInhibitions()
	inc := b.addIncident(state)
	b.tx.create(inc.formatStateKey(), state)
	b.tx.setIndexEntry(groupKey, incidents.IndexEntry{IncidentID: id})
	inc.touch(a.event.Time)
	inc.setStatus(message.Firing)
	inc.Incident.Title = formatTitle([]*incidents.Member{first}, state.Incident.Group)
	inc.addEntryf(message.TimelineOpened, a.event.ID, "Opened by alert %s", formatAlertName(first))
	return inc
}

// refireAlert applies a firing event to an alert that the incident has.
func (inc *incident) refireAlert(a *alertEvent, member *incidents.Member) {
	previous, wasRecovering := member.Alert, !member.RecoveredAt.IsZero()
	setFiringEvent(member, a.event)
	switch {
	case previous.Status == message.Resolved:
		member.Alert.Status, member.Alert.StartedAt, member.Alert.ResolvedAt = message.Firing, a.event.Time, time.Time{}
		inc.addAlertEntry(message.TimelineAlertFired, member, "fired again")
		inc.markFiring(member)
		a.accept("fired again in incident %s", inc.Incident.ID)
	case wasRecovering:
		a.accept("fired again within resolve_delay, so incident %s continues", inc.Incident.ID)
	default:
		a.markDuplicate(previous.EventID, "the alert already fires in incident "+inc.Incident.ID)
	}
	if previous.Status == message.Firing && !bytes.Equal(previous.Fields, member.Alert.Fields) {
		inc.recordAlert(member)
		if len(member.MutedChannels) > 0 || member.Alert.MuteReason != "" { // a silence may not match the new values
			inc.scheduleFlush()
		}
	}
	inc.updatePage(member.PageIndex)
}

// markFiring counts an alert that has begun to fire.
func (inc *incident) markFiring(member *incidents.Member) {
	inc.Incident.FiringCount++
	inc.recordAlert(member)
	inc.scheduleFlush()
}

// recordAlert applies the effects of a change to an alert's status or fields.
func (inc *incident) recordAlert(member *incidents.Member) {
	if member.Alert.Status == message.Firing && message.CompareSeverities(member.Alert.Severity, inc.Incident.Severity) > 0 {
		inc.Incident.Severity = member.Alert.Severity
	}
	inc.changedAlerts = append(inc.changedAlerts, member.Alert)
	inc.updateInhibitors(member)
}

// recoverAlert applies a recovery to a firing alert.
func (inc *incident) recoverAlert(a *alertEvent, member *incidents.Member) {
	if !member.RecoveredAt.IsZero() {
		a.markDuplicate(member.Alert.EventID, "the alert has already recovered, and waits for resolve_delay in incident "+inc.Incident.ID)
		return
	}
	setRecoveryEvent(member, a.event)
	if inc.rule.Incident.ResolveDelay > 0 {
		a.accept("resolves its alert in incident %s, unless that fires again within resolve_delay", inc.Incident.ID)
		inc.updatePage(member.PageIndex)
		return
	}
	a.accept("resolved its alert in incident %s", inc.Incident.ID)
	inc.resolveAlert(member, a.event.Time, "resolved")
}

// resolveAlert ends a firing alert. If it is the last one, the next advance resolves the incident.
func (inc *incident) resolveAlert(member *incidents.Member, resolvedAt time.Time, verb string) {
	inc.addAlertEntry(message.TimelineAlertResolved, member, verb)
	inc.markResolved(member, resolvedAt)
	inc.scheduleFlush()
}

func (inc *incident) markResolved(member *incidents.Member, resolvedAt time.Time) {
	member.Alert.Status, member.Alert.ResolvedAt, member.RecoveredAt = message.Resolved, resolvedAt, time.Time{}
	inc.Incident.FiringCount--
	inc.recordAlert(member)
	inc.updatePage(member.PageIndex)
}

func (inc *incident) addAlertEntry(kind message.TimelineKind, member *incidents.Member, verb string) {
	if inc.Incident.AlertCount < maxTimelineAlerts {
		inc.addEntryf(kind, member.Alert.EventID, "Alert %s %s", formatAlertName(member), verb)
	}
}

// expireIndexEntries starts the retention of those entries whose alert or group the incident no longer has.
func (b *batch) expireIndexEntries(input *message.IncidentInput) {
	inc := b.findIncident(input.IncidentID)
	b.tx.prefetchIndex(input.IndexKeys...)
	for _, key := range input.IndexKeys {
		entry := b.tx.getIndexEntry(key)
		if entry.IncidentID == input.IncidentID && entry.ExpiresAt == 0 && (inc == nil || inc.findMember(key, entry.PageIndex) == nil) {
			entry.ExpiresAt = input.Event.Time.Add(resolvedRetention).Unix()
			b.tx.setIndexEntry(key, entry)
		}
	}
}
