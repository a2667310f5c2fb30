package pipeline

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/platform/retry"
)

// consumerStallThreshold exceeds a failover, and the time that a stage takes for its largest batch.
const consumerStallThreshold = 15 * time.Second

// StallKind classifies a [Stall]. It is a metric label.
type StallKind string

// The kinds of stall.
const (
	StallIngest  StallKind = "ingest"  // new events are rejected
	StallRetry   StallKind = "retry"   // an operation of this process keeps failing
	StallBacklog StallKind = "backlog" // a stream's consumer does not advance
	StallRecord  StallKind = "record"  // the message log is not being written, which does not affect delivery
)

// Stall is a reason why events make no progress. An unavailable provider or a disabled channel is not one.
type Stall struct {
	Kind    StallKind
	Summary string // has no details of a dependency, so it may be shown without a key
	Cause   error  // may be nil
}

// Health detects stalls, and reports them in the log and as metrics. It is safe for concurrent use.
type Health struct {
	conn     *bus.Conn
	capacity *Capacity
	log      *slog.Logger
}

// ListStalls returns the current stalls, without a request to the server.
func (h *Health) ListStalls() (stalls []Stall) {
	if err := h.capacity.CheckAccepting(); err != nil {
		stalls = append(stalls, Stall{Kind: StallIngest, Summary: err.Error()})
	}
	for _, failing := range h.conn.Retrier.ListStalls() {
		stall := Stall{Kind: StallRetry, Summary: "an operation keeps failing: " + failing.Operation, Cause: failing.Err}
		if failing.Operation == formatStageOperation("record") {
			stall.Kind = StallRecord
		}
		stalls = append(stalls, stall)
	}
	for _, stream := range h.capacity.listStalledStreams() {
		stall := Stall{Kind: StallBacklog, Summary: fmt.Sprintf("the %s stream has a backlog, and the stage that reads it is not advancing", stream)}
		if stream == h.capacity.topology.Journal.Name {
			stall.Kind = StallRecord
		}
		stalls = append(stalls, stall)
	}
	return stalls
}

// run logs the beginning and the end of each stall.
func (h *Health) run(ctx context.Context) {
	var previous map[string]bool
	for retry.Sleep(ctx, measureInterval) {
		current := map[string]bool{}
		for _, stall := range h.ListStalls() {
			if !previous[stall.Summary] && !current[stall.Summary] {
				h.logStall(stall)
			}
			current[stall.Summary] = true
		}
		for summary := range previous {
			if !current[summary] {
				h.log.Info("the pipeline stall has ended", "reason", summary)
			}
		}
		previous = current
	}
}

func (h *Health) logStall(stall Stall) {
	attributes := []any{"kind", stall.Kind, "reason", stall.Summary}
	if stall.Cause != nil {
		attributes = append(attributes, "error", stall.Cause)
	}
	h.log.Error("the pipeline is stalled", attributes...)
}

var (
	stalledDesc     = prometheus.NewDesc("tidings_stalled", "Whether this process sees a stall of this kind.", []string{"kind"}, nil)
	bucketBytesDesc = prometheus.NewDesc("tidings_bucket_bytes", "Bytes stored in a KV bucket.", []string{"bucket"}, nil)
	bucketKeysDesc  = prometheus.NewDesc("tidings_bucket_keys", "Keys in a KV bucket, including tombstones.", []string{"bucket"}, nil)
)

// Describe implements [prometheus.Collector].
func (h *Health) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{stalledDesc, bucketBytesDesc, bucketKeysDesc} {
		descs <- desc
	}
}

// Collect implements [prometheus.Collector].
func (h *Health) Collect(metrics chan<- prometheus.Metric) {
	stalled := map[StallKind]float64{StallIngest: 0, StallRetry: 0, StallBacklog: 0, StallRecord: 0}
	for _, stall := range h.ListStalls() {
		stalled[stall.Kind] = 1
	}
	for kind, value := range stalled {
		metrics <- prometheus.MustNewConstMetric(stalledDesc, prometheus.GaugeValue, value, string(kind))
	}
	for _, stream := range h.conn.ListStreams() {
		if bucket, isBucket := strings.CutPrefix(stream.Name, "KV_"); isBucket {
			state := stream.GetCachedState()
			if topology := h.capacity.topology; stream == topology.RejectionBucket.Stream { // the label tidings_claims also covers TIDINGS_CLAIMS
				state.Bytes += topology.Keys.Stream.GetCachedState().Bytes
				state.Msgs += uint64(topology.Keys.CountKeys())
			}
			metrics <- prometheus.MustNewConstMetric(bucketBytesDesc, prometheus.GaugeValue, float64(state.Bytes), bucket)
			metrics <- prometheus.MustNewConstMetric(bucketKeysDesc, prometheus.GaugeValue, float64(state.Msgs), bucket)
		}
	}
}
