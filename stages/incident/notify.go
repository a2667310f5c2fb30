package incident

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
)

// The reasons for a notification, as templates get them in .Incident.reason.
const (
	reasonOpened         = "opened"
	reasonChanged        = "changed"
	reasonReminder       = "reminder"
	reasonEscalated      = "escalated"
	reasonAcknowledged   = "acknowledged"
	reasonUnacknowledged = "unacknowledged"
	reasonResolved       = "resolved"
)

// cause is why a notification is made.
type cause struct {
	reason         string
	actor, comment string // of a command
	step           int
}

// scheduleFlush has the channels told of a changed alert at the next tick of group_interval.
func (inc *incident) scheduleFlush() {
	if !inc.FlushAt.IsZero() || inc.StartedAt.IsZero() {
		return
	}
	inc.FlushAt = inc.Clock
	if interval := inc.rule.Incident.GroupInterval; interval > 0 {
		inc.FlushAt = inc.StartedAt.Add((inc.Clock.Sub(inc.StartedAt)/interval + 1) * interval)
	}
}

// findReminder returns when a channel is reminded, unless it is muted then, or the zero time.
func (inc *incident) findReminder(state incidents.ChannelState) time.Time {
	if inc.Incident.Status != message.Firing || state.NotifiedAt.IsZero() {
		return time.Time{}
	}
	return state.NotifiedAt.Add(inc.rule.Incident.RepeatInterval)
}

// findNextReminder omits the muted channels, which RecheckAt covers.
func (inc *incident) findNextReminder() (next time.Time) {
	for _, state := range inc.Channels {
		if state.MuteReason == "" {
			next = earliest(next, inc.findReminder(state))
		}
	}
	return next
}

// notifyChannels tells each of the rule's channels the current state, if it has something to learn. With a reason in announcement, each has.
func (inc *incident) notifyChannels(announcement cause) {
	isFlush := inc.StartedAt.IsZero() || inc.isDue(inc.FlushAt) || announcement.reason != ""
	if inc.StartedAt.IsZero() {
		inc.StartedAt = earliest(inc.findGroupWaitEnd(), inc.Clock)
	}
	if isFlush {
		inc.FlushAt = time.Time{}
	}
	inc.RecheckAt, inc.Escalation.IsPaused = time.Time{}, false

	views := inc.viewAlerts(inc.loadMembers())
	inc.storeMutes(views)
	inc.updateTitle(views)
	r := round{incident: inc, views: views, announcement: announcement, isFlush: isFlush}
	var states []incidents.ChannelState
	for i := range inc.rule.Channels {
		entry := &inc.rule.Channels[i]
		if channel := inc.Snapshot.ChannelNamed(entry.Name); channel != nil && entry.Enabled {
			states = append(states, r.notifyChannel(entry, channel))
		}
	}
	inc.Channels = states
	r.publish()

	inc.removeMembers(func(member *incidents.Member) bool {
		isAwaited := slices.ContainsFunc(states, func(state incidents.ChannelState) bool {
			return slices.Contains(member.NotifiedChannels, state.ChannelID)
		})
		return member.Alert.Status == message.Resolved && (!isAwaited || !inc.rule.Incident.SendResolved)
	})
}

// round is one evaluation of an incident's channels.
type round struct {
	*incident
	views         []*alertView
	announcement  cause
	isFlush       bool // changed alerts are due to be told
	notifications []*notification
}

// notification is an event under construction. The channels that are told the same share one.
type notification struct {
	message.MatchedEvent
	cause    cause
	alerts   []*alertView
	channels []string
	// capReason is set once the rule's caps were checked.
	capReason *string
}

// selection is what one channel can be told.
type selection struct {
	alerts      []*alertView // the firing alerts that are not muted, and the recoveries that it awaits
	muted       []*alertView // firing
	hasChanges  bool
	hasReleases bool // an alert is no longer muted
}

func (s *selection) hasFiring() bool { return len(s.alerts) > 0 && s.alerts[0].isFiring() }

// selectAlerts also updates the alerts' lists of muted channels.
func (r *round) selectAlerts(channel *snapshot.Channel) (s selection) {
	for _, view := range r.views {
		isMuted, isNotified := view.findMuteReason(channel.Name) != "", slices.Contains(view.NotifiedChannels, channel.ID)
		switch {
		case !view.isFiring() && (isMuted || channel.Type.IsVoiceCall):
			r.setMembership(view, &view.NotifiedChannels, channel.ID, false)
		case !view.isFiring():
			if isNotified && r.rule.Incident.SendResolved {
				s.alerts, s.hasChanges = append(s.alerts, view), true
			}
		case isMuted:
			s.muted = append(s.muted, view)
			r.setMembership(view, &view.MutedChannels, channel.ID, true)
		default:
			wasMuted := r.setMembership(view, &view.MutedChannels, channel.ID, false)
			s.alerts, s.hasChanges, s.hasReleases = append(s.alerts, view), s.hasChanges || !isNotified, s.hasReleases || wasMuted
		}
	}
	return s
}

// setMembership adds channelID to a list of view, or removes it, and reports whether that changed the list.
func (r *round) setMembership(view *alertView, list *[]int64, channelID int64, isMember bool) (isChanged bool) {
	index := slices.Index(*list, channelID)
	switch {
	case isMember == (index >= 0):
		return false
	case isMember:
		*list = append(*list, channelID)
	default:
		*list = slices.Delete(*list, index, index+1)
	}
	r.tx.markChanged(incidents.FormatPageKey(r.Incident.ID, view.PageIndex))
	return true
}

