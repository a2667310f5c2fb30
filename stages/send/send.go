// Package send is the stage that calls providers. Each channel has a worker, fed by the fast path and by
// the channel's queue. A worker makes single attempts; all waiting happens in JetStream.
package send

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/catalog/replica"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/delivery/circuit"
	"github.com/tidings/tidings/internal/delivery/queue"
	"github.com/tidings/tidings/internal/delivery/ratelimit"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/optout"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/platform/goroutines"
)

// Stage holds the dependencies of the send stage.
type Stage struct {
	ChannelTypes []string // those that this process delivers to

	FastPath    *bus.FrameStream[*message.Delivery]
	Queues      *queue.Queues
	Retries     *queue.Retries
	Circuits    *circuit.Breakers
	OptOuts     optout.Finder
	RateLimiter *ratelimit.Limiter
	Catalog     *replica.Replica
	Capacity    *pipeline.Capacity
	Isolation   *pipeline.Isolation
	Runner      *pipeline.Runner
	Publisher   *pipeline.Publisher
	Registry    *prometheus.Registry
	Log         *slog.Logger
	Now         func() time.Time
}

// sender is a running Stage.
type sender struct {
	Stage
	// Deliveries that join a queue have their own committer: they may wait for room, which only results can free.
	results, enqueues *pipeline.Committer
	cancellations     *queue.Cancellations
	metrics           *metrics
	// ctx ends when the stage is told to stop. Attempts in progress ignore it.
	ctx context.Context
	// commitsCtx ends once the last result has been committed, or could not be.
	commitsCtx context.Context

	openReaders        sync.WaitGroup
	openFailureLogRate rate.Sometimes

	fastPathBytes atomic.Int64 // of the fast path deliveries that wait in memory
	attempts      sync.WaitGroup
	goroutines    *goroutines.Pool // of the attempts

	mu      sync.Mutex
	workers map[int64]*worker // by channel
}

// Run delivers until ctx ends. It then completes the attempts in progress, and leaves the rest in the channels' queues.
func (stage Stage) Run(ctx context.Context) error {
	if stage.Catalog.WaitForRevision(ctx, 0) == nil {
		return nil
	}
	watchCtx, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWatching()
	cancellations, err := stage.Queues.Progress.WatchCancellations(watchCtx)
	if err != nil {
		return err
	}
	loops, ctx := errgroup.WithContext(ctx)
	commitsCtx, endCommits := context.WithCancel(context.WithoutCancel(ctx))
	s := &sender{
		Stage: stage, results: stage.Runner.NewCommitter(ctx, "send"), enqueues: stage.Runner.NewCommitter(ctx, "send"),
		cancellations: cancellations, metrics: newMetrics(stage.Registry), ctx: ctx, workers: map[int64]*worker{},
		commitsCtx: commitsCtx, openFailureLogRate: rate.Sometimes{Interval: time.Minute},
	}
	defer s.metrics.unregister()
	s.goroutines = goroutines.NewPool()
	defer s.goroutines.Close()

	for _, channelType := range s.ChannelTypes {
		loops.Go(func() error {
			if !s.waitForChannelType(ctx, channelType) {
				return nil
			}
			return s.consumeFastPath(ctx, channelType)
		})
	}
	loops.Go(func() error { return s.consumeQueues(ctx) })
	loops.Go(func() error { s.followCatalog(ctx); return nil })
	loops.Go(func() error { s.removeIdleConsumers(ctx); return nil })
	loops.Go(func() error { s.deleteOrphanedQueues(ctx); return nil })
	loops.Go(func() error { s.supplyProbes(ctx); return nil })
	err = loops.Wait()

	s.attempts.Wait() // bounded, because a task that does not start within fastPathTimeout moves to its queue
	s.enqueues.Close()
	s.results.Close()
	endCommits()
	s.openReaders.Wait()
	return err
}

// servesChannel reports whether channel has one of the stage's types.
func (s *sender) servesChannel(channel *snapshot.Channel) bool {
	return slices.Contains(s.ChannelTypes, channel.Type.Name)
}

func (s *sender) getWorker(channelID int64) *worker {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.workers[channelID]
	if w == nil {
		w = &worker{sender: s, channelID: channelID, failureLogRate: rate.Sometimes{Interval: time.Minute}}
		w.mergeLimit.Store(maxMergeLimit)
		s.workers[channelID] = w
	}
	return w
}

func (s *sender) newMachine(out *message.Outbox) delivery.Machine {
	return delivery.Machine{Snapshot: s.Catalog.Snapshot(), Outbox: out, Now: s.Now(), Admit: s.Capacity.Admit}
}

// commitChange applies a transition in committer's next outbox, and calls onStored once that is on disk.
func (s *sender) commitChange(committer *pipeline.Committer, d *message.Delivery, change delivery.Change, onStored func()) {
	committer.Commit(func(out *message.Outbox) { s.newMachine(out).Transition(d, change) }, onStored)
}
