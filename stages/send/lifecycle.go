package send

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/delivery/queue"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	orphanCheckInterval = time.Second
	// maxConcurrentCleanups bounds the requests to NATS when one catalog change affects thousands of channels.
	maxConcurrentCleanups = 16
	// idleConsumerTimeout is how long a queue's consumer must be unused before it is deleted.
	idleConsumerTimeout = time.Minute
)

// followCatalog cleans up after each change or deletion of a channel of the stage's types, until ctx ends.
func (s *sender) followCatalog(ctx context.Context) {
	var cleanups sync.WaitGroup
	defer cleanups.Wait()
	slots := make(chan struct{}, maxConcurrentCleanups)
	snap, changed := s.Catalog.Watch()
	for {
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
		previous := snap
		snap, changed = s.Catalog.Watch()
		for _, channel := range previous.Channels() {
			current := snap.Channel(channel.ID)
			if current == channel || !s.servesChannel(channel) {
				continue
			}
			if current == nil || current.Name != channel.Name {
				s.metrics.deleteSeries(channel.Name)
			}
			cleanups.Go(func() {
				slots <- struct{}{}
				defer func() { <-slots }()
				s.resetOutage(ctx, channel.ID, current)
				if current == nil && ctx.Err() == nil {
					s.deleteQueue(ctx, channel.ID)
				}
			})
		}
	}
}

// waitForChannelType waits until the catalog has a channel of a type, or the fast path has a frame for a deleted one.
// It reports false if ctx ended first. Most installations use few types, and each consumer would cost the start some fsyncs.
func (s *sender) waitForChannelType(ctx context.Context, channelType string) bool {
	var checked *snapshot.Snapshot
	for checks := time.Tick(orphanCheckInterval); !s.Capacity.HasBacklog(s.FastPath.Stream, channelType); {
		snap, changed := s.Catalog.Watch()
		if snap != checked && slices.ContainsFunc(snap.Channels(), func(c *snapshot.Channel) bool { return c.Type.Name == channelType }) {
			break
		}
		checked = snap
		select {
		case <-changed:
		case <-checks:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// removeIdleConsumers keeps the number of consumers, and with it memory and the time of a restart, to those in use.
func (s *sender) removeIdleConsumers(ctx context.Context) {
	isEligible := func(partition queue.Partition) bool {
		channel := s.Catalog.Snapshot().Channel(partition.ChannelID)
		return channel == nil || s.servesChannel(channel)
	}
	for retry.Sleep(ctx, idleConsumerTimeout/2) {
		if err := s.Queues.RemoveIdleConsumers(ctx, time.Now().Add(-idleConsumerTimeout), isEligible); err != nil {
			s.Log.Debug("cannot remove idle consumers", "error", err)
		}
	}
}

// resetOutage lets a changed channel try again at once, since its new settings may end the outage. channel is nil if it was deleted.
func (s *sender) resetOutage(ctx context.Context, channelID int64, channel *snapshot.Channel) {
	s.getWorker(channelID).pauseUntil(time.Time{})
	// After an error the next probe comes at its usual time, and getCircuit ignores the circuit of a channel without redrive.
	switch isOpen := s.Circuits.Get(channelID).IsOpen(); {
	case isOpen && channel != nil && channel.Redrive:
		_, _ = s.Circuits.AdvanceProbe(ctx, channelID, s.Now())
	case isOpen:
		_, _ = s.Circuits.Close(ctx, channelID, s.Now())
		fallthrough
	case channel == nil:
		s.advanceTimers(ctx, channelID, "", math.MaxInt)
	}
}

// deleteOrphanedQueues finds the queues of channels that were deleted while no sender ran, or just before a delivery was queued.
func (s *sender) deleteOrphanedQueues(ctx context.Context) {
	s.advanceOrphanedTimers(ctx)
	for retry.Sleep(ctx, orphanCheckInterval) {
		for id := range s.Capacity.GetBacklog().Queued {
			if s.Catalog.Snapshot().Channel(id) == nil {
				s.deleteQueue(ctx, id)
			}
		}
	}
}

// deleteQueue fails the deliveries that wait for a deleted channel, and removes its queue.
func (s *sender) deleteQueue(ctx context.Context, channelID int64) {
	// The channel may instead be newer than this process's snapshot.
	revision, _, err := s.Catalog.GetRevision(ctx)
	snap := s.Catalog.WaitForRevision(ctx, revision)
	if err != nil || snap.Revision < revision || snap.Channel(channelID) != nil {
		return
	}
	failPage := func(page []*message.Delivery, fetchedCount int) error {
		machine := s.newMachine(new(message.Outbox))
		for i, d := range page {
			end, _ := delivery.CheckDeliverable(snap, d, machine.Now)
			if i < fetchedCount && !d.HasProgress && !d.Record.NextAttemptAt.After(machine.Now) {
				end.Trigger = delivery.Abandon // it may have been sent, and a failure event cannot be retracted
			}
			machine.Transition(d, end)
		}
		return s.Publisher.Publish(ctx, machine.Outbox)
	}
	for _, partition := range queue.ListPartitions(channelID) {
		err = cmp.Or(err, s.Queues.Delete(ctx, partition, failPage))
	}
	if err != nil && ctx.Err() == nil {
		s.Log.Warn("cannot remove a deleted channel's queue", "channel_id", channelID, "error", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.workers, channelID)
}

// advanceOrphanedTimers fails the retries of channels that were deleted while no sender ran, instead of leaving them until they are due.
func (s *sender) advanceOrphanedTimers(ctx context.Context) {
	channelIDs, _ := s.Retries.ListChannels(ctx) // after an error they fail when they are due
	for _, id := range channelIDs {
		if s.Catalog.Snapshot().Channel(id) == nil {
			s.advanceTimers(ctx, id, "", math.MaxInt)
		}
	}
}
