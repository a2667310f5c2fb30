package delivery

import (
	"encoding/json"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/text"
)

// maxEventErrorBytes keeps a stack trace from filling a chat message. The record has the whole error.
const maxEventErrorBytes = 2 << 10

// emitFailureEvent emits delivery.failed or delivery.expired from the built-in source, for rules to route.
// A failure of such an event emits nothing, so there is no loop.
func (m Machine) emitFailureEvent(d *message.Delivery, trigger Trigger) {
	record := &d.Record
	if record.Source == message.BuiltinSource || !m.Snapshot.HasRules(message.BuiltinSource) {
		return
	}
	name, idempotencyKey, fallbackName := "delivery.failed", record.Key(), ""
	if trigger == Expire || trigger == ExpireRedrive {
		name, idempotencyKey = "delivery.expired", record.Key()+" expired" // it may follow the record's delivery.failed
	} else if fallback := FindFallback(m.Snapshot, d); fallback != nil && record.Content.Format != "" {
		fallbackName = fallback.Name
	}
	payload, _ := json.Marshal(map[string]any{"event": name, "data": map[string]any{ // strings and numbers always encode
		"id": record.ID, "event_id": record.EventID, "source": record.Source, "event": record.Event,
		"rule": record.Rule, "channel": record.Channel, "ref": record.Ref, "to": record.To, "contact": record.Contact, "title": record.Content.Title,
		"status": record.Status, "retry_count": record.RetryCount, "resend_count": record.ResendCount,
		"redrive": record.IsRedriving(), "fallback": fallbackName,
		"error": text.TakeBytes(record.Reason, maxEventErrorBytes),
	}})
	m.Outbox.Raw = append(m.Outbox.Raw, &message.Event{
		ID: message.NewEventID(m.Now), Source: message.BuiltinSource, Team: record.Team, Name: name, Time: m.Now, Revision: m.Snapshot.Revision,
		Payload: payload, ContentType: "application/json",
		IdempotencyKey: idempotencyKey, // a redelivered batch fails the same record again
	})
}
