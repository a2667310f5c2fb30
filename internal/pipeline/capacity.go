package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/timer"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/delivery/queue"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	measureInterval     = time.Second
	growthCheckInterval = 50 * time.Millisecond
	// fastPathStallThreshold is well above the second for which send keeps a delivery on the fast path.
	fastPathStallThreshold = 5 * time.Second
	// scheduledStorage names the scheduled deliveries in Backlog.Streams, and so in metrics.
	scheduledStorage = "held"
	retryStorage     = "retries"
)

// Capacity applies backpressure. It measures the streams every second, purges what has been
// acknowledged, and decides whether there is room for an event or a delivery. It is safe for concurrent use.
type Capacity struct {
	conn         *bus.Conn
	topology     *Topology
	log          *slog.Logger
	checkStorage func() error // may be nil

	mu           sync.Mutex
	usage        map[string]*bus.Usage // by stream
	backpressure atomic.Pointer[error]
}

func newCapacity(conn *bus.Conn, topology *Topology, checkStorage func() error, log *slog.Logger) *Capacity {
	return &Capacity{
		conn: conn, topology: topology, checkStorage: checkStorage, log: log,
		usage: map[string]*bus.Usage{},
	}
}

func (c *Capacity) run(ctx context.Context) {
	retentions := map[*bus.Stream]*bus.Retention{}
	for _, stream := range c.topology.streams {
		retentions[stream] = bus.NewRetention(stream)
	}
	retentions[c.topology.Queues.Stream].GetCursors = c.topology.Queues.GetCursors
	for tick := 0; tick == 0 || retry.Sleep(ctx, growthCheckInterval); tick++ {
		isDue := tick%int(measureInterval/growthCheckInterval) == 0
		for stream, retention := range retentions {
			if !retention.IsGrowingQuickly() && !isDue {
				continue
			}
			usage, err := retention.Measure(ctx)
			if err == nil {
				c.setUsage(stream.Name, usage)
				err = retention.PurgeAcked(ctx, usage)
			}
			if err != nil {
				c.log.Debug("cannot measure or purge a stream", "stream", stream.Name, "error", err)
			}
		}
		if !isDue {
			continue
		}
		c.measureScheduled(ctx)
		if info, err := c.topology.Retries.Timers.Bucket.Stream.GetInfo(ctx, ""); err == nil {
			c.setUsage(retryStorage, &bus.Usage{
				Bytes: int64(info.State.Bytes), MaxBytes: c.topology.maxBytes / 100 * retryPercent, Unacked: map[string]int{retryStorage: int(info.State.Msgs)},
			})
		}
	}
}

// measureScheduled counts the broadcasts in progress as scheduled deliveries.
func (c *Capacity) measureScheduled(ctx context.Context) {
	usage := &bus.Usage{MaxBytes: c.topology.maxBytes / 100 * scheduledPercent}
	for _, timers := range []*timer.Store{c.topology.Scheduled.Timers, c.topology.Broadcasts.Timers} {
		info, err := timers.Bucket.Stream.GetInfo(ctx, "")
		if err != nil {
			return
		}
		usage.Bytes += int64(info.State.Bytes)
	}
	c.setUsage(scheduledStorage, usage)
}

func (c *Capacity) setUsage(stream string, usage *bus.Usage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.usage[stream] = usage
	var backpressure error
	for name, usage := range c.usage {
		if c.requiresBackpressure(name, usage) {
			backpressure = fmt.Errorf("the %s stream is nearly full: the stage that reads it is stopped or behind", name)
		}
	}
	c.backpressure.Store(&backpressure)
}

func (c *Capacity) requiresBackpressure(stream string, usage *bus.Usage) bool {
	isNearlyFull := usage.Bytes > usage.MaxBytes/4*3
	switch stream {
	case c.topology.Queues.Stream.Name, scheduledStorage, retryStorage:
		return false // Admit limits deliveries per channel instead, so that one unavailable channel does not stop ingest for all
	case c.topology.FastPath.Name:
		// One event's fan-out can fill it. While send drains it, render waits, and other events wait in the earlier streams.
		return isNearlyFull && usage.StalledFor >= fastPathStallThreshold
	default:
		return isNearlyFull
	}
}

// listStalledStreams omits the channels' queues, which wait whenever a provider is unavailable or a channel is disabled.
func (c *Capacity) listStalledStreams() (names []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, stream := range c.topology.streams {
		if usage := c.usage[stream.Name]; usage != nil && stream != c.topology.Queues.Stream && usage.StalledFor >= consumerStallThreshold {
			names = append(names, stream.Name)
		}
	}
	return names
}

