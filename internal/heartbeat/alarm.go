package heartbeat

import (
	"cmp"
	"time"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
)

// Alarm is a heartbeat.down event that was published, and that no heartbeat.up has followed.
// It has what that event needs after the heartbeat is deleted, so that its incident can end.
type Alarm struct {
	Sequence int            `json:"sequence"`
	At       time.Time      `json:"at"`
	Revision uint64         `json:"revision"` // of the catalog at that time
	Name     string         `json:"name"`
	SourceID int64          `json:"source_id"`
	Fields   map[string]any `json:"fields,omitempty"`
}

// newAlarm returns the alarm that is open once change is published, or nil.
func newAlarm(snap *snapshot.Snapshot, h *snapshot.Heartbeat, change Change) *Alarm {
	source := snap.Source(h.SourceName)
	if source == nil || !change.isDown() {
		return nil
	}
	return &Alarm{Sequence: change.Sequence, At: change.At, Revision: snap.Revision, Name: h.Name, SourceID: source.ID, Fields: h.Fields}
}

// describeWithdrawal says why no ping can end the alarm of s, or returns "". h is nil if the heartbeat was deleted.
func (s *State) describeWithdrawal(snap *snapshot.Snapshot, h *snapshot.Heartbeat) string {
	switch {
	case s.Alarm == nil:
		return ""
	case h == nil:
		return "the heartbeat was deleted"
	case s.Down == nil && len(s.Pending) == 0: // it may have been enabled again since
		return "the heartbeat was disabled"
	}
	if source := snap.Source(h.SourceName); source != nil && source.ID != s.Alarm.SourceID {
		return "the heartbeat was moved to another source"
	}
	return ""
}

// newWithdrawalEvent returns the heartbeat.up event that ends the alarm of the heartbeat with that id, or nil if its source was deleted.
func (a *Alarm) newWithdrawalEvent(snap *snapshot.Snapshot, id int64, detail string, now time.Time) *message.Event {
	source := snap.SourceByID(a.SourceID)
	if source == nil {
		return nil
	}
	h := &snapshot.Heartbeat{Heartbeat: &catalog.Heartbeat{ID: id, Name: a.Name, SourceName: source.Name, Fields: a.Fields}, Zone: cmp.Or(snap.Env.Zone, time.UTC)}
	event := NewEvent(snap, h, Change{At: now, Reason: reasonUnmonitored, Detail: detail}, now)
	event.IdempotencyKey = formatIdempotencyKey(id, -a.Sequence, a.At)
	return event
}
