package incident

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/bus/timer"
	"github.com/tidings/tidings/internal/alerts"
	"github.com/tidings/tidings/internal/catalog/replica"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	// lateSweepDelay is the time to a second sweep, which finds the incidents that a batch with the earlier snapshot stored after the first.
	lateSweepDelay = 3 * time.Second

	availabilityInterval = 250 * time.Millisecond
	// maxAvailabilityGap is the longest pause of the process, or step of its clock, that does not count as downtime.
	maxAvailabilityGap = 5 * time.Second
)

// Stage holds the dependencies of the incident stage.
type Stage struct {
	Runner     *pipeline.Runner
	Input      *bus.FrameStream[*message.IncidentInput]
	Bucket     *kv.Bucket
	Index      *kv.Log // the match stage compacts it
	Membership *cluster.Membership
	Elections  *kv.Bucket
	Catalog    *replica.Replica
	Capacity   *pipeline.Capacity
	Publisher  *pipeline.Publisher
	Conn       *bus.Conn
	Registry   prometheus.Registerer
	Log        *slog.Logger
	Now        func() time.Time
	// IngestRoles are the roles that must have a live process for an alert to reach this stage.
	IngestRoles       []string
	CountNotification NotificationCounter
}

// Run applies inputs and fires timers until ctx ends.
func (s Stage) Run(ctx context.Context) error {
	if s.Catalog.WaitForRevision(ctx, 0) == nil {
		return nil
	}
	if s.Conn.Retrier.Do(ctx, "migrate the index of incidents", func() error { return migrateIndexShards(ctx, s.Bucket, s.Index) }) != nil {
		return nil // ctx has ended
	}
	ctx, stop := context.WithCancel(ctx)
	var loops sync.WaitGroup
	defer loops.Wait()
	defer stop()

	dispatcher := &timer.Dispatcher{
		Store: &timer.Store{Bucket: s.Bucket}, Election: cluster.NewElection(s.Membership, s.Elections, s.Bucket.Name),
		Retrier: s.Conn.Retrier, Now: s.Now, Handle: s.handleTimers,
	}
	availability := newAvailability(s.Now())
	loops.Go(func() { dispatcher.Run(ctx) })
	loops.Go(func() { s.watchCatalog(ctx, dispatcher.Store) })
	loops.Go(func() { s.watchAvailability(ctx, availability) })

	onAcknowledged := registerMetrics(s.Registry, incidents.Reader{Bucket: s.Bucket})
	return s.Runner.Run(ctx, pipeline.Stage[*message.IncidentInput]{
		Name: "incident", Input: s.Input,
		Handle: func(ctx context.Context, snap *snapshot.Snapshot, inputs []*message.IncidentInput, out *message.Outbox) error {
			now := s.Now()
			machine := Machine{
				Snapshot: snap, Bucket: s.Bucket, Index: s.Index, Now: now, AvailableSince: availability.getStart(now),
				CountNotification: s.CountNotification, OnAcknowledged: onAcknowledged,
			}
			return machine.Apply(ctx, inputs, out)
		},
	})
}

func (s Stage) handleTimers(ctx context.Context, timers []timer.Timer) error {
	machine := Machine{Snapshot: s.Catalog.WaitForRevision(ctx, findSweepRevision(timers)), Bucket: s.Bucket, Now: s.Now()}
	machine.PostponeUndecodable = func(t timer.Timer, cause error) error {
		return (&timer.Store{Bucket: s.Bucket}).PostponeUndecodable(ctx, s.Log, s.Now(), t, cause)
	}
	return machine.HandleTimers(ctx, timers, func(out *message.Outbox) error {
		s.reannounceAlerts(out.Journal)
		return s.Publisher.Publish(ctx, out)
	})
}

// reannounceAlerts lets the next refresh of an alert that was resolved by hand open a new incident.
func (s Stage) reannounceAlerts(history []*message.JournalEntry) {
	for _, entry := range history {
		change := entry.Incident
		if change.Incident.ResolvedBy == "" {
			continue
		}
		var fingerprints []string
		for _, alert := range change.Alerts {
			fingerprints = append(fingerprints, fields.ToScalarText(fields.LookupChild(fields.Parse(string(alert.Fields)), "fingerprint")))
		}
		_ = alerts.Reannounce(s.Conn, change.Incident.SourceID, fingerprints) // without a connection, publishing the output fails too, and both are repeated
	}
}

// watchCatalog requests a sweep at the start and after each change of the catalog, unless no incident can be open.
func (s Stage) watchCatalog(ctx context.Context, timers *timer.Store) {
	for {
		snap, changed := s.Catalog.Watch()
		totals, err := incidents.Reader{Bucket: s.Bucket}.GetTotals(ctx)
		if err != nil || totals.AlertCount > 0 || snap.HasIncidentRules() {
			now := s.Now()
			_ = timers.Set(ctx, NewSweepTimer("catalog", now, snap.Revision), NewSweepTimer("late", now.Add(lateSweepDelay), snap.Revision)) // fails only when ctx has ended
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// availability is the latest period during which alerts could reach the stage, in Unix nanoseconds. It is safe for concurrent use.
type availability struct{ start, end atomic.Int64 }

func newAvailability(now time.Time) *availability {
	a := new(availability)
	a.start.Store(now.UnixNano())
	a.end.Store(now.UnixNano())
	return a
}

// getStart returns the start of the period that includes now, or now itself during downtime.
func (a *availability) getStart(now time.Time) time.Time {
	if now.Sub(time.Unix(0, a.end.Load())) > maxAvailabilityGap {
		return now
	}
	return time.Unix(0, a.start.Load())
}

func (a *availability) markAvailable(now time.Time) {
	a.start.Store(a.getStart(now).UnixNano())
	a.end.Store(now.UnixNano())
}

func (s Stage) watchAvailability(ctx context.Context, a *availability) {
	for retry.Sleep(ctx, availabilityInterval) {
		peers := s.Membership.ListPeers()
		lacksRole := slices.ContainsFunc(s.IngestRoles, func(role string) bool {
			return !slices.ContainsFunc(peers, func(peer cluster.Peer) bool { return slices.Contains(peer.Roles, role) })
		})
		if !lacksRole && s.Capacity.CheckAccepting() == nil {
			a.markAvailable(s.Now())
		}
	}
}
