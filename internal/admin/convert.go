package admin

import (
	"encoding/json"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/text"
	"github.com/tidings/tidings/internal/store"
)

// pageFieldBytes is the byte budget of each long field, divided among the records of a page.
const pageFieldBytes = 4 << 20

// toAPIRecord converts record to its wire type, truncating each long field to limit bytes.
func toAPIRecord(record *message.LogRecord, payload string, limit int) api.LogRecord {
	response := api.LogRecord{
		ID: record.ID, EventID: record.EventID, RuleID: record.RuleID, Rule: record.Rule, ChannelID: record.ChannelID, Channel: record.Channel,
		Source: record.Source, Event: record.Event, Ref: record.Ref, To: record.To, Contact: record.Contact,
		Status: record.Status, RetryCount: record.RetryCount, ResendCount: record.ResendCount, Version: record.Version,
		Team: record.Team, ResentBy: record.ResentBy, IgnoredBy: record.IgnoredBy,
		CreatedAt: record.CreatedAt, UpdatedAt: record.UpdatedAt,
	}
	truncateField := func(field, value string) string {
		if len(value) > limit {
			response.Truncated = append(response.Truncated, field)
		}
		return text.TruncateBytes(value, limit)
	}
	response.Payload = truncateField("payload", payload)
	response.Title = truncateField("title", record.Content.Title)
	response.Content = truncateField("content", record.Content.Text)
	response.Response = truncateField("response", record.Response)
	response.ErrorMsg = truncateField("error_msg", record.Reason)
	if deliveredAt := record.DeliveredAt(); !deliveredAt.IsZero() {
		response.DeliveredAt = &deliveredAt
	}
	if !record.NextAttemptAt.IsZero() {
		response.NextAttemptAt = new(record.NextAttemptAt)
	}
	return response
}

// toAPIStoredRecord is toAPIRecord with the fields that come from the record's event.
func toAPIStoredRecord(stored *store.RecordWithEvent, limit int) api.LogRecord {
	response := toAPIRecord(&stored.Record, payloadText(stored.Event), limit)
	response.Alert = incidents.NameAlert(stored.Event)
	return response
}

// toActionResponse converts the result of an action on one record to a handler's result.
func toActionResponse(stored *store.RecordWithEvent, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return toAPIStoredRecord(stored, pageFieldBytes/api.DefaultPageSize), nil
}

func toAPIRecordDetail(stored *store.RecordWithEvent) api.LogRecordDetail {
	content := stored.Record.Content
	detail := api.LogRecordDetail{
		LogRecord: toAPIStoredRecord(stored, math.MaxInt), PayloadBase64: binaryPayload(stored.Payload()),
		Format: content.Format, Link: content.Link, Params: content.Params, Attempts: []api.Attempt{},
		Attachments: api.DescribeAttachments(content.Attachments),
	}
	for _, a := range stored.Record.Attempts {
		detail.Attempts = append(detail.Attempts, api.Attempt{
			At: a.At, TookMS: a.Duration.Milliseconds(), Resend: a.Resend, Response: a.Response, Error: a.Error,
		})
	}
	return detail
}

func toAPIEvent(event *message.Event) api.Event {
	response := api.Event{
		ID: event.ID, Source: event.Source, Event: event.Name, ContentType: event.ContentType,
		Payload: payloadText(event), PayloadBase64: binaryPayload(event.Payload),
		ReplayOf: event.ReplayOf, CreatedAt: event.Time, Records: []api.LogRecord{},
	}
	// After a parse failure, the fields span may not contain valid JSON.
	if fields := event.Fields(); json.Valid(fields) && utf8.Valid(fields) {
		response.Fields = fields
	}
	return response
}

// payloadText returns the payload unchanged if it is valid UTF-8, and otherwise decoded with invalid bytes replaced.
func payloadText(event *message.Event) string {
	switch {
	case event == nil:
		return ""
	case utf8.Valid(event.Payload):
		return string(event.Payload)
	}
	return strings.ToValidUTF8(string(event.Text()), "\uFFFD")
}

func binaryPayload(payload []byte) []byte {
	if utf8.Valid(payload) {
		return nil
	}
	return payload
}
