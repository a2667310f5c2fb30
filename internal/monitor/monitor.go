// Package monitor collects installation-wide statistics for GET /stats and Prometheus.
package monitor

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/internal/catalog/replica"
	"github.com/tidings/tidings/internal/delivery/circuit"
	"github.com/tidings/tidings/internal/delivery/ratelimit"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/platform/retry"
	"github.com/tidings/tidings/internal/report"
	"github.com/tidings/tidings/internal/store"
)

const (
	cacheTTL       = time.Second // a measurement is cached this long, so the cost is independent of the number of clients
	measureTimeout = 3 * time.Second
	rateSamples    = 4 // taken one second apart
)

var stages = []string{"edge", "parse", "match", "render", "send", "record"}

// Options are the pipeline services that a Monitor reads.
type Options struct {
	Catalog     *replica.Replica
	Circuits    *circuit.Breakers
	Capacity    *pipeline.Capacity
	Membership  *cluster.Membership
	RateLimiter *ratelimit.Limiter
}

// Monitor measures stages and channels. It is safe for concurrent use.
type Monitor struct {
	db   *store.Store
	opts Options

	samplesMu sync.Mutex
	samples   [][]cluster.Peer // oldest first

	measureMu       sync.Mutex
	latest          *measurement
	lastTestSuccess map[int64]time.Time // time of each channel's last successful test send from this process
}

// measurement is the state at one time. If the database is unavailable, it has only the data from NATS.
type measurement struct {
	stats         report.Stats
	backlog       pipeline.Backlog
	recordCounts  []store.ChannelCount
	databaseBytes int64
	processes     map[string]int // by role
	dbErr         error
	busErr        error
}

// New returns a monitor. It reports rates only while [Monitor.Run] is running.
func New(db *store.Store, opts Options) *Monitor {
	return &Monitor{db: db, opts: opts, lastTestSuccess: map[int64]time.Time{}}
}

// Run samples the item counters of the live processes until ctx is cancelled.
func (m *Monitor) Run(ctx context.Context) {
	for running := true; running; running = retry.Sleep(ctx, time.Second) {
		m.samplesMu.Lock()
		m.samples = append(m.samples[max(len(m.samples)-rateSamples+1, 0):], m.opts.Membership.ListPeers())
		m.samplesMu.Unlock()
	}
}

// Stats returns the latest measurement, which the caller must not change.
func (m *Monitor) Stats() (report.Stats, error) {
	latest := m.measure()
	return latest.stats, errors.Join(latest.dbErr, latest.busErr)
}

func (m *Monitor) measure() *measurement {
	m.measureMu.Lock()
	defer m.measureMu.Unlock()
	snap := m.opts.Catalog.Snapshot()
	if m.latest != nil && time.Since(m.latest.stats.Time) < cacheTTL && m.latest.stats.CatalogRevision == snap.Revision {
		return m.latest
	}
	ctx, cancel := context.WithTimeout(context.Background(), measureTimeout)
	defer cancel()
	result := &measurement{backlog: m.opts.Capacity.GetBacklog(), processes: map[string]int{}}
	peers := m.opts.Membership.ListPeers()
	for _, peer := range peers {
		result.stats.Held = max(result.stats.Held, peer.ScheduledCount)
		for _, role := range peer.Roles {
			result.processes[role]++
		}
	}
	result.stats.Stages = m.measureStages(peers, result.backlog)
	m.measureChannels(ctx, snap.Channels(), result)
	if result.dbErr == nil {
		result.databaseBytes, result.dbErr = m.db.MeasureSize(ctx)
	}
	result.stats.Time, result.stats.CatalogRevision = time.Now(), snap.Revision
	m.latest = result
	return result
}

func (m *Monitor) measureStages(peers []cluster.Peer, backlog pipeline.Backlog) []report.StageStats {
	// Compute rates per process, so that a process that starts or stops causes no spike.
	earliest := map[string]cluster.Peer{}
	m.samplesMu.Lock()
	for _, sample := range m.samples {
		for _, peer := range sample {
			if _, known := earliest[peer.Node]; !known {
				earliest[peer.Node] = peer
			}
		}
	}
	m.samplesMu.Unlock()

	measured := make([]report.StageStats, len(stages))
	for i, name := range stages {
		stage := report.StageStats{Name: name, Backlog: uint64(backlog.Frames[name])}
		for _, peer := range peers {
			stage.Count += peer.ItemCounts[name]
			if before, known := earliest[peer.Node]; known {
				stage.Rate += float64(peer.ItemCounts[name]-before.ItemCounts[name]) / max(peer.LastSeen.Sub(before.LastSeen), time.Second).Seconds()
			}
		}
		if name == "send" {
			for _, queued := range backlog.Queued {
				stage.Backlog += uint64(queued)
			}
		}
		measured[i] = stage
	}
	return measured
}
