package incident

import (
	"slices"

	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
)

const (
	// maxOutputBytes is the size at which a stored output is closed. One item more still fits in a NATS message.
	maxOutputBytes = 1 << 20
	// maxHistoryBytes is the size at which a journal entry takes no further alerts.
	maxHistoryBytes = 128 << 10
	// maxForgottenKeys is how many index entries one input expires.
	maxForgottenKeys = 256
)

// saveOutput stores the batch's output as timers that are due at once. Their keys sort in the order of the output.
func (b *batch) saveOutput() {
	var chunk incidents.Output
	size, chunkCount, id := 0, 0, message.NewEventID(b.Now)
	flush := func() {
		b.tx.setTimer(incidents.OutputPrefix+message.PartID(id, chunkCount), b.Now, incidents.Encode(&chunk))
		chunk, size = incidents.Output{}, 0
		chunkCount++
	}
	grow := func(itemSize int) {
		size += itemSize
		if size >= maxOutputBytes {
			flush()
		}
	}
	for _, notification := range b.output.Notifications {
		chunk.Notifications = append(chunk.Notifications, notification)
		grow(notification.Msgsize())
	}
	for _, change := range b.output.History {
		chunk.History = append(chunk.History, change)
		grow(change.Msgsize())
	}
	for _, input := range b.output.Inputs {
		chunk.Inputs = append(chunk.Inputs, input)
		grow(input.Msgsize())
	}
	if size > 0 {
		flush()
	}
}

// appendHistory adds the incident's changes to the output, split so that each journal entry is small.
func (inc *incident) appendHistory() {
	change := &message.IncidentDetail{Incident: inc.Incident, Timeline: inc.newEntries}
	inc.output.History = append(inc.output.History, change)
	size := 0
	for _, alert := range inc.changedAlerts {
		if size >= maxHistoryBytes {
			change, size = &message.IncidentDetail{Incident: inc.Incident}, 0
			inc.output.History = append(inc.output.History, change)
		}
		change.Alerts = append(change.Alerts, alert)
		size += alert.Msgsize()
	}
}

// appendForgottenKeys leaves the index entries of removed alerts to later inputs, because one commit could not write them all.
func (inc *incident) appendForgottenKeys() {
	for keys := range slices.Chunk(inc.forgottenKeys, maxForgottenKeys) {
		input := newInput(message.ForgetAlerts, inc.Incident.ID, inc.Clock, 0)
		input.IndexKeys = keys
		inc.output.Inputs = append(inc.output.Inputs, input)
	}
}
