package incident

import (
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
)

func (inc *incident) findPolicy() *snapshot.EscalationPolicy {
	if inc.Incident.Status != message.Firing || inc.StartedAt.IsZero() {
		return nil
	}
	return inc.Snapshot.EscalationPolicy(inc.rule.Incident.EscalationPolicy)
}

// countRemainingSteps includes the next step and all repeats.
func (inc *incident) countRemainingSteps(policy *snapshot.EscalationPolicy) int {
	return len(policy.Steps)*(policy.Repeat+1) - inc.Escalation.NextIndex
}

// findNextStepTime returns when the next step is due, or the zero time.
func (inc *incident) findNextStepTime() time.Time {
	policy, progress := inc.findPolicy(), &inc.Escalation
	switch {
	case policy == nil || progress.PreviousAt.IsZero() || progress.IsPaused || inc.countRemainingSteps(policy) <= 0:
		return time.Time{}
	case progress.SkipsWait:
		return progress.PreviousAt
	}
	return progress.PreviousAt.Add(policy.Steps[progress.NextIndex%len(policy.Steps)].After)
}

// escalate runs the step that is due, after skipping those that have no channel. It begins once the incident is not muted.
func (inc *incident) escalate() {
	policy, progress := inc.findPolicy(), &inc.Escalation
	if policy != nil && progress.PreviousAt.IsZero() && inc.Incident.MuteReason == "" {
		progress.PreviousAt = inc.Clock
	}
	if !inc.isDue(inc.findNextStepTime()) {
		return
	}
	views := slices.DeleteFunc(inc.viewAlerts(inc.loadMembers()), func(view *alertView) bool { return !view.isFiring() })
	r := round{incident: inc, views: views}

	// A muted step is skipped only in favour of a later one that can be sent. Otherwise it waits for the end of the mute.
	for skipCount := range min(inc.countRemainingSteps(policy), len(policy.Steps)) {
		index := (progress.NextIndex + skipCount) % len(policy.Steps)
		if !r.runStep(index, &policy.Steps[index]) {
			continue
		}
		for skipped := range skipCount {
			inc.addEntryf(message.TimelineStepSkipped, "", "Escalation step %d skipped: its channels are muted or disabled", (progress.NextIndex+skipped)%len(policy.Steps)+1)
		}
		r.publish()
		// After a delay in processing, the people of this step still get their full time.
		*progress = incidents.Escalation{NextIndex: progress.NextIndex + skipCount + 1, PreviousAt: latest(inc.Clock, inc.Now)}
		if len(r.notifications) == 1 {
			progress.EventID = r.notifications[0].Event.ID
		}
		inc.Incident.EscalationStep = index + 1
		return
	}
	progress.IsPaused = true
	inc.storeMutes(views)
	inc.scheduleRecheck(time.Time{})
	const pausedText = "Escalation paused: the channels of its remaining steps are muted or disabled"
	if inc.Timeline[len(inc.Timeline)-1].Text != pausedText {
		inc.addEntryf(message.TimelineMuted, "", pausedText)
	}
}

// runStep adds the notifications of a step to the round, and reports whether there are any.
func (r *round) runStep(index int, step *snapshot.EscalationStep) bool {
	for i := range step.Channels {
		entry := &step.Channels[i]
		channel := r.Snapshot.ChannelNamed(entry.Name)
		if channel == nil || !channel.Enabled || !entry.Enabled {
			continue
		}
		alerts := slices.DeleteFunc(slices.Clone(r.views), func(view *alertView) bool { return view.findMuteReason(channel.Name) != "" })
		if len(alerts) == 0 {
			continue
		}
		n := r.findNotification(cause{reason: reasonEscalated, step: index + 1}, alerts)
		target := r.newTarget(channel)
		target.Override = entry.NewOverride(message.High)
		name := channel.Name
		if onCall := r.addAudience(n, target, entry); len(onCall) > 0 {
			name += " (" + strings.Join(onCall, ", ") + ")"
		}
		n.Targets, n.channels = append(n.Targets, target), append(n.channels, name)
	}
	return len(r.notifications) > 0
}

// skipUnreachedStep makes the next step due, because render found no recipient for the notification eventID.
func (inc *incident) skipUnreachedStep(eventID string) {
	inc.Audiences = slices.DeleteFunc(inc.Audiences, func(audience incidents.Audience) bool { return audience.EventID == eventID })
	progress := &inc.Escalation
	if progress.EventID != eventID {
		return
	}
	progress.EventID, progress.SkipsWait, progress.PreviousAt = "", true, inc.Clock
	inc.addEntryf(message.TimelineStepSkipped, eventID, "Escalation step %d reached nobody", inc.Incident.EscalationStep)
	inc.advance()
}
