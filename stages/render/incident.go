package render

import "github.com/tidings/tidings/internal/message"

// isRepeatedRecipient reports whether an incident's notification has already had record.
// Its recovery has a target for each step and shift that was told, and one person may be in several.
func (r *renderer) isRepeatedRecipient(record *message.LogRecord) bool {
	if r.event.Incident == nil {
		return false
	}
	if r.seenRecordIDs == nil {
		r.seenRecordIDs = map[string]bool{}
	}
	isRepeated := r.seenRecordIDs[record.ID]
	r.seenRecordIDs[record.ID] = true
	return isRepeated
}

// supersedeScheduled cancels the earlier notifications of an incident that wait for the end
// of the quiet hours of record's recipient, who then gets only the latest state.
func (r *renderer) supersedeScheduled(record message.LogRecord) {
	if r.event.Incident != nil {
		r.SupersedeEarlierStates(&message.Delivery{Event: *r.event, Record: record, TracksState: true})
	}
}

// reportUnreachedStep tells the incident stage if an escalation step has no delivery, so that the next step starts at once.
func (r *renderer) reportUnreachedStep(m *message.MatchedEvent) {
	incident := m.Event.Incident
	if incident == nil || incident.Step == 0 || r.result.Outcome == message.Accepted {
		return
	}
	r.Outbox.Incidents = append(r.Outbox.Incidents, &message.IncidentInput{
		Action: message.ReportNobody, IncidentID: incident.ID, Event: message.Event{ID: m.Event.ID, Time: r.Now, Source: m.Event.Source, Revision: m.Event.Revision},
	})
}
