package dryrun

import (
	"context"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/optout"
	"github.com/tidings/tidings/stages/incident"
	"github.com/tidings/tidings/stages/match"
	"github.com/tidings/tidings/stages/parse"
	"github.com/tidings/tidings/stages/render"
	"github.com/tidings/tidings/stages/schedule"
)

// Simulator is a pipeline with a fake clock, an in-memory key store, and channels that always succeed.
// It is not safe for concurrent use. Each step returns the final state of the log records that it changed:
// success if sent, pending if scheduled, and otherwise the status that says why nothing is sent.
type Simulator struct {
	// Contacts is empty unless the caller sets it.
	Contacts contact.Memory

	snap      *snapshot.Snapshot
	now       time.Time
	posted    int
	keys      *overlayStore
	optOuts   optout.Memory
	scheduled []*message.Delivery // in order of ReadyAt, then of arrival
	incidents incidents.MemoryBucket
	// latestStates has the time of the latest event by state key, for the scheduled notifications of incidents.
	latestStates map[string]time.Time
}

// NewSimulator returns a simulator whose clock is set to start.
func NewSimulator(snap *snapshot.Snapshot, start time.Time) *Simulator {
	return &Simulator{snap: snap, now: start, keys: newOverlayStore(nil), optOuts: optout.Memory{}, latestStates: map[string]time.Time{}}
}

// Now returns the simulated time.
func (s *Simulator) Now() time.Time { return s.now }

// Post processes an unparsed event, after setting its ID and its time to the simulated time.
func (s *Simulator) Post(event message.Event) []message.LogRecord {
	// Events with the same time are ordered by ID, so each ID ends in a sequence number.
	s.posted++
	id, count := message.FirstIDAt(s.now), fmt.Sprint(s.posted)
	event.ID, event.Time = id[:len(id)-len(count)]+count, s.now

	ctx, out := context.Background(), new(message.Outbox)
	parse.ParseEvent(s.snap, &event, out)
	_ = match.MatchEvents(ctx, s.snap, s.keys, s.Contacts, out.Parsed, out) // the in-memory store cannot fail
	machine := delivery.Machine{Snapshot: s.snap, Outbox: out, Now: s.now}
	for _, m := range out.Matched {
		render.CancelRecoveredAlarms(machine, m, s.scheduled)
		_ = renderEvent(ctx, machine, s.Contacts, s.optOuts, m, 0) // the in-memory directory cannot fail
		for _, cancellation := range m.DelayCancellations {
			render.CancelDelay(machine, cancellation, s.scheduled)
		}
	}
	s.completeOutbox(out)
	return collectRecords(out)
}

// completeOutbox runs the incident stage on out, and then stores or sends its deliveries.
func (s *Simulator) completeOutbox(out *message.Outbox) {
	ctx, machine := context.Background(), delivery.Machine{Snapshot: s.snap, Outbox: out, Now: s.now}
	incidentMachine := incident.Machine{
		Snapshot: s.snap, Index: s.keys, Now: roundUpToTimer(s.now), CountNotification: match.CapCounter{Keys: s.keys, Contacts: s.Contacts}.CountNotification,
	}
	_ = runIncidents(ctx, incidentMachine, &s.incidents, out, func(m *message.MatchedEvent) error { // the in-memory stores cannot fail
		return renderEvent(ctx, machine, s.Contacts, s.optOuts, m, 0)
	})
	_ = match.ReleaseKeys(ctx, s.keys, out.Releases)

	s.scheduled = append(s.scheduled, out.Scheduled...)
	for _, d := range s.scheduled { // a cancelled delivery keeps its timer
		if slices.Contains(out.Cancelled, d.Record.Key()) {
			d.Record.Status = message.Ignored
		}
	}
	slices.SortStableFunc(s.scheduled, func(a, b *message.Delivery) int { return a.ReadyAt.Compare(b.ReadyAt) })
	simulateSends(machine)
	for _, state := range out.DeliveredStates {
		s.latestStates[state.Key] = state.EventTime
	}
}

// Advance moves the clock forward, fires the timers of incidents, and sends the scheduled deliveries that become due.
func (s *Simulator) Advance(d time.Duration) []message.LogRecord {
	end, all := s.now.Add(d), new(message.Outbox)
	for due := s.incidents.FindNextDue(); !due.After(end); due = s.incidents.FindNextDue() {
		s.now = due.In(end.Location())
		sent, out := s.sendScheduled(), new(message.Outbox)
		s.completeOutbox(out)
		all.Journal = append(append(all.Journal, sent.Journal...), out.Journal...)
	}
	s.now = end
	all.Journal = append(all.Journal, s.sendScheduled().Journal...)
	return collectRecords(all)
}

// sendScheduled sends the scheduled deliveries that are due.
func (s *Simulator) sendScheduled() *message.Outbox {
	dueCount := sort.Search(len(s.scheduled), func(i int) bool { return s.scheduled[i].ReadyAt.After(s.now) })
	machine := delivery.Machine{Snapshot: s.snap, Outbox: new(message.Outbox)}
	_ = optout.MarkDeliveries(context.Background(), s.optOuts, s.scheduled[:dueCount]...) // the in-memory finder cannot fail
	for _, d := range s.scheduled[:dueCount] {
		d.IsSuperseded = d.Event.Incident != nil && s.latestStates[delivery.FormatStateKey(s.snap, d)].After(d.Event.Time)
	}
	for _, group := range schedule.GroupByDigest(s.scheduled[:dueCount]) {
		machine.Now = group[0].ReadyAt
		schedule.EnqueueGroup(machine, group)
	}
	s.scheduled = s.scheduled[dueCount:]
	_ = match.ReleaseKeys(context.Background(), s.keys, machine.Outbox.Releases) // the in-memory store cannot fail
	simulateSends(machine)
	return machine.Outbox
}

// simulateSends replaces the send stage.
func simulateSends(machine delivery.Machine) {
	for _, d := range slices.Concat(machine.Outbox.FastPath, machine.Outbox.Queued) {
		machine.Now = d.ReadyAt
		machine.Transition(d, delivery.Change{Trigger: delivery.Succeed, Reason: d.Record.Note})
	}
}
