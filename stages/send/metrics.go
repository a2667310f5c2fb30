package send

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
)

var resultLabels = map[channels.Class]string{
	channels.Temporary: "temporary", channels.Permanent: "permanent", channels.Throttled: "throttled", channels.NoSubscriber: "absent",
	channels.Declined: "declined",
}

// metrics are labelled by channel and never by event data, which would make their cardinality unbounded.
type metrics struct {
	registry *prometheus.Registry
	attempts *prometheus.CounterVec
	latency  *prometheus.HistogramVec
}

func newMetrics(registry *prometheus.Registry) *metrics {
	m := &metrics{
		registry: registry,
		attempts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tidings_attempts_total", Help: "Calls to providers made by this process, by their result.",
		}, []string{"channel", "result"}),
		latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "tidings_delivery_latency_seconds", Buckets: pipeline.LatencyBuckets,
			Help: "Time from an event, its resend or the end of its schedule until the provider accepted the message.",
		}, []string{"channel"}),
	}
	registry.MustRegister(m.attempts, m.latency)
	return m
}

func (m *metrics) observeAttempt(channel string, d *message.Delivery, result attemptResult) {
	if result.failure != nil {
		m.attempts.WithLabelValues(channel, resultLabels[result.failure.Class]).Inc()
		return
	}
	m.attempts.WithLabelValues(channel, "sent").Inc()
	m.latency.WithLabelValues(channel).Observe(result.endedAt.Sub(d.ReadyAt).Seconds())
}

func (m *metrics) deleteSeries(channel string) {
	m.attempts.DeleteLabelValues(channel, "sent") // DeletePartialMatch would scan the series of all channels
	for _, result := range resultLabels {
		m.attempts.DeleteLabelValues(channel, result)
	}
	m.latency.DeleteLabelValues(channel)
}

func (m *metrics) unregister() {
	m.registry.Unregister(m.attempts)
	m.registry.Unregister(m.latency)
}
