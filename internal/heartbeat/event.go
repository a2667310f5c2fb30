package heartbeat

import (
	"encoding/json/v2"
	"fmt"
	"maps"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
)

// The names of the events that a heartbeat emits.
const (
	DownEvent = "heartbeat.down"
	UpEvent   = "heartbeat.up"
)

// NewEvent returns the unparsed event for a change of h, or nil if h's source does not exist.
// Publishing a change again, after a crash, gives a duplicate by its idempotency key.
func NewEvent(snap *snapshot.Snapshot, h *snapshot.Heartbeat, change Change, now time.Time) *message.Event {
	source := snap.Source(h.SourceName)
	if source == nil {
		return nil
	}
	name := DownEvent
	if !change.isDown() {
		name = UpEvent
	}
	body, _ := json.Marshal(buildFields(h, change), json.Deterministic(true)) // cannot fail: h.Fields was validated, and the text is UTF-8
	return snap.NewEvent(source, snapshot.Request{
		ID: message.NewEventID(now), Time: now, Name: name, Body: body, ContentType: message.HeartbeatContentType,
		IdempotencyKey: formatIdempotencyKey(h.ID, change.Sequence, change.At),
	})
}

func formatIdempotencyKey(heartbeatID int64, sequence int, changedAt time.Time) string {
	return fmt.Sprintf("heartbeat/%d/%d/%d", heartbeatID, sequence, changedAt.UnixMilli())
}

// buildFields includes the fields of an Alertmanager alert, so that the rules, groups and silences for alerts apply to heartbeats too.
func buildFields(h *snapshot.Heartbeat, change Change) map[string]any {
	status, summary := "firing", fmt.Sprintf("%s is down: %s", h.Name, change.Detail)
	switch change.Reason {
	case "":
		status, summary = "resolved", fmt.Sprintf("%s is up: %s", h.Name, change.Detail)
	case reasonUnmonitored:
		status, summary = "resolved", fmt.Sprintf("%s is no longer monitored: %s", h.Name, change.Detail)
	}
	labels := map[string]any{"alertname": h.Name}
	for key, value := range h.Fields {
		if text, isText := value.(string); isText {
			labels[key] = text
		}
	}
	if ownLabels, isObject := h.Fields["labels"].(map[string]any); isObject {
		maps.Copy(labels, ownLabels)
	}
	fields := map[string]any{"name": h.Name, "summary": summary, "annotations": map[string]any{"summary": summary}}
	maps.Copy(fields, h.Fields)
	// The rest takes precedence over h.Fields, because incidents and the default message depend on it.
	maps.Copy(fields, map[string]any{
		"heartbeat": h.Name, "status": status, "detail": change.Detail, "labels": labels, "fingerprint": fmt.Sprintf("heartbeat-%d", h.ID),
	})
	for key, t := range map[string]time.Time{"changed_at": change.At, "due_at": change.DueAt, "last_success_at": change.LastSuccessAt} {
		if !t.IsZero() {
			fields[key] = t.In(h.Zone).Format(time.RFC3339)
		}
	}
	for key, value := range map[string]any{"reason": change.Reason, "exit_code": change.ExitCode, "output": change.Output} {
		if value != "" && value != 0 {
			fields[key] = value
		}
	}
	return fields
}

func formatDuration(d time.Duration) string {
	if d >= time.Second {
		d = d.Round(time.Second)
	}
	return units.Duration(max(d, 0).Round(time.Millisecond)).String()
}
