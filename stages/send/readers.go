package send

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/delivery/queue"
	"github.com/tidings/tidings/internal/message"
)

const (
	// sweepInterval is how often readers are started for the deliveries whose announcement was missed.
	sweepInterval = 250 * time.Millisecond
	// measurementLag is how long the measured backlog may still list a partition that was drained.
	measurementLag = 2 * time.Second
	// reopenDelay follows a failure to open a partition, such as because another process has its lease.
	reopenDelay = 750 * time.Millisecond

	// A burst to thousands of channels starts maxStartingReaders of each priority at a time, which bounds connections and memory.
	// A reader counts until its first delivery has a result, and for startSlotTimeout at most, so that slow providers block no others.
	maxStartingReaders = 512
	startSlotTimeout   = time.Second
)

// readerSet runs a reader for each partition that has deliveries, so that an idle channel has no goroutine and no subscription.
type readerSet struct {
	*sender
	fetching sync.WaitGroup // the readers that may still submit tasks

	mu        sync.Mutex
	running   map[queue.Partition]*runningReader
	starts    [len(message.Priorities)]startQueue
	skipUntil map[queue.Partition]time.Time // until when sweeps start no reader
}

// startQueue holds the readers of one priority that wait for a start slot.
type startQueue struct {
	usedSlotCount int
	waiting       []func()
}

type runningReader struct {
	channel *snapshot.Channel // as it was when the reader started
	stop    context.CancelFunc
	// shouldRestart is set by a delivery or a change of the channel that the reader may have missed.
	shouldRestart bool
}

// consumeQueues reads the queues of the enabled channels of the stage's types, until ctx ends.
func (s *sender) consumeQueues(ctx context.Context) error {
	r := &readerSet{sender: s, running: map[queue.Partition]*runningReader{}, skipUntil: map[queue.Partition]time.Time{}}
	if err := s.Queues.WatchPushes(ctx, r.handlePush); err != nil {
		return err
	}
	for sweeps := time.Tick(sweepInterval); ctx.Err() == nil; {
		snap, changed := s.Catalog.Watch()
		r.sweep(snap)
		select {
		case <-changed:
		case <-sweeps:
		case <-ctx.Done():
		}
	}
	r.sweep(s.Catalog.Snapshot()) // waits for a concurrent startReader, after which none starts
	r.fetching.Wait()
	return nil
}

func (r *readerSet) handlePush(partition queue.Partition) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if reader := r.running[partition]; reader != nil {
		reader.shouldRestart = true
	} else {
		r.startReader(partition)
	}
}

// sweep restarts the readers of changed channels, and starts those that the measured backlog calls for.
func (r *readerSet) sweep(snap *snapshot.Snapshot) {
	backlog := r.Capacity.ListQueuedPartitions()
	r.mu.Lock()
	defer r.mu.Unlock()
	for partition, reader := range r.running {
		if snap.Channel(partition.ChannelID) != reader.channel {
			reader.shouldRestart = true
			reader.stop()
		}
	}
	maps.DeleteFunc(r.skipUntil, func(_ queue.Partition, until time.Time) bool { return time.Now().After(until) })
	for _, partition := range backlog {
		if _, isSkipped := r.skipUntil[partition]; !isSkipped && r.running[partition] == nil {
			r.startReader(partition)
		}
	}
}

// startReader leaves the deliveries of a disabled channel in its queue. The caller holds r.mu.
func (r *readerSet) startReader(partition queue.Partition) {
	delete(r.skipUntil, partition)
	channel := r.Catalog.Snapshot().Channel(partition.ChannelID)
	if r.ctx.Err() != nil || channel == nil || !channel.Enabled || !r.servesChannel(channel) {
		return
	}
	ctx, stop := context.WithCancel(r.ctx)
	reader := &runningReader{channel: channel, stop: stop}
	r.running[partition] = reader
	r.fetching.Add(1)
	r.openReaders.Add(1)
	starts := &r.starts[partition.Priority.Index()]
	starts.waiting = append(starts.waiting, func() {
		defer r.openReaders.Done()
		defer stop()
		releaseSlot := sync.OnceFunc(func() { r.releaseSlot(starts) })
		slotTimer := time.AfterFunc(startSlotTimeout, releaseSlot)
		wasOpened := r.runReader(ctx, channel, partition, releaseSlot)
		slotTimer.Stop()
		releaseSlot()
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.running, partition)
		switch {
		case reader.shouldRestart:
			r.startReader(partition)
		case wasOpened:
			r.skipUntil[partition] = time.Now().Add(measurementLag)
		default:
			r.skipUntil[partition] = time.Now().Add(reopenDelay)
		}
	})
	starts.runWaiting()
}

func (q *startQueue) runWaiting() {
	for ; len(q.waiting) > 0 && q.usedSlotCount < maxStartingReaders; q.usedSlotCount++ {
		go q.waiting[0]()
		q.waiting[0], q.waiting = nil, q.waiting[1:]
	}
}

func (r *readerSet) releaseSlot(starts *startQueue) {
	r.mu.Lock()
	defer r.mu.Unlock()
	starts.usedSlotCount--
	starts.runWaiting()
}

func (r *readerSet) runReader(ctx context.Context, channel *snapshot.Channel, partition queue.Partition, onResult func()) (wasOpened bool) {
	c := &partitionConsumer{worker: r.getWorker(channel.ID), partition: partition, isSerial: channel.IsSerial() && !partition.IsRetry, onResult: onResult}
	reader, err := c.openReader(ctx, channel)
	if err != nil {
		r.fetching.Done()
		if ctx.Err() == nil && !errors.Is(err, queue.ErrLeased) {
			r.openFailureLogRate.Do(func() {
				r.Log.Warn("cannot open a channel's queue; retrying, and logging this at most once a minute", "channel", channel.Name, "error", err)
			})
		}
		return false
	}
	c.consumePartition(ctx, channel, reader)
	r.fetching.Done()
	reader.Close(r.commitsCtx)
	return true
}
