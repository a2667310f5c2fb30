package heartbeat

import (
	"context"
	"encoding/json/v2"
	"strconv"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/bus/timer"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/report"
)

// recheckInterval is the longest that a timer waits, so that the state of a deleted heartbeat is removed within it.
const recheckInterval = 24 * time.Hour

// alarmRecheckInterval bounds how long an alarm outlasts its heartbeat, if no process saw the change of the catalog.
const alarmRecheckInterval = 5 * time.Minute

// Store holds the state of every heartbeat, and the outages of Tidings. It is safe for concurrent use.
type Store struct {
	Timers *timer.Store // keyed by the heartbeat's ID
	Uptime *kv.Bucket   // has uptimeKey
}

func formatKey(h *snapshot.Heartbeat) string { return strconv.FormatInt(h.ID, 10) }

func encodeValue(value any) []byte {
	data, _ := json.Marshal(value) // cannot fail: it has only times, numbers and valid text
	return append([]byte{bus.FormatVersion}, data...)
}

// decodeValue returns the zero value for data that is absent or unreadable. Monitoring then starts over instead of stopping.
func decodeValue[T any](data []byte) T {
	var value, zero T
	if data, err := bus.StripVersion(data); err != nil || json.Unmarshal(data, &value) != nil {
		return zero
	}
	return value
}

// updateStates calls change with the configured state of each of heartbeats, which must be distinct, and stores it
// if change returns true or the definition has changed. change is called again after a conflict.
func (s Store) updateStates(ctx context.Context, heartbeats []*snapshot.Heartbeat, now time.Time, change func(*snapshot.Heartbeat, *State) bool) error {
	keys, byKey := make([]string, len(heartbeats)), make(map[string]*snapshot.Heartbeat, len(heartbeats))
	for i, h := range heartbeats {
		keys[i] = formatKey(h)
		byKey[keys[i]] = h
	}
	return s.Timers.Update(ctx, keys, func(key string, payload []byte) *timer.Timer {
		h, state := byKey[key], decodeValue[State](payload)
		isReconfigured := state.Configure(h)
		if !change(h, &state) && !isReconfigured {
			return nil
		}
		due := now.Add(recheckInterval)
		if state.Alarm != nil {
			due = now.Add(alarmRecheckInterval)
		}
		if _, deadline := state.FindDeadline(h); len(state.Pending) > 0 {
			due = now
		} else if !deadline.IsZero() && deadline.Before(due) {
			due = deadline
		}
		return &timer.Timer{Due: due, Payload: encodeValue(state)}
	})
}

// ListStatuses returns the status of each of heartbeats at now.
func (s Store) ListStatuses(ctx context.Context, heartbeats []*snapshot.Heartbeat, now time.Time) ([]report.HeartbeatStatus, error) {
	keys := make([]string, len(heartbeats))
	for i, h := range heartbeats {
		keys[i] = formatKey(h)
	}
	states, err := s.Timers.Bucket.Get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	outages, err := s.listOutages(ctx)
	if err != nil {
		return nil, err
	}
	statuses := make([]report.HeartbeatStatus, len(heartbeats))
	for i, h := range heartbeats {
		state := decodeValue[State](states[keys[i]].Value)
		state.Configure(h)
		statuses[i] = state.getStatus(h, now, outages)
	}
	return statuses, nil
}

func (s Store) listOutages(ctx context.Context) ([]Outage, error) {
	entries, err := s.Uptime.Get(ctx, uptimeKey)
	return decodeValue[uptime](entries[uptimeKey].Value).Outages, err
}
