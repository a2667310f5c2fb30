package monitor

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/report"
)

// These gauges are installation-wide, so every admin process reports the same values.
// Label values come from the catalog or the code, never from an event.
var (
	databaseUp     = newGaugeDesc("database_up", "Whether the database is reachable.")
	databaseBytes  = newGaugeDesc("database_bytes", "Disk space that the database uses, in bytes.")
	processes      = newGaugeDesc("processes", "Live processes that have a role.", "role")
	stageBacklog   = newGaugeDesc("stage_backlog", "Unprocessed input of a stage: frames, and for send also queued deliveries.", "stage")
	heldDeliveries = newGaugeDesc("held_deliveries", "Deliveries that wait for a delay, a digest or the end of quiet hours.")
	streamBytes    = newGaugeDesc("stream_bytes", "Bytes stored in a JetStream stream.", "stream")
	streamMaxBytes = newGaugeDesc("stream_max_bytes", "Storage limit of a JetStream stream in bytes.", "stream")
	channelBacklog = newGaugeDesc("channel_backlog", "Deliveries in a channel's queue.", "channel")
	channelOldest  = newGaugeDesc("channel_oldest_waiting_seconds", "Age of the event of a channel's oldest pending or retrying record, or 0.", "channel")
	channelFailing = newGaugeDesc("channel_failing", "Whether a channel's latest deliveries failed.", "channel")
	channelCircuit = newGaugeDesc("channel_circuit_open", "Whether a channel's circuit breaker is open.", "channel")
	channelQuota   = newGaugeDesc("channel_quota_left", "Sends that a channel's rate limit allows now.", "channel")
	logRecords     = newGaugeDesc("log_rows", "Records in the message log. The channel label is empty for records with no channel or a deleted one.", "channel", "status")
)

func newGaugeDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("tidings_"+name, help, labels, nil)
}

// Describe implements [prometheus.Collector]. It describes nothing, since which series exist depends on the catalog.
func (m *Monitor) Describe(chan<- *prometheus.Desc) {}

// Collect implements [prometheus.Collector]. While the database is unavailable, it omits the series that depend on it.
func (m *Monitor) Collect(metrics chan<- prometheus.Metric) {
	result := m.measure()
	emitGauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	emitGauge(databaseUp, boolToFloat(result.dbErr == nil))
	if result.dbErr == nil {
		emitGauge(databaseBytes, float64(result.databaseBytes))
	}
	emitGauge(heldDeliveries, float64(result.stats.Held))
	for role, count := range result.processes {
		emitGauge(processes, float64(count), role)
	}
	for _, stage := range result.stats.Stages {
		emitGauge(stageBacklog, float64(stage.Backlog), stage.Name)
	}
	for stream, storage := range result.backlog.Streams {
		emitGauge(streamBytes, float64(storage.Bytes), stream)
		emitGauge(streamMaxBytes, float64(storage.MaxBytes), stream)
	}

	names := map[int64]string{}
	for _, channel := range result.stats.Channels {
		names[channel.ID] = channel.Name
		emitGauge(channelBacklog, float64(channel.Backlog), channel.Name)
		emitGauge(channelCircuit, boolToFloat(channel.Circuit == report.CircuitOpen), channel.Name)
		if channel.QuotaLeft != nil {
			emitGauge(channelQuota, float64(*channel.QuotaLeft), channel.Name)
		}
		if result.dbErr == nil {
			emitGauge(channelOldest, channel.OldestWaiting, channel.Name)
			emitGauge(channelFailing, boolToFloat(channel.Health == report.Failing), channel.Name)
		}
	}
	type series struct {
		channel string
		status  message.Status
	}
	recordCounts := map[series]int{}
	for _, count := range result.recordCounts {
		recordCounts[series{names[count.ChannelID], count.Status}] += count.RecordCount
	}
	for s, count := range recordCounts {
		emitGauge(logRecords, float64(count), s.channel, string(s.status))
	}
}

func boolToFloat(value bool) float64 {
	if value {
		return 1
	}
	return 0
}
