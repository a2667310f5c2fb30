package incident

import (
	"context"
	"encoding/binary"
	"strings"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/timer"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
)

// acknowledgementTTL outlasts the retries and the redrive of a step's deliveries.
const acknowledgementTTL = 30 * units.Day

// NewSweepTimer returns a timer that wakes the incidents that are muted, or whose settings differ from those
// at a catalog revision. Timers with the same name replace each other.
func NewSweepTimer(name string, due time.Time, revision uint64) timer.Timer {
	return timer.Timer{Key: incidents.SweepPrefix + name, Due: due, Payload: binary.AppendUvarint([]byte{bus.FormatVersion}, revision)}
}

// findSweepRevision returns the catalog revision that the sweeps among timers need.
func findSweepRevision(timers []timer.Timer) (revision uint64) {
	for _, t := range timers {
		if strings.HasPrefix(t.Key, incidents.SweepPrefix) {
			own, _ := binary.Uvarint(t.Payload[1:])
			revision = max(revision, own)
		}
	}
	return revision
}

// HandleTimers passes what due timers produce to publish. It changes no state: a timer of an incident
// becomes an input, so that it takes its place behind the acknowledgements and recoveries that are already stored.
//
// Each stored output gets its own call, so that the server recognizes its frames if a crash repeats them.
func (m Machine) HandleTimers(ctx context.Context, timers []timer.Timer, publish func(*message.Outbox) error) error {
	inputs, needsSweep := new(message.Outbox), false
	for _, t := range timers {
		switch prefix, id, _ := strings.Cut(t.Key, "."); prefix + "." {
		case incidents.WakePrefix:
			inputs.Incidents = append(inputs.Incidents, newInput(message.WakeIncident, id, m.Now, m.Snapshot.Revision))
		case incidents.SweepPrefix:
			needsSweep = true
		case incidents.OutputPrefix:
			out, err := decodeOutput(t)
			if err == nil {
				err = publish(out)
			} else {
				err = m.PostponeUndecodable(t, err)
			}
			if err != nil {
				return err
			}
		}
	}
	if needsSweep {
		if err := m.sweepIncidents(ctx, inputs); err != nil {
			return err
		}
	}
	return publish(inputs)
}

func decodeOutput(t timer.Timer) (*message.Outbox, error) {
	var output incidents.Output
	if err := incidents.Decode(t.Payload, &output); err != nil {
		return nil, err
	}
	out := &message.Outbox{Matched: output.Notifications, Incidents: output.Inputs}
	for _, change := range output.History {
		out.Journal = append(out.Journal, &message.JournalEntry{Incident: change})
		for _, entry := range change.Timeline {
			if entry.Kind == message.TimelineAcknowledged { // stops the deliveries of steps that still wait
				out.DeliveredStates = append(out.DeliveredStates, message.DeliveredState{Key: change.Incident.ID, EventTime: entry.Time, TTL: acknowledgementTTL})
			}
		}
	}
	return out, nil
}

// sweepIncidents adds an input for each incident that a change of the catalog, or the end of an inhibition, may affect.
func (m Machine) sweepIncidents(ctx context.Context, out *message.Outbox) error {
	snap := m.Snapshot
	_, inhibitionsID := snap.ListInhibitions()
	var wakes []*message.IncidentInput
	for state, err := range (incidents.Reader{Bucket: m.Bucket}).ListOpen(ctx) {
		if err != nil {
			return err
		}
		id := strings.Clone(state.Incident.ID) // it shares the memory of the whole record
		if state.InhibitionsID != inhibitionsID {
			out.Incidents = append(out.Incidents, newInput(message.IndexAlerts, id, m.Now, snap.Revision))
		}
		if !state.RecheckAt.IsZero() || describeRuleEnd(snap, &state.Incident) != "" || state.SettingsID != snap.ComputeSettingsID(snap.Rule(state.Incident.RuleID)) {
			wakes = append(wakes, newInput(message.WakeIncident, id, m.Now, snap.Revision))
		}
	}
	out.Incidents = append(out.Incidents, wakes...) // last, so that they see every inhibitor
	return nil
}

func newInput(action message.IncidentAction, incidentID string, now time.Time, revision uint64) *message.IncidentInput {
	event := message.Event{ID: message.DerivedEventID(now, incidentID), Time: now, Source: message.BuiltinSource, Revision: revision}
	return &message.IncidentInput{Action: action, IncidentID: incidentID, Event: event}
}
