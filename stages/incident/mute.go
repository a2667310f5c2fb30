package incident

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
)

// recheckInterval bounds how long a mute can outlast its cause, if a sweep raced with the commit that stored it.
const recheckInterval = 10 * time.Minute

// alertView is an alert with its parsed fields, and with what mutes it now.
type alertView struct {
	*incidents.Member
	fields     *fields.Set
	team       string // of the rule
	inhibition string // the reason, if it is inhibited
	silences   snapshot.Silences
	// inhibitionEnd is set if its inhibitors have resolved, and it is in the grace period.
	inhibitionEnd time.Time
}

func (v *alertView) isFiring() bool { return v.Alert.Status == message.Firing }

// findMuteReason says why the alert is muted on the named channel, or returns "". For an empty name, it says why it is muted on all.
func (v *alertView) findMuteReason(channel string) string {
	if silence := v.silences.FindForChannel(v.team, channel); silence != nil {
		return silence.Reason()
	}
	return v.inhibition
}

// newFieldSet returns the latest event of an alert, as conditions read it.
func (inc *incident) newFieldSet(member *incidents.Member) *fields.Set {
	alert := &member.Alert
	return fields.NewSet(&message.Event{
		ID: alert.EventID, Source: inc.Incident.Source, SourceID: inc.Incident.SourceID, Name: alert.EventName, Time: alert.StartedAt,
		Payload: alert.Fields, FieldsAt: message.Span{End: len(alert.Fields)},
	})
}

// viewAlerts returns members in the order of a notification: firing first, then by severity and start.
func (inc *incident) viewAlerts(members []*incidents.Member) []*alertView {
	views := make([]*alertView, len(members))
	for i, member := range members {
		view := &alertView{Member: member, fields: inc.newFieldSet(member), team: inc.rule.Team}
		view.silences = slices.DeleteFunc(inc.Snapshot.Silences(view.fields, inc.Clock), func(s *snapshot.Silence) bool { return s.Team != "" && s.Team != view.team })
		view.silences = inc.appendOwnSilence(view.silences)
		view.inhibition = inc.findInhibition(view.fields)
		inc.applyGracePeriod(view)
		views[i] = view
	}
	slices.SortStableFunc(views, func(a, b *alertView) int {
		return cmp.Or(cmp.Compare(a.Alert.Status, b.Alert.Status), message.CompareSeverities(b.Alert.Severity, a.Alert.Severity), a.Alert.StartedAt.Compare(b.Alert.StartedAt))
	})
	return views
}

// applyGracePeriod extends an inhibition that has just ended, because symptoms usually resolve soon after their cause.
func (inc *incident) applyGracePeriod(view *alertView) {
	if view.inhibition != "" || view.Inhibition == "" || !view.isFiring() {
		return
	}
	end := earliest(view.InhibitedUntil, inc.Clock.Add(inc.rule.Incident.InhibitionGracePeriod))
	if !inc.isDue(end) {
		view.inhibition, view.inhibitionEnd = view.Inhibition, end
	}
}

// scheduleRecheck notes that something is muted until end, which is zero if it is unknown.
func (inc *incident) scheduleRecheck(end time.Time) {
	inc.RecheckAt = earliest(inc.RecheckAt, end, inc.Clock.Add(recheckInterval))
}

// storeMutes notes what mutes the firing alerts and the incident, and when that may end.
func (inc *incident) storeMutes(views []*alertView) {
	incidentReason, isAllMuted := "", true
	for _, view := range views {
		if !view.isFiring() {
			continue
		}
		if view.inhibition != "" {
			inc.scheduleRecheck(view.inhibitionEnd)
		}
		for _, silence := range view.silences {
			inc.scheduleRecheck(silence.Until)
		}
		reason := view.findMuteReason("")
		if reason != view.Alert.MuteReason || view.inhibition != view.Inhibition || !view.inhibitionEnd.Equal(view.InhibitedUntil) {
			view.Alert.MuteReason, view.Inhibition, view.InhibitedUntil = reason, view.inhibition, view.inhibitionEnd
			inc.updatePage(view.PageIndex)
		}
		incidentReason, isAllMuted = cmp.Or(incidentReason, reason), isAllMuted && reason != ""
	}
	inc.Incident.MuteReason = ""
	if isAllMuted {
		inc.Incident.MuteReason = incidentReason
	}
}

