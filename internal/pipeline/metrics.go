package pipeline

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tidings/tidings/bus/cluster"
)

// LatencyBuckets cover everything from one fsync to a provider's timeout.
var LatencyBuckets = []float64{0.001, 0.005, 0.025, 0.1, 0.5, 1, 5, 30, 300}

// Metrics are the metrics of one process. They are safe for concurrent use.
type Metrics struct {
	Registry *prometheus.Registry

	latency *prometheus.HistogramVec
	mu      sync.Mutex
	meters  map[string]*Meter // by stage
}

// Meter counts one stage's work in this process.
type Meter struct {
	itemCount atomic.Uint64
	latency   prometheus.Observer
}

// Observe records a completed batch, and the time since its oldest item was stored for the stage.
func (m *Meter) Observe(itemCount int, latency time.Duration) {
	m.itemCount.Add(uint64(itemCount))
	m.latency.Observe(latency.Seconds())
}

func newMetrics() *Metrics {
	m := &Metrics{Registry: prometheus.NewRegistry(), meters: map[string]*Meter{}}
	m.latency = promauto.With(m.Registry).NewHistogramVec(prometheus.HistogramOpts{
		Name: "tidings_stage_latency_seconds", Buckets: LatencyBuckets,
		Help: "Time from when a batch was stored for a stage until its results were stored.",
	}, []string{"stage"})
	return m
}

// GetMeter returns the meter of a stage, and registers it on first use.
func (m *Metrics) GetMeter(stage string) *Meter {
	m.mu.Lock()
	defer m.mu.Unlock()
	meter := m.meters[stage]
	if meter == nil {
		meter = &Meter{latency: m.latency.WithLabelValues(stage)}
		m.meters[stage] = meter
		promauto.With(m.Registry).NewCounterFunc(prometheus.CounterOpts{
			Name: "tidings_stage_items_total", ConstLabels: prometheus.Labels{"stage": stage},
			Help: "Events, deliveries or journal entries that a stage has completed in this process.",
		}, func() float64 { return float64(meter.itemCount.Load()) })
	}
	return meter
}

func (m *Metrics) reportItemCounts(self *cluster.Peer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	self.ItemCounts = make(map[string]uint64, len(m.meters))
	for stage, meter := range m.meters {
		self.ItemCounts[stage] = meter.itemCount.Load()
	}
}
