package pipeline

import (
	"github.com/tidings/tidings/internal/delivery/queue"
	"github.com/tidings/tidings/internal/message"
)

// maxBroadcastBacklog is the length of a queue at which broadcasts stop adding to it. It bounds the server's memory.
const maxBroadcastBacklog = 5000

// HasBroadcastBacklog reports whether a partition has so many deliveries that a broadcast should wait.
func (c *Capacity) HasBroadcastBacklog(partition queue.Partition) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	usage := c.usage[c.topology.Queues.Stream.Name]
	return usage != nil && usage.Unacked[partition.String()] >= maxBroadcastBacklog
}

// AdmitPage reserves storage for all deliveries of one page of a broadcast, or reports false and reserves none.
// A broadcast can wait, so it stops well before other deliveries would fail, or the edge would reject events.
func (c *Capacity) AdmitPage(page *message.Outbox) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	journal, queues, scheduled := c.usage[c.topology.Journal.Name], c.usage[c.topology.Queues.Stream.Name], c.usage[scheduledStorage]
	if journal == nil || queues == nil || scheduled == nil || journal.Bytes > journal.MaxBytes/4 {
		return false
	}
	if len(page.Scheduled) > 0 && scheduled.Bytes > scheduled.MaxBytes/3*2 {
		return false
	}
	if len(page.Queued) > 0 && queues.Bytes >= queues.MaxBytes/8 {
		// The share that Admit gives a channel is the free space. A broadcast takes a tenth of that.
		first := page.Queued[0]
		queuedBytes := int64(queues.Unacked[queue.SelectPartition(first).String()]) * int64(first.Msgsize())
		if queuedBytes >= (queues.MaxBytes/10*9-queues.Bytes)/10 {
			return false
		}
	}
	for _, d := range page.Scheduled {
		scheduled.Bytes += int64(d.Msgsize())
	}
	for _, d := range page.Queued {
		partition := queue.SelectPartition(d).String()
		queues.Bytes += int64(d.Msgsize())
		queues.Unacked[partition]++
	}
	return true
}

// CheckSize rejects a delivery that no NATS message can hold. It is the [delivery.Machine.Admit] of a page, which AdmitPage admits as a whole.
func (c *Capacity) CheckSize(d *message.Delivery, _ message.Route) error {
	return c.topology.checkItemSize(d.Msgsize())
}