// findInhibition says which alert inhibits the one in set, or returns "". An alert that meets an entry's
// conditions is never muted by that entry: otherwise it would mute itself, or two such alerts each other.
func (inc *incident) findInhibition(set *fields.Set) string {
	for _, inhibition := range inc.rule.Incident.InhibitedBy {
		key := inhibition.ComputeKey(set)
		inhibitor := inc.tx.getInhibitor(key)
		if inhibitor.Count == 0 || inhibition.Conditions.Matches(set) {
			continue
		}
		if !inhibitor.IsUsed {
			inhibitor.IsUsed = true
			inc.tx.setInhibitor(key, inhibitor)
		}
		if inc.rule.Team != "" && inhibitor.Team != "" && inhibitor.Team != inc.rule.Team {
			return fmt.Sprintf("inhibited by an alert of team %q", inhibitor.Team)
		}
		return "inhibited by alert " + inhibitor.Name
	}
	return ""
}

// updateInhibitors counts an alert in the inhibitors whose conditions it meets while it fires, and in no others.
func (inc *incident) updateInhibitors(member *incidents.Member) (isChanged bool) {
	var keys []string
	if inhibitions, _ := inc.Snapshot.ListInhibitions(); len(inhibitions) > 0 && member.Alert.Status == message.Firing {
		set := inc.newFieldSet(member)
		for _, inhibition := range inhibitions {
			if inhibition.Conditions.Matches(set) {
				keys = append(keys, inhibition.ComputeKey(set))
			}
		}
	}
	if slices.Equal(keys, member.Inhibits) {
		return false
	}
	for _, key := range keys {
		inhibitor := inc.tx.getInhibitor(key)
		inhibitor.Count++
		if inhibitor.Name == "" {
			inhibitor.Name, inhibitor.Team = member.Alert.Name, inc.Incident.Team
		}
		inc.tx.setInhibitor(key, inhibitor)
	}
	for _, key := range member.Inhibits {
		inhibitor := inc.tx.getInhibitor(key)
		inhibitor.Count--
		inc.tx.setInhibitor(key, inhibitor)
		if inhibitor.Count == 0 && inhibitor.IsUsed {
			sweep := NewSweepTimer("inhibitor", inc.Now, inc.Snapshot.Revision)
			inc.tx.setTimer(sweep.Key, sweep.Due, sweep.Payload)
		}
	}
	member.Inhibits = keys
	return true
}

// indexInhibitors counts the incident's alerts again, if the inhibited_by of any rule has changed.
func (inc *incident) indexInhibitors() {
	_, id := inc.Snapshot.ListInhibitions()
	if id == inc.InhibitionsID {
		return
	}
	inc.InhibitionsID = id
	for _, member := range inc.loadMembers() {
		if inc.updateInhibitors(member) {
			inc.updatePage(member.PageIndex)
		}
	}
}

// findQuietHours returns the quiet hours of a rule's channel, or nil. It omits those whose zone depends on the recipient, which render applies.
func (inc *incident) findQuietHours(entry *snapshot.RuleChannel, channel *snapshot.Channel) *snapshot.QuietHours {
	hasContacts := channel.Type.RecipientMode == channels.Addressed && (entry.HasReferences() || inc.rule.Contact != nil)
	if quietHours := entry.QuietHours; quietHours == nil || quietHours.ZoneTemplate != nil || hasContacts && !quietHours.HasFixedZone() {
		return nil
	}
	return entry.QuietHours.WithDefaultZone(channel.Zone)
}

// isBypassed reports whether one of alerts meets the rule's bypass conditions, which lift its quiet hours and caps.
func (inc *incident) isBypassed(alerts []*alertView) bool {
	return len(inc.rule.Bypass) > 0 && slices.ContainsFunc(alerts, func(view *alertView) bool { return inc.rule.Bypass.Matches(view.fields) })
}