// findCause returns why a channel must be told now. Its reason is empty if it need not be.
func (r *round) findCause(state incidents.ChannelState, s selection) cause {
	switch {
	case r.announcement.reason != "":
		return r.announcement
	case state.NotifiedAt.IsZero() && (r.isFlush || s.hasReleases || r.FlushAt.IsZero()):
		return cause{reason: reasonOpened}
	case r.isFlush && s.hasChanges || s.hasReleases || state.IsWithheld:
		return cause{reason: reasonChanged}
	case r.isDue(r.findReminder(state)) && s.hasFiring():
		return cause{reason: reasonReminder}
	}
	return cause{}
}

// notifyChannel returns the channel's new state.
func (r *round) notifyChannel(entry *snapshot.RuleChannel, channel *snapshot.Channel) incidents.ChannelState {
	state := incidents.ChannelState{ChannelID: channel.ID}
	if index := slices.IndexFunc(r.Channels, func(other incidents.ChannelState) bool { return other.ChannelID == channel.ID }); index >= 0 {
		state = r.Channels[index]
	}
	s := r.selectAlerts(channel)
	cause, previousReason := r.findCause(state, s), state.MuteReason
	state.MuteReason, state.IsWithheld = "", false

	if !s.hasFiring() && len(s.muted) > 0 {
		state.MuteReason = s.muted[0].findMuteReason(channel.Name)
		if state.MuteReason != previousReason {
			r.addDecision(r.findNotification(cause, s.muted), channel, message.Silenced, state.MuteReason)
		}
	}
	if cause.reason == "" || len(s.alerts) == 0 || cause.reason == reasonAcknowledged && channel.Type.IsVoiceCall {
		return state
	}
	if status, reason := r.checkChannel(entry, channel, s.alerts); reason != "" {
		state.MuteReason, state.IsWithheld = reason, true
		if reason != previousReason {
			r.addDecision(r.findNotification(cause, s.alerts), channel, status, reason)
		}
		return state
	}

	state.NotifiedAt = r.Clock
	n := r.findNotification(cause, s.alerts)
	if reason := r.checkCaps(n); reason != "" { // the channel learns of these alerts with the next change or reminder
		r.addDecision(n, channel, message.Capped, reason)
		return state
	}
	target := r.newTarget(channel)
	target.Recovers = r.isBypassed(s.alerts)
	n.Targets, n.channels = append(n.Targets, target), append(n.channels, channel.Name)
	r.addAudience(n, target, entry)
	for _, view := range s.alerts {
		r.setMembership(view, &view.NotifiedChannels, channel.ID, view.isFiring())
	}
	return state
}

// checkChannel says why the channel takes no notification of alerts now, and schedules the next attempt.
func (r *round) checkChannel(entry *snapshot.RuleChannel, channel *snapshot.Channel, alerts []*alertView) (status message.Status, reason string) {
	if !channel.Enabled {
		r.scheduleRecheck(time.Time{})
		return message.Filtered, "the channel is disabled"
	}
	quietHours := r.findQuietHours(entry, channel)
	if quietHours == nil || r.isBypassed(alerts) {
		return "", ""
	}
	end := quietHours.End(r.Clock)
	if !end.After(r.Clock) {
		return "", ""
	}
	r.scheduleRecheck(end)
	return message.Silenced, "muted by quiet hours until " + end.Format(time.RFC3339)
}

// checkCaps counts n once, however many channels it has.
func (r *round) checkCaps(n *notification) (reason string) {
	if len(r.rule.Caps) == 0 || r.isBypassed(n.alerts) {
		return ""
	}
	if n.capReason == nil && r.tx.err == nil {
		reason, r.tx.err = r.CountNotification(r.tx.ctx, r.Snapshot, r.rule, &n.Event)
		n.capReason = &reason
	}
	return *cmp.Or(n.capReason, &reason)
}

// findNotification returns the round's notification of alerts for cause, and creates it if there is none.
func (r *round) findNotification(cause cause, alerts []*alertView) *notification {
	for _, n := range r.notifications {
		if n.cause == cause && slices.Equal(n.alerts, alerts) {
			return n
		}
	}
	n := &notification{cause: cause, alerts: alerts, Event: r.newEvent(cause, alerts)}
	r.notifications = append(r.notifications, n)
	return n
}

// addDecision logs that n is not sent to channel.
func (r *round) addDecision(n *notification, channel *snapshot.Channel, status message.Status, reason string) {
	record := n.Event.NewRecord(r.rule.ID, channel.ID, "\x00", status, reason)
	record.Rule, record.Team, record.Channel, record.Ref = r.rule.Name, r.rule.Team, channel.Name, r.Ref
	n.Decisions = append(n.Decisions, record)
	r.addEntryf(message.TimelineMuted, n.Event.ID, "Not sent to %s: %s", channel.Name, reason)
}

func (inc *incident) newTarget(channel *snapshot.Channel) message.Target {
	return message.Target{RuleID: inc.rule.ID, ChannelID: channel.ID, Ref: inc.Ref, Contact: inc.Contact}
}

// publish adds the round's notifications to the output and the timeline.
func (r *round) publish() {
	for _, n := range r.notifications {
		r.output.Notifications = append(r.output.Notifications, &n.MatchedEvent)
		switch names := strings.Join(n.channels, ", "); {
		case len(n.channels) == 0:
		case n.cause.reason == reasonEscalated:
			r.addEntryf(message.TimelineEscalated, n.Event.ID, "Escalation step %d notified %s", n.cause.step, names)
		default:
			r.addEntryf(message.TimelineNotified, n.Event.ID, "Notified %s (%s)", names, n.cause.reason)
		}
	}
}
