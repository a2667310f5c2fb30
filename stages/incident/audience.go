package incident

import (
	"slices"
	"strings"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
)

// maxAudiences bounds the state of an incident that stays open through many shifts. The oldest are dropped.
const maxAudiences = 100

// addAudience remembers whom target addresses, and returns the contacts that its schedules have on call.
func (inc *incident) addAudience(n *notification, target message.Target, entry *snapshot.RuleChannel) (onCall []string) {
	if entry.HasReferences() {
		list, eventSpans, _ := entry.To.RenderList(fields.NewSet(&n.Event)) // render reports the error
		for recipient := range message.ParseRecipients(list, eventSpans) {
			if schedule := inc.Snapshot.FindScheduleForRule(inc.rule, recipient.Name); recipient.Kind == message.ScheduleKind && schedule != nil {
				onCall = append(onCall, schedule.ListOnCall(n.Event.Time)...)
			}
		}
	}
	target.OnCallAt = n.Event.Time
	added := incidents.Audience{Target: target, OnCall: strings.Join(onCall, ","), EventID: n.Event.ID}
	isKnown := slices.ContainsFunc(inc.Audiences, func(other incidents.Audience) bool {
		a, b := other.Target.Override, target.Override
		return other.Target.ChannelID == target.ChannelID && other.OnCall == added.OnCall && (a == b || a != nil && b != nil && *a == *b)
	})
	if !isKnown {
		inc.Audiences = append(inc.Audiences[max(len(inc.Audiences)+1-maxAudiences, 0):], added)
	}
	return onCall
}

// notifyAudiences tells those who were told that the incident fired that it has resolved.
// Without send_resolved, only the rule's channels are told, and only of a command.
func (inc *incident) notifyAudiences(cause cause, members []*incidents.Member) {
	if len(inc.Audiences) == 0 {
		return
	}
	r := round{incident: inc, views: inc.viewAlerts(members)}
	isGroupNotified := map[int64]bool{}
	for _, audience := range slices.Backward(inc.Audiences) { // a group is told once, with its latest mentions
		target, isStep := audience.Target, audience.Target.Override != nil
		channel := inc.Snapshot.Channel(target.ChannelID)
		if channel == nil || !channel.Enabled || isGroupNotified[channel.ID] || !inc.rule.Incident.SendResolved && (isStep || cause.actor == "") {
			continue
		}
		entry := inc.rule.FindChannel(channel.Name)
		if !isStep && (entry == nil || !entry.Enabled) {
			continue
		}
		isGroupNotified[channel.ID] = channel.Type.RecipientMode != channels.Addressed && !isStep

		alerts, muted := r.selectRecoveries(channel, isStep)
		if len(alerts) == 0 {
			if len(muted) > 0 {
				r.addDecision(r.findNotification(cause, muted), channel, message.Silenced, muted[0].findMuteReason(channel.Name))
			}
			continue
		}
		n := r.findNotification(cause, alerts)
		target.Recovers = inc.isBypassed(alerts)
		if !isStep && !target.Recovers && entry.QuietHours != nil {
			if quietHours := inc.findQuietHours(entry, channel); quietHours != nil {
				quietHours.PostponeTarget(&target, inc.Clock, "")
			} else if !audience.Target.Recovers { // render omits the recipients whose quiet hours still hold the alarm
				target.UnsentAlarm = &message.UnsentAlarm{EventID: audience.EventID, DueAt: target.OnCallAt}
			}
		}
		n.Targets = append(n.Targets, target)
		if !slices.Contains(n.channels, channel.Name) && !channel.Type.IsVoiceCall { // render only cancels the calls that still wait
			n.channels = append(n.channels, channel.Name)
		}
	}
	r.publish()
}

// selectRecoveries returns the alerts that a channel was told of. A step's channel counts as told of all.
func (r *round) selectRecoveries(channel *snapshot.Channel, isStep bool) (alerts, muted []*alertView) {
	for _, view := range r.views {
		switch {
		case !isStep && !slices.Contains(view.NotifiedChannels, channel.ID):
		case view.findMuteReason(channel.Name) != "":
			muted = append(muted, view)
		default:
			alerts = append(alerts, view)
		}
	}
	return alerts, muted
}
