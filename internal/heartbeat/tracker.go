package heartbeat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/catalog/replica"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	maxWaitingPings = 4096
	// storeTimeout exceeds the failover of a NATS leader.
	storeTimeout = 10 * time.Second
	retryDelay   = 250 * time.Millisecond
)

var errTooManyPings = errors.New("too many pings are waiting to be stored")

// Tracker stores pings. Those that arrive during a write share the next one. It is safe for concurrent use.
type Tracker struct {
	store    Store
	catalog  *replica.Replica
	now      func() time.Time
	requests chan pingRequest
	watchers atomic.Pointer[alertWatchers]
}

type pingRequest struct {
	heartbeat *snapshot.Heartbeat
	ping      Ping
	result    chan error // buffered
}

// alertWatchers are the heartbeats of a snapshot that have an alert_name.
type alertWatchers struct {
	snap       *snapshot.Snapshot
	heartbeats []*snapshot.Heartbeat
}

// NewTracker returns a tracker, which stores pings while [Tracker.Run] runs.
func NewTracker(store Store, catalog *replica.Replica, now func() time.Time) *Tracker {
	return &Tracker{store: store, catalog: catalog, now: now, requests: make(chan pingRequest, maxWaitingPings)}
}

// RecordPing returns once ping is on disk. After an error it may or may not be.
func (t *Tracker) RecordPing(h *snapshot.Heartbeat, ping Ping) error {
	select {
	case err := <-t.enqueue(h, ping):
		return err
	case <-time.After(storeTimeout):
		return fmt.Errorf("the ping was not stored within %s", storeTimeout)
	}
}

func (t *Tracker) enqueue(h *snapshot.Heartbeat, ping Ping) <-chan error {
	request := pingRequest{heartbeat: h, ping: ping, result: make(chan error, 1)}
	select {
	case t.requests <- request:
	default:
		request.result <- errTooManyPings
	}
	return request.result
}

// RecordFiringAlerts pings each heartbeat of source whose alert_name is among alertNames.
// It does not wait for the write, because the sender repeats its alerts.
func (t *Tracker) RecordFiringAlerts(source *snapshot.Source, alertNames []string) {
	snap, watchers := t.catalog.Snapshot(), t.watchers.Load()
	if watchers == nil || watchers.snap != snap {
		watchers = &alertWatchers{snap, slices.DeleteFunc(snap.Heartbeats(), func(h *snapshot.Heartbeat) bool { return h.AlertName == "" })}
		t.watchers.Store(watchers)
	}
	for _, h := range watchers.heartbeats {
		if h.SourceName == source.Name && slices.Contains(alertNames, h.AlertName) {
			t.enqueue(h, Ping{At: t.now()})
		}
	}
}

// Run stores pings until ctx ends.
func (t *Tracker) Run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case first := <-t.requests:
			batch := []pingRequest{first}
			for range min(len(t.requests), bus.MaxBatch-1) {
				batch = append(batch, <-t.requests)
			}
			err := t.storeBatch(ctx, batch)
			for _, request := range batch {
				request.result <- err
			}
		}
	}
}

// storeBatch retries for storeTimeout, because many jobs do not retry a ping.
func (t *Tracker) storeBatch(ctx context.Context, batch []pingRequest) error {
	var heartbeats []*snapshot.Heartbeat
	pingsByID := map[int64][]Ping{}
	for _, request := range batch {
		id := request.heartbeat.ID
		if pingsByID[id] == nil {
			heartbeats = append(heartbeats, request.heartbeat)
		}
		pingsByID[id] = append(pingsByID[id], request.ping)
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	for {
		err := t.store.updateStates(ctx, heartbeats, t.now(), func(h *snapshot.Heartbeat, state *State) bool {
			for _, ping := range pingsByID[h.ID] {
				state.ApplyPing(h, ping)
			}
			return true
		})
		if err == nil || !retry.Sleep(ctx, retryDelay) {
			return err
		}
	}
}
