package dryrun

import (
	"context"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/optout"
	"github.com/tidings/tidings/stages/incident"
	"github.com/tidings/tidings/stages/match"
)

// incidentPreviewer shows what an alert would send if it were alone in a new incident. It does not read the open
// incidents, in which a stored event would only be a duplicate, with no message to show.
type incidentPreviewer struct {
	snap     *snapshot.Snapshot
	keys     match.KeyStore
	contacts contact.Directory
	optOuts  optout.Finder
}

// previewAlerts adds the records of the notifications of out.Incidents to out, and returns their fields by event ID.
func (p incidentPreviewer) previewAlerts(ctx context.Context, out *message.Outbox) (map[string]*fields.Set, error) {
	notifications := map[string]*fields.Set{}
	for _, input := range out.Incidents {
		for _, record := range input.Decisions {
			out.AppendRecord(record)
		}
		for _, update := range input.Alerts {
			if update.IsUnselected {
				continue
			}
			sent, err := p.previewAlert(ctx, input.Event, update)
			if err != nil {
				return nil, err
			}
			for _, entry := range sent.Journal {
				if entry.Event != nil && entry.Event.Incident != nil {
					notifications[entry.Event.ID] = fields.NewSet(entry.Event)
				}
			}
			out.Journal = append(out.Journal, sent.Journal...)
		}
	}
	return notifications, nil
}

// previewAlert returns the output of the incident's first notification or, for a recovery, of its last.
func (p incidentPreviewer) previewAlert(ctx context.Context, event message.Event, update message.AlertUpdate) (out *message.Outbox, err error) {
	var bucket incidents.MemoryBucket
	machine := incident.Machine{
		Snapshot: p.snap, Index: newOverlayStore(nil), CountNotification: match.CapCounter{Keys: p.keys, Contacts: p.contacts}.CountNotification,
	}
	settings, updates := p.snap.Rule(update.RuleID).Incident, []message.AlertUpdate{update}
	if update.Resolves {
		updates = append(updates, update)
		updates[0].Resolves = false
	}
	for _, update := range updates {
		out = &message.Outbox{Incidents: []*message.IncidentInput{{Action: message.UpdateAlerts, Event: event, Alerts: []message.AlertUpdate{update}}}}
		wait := settings.GroupWait
		if update.Resolves {
			wait = settings.ResolveDelay
		}
		machine.Now = roundUpToTimer(event.Time.Add(wait))
		renderer := delivery.Machine{Snapshot: p.snap, Outbox: out, Now: machine.Now}
		err := runIncidents(ctx, machine, &bucket, out, func(m *message.MatchedEvent) error {
			return renderEvent(ctx, renderer, p.contacts, p.optOuts, m, maxMembers)
		})
		if err != nil {
			return nil, err
		}
		event.Time = machine.Now.Add(1)
	}
	return out, nil
}
