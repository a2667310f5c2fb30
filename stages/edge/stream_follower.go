package edge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	followAckWait    = 10 * time.Second
	fetchTimeout     = time.Second
	followRetryDelay = time.Second
	followGroup      = "edges"
)

// streamFollower consumes the JetStream stream of one source.
type streamFollower struct {
	*Edge
	source *catalog.Source // as it was when the follower started
	cancel context.CancelFunc
	done   chan struct{}
}

// followStreams keeps a follower running for each enabled source that has a stream, until ctx is done.
func (e *Edge) followStreams(ctx context.Context) {
	followers := map[int64]*streamFollower{} // by source ID; a disabled source keeps its stopped follower
	for ctx.Err() == nil {
		snap, changed := e.opts.Catalog.Watch()
		if snap != nil {
			followers = e.reconcileFollowers(ctx, followers, snap)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	for _, f := range followers {
		<-f.done
	}
}

func (e *Edge) reconcileFollowers(ctx context.Context, old map[int64]*streamFollower, snap *snapshot.Snapshot) map[int64]*streamFollower {
	desired := map[int64]*catalog.Source{}
	for _, source := range snap.Sources() {
		if source.Stream != nil {
			desired[source.ID] = source.Source
		}
	}
	followers := map[int64]*streamFollower{}
	for id, f := range old {
		source := desired[id]
		if source == f.source {
			followers[id] = f
			continue
		}
		f.cancel()
		<-f.done
		if source == nil || source.Stream.Name != f.source.Stream.Name {
			// An orphaned consumer would make a stream with interest retention keep every message.
			_ = e.opts.Conn.JetStream.DeleteConsumer(ctx, f.source.Stream.Name, f.consumerName()) // another edge may have deleted it
		}
	}
	for id, source := range desired {
		if followers[id] == nil {
			followerCtx, cancel := context.WithCancel(ctx)
			followers[id] = &streamFollower{Edge: e, source: source, cancel: cancel, done: make(chan struct{})}
			go followers[id].run(followerCtx)
		}
	}
	return followers
}

func (f *streamFollower) consumerName() string { return fmt.Sprintf("tidings-source-%d", f.source.ID) }

// run consumes the stream until ctx is done, retrying after errors. It logs an error only when it changes.
func (f *streamFollower) run(ctx context.Context) {
	defer close(f.done)
	log := f.opts.Log.With("source", f.source.Name, "stream", f.source.Stream.Name)
	var lastError string
	for running := f.source.Status == catalog.Enabled; running; running = retry.Sleep(ctx, followRetryDelay) {
		reader, err := f.bindConsumer(ctx)
		if err == nil {
			log.Info("consuming the source stream")
			lastError, err = "", reader.run(ctx)
		}
		if ctx.Err() == nil && err.Error() != lastError {
			lastError = err.Error()
			log.Warn("cannot consume the source stream; retrying", "error", err)
		}
	}
}

// bindConsumer creates or updates the source's durable consumer, which all edges share, and returns a reader for it.
func (f *streamFollower) bindConsumer(ctx context.Context) (*streamReader, error) {
	stream, err := f.opts.Conn.JetStream.Stream(ctx, f.source.Stream.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		err = errors.New("stream not found: it must exist on the server at nats.url, in the account that Tidings connects to")
	}
	if err != nil {
		return nil, err
	}
	config := jetstream.ConsumerConfig{
		Durable: f.consumerName(), Description: "Tidings source " + f.source.Name, FilterSubject: f.source.Stream.Subject,
		// Start at the time the source was saved: this skips older messages and misses no later one.
		DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &f.source.UpdatedAt,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: followAckWait,
		// Only the pinned edge receives messages, which preserves their order. PinnedTTL exceeds AckWait,
		// so its unacknowledged messages are due for redelivery before another edge takes over.
		PriorityPolicy: jetstream.PriorityPolicyPinned, PriorityGroups: []string{followGroup}, PinnedTTL: followAckWait + 2*fetchTimeout,
	}
	switch existing, err := stream.Consumer(ctx, config.Durable); {
	case err == nil: // the start time of a consumer is immutable
		config.OptStartTime = existing.CachedInfo().Config.OptStartTime
	case !errors.Is(err, jetstream.ErrConsumerNotFound):
		return nil, err
	}
	consumer, err := stream.CreateOrUpdateConsumer(ctx, config)
	return &streamReader{streamFollower: f, stream: stream, consumer: consumer}, err
}
