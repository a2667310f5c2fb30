package bus

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	// DrainTimeout is how long [Consumer.Batches] continues with a backlog after its context has ended.
	DrainTimeout = 2 * time.Second

	batchesMaxWait = 2 * time.Second
	maxFetchBytes  = 1 << 20
	// pullTimeoutMargin is how long after its expiry a pull request counts as lost.
	pullTimeoutMargin = time.Second
	// rejectedPullDelay keeps a rejected pull request from being repeated in a busy loop.
	rejectedPullDelay = 100 * time.Millisecond
	// existenceCheckInterval limits consumer info requests, which are costly in a cluster.
	existenceCheckInterval = 2 * time.Second
)

// Consumer pulls from a durable consumer, for one goroutine. The client library offers either a prefetch,
// in which ack deadlines expire unnoticed, or a fetch that waits until its batch is full. A Consumer instead
// asks for all available messages as soon as there is one, in a single request.
type Consumer struct {
	conn      *Conn
	name      string // STREAM.consumer
	batchSize int
	inbox     string
	sub       *nats.Subscription
	replies   chan *nats.Msg
	pullCount int

	stream     *Stream
	partition  string
	maxPending int
	checkedAt  time.Time // when recreateIfMissing last asked the server
}

// OpenConsumer creates or updates the durable consumer of a partition, and retries that until ctx ends.
// At most maxPending messages are unacknowledged across all processes, and a fetch returns at most batchSize.
func (s *Stream) OpenConsumer(ctx context.Context, partition string, maxPending, batchSize int) (*Consumer, error) {
	if !s.Partitioned {
		partition = s.Name
	} else if err := s.createConsumer(ctx, partition, maxPending); err != nil {
		return nil, err
	}
	c := &Consumer{
		conn: s.conn, name: s.jetStreamName + "." + partition, batchSize: batchSize, inbox: s.conn.NATS.NewInbox() + ".",
		stream: s, partition: partition, maxPending: maxPending,
		replies: make(chan *nats.Msg, 2*batchSize+4), // includes room for late replies to an abandoned pull
	}
	var err error
	if c.sub, err = s.conn.NATS.ChanSubscribe(c.inbox+"*", c.replies); err != nil {
		return nil, fmt.Errorf("open consumer %s: %w", c.name, err)
	}
	return c, nil
}

// createConsumer sets neither MaxDeliver nor BackOff: JetStream counts every redelivery, so callers count real attempts.
func (s *Stream) createConsumer(ctx context.Context, partition string, maxPending int) error {
	config := jetstream.ConsumerConfig{Durable: partition, AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait, MaxAckPending: maxPending}
	if s.Partitioned {
		config.FilterSubject = s.Subject(partition)
	}
	return s.conn.Retrier.Do(ctx, "create consumer "+partition, func() error {
		ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
		defer cancel()
		_, err := s.handle.CreateOrUpdateConsumer(ctx, config)
		return err
	})
}

// GetConsumerInfo returns the state of a partition's consumer, or [jetstream.ErrConsumerNotFound].
func (s *Stream) GetConsumerInfo(ctx context.Context, partition string) (*jetstream.ConsumerInfo, error) {
	consumer, err := s.handle.Consumer(ctx, partition)
	if err != nil {
		return nil, err
	}
	return consumer.CachedInfo(), nil
}

// ListConsumers returns the names of the stream's consumers.
func (s *Stream) ListConsumers(ctx context.Context) (names []string, err error) {
	lister := s.handle.ConsumerNames(ctx)
	for name := range lister.Name() {
		names = append(names, name)
	}
	return names, lister.Err()
}

// DeleteConsumer removes a partition's consumer, or returns [jetstream.ErrConsumerNotFound].
func (s *Stream) DeleteConsumer(ctx context.Context, partition string) error {
	return s.handle.DeleteConsumer(ctx, partition)
}

// Close naks the messages that arrived but were not fetched. Fetched messages can still be acknowledged.
func (c *Consumer) Close() {
	_ = c.sub.Unsubscribe()
	for len(c.replies) > 0 {
		if msg := <-c.replies; len(msg.Data) > 0 {
			_ = msg.Nak()
		}
	}
}

