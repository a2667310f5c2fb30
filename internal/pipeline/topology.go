package pipeline

import (
	"context"
	"fmt"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/bus/timer"
	"github.com/tidings/tidings/internal/delivery/queue"
	"github.com/tidings/tidings/internal/heartbeat"
	"github.com/tidings/tidings/internal/message"
)

const (
	// maxRenderedBytes is the room that a delivery needs beside its event.
	maxRenderedBytes = 2 << 20
	// envelopeBytes is the room for headers, and for the fields around an item.
	envelopeBytes = 64 << 10
	// provisionTimeout is long because a cluster that has just started must elect its leaders.
	provisionTimeout = time.Minute

	// scheduledPercent is the share of nats.max_bytes for scheduled deliveries. Capacity enforces it.
	scheduledPercent = 8
	// Beyond these limits, a retry waits in its channel's queue. The second counts tombstones too, and bounds the memory of the timers.
	retryPercent     = 4
	maxRetryMessages = 100_000
)

// Topology is every stream and bucket, in the order in which an event passes through them.
type Topology struct {
	Raw        *bus.FrameStream[*message.Event]
	Parsed     *bus.FrameStream[*message.Event]
	Incidents  *bus.FrameStream[*message.IncidentInput]
	Matched    *bus.FrameStream[*message.MatchedEvent]
	FastPath   *bus.FrameStream[*message.Delivery] // partitioned by channel type
	Scheduled  *queue.Scheduled
	Queues     *queue.Queues
	Retries    *queue.Retries
	Broadcasts *queue.Broadcasts
	Releases   *bus.FrameStream[*message.DedupeKeyRelease]
	Journal    *bus.FrameStream[*message.JournalEntry]
	AlertLog   *bus.Stream // the changes of the alerts that were posted to the Alertmanager API
	Keys       *kv.Log     // idempotency keys, dedupe keys, cap counters, delay keys, digest windows and the index of incidents

	Heartbeats heartbeat.Store

	CatalogBucket   *kv.Bucket
	RejectionBucket *kv.Bucket // counts of rejected requests
	RateLimitBucket *kv.Bucket // also leader elections
	CircuitBucket   *kv.Bucket
	IncidentBucket  *kv.Bucket // the state and the timers of incidents
	ContactBucket   *kv.Bucket
	OptOutBucket    *kv.Bucket

	streams      []*bus.Stream
	maxBytes     int64
	maxItemBytes int
}

// Provision creates or updates the topology. maxBytes is the storage for all streams together,
// and maxBody the size limit of an event. Any number of processes may call it concurrently.
func Provision(ctx context.Context, conn *bus.Conn, maxBytes, maxBody int64) (*Topology, error) {
	maxPayload := conn.NATS.MaxPayload()
	if required := maxBody + maxRenderedBytes; maxPayload < required {
		return nil, fmt.Errorf("the NATS server's max_payload is %d bytes, but a server.max_body of %d needs %d: raise max_payload or lower server.max_body", maxPayload, maxBody, required)
	}
	provisionCtx, cancel := context.WithTimeout(ctx, provisionTimeout)
	defer cancel()
	t := &Topology{maxBytes: maxBytes, maxItemBytes: int(maxPayload) - envelopeBytes}
	var err error // the first one; later steps are skipped
	stream := func(name string, percent int64, partitioned bool) (s *bus.Stream) {
		if err == nil {
			s, err = conn.CreateStream(provisionCtx, bus.StreamConfig{Name: name, MaxBytes: maxBytes / 100 * percent, Partitioned: partitioned})
			t.streams = append(t.streams, s)
		}
		return s
	}
	bucket := func(name string) (b *kv.Bucket) {
		if err == nil {
			b, err = kv.Open(provisionCtx, conn, name)
		}
		return b
	}

	t.Raw = newFrameStream(stream("raw", 8, false), getEventID)
	t.Parsed = newFrameStream(stream("parsed", 5, false), getEventID)
	t.Incidents = newFrameStream[message.IncidentInput](stream("incidents", 2, false), nil)
	t.IncidentBucket = bucket("tidings_incidents")
	t.Matched = newFrameStream(stream("matched", 5, false), getMatchedEventID)
	t.FastPath = newFrameStream(stream("express", 6, true), func(d *message.Delivery) string { return d.Record.Key() })
	progress := &queue.ProgressStore{Bucket: bucket("tidings_deliveries"), Bodies: &queue.Bodies{Bucket: bucket("tidings_bodies")}}
	t.Broadcasts = &queue.Broadcasts{Timers: &timer.Store{Bucket: bucket("tidings_broadcasts")}}
	t.Scheduled = &queue.Scheduled{Timers: &timer.Store{Bucket: bucket("tidings_scheduled")}, Progress: progress}
	t.Queues = queue.New(conn, stream("queues", 30, true), progress)
	t.Retries = &queue.Retries{Timers: &timer.Store{Bucket: bucket("tidings_retries")}}
	t.CircuitBucket = bucket("tidings_circuits")
	t.ContactBucket = bucket("tidings_contacts")
	t.OptOutBucket = bucket("tidings_optouts")
	t.Releases = newFrameStream[message.DedupeKeyRelease](stream("releases", 1, false), nil)
	t.Journal = newFrameStream[message.JournalEntry](stream("journal", 35, false), nil) // the largest, to outlast a database outage
	t.CatalogBucket, t.RejectionBucket, t.RateLimitBucket = bucket("tidings_catalog"), bucket("tidings_claims"), bucket("tidings_pacing")
	t.Heartbeats = heartbeat.Store{Timers: &timer.Store{Bucket: bucket("tidings_heartbeats")}, Uptime: t.RateLimitBucket}
	if err == nil {
		t.AlertLog, err = conn.CreateLogStream(provisionCtx, "alerts")
	}
	if err == nil {
		t.Keys, err = kv.OpenLog(provisionCtx, conn, "claims")
	}
	if err == nil {
		// Storage formats 1 to 3 had those keys in this bucket. Unlike the counts, they have no dot.
		err = t.Keys.MigrateBucket(ctx, t.RejectionBucket)
	}
	if err != nil {
		return nil, err
	}
	return t, t.Scheduled.MigrateHeldStream(ctx, conn)
}

func newFrameStream[T any, P interface {
	*T
	bus.Item
}](stream *bus.Stream, itemID func(P) string) *bus.FrameStream[P] {
	return &bus.FrameStream[P]{Stream: stream, NewItem: func() P { return new(T) }, ItemID: itemID}
}

func getEventID(e *message.Event) string { return e.ID }

func getMatchedEventID(m *message.MatchedEvent) string {
	if len(m.Targets) > 0 && m.Targets[0].ResendRecord != nil {
		return m.Targets[0].ResendRecord.Key()
	}
	return m.Event.ID
}

// checkItemSize rejects an item that no NATS message can hold.
func (t *Topology) checkItemSize(size int) error {
	if size > t.maxItemBytes {
		return fmt.Errorf("too large: the event takes %d bytes with its fields and message, and the NATS server's max_payload allows %d", size, t.maxItemBytes)
	}
	return nil
}
