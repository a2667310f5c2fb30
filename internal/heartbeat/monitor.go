package heartbeat

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/bus/timer"
	"github.com/tidings/tidings/internal/catalog/replica"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	tickInterval = 250 * time.Millisecond
	// propagationDelay exceeds the time in which a new heartbeat reaches every process's catalog.
	propagationDelay = time.Minute
)

// Monitor detects missed runs and publishes the events of heartbeats. It must run only while its process accepts pings,
// because it also records when Tidings was available. Any number of processes may run one.
type Monitor struct {
	Store      Store
	Catalog    *replica.Replica
	Membership *cluster.Membership
	Retrier    *retry.Retrier
	// Publish stores the events of an outbox.
	Publish func(context.Context, *message.Outbox) error
	Now     func() time.Time
}

// Run monitors the heartbeats until ctx ends.
func (m Monitor) Run(ctx context.Context) error {
	// To tell a restart of all edges from that of one, this process must first have heard from its peers.
	if m.Catalog.WaitForRevision(ctx, 0) == nil || !retry.Sleep(ctx, 2*cluster.HeartbeatInterval) {
		return nil
	}
	recorder := &uptimeRecorder{bucket: m.Store.Uptime, membership: m.Membership, now: m.Now}
	dispatcher := &timer.Dispatcher{
		Store: m.Store.Timers, Election: cluster.NewElection(m.Membership, m.Store.Uptime, m.Store.Timers.Bucket.Name), Retrier: m.Retrier, Now: m.Now,
		Handle: func(ctx context.Context, due []timer.Timer) error { return m.handleTimers(ctx, recorder, due) },
	}
	var loops sync.WaitGroup
	loops.Go(func() { dispatcher.Run(ctx) })
	loops.Go(func() { m.watchCatalog(ctx) })
	for ; ctx.Err() == nil; retry.Sleep(ctx, tickInterval) {
		if recorder.tick() && m.Catalog.Snapshot().HasHeartbeats() {
			_, _, _ = recorder.confirm(ctx) // after an error, the next confirmation records an outage
		}
	}
	loops.Wait()
	return nil
}

// watchCatalog sets the timer of each new or edited heartbeat, so that a job that never runs is missed too.
func (m Monitor) watchCatalog(ctx context.Context) {
	var previous *snapshot.Snapshot
	for {
		snap, replaced := m.Catalog.Watch()
		changed := slices.DeleteFunc(snap.Heartbeats(), func(h *snapshot.Heartbeat) bool { return previous != nil && previous.HeartbeatByID(h.ID) == h })
		_ = m.Retrier.Do(ctx, "set the timers of heartbeats", func() error { // fails only when ctx has ended
			return m.Store.updateStates(ctx, changed, m.Now(), func(*snapshot.Heartbeat, *State) bool { return false })
		})
		if previous != nil {
			_ = m.Retrier.Do(ctx, "check the alarms of heartbeats", func() error { return m.checkAlarms(ctx, previous, snap) })
		}
		previous = snap
		select {
		case <-replaced:
		case <-ctx.Done():
			return
		}
	}
}

// checkAlarms makes the timer due of each heartbeat that has an alarm, and that snap has edited or deleted since previous.
func (m Monitor) checkAlarms(ctx context.Context, previous, snap *snapshot.Snapshot) error {
	var keys []string
	for _, h := range previous.Heartbeats() {
		if snap.HeartbeatByID(h.ID) != h {
			keys = append(keys, formatKey(h))
		}
	}
	return m.Store.Timers.Update(ctx, keys, func(_ string, payload []byte) *timer.Timer {
		if decodeValue[State](payload).Alarm == nil {
			return nil
		}
		return &timer.Timer{Due: m.Now(), Payload: payload}
	})
}

// publication is what one call of handleTimers has published for a heartbeat.
type publication struct {
	lastSequence int // of the changes
	alarm        *Alarm
	isWithdrawn  bool // the earlier alarm has ended without a successful run
}

// addEvents adds the events that state has yet to publish to out. h is nil if the heartbeat with that id was deleted.
func (m Monitor) addEvents(snap *snapshot.Snapshot, id int64, h *snapshot.Heartbeat, state *State, out *message.Outbox) publication {
	published := publication{lastSequence: state.ChangeCount, alarm: state.Alarm}
	var events []*message.Event
	if detail := state.describeWithdrawal(snap, h); detail != "" {
		events = append(events, state.Alarm.newWithdrawalEvent(snap, id, detail, m.Now()))
		published.alarm, published.isWithdrawn = nil, true
	}
	if h != nil {
		for _, change := range state.Pending {
			events = append(events, NewEvent(snap, h, change, m.Now()))
			published.alarm = newAlarm(snap, h, change)
		}
	}
	out.Raw = append(out.Raw, slices.DeleteFunc(events, func(event *message.Event) bool { return event == nil })...)
	return published
}

// handleTimers publishes the pending events of each heartbeat, checks its deadline, and sets its timer again.
// A missed run makes the timer due at once, so its event is published only after the change is stored.
func (m Monitor) handleTimers(ctx context.Context, recorder *uptimeRecorder, due []timer.Timer) error {
	snap, out := m.Catalog.Snapshot(), new(message.Outbox)
	var heartbeats []*snapshot.Heartbeat
	var unknownKeys []string
	publications := map[int64]publication{} // by heartbeat ID
	for _, t := range due {
		id, _ := strconv.ParseInt(t.Key, 10, 64) // no heartbeat has the ID 0
		h, state := snap.HeartbeatByID(id), decodeValue[State](t.Payload)
		switch {
		case h != nil:
			state.Configure(h)
			heartbeats = append(heartbeats, h)
		case m.Now().Sub(state.CreatedAt) < propagationDelay && (state.Alarm == nil || snap.Revision < state.Alarm.Revision):
			unknownKeys = append(unknownKeys, t.Key)
			continue
		}
		publications[id] = m.addEvents(snap, id, h, &state, out) // the dispatcher removes the timer of a deleted heartbeat
	}
	if err := m.Publish(ctx, out); err != nil {
		return err
	}
	now, outages, err := recorder.confirm(ctx)
	if err != nil {
		return err
	}
	err = m.Store.updateStates(ctx, heartbeats, now, func(h *snapshot.Heartbeat, state *State) bool {
		published := publications[h.ID]
		state.Pending = slices.DeleteFunc(state.Pending, func(change Change) bool { return change.Sequence <= published.lastSequence })
		state.Alarm = published.alarm
		if published.isWithdrawn && state.Alarm == nil && state.Down != nil && len(state.Pending) == 0 {
			state.addChange(*state.Down) // for the rules of its new source
		}
		state.CheckDeadline(h, now, outages)
		return true
	})
	if err != nil {
		return err
	}
	return m.Store.Timers.Update(ctx, unknownKeys, func(_ string, payload []byte) *timer.Timer {
		return &timer.Timer{Due: now.Add(time.Second), Payload: payload}
	})
}
