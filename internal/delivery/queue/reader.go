package queue

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	// maxPending is how many deliveries of a queue that is not serial can be in progress or waiting for a retry.
	maxPending   = 2000
	fetchMaxWait = 10 * time.Second
	// minConsumerBacklog is the backlog at which a serial partition gets a consumer, which saves a write and two reads per delivery.
	minConsumerBacklog = 32
)

// Reader takes deliveries from one partition, for one goroutine.
//
// A consumer costs the server several fsyncs and about 100 KB, so a serial partition has none until it has a backlog.
// Until then, the reader that has its lease reads one message at a time and keeps a cursor in KV.
type Reader struct {
	queues    *Queues
	partition Partition
	isSerial  bool
	batchSize int

	// At most one of these is set.
	consumer *bus.Consumer
	lease    *lease
	taken    *leasedMessage // the message that was taken under the lease last
}

// Item is a delivery taken from its queue. Its Message must be acked or naked.
type Item struct {
	Delivery     *message.Delivery
	Message      Acknowledger
	Sequence     uint64
	PendingCount int // deliveries that waited behind this one when it was taken
}

// Acknowledger ends the processing of a message. Its methods do not block.
type Acknowledger interface {
	Ack()
	NakWithDelay(delay time.Duration)
}

// leasedMessage is the head of a partition without a consumer.
type leasedMessage struct {
	position bus.Position
	isLast   bool
	done     chan struct{} // closed once the fields below are set
	isAcked  bool
	retryAt  time.Time
}

func (m *leasedMessage) Ack() {
	m.isAcked = true
	close(m.done)
}

func (m *leasedMessage) NakWithDelay(delay time.Duration) {
	m.retryAt = time.Now().Add(delay)
	close(m.done)
}

// Open returns a reader that takes up to batchSize deliveries at a time, or [ErrLeased]. A serial
// queue gives no delivery to any process until the previous one is acknowledged.
func (q *Queues) Open(ctx context.Context, partition Partition, isSerial bool, batchSize int) (*Reader, error) {
	lease, err := q.cursors.acquire(partition)
	if err != nil {
		return nil, err
	}
	r := &Reader{queues: q, partition: partition, isSerial: isSerial, batchSize: batchSize, lease: lease}
	_, err = q.Stream.GetConsumerInfo(ctx, partition.String())
	hasNoConsumer := errors.Is(err, jetstream.ErrConsumerNotFound)
	if hasNoConsumer && isSerial {
		return r, nil
	}
	if hasNoConsumer || err == nil {
		err = r.openConsumer(ctx)
	}
	if err != nil {
		lease.release()
		return nil, err
	}
	return r, nil
}

// openConsumer exchanges the reader's lease for a consumer.
func (r *Reader) openConsumer(ctx context.Context) error {
	stream, name := r.queues.Stream, r.partition.String()
	if err := r.queues.consumerChanges.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.queues.consumerChanges.Release(1)
	floor, err := stream.FindAckFloor(ctx, name, r.lease.acked)
	if floor > 0 { // a new consumer starts at the first stored message
		err = stream.PurgeThrough(ctx, stream.Subject(name), floor)
	}
	if err != nil {
		return err
	}
	pendingLimit := maxPending
	if r.isSerial {
		pendingLimit = 1
	}
	if r.consumer, err = stream.OpenConsumer(ctx, name, pendingLimit, r.batchSize); err != nil {
		return err
	}
	r.releaseLease()
	return nil
}

func (r *Reader) releaseLease() {
	if r.lease != nil {
		r.lease.release()
		r.lease, r.taken = nil, nil
	}
}

// HasConsumer reports whether Take waits for deliveries. Otherwise the reader is finished once Take has returned none.
func (r *Reader) HasConsumer() bool { return r.consumer != nil }

// Close stops the reader. Items that it returned can still be acknowledged; one that
// was taken under the lease must be before ctx ends, and Close waits for that.
func (r *Reader) Close(ctx context.Context) {
	if r.consumer != nil {
		r.consumer.Close()
	}
	if r.taken != nil {
		r.waitForTaken(ctx)
	}
	r.releaseLease()
}

