package incident

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
)

// recentCommandCount is how many command IDs the state keeps. A redelivery follows within seconds.
const recentCommandCount = 32

// applyCommand does not first run what is overdue, so that no step starts once its acknowledgement is stored.
func (inc *incident) applyCommand(input *message.IncidentInput) {
	if slices.Contains(inc.CommandIDs, input.Event.ID) {
		return
	}
	inc.CommandIDs = append(inc.CommandIDs[max(len(inc.CommandIDs)+1-recentCommandCount, 0):], input.Event.ID)

	command := cause{actor: cmp.Or(input.Actor, "an operator"), comment: input.Comment}
	switch status := inc.Incident.Status; {
	case input.Action == message.Resolve:
		inc.resolve(command, "Resolved by "+command.actor)
	case inc.Incident.FiringCount == 0: // its timer is about to resolve it
	case input.Action == message.Acknowledge && status == message.Firing:
		inc.acknowledge(command)
	case input.Action == message.Unacknowledge && status == message.Acknowledged:
		inc.unacknowledge(command)
		inc.escalate()
	case input.Action == message.SilenceIncident:
		inc.silence(command)
	}
}

// silence mutes the incident as a silence that matches all its alerts would. Repeating it starts the duration again.
func (inc *incident) silence(command cause) {
	inc.SilencedBy, inc.SilencedUntil = command.actor, inc.Clock.Add(message.IncidentSilenceDuration).Truncate(time.Second)
	entryText := fmt.Sprintf("Silenced for %s by %s", units.Duration(message.IncidentSilenceDuration), command.actor)
	inc.addEntry(message.TimelineEntry{Kind: message.TimelineSilenced, Text: entryText, Actor: command.actor, Comment: command.comment})
	inc.storeMutes(inc.viewAlerts(inc.loadMembers()))
}

// appendOwnSilence adds the silence of a command to silences, while it lasts.
func (inc *incident) appendOwnSilence(silences snapshot.Silences) snapshot.Silences {
	if !inc.SilencedUntil.After(inc.Clock) {
		return silences
	}
	return append(silences, &snapshot.Silence{Silence: &catalog.Silence{Name: inc.SilencedBy, Until: inc.SilencedUntil.In(inc.Snapshot.Env.Zone)}})
}

func (inc *incident) acknowledge(command cause) {
	inc.setStatus(message.Acknowledged)
	inc.Incident.AcknowledgedBy, inc.Incident.AcknowledgedAt = command.actor, inc.Clock
	inc.Escalation = incidents.Escalation{}
	if !inc.WasAcknowledged {
		inc.WasAcknowledged = true
		inc.acknowledgementAges = append(inc.acknowledgementAges, inc.Clock.Sub(inc.Incident.CreatedAt))
	}
	inc.addEntry(message.TimelineEntry{Kind: message.TimelineAcknowledged, Text: "Acknowledged by " + command.actor, Actor: command.actor, Comment: command.comment})
	command.reason = reasonAcknowledged
	inc.notifyChannels(command)
}

// unacknowledge makes the incident fire again, so that its escalation starts over. Without an actor, ack_timeout has passed.
func (inc *incident) unacknowledge(command cause) {
	inc.setStatus(message.Firing)
	inc.Incident.AcknowledgedBy, inc.Incident.AcknowledgedAt, inc.Incident.EscalationStep = "", time.Time{}, 0
	entry := message.TimelineEntry{Kind: message.TimelineUnacknowledged, Text: "Unacknowledged by " + command.actor, Actor: command.actor, Comment: command.comment}
	if command.actor == "" {
		entry.Text = "The acknowledgement lapsed after ack_timeout"
	}
	inc.addEntry(entry)
	command.reason = reasonUnacknowledged
	inc.notifyChannels(command)
}

func (inc *incident) findAckExpiry() time.Time {
	if inc.Incident.Status != message.Acknowledged || inc.rule.Incident.AckTimeout == 0 {
		return time.Time{}
	}
	return inc.Incident.AcknowledgedAt.Add(inc.rule.Incident.AckTimeout)
}

// eraseContact applies also to an incident that has resolved.
func (inc *incident) eraseContact(name string) {
	inc.touch(inc.Clock)
	inc.EraseContact(name)
	if !inc.isOpen() || inc.closeIfRuleEnded() {
		return
	}
	for _, member := range inc.loadMembers() {
		if message.EraseSilencer(&member.Alert.MuteReason, name) {
			inc.updatePage(member.PageIndex)
		}
	}
}