// CheckAccepting returns why new events must be rejected now, or nil.
// It rejects them while the streams still have room, so that accepted events can drain.
func (c *Capacity) CheckAccepting() error {
	if c.checkStorage != nil {
		if err := c.checkStorage(); err != nil {
			return err
		}
	}
	if !c.conn.NATS.IsConnected() {
		return errors.New("not connected to NATS")
	}
	if backpressure := c.backpressure.Load(); backpressure != nil {
		return *backpressure
	}
	return nil
}

// Admit reserves storage for a delivery, or returns why there is none. A channel may use as much of the queues stream as
// remains free, within 90% of it: one full queue gets 45%, two get 30% each, and there is always room for other channels.
// The reservation counts at once, because a burst could fill the stream between two measurements.
func (c *Capacity) Admit(d *message.Delivery, route message.Route) error {
	size := d.Msgsize()
	if err := c.topology.checkItemSize(size); err != nil {
		return err
	}
	stream := c.topology.Queues.Stream.Name
	switch route {
	case message.ToSchedule:
		stream = scheduledStorage
	case message.ToRetryTimer:
		stream = retryStorage
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	usage := c.usage[stream]
	if usage == nil {
		return nil
	}
	if route == message.ToRetryTimer {
		// The overflow of one channel's queue must leave room for the retries of the others.
		isHalfFull := usage.Unacked[retryStorage] >= maxRetryMessages/2 || usage.Bytes >= usage.MaxBytes/2
		if usage.Unacked[retryStorage] >= maxRetryMessages || isHalfFull && d.Location == message.Unstored {
			return delivery.ErrQueueFull
		}
		usage.Unacked[retryStorage]++
	}
	// The server counts a subject's messages but not their bytes, so each is assumed to have this size.
	// Lower priorities do not count, so that a campaign that has filled its share does not lock out a page.
	queuedCount := 0
	if usage.Bytes >= usage.MaxBytes/4 {
		for _, partition := range queue.ListPartitions(d.Record.ChannelID) {
			if partition.Priority >= d.Priority {
				queuedCount += usage.Unacked[partition.String()]
			}
		}
	}
	estimatedBytes, freeBytes := int64(queuedCount+1)*int64(size), usage.MaxBytes/10*9-usage.Bytes
	if usage.Bytes >= usage.MaxBytes/4 && estimatedBytes > freeBytes {
		return fmt.Errorf("%w: the backlog has used its share of nats.max_bytes", delivery.ErrQueueFull)
	}
	if route != message.ToFastPath {
		usage.Bytes += int64(size)
	}
	if route == message.ToQueue {
		usage.Unacked[queue.SelectPartition(d).String()]++
	}
	return nil
}

// ListQueuedPartitions returns the queue partitions that have unacknowledged deliveries, as measured within about the last second.
func (c *Capacity) ListQueuedPartitions() (partitions []queue.Partition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	usage := c.usage[c.topology.Queues.Stream.Name]
	if usage == nil {
		return nil
	}
	for name, count := range usage.Unacked {
		if count == 0 {
			continue
		}
		if partition, isValid := queue.ParsePartition(name); isValid {
			partitions = append(partitions, partition)
		}
	}
	return partitions
}

// HasBacklog reports whether a partition of a stream has unacknowledged messages, as measured within about the last second.
func (c *Capacity) HasBacklog(stream *bus.Stream, partition string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	usage := c.usage[stream.Name]
	return usage != nil && usage.Unacked[partition] > 0
}

// Backlog is the waiting work, as measured within about the last second.
type Backlog struct {
	Frames  map[string]int     // by the stage that reads them
	Queued  map[int64]int      // deliveries, by channel
	Streams map[string]Storage // by stream
}

// Storage is how full a stream is.
type Storage struct{ Bytes, MaxBytes int64 }

// GetBacklog returns the latest measurement, without a request to the server.
func (c *Capacity) GetBacklog() Backlog {
	t := c.topology
	stageByStream := map[string]string{
		t.Raw.Name: "parse", t.Parsed.Name: "match", t.Incidents.Name: "match", t.Matched.Name: "render", t.FastPath.Name: "send", t.Journal.Name: "record",
	}
	backlog := Backlog{Frames: map[string]int{}, Queued: map[int64]int{}, Streams: map[string]Storage{}}
	c.mu.Lock()
	defer c.mu.Unlock()
	for stream, usage := range c.usage {
		backlog.Streams[stream] = Storage{Bytes: usage.Bytes, MaxBytes: usage.MaxBytes}
		for partition, count := range usage.Unacked {
			if stage, ok := stageByStream[stream]; ok {
				backlog.Frames[stage] += count
			} else if channelID, err := queue.ParseChannelID(partition); err == nil && count > 0 {
				backlog.Queued[channelID] += count
			}
		}
	}
	return backlog
}