// Take returns the next deliveries, with their progress applied. It returns none if the partition is empty, for which
// a consumer waits some seconds, if ctx ends, or if the lease was lost.
func (r *Reader) Take(ctx context.Context) (items []Item) {
	if r.lease != nil {
		items = r.takeHead(ctx)
	}
	if r.consumer != nil {
		items = r.fetchItems(ctx)
	}
	if len(items) == 0 {
		return nil
	}
	deliveries := make([]*message.Delivery, len(items))
	for i, item := range items {
		deliveries[i] = item.Delivery
	}
	err := r.queues.conn.Retrier.Do(ctx, "load delivery progress", func() error {
		if len(deliveries) == 1 {
			return r.queues.progressLoads.Do(deliveries[0])
		}
		return r.queues.Progress.Load(ctx, deliveries)
	})
	if err != nil {
		for _, item := range items {
			item.Message.NakWithDelay(0)
		}
		return nil
	}
	return items
}

func (r *Reader) decodeDelivery(data []byte) (*message.Delivery, error) {
	// An ack is stored a little later than the result. Without a final progress in KV, a crash
	// would make a serial queue repeat messages, out of order and against its rate limit.
	d := &message.Delivery{Location: message.InQueue, HasProgress: r.isSerial}
	return d, bus.Unmarshal(data, d)
}

func (r *Reader) fetchItems(ctx context.Context) (items []Item) {
	for _, msg := range r.consumer.Fetch(ctx, fetchMaxWait) {
		d, err := r.decodeDelivery(msg.Data)
		if err != nil {
			msg.SetAside(err)
			continue
		}
		items = append(items, Item{Delivery: d, Message: msg, Sequence: msg.Sequence, PendingCount: msg.PendingCount})
	}
	return items
}

// takeHead returns the head of a leased partition, unless it opens a consumer.
func (r *Reader) takeHead(ctx context.Context) []Item {
	if r.taken != nil && !r.completeTaken(ctx) {
		return nil
	}
	var head *bus.Head
	err := r.queues.conn.Retrier.Do(ctx, "read a queue", func() (err error) {
		head, err = r.queues.Stream.ReadHead(ctx, r.partition.String(), r.lease.acked)
		return err
	})
	if err != nil || head == nil {
		return nil
	}
	d, decodeErr := r.decodeDelivery(head.Data)
	if decodeErr != nil || head.PendingCount >= minConsumerBacklog { // a consumer reports an undecodable message, and sets it aside
		if r.openConsumer(ctx) == nil || decodeErr != nil || ctx.Err() != nil {
			return nil
		}
	}
	r.taken = &leasedMessage{position: head.Position, isLast: head.PendingCount == 0, done: make(chan struct{})}
	return []Item{{Delivery: d, Message: r.taken, Sequence: head.Sequence, PendingCount: head.PendingCount}}
}

// completeTaken waits for the ack or the nak delay of the previous message, and reports whether to read the head again.
func (r *Reader) completeTaken(ctx context.Context) bool {
	taken := r.taken
	if !r.waitForTaken(ctx) || !retry.Sleep(ctx, time.Until(taken.retryAt)) {
		return false
	}
	if taken.isAcked && taken.isLast {
		return false // Close stores the cursor and releases the lease with one write
	}
	r.taken = nil
	return r.queues.conn.Retrier.Do(ctx, "store a queue's cursor", func() error {
		err := r.lease.save(true)
		if errors.Is(err, ErrLeased) {
			return retry.Permanent(err)
		}
		return err
	}) == nil
}

// waitForTaken waits until the taken message is acked or naked, and reports false if ctx ended first.
func (r *Reader) waitForTaken(ctx context.Context) bool {
	select {
	case <-r.taken.done:
	case <-ctx.Done():
	}
	select {
	case <-r.taken.done: // it takes precedence if both have happened
		if r.taken.isAcked {
			r.lease.acked = r.taken.position
		}
		return true
	default:
		return false
	}
}