// Batches yields messages as they arrive. After ctx has ended, it yields the backlog for up to DrainTimeout.
func (c *Consumer) Batches(ctx context.Context) iter.Seq[[]*Message] {
	return func(yield func([]*Message) bool) {
		for ctx.Err() == nil {
			if msgs := c.Fetch(ctx, batchesMaxWait); len(msgs) > 0 && !yield(msgs) {
				return
			}
		}
		drainCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), DrainTimeout)
		defer cancel()
		for drainCtx.Err() == nil {
			if msgs := c.Fetch(drainCtx, 0); len(msgs) == 0 || !yield(msgs) {
				return
			}
		}
	}
}

// Fetch returns the available messages, and waits up to maxWait for the first.
// It returns none if maxWait passes, ctx ends or the server is unavailable.
func (c *Consumer) Fetch(ctx context.Context, maxWait time.Duration) []*Message {
	raw, tooLarge := c.pull(ctx, c.batchSize, maxFetchBytes, maxWait)
	if tooLarge {
		raw, _ = c.pull(ctx, 1, 0, maxWait)
	}
	c.conn.acks.track(c.name, raw)
	msgs := make([]*Message, len(raw))
	for i := range raw {
		msgs[i] = newMessage(c.conn, raw[i])
	}
	return msgs
}

// recreateIfMissing follows a failed pull request. The new consumer starts at the first message that the stream still has.
func (c *Consumer) recreateIfMissing(ctx context.Context) {
	if time.Since(c.checkedAt) < existenceCheckInterval || !c.conn.NATS.IsConnected() {
		return
	}
	c.checkedAt = time.Now()
	if _, err := c.stream.GetConsumerInfo(ctx, c.partition); errors.Is(err, jetstream.ErrConsumerNotFound) {
		c.conn.log.Warn("a consumer has disappeared; creating it again", "consumer", c.name)
		_ = c.stream.createConsumer(ctx, c.partition, c.maxPending) // fails only when ctx has ended
	}
}

// pull sends one pull request. tooLarge reports that the first message exceeds maxBytes.
func (c *Consumer) pull(ctx context.Context, batchSize, maxBytes int, maxWait time.Duration) (msgs []*nats.Msg, tooLarge bool) {
	c.pullCount++
	replySubject := c.inbox + strconv.Itoa(c.pullCount)
	// With an expiry, no_wait means: wait for the first message, but not for the others.
	request := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"no_wait":%t,"expires":%d}`, batchSize, maxBytes, batchSize > 1 || maxWait == 0, maxWait)
	// While disconnected, requests would accumulate in the client and all be served after the reconnect.
	if !c.conn.NATS.IsConnected() || c.conn.NATS.PublishRequest("$JS.API.CONSUMER.MSG.NEXT."+c.name, replySubject, request) != nil {
		retry.Sleep(ctx, min(maxWait, rejectedPullDelay))
		return nil, false
	}
	timeout := time.NewTimer(maxWait + pullTimeoutMargin)
	defer timeout.Stop()
	for len(msgs) < batchSize {
		select {
		case <-ctx.Done():
			return msgs, false
		case <-timeout.C:
			if len(msgs) == 0 {
				c.recreateIfMissing(ctx)
			}
			return msgs, false
		case msg := <-c.replies:
			if len(msg.Data) > 0 {
				if len(msgs) == 0 {
					timeout.Reset(pullTimeoutMargin)
				}
				msgs = append(msgs, msg)
				continue
			}
			if msg.Subject != replySubject {
				continue // the status of an earlier request
			}
			switch description := msg.Header.Get("Description"); {
			case len(msgs) > 0, description == "No Messages", description == "Request Timeout":
			case description == "Message Size Exceeds MaxBytes":
				return nil, true
			default: // such as a leader election, or the requests of other processes
				c.recreateIfMissing(ctx)
				retry.Sleep(ctx, min(maxWait, rejectedPullDelay))
			}
			return msgs, false
		}
	}
	return msgs, false
}
