// Package queue holds each channel's waiting deliveries. Every channel has subjects and readers
// of its own, so an unavailable, slow or throttled channel blocks no other.
package queue

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/coalesce"
)

const (
	pushSubject = bus.SubjectPrefix + "pushed"
	// maxConsumerChanges is how many consumers a process opens at a time. The server syncs each, and further requests would time out.
	maxConsumerChanges = 4
)

// Queues are the queues of all channels. They are safe for concurrent use.
type Queues struct {
	Stream   *bus.Stream
	Progress *ProgressStore

	conn            *bus.Conn
	cursors         *cursorStore
	consumerChanges *semaphore.Weighted
	progressLoads   coalesce.Group[*message.Delivery]
}

// New returns the queues in stream. To read them, call [Queues.Join] first.
func New(conn *bus.Conn, stream *bus.Stream, progress *ProgressStore) *Queues {
	q := &Queues{Stream: stream, Progress: progress, conn: conn, consumerChanges: semaphore.NewWeighted(maxConsumerChanges)}
	q.progressLoads.MaxItems = bus.MaxBatch / 2
	q.progressLoads.Process = func(deliveries []*message.Delivery) error { return progress.Load(context.Background(), deliveries) }
	return q
}

// Join sets the identity with which this process takes the leases of partitions.
func (q *Queues) Join(membership *cluster.Membership) {
	q.cursors = &cursorStore{updater: kv.NewUpdater(q.Progress.Bucket), membership: membership}
}

// Push appends deliveries to their queues, and retries until ctx ends. Each gets its own message, so that it can be acknowledged alone.
func (q *Queues) Push(ctx context.Context, deliveries []*message.Delivery) error {
	msgs, partitions := make([]*nats.Msg, len(deliveries)), map[string]bool{}
	for i, d := range deliveries {
		partition := SelectPartition(d).String()
		partitions[partition] = true
		msgs[i] = &nats.Msg{Subject: q.Stream.Subject(partition), Data: bus.Marshal(d)}
		// The server keeps each message ID in memory, and an unavailable channel moves thousands a second off the fast path.
		// IDs would not help there: what a crash repeats on the fast path was mostly sent, not queued.
		// A delivery that has changed may return within the duplicate window, and must not be dropped then.
		if d.Location != message.InFastPath && d.Record.Version == 0 {
			msgs[i].Header = nats.Header{jetstream.MsgIDHeader: {d.Record.Key()}}
		}
	}
	defer q.announcePush(partitions) // after an error, some may have been stored
	return q.Stream.PublishBatch(ctx, msgs)
}

// WatchPushes calls onPush for each partition that any process appends to, until ctx ends. It misses pushes while disconnected.
func (q *Queues) WatchPushes(ctx context.Context, onPush func(Partition)) error {
	return q.conn.Subscribe(ctx, pushSubject, func(msg *nats.Msg) {
		for name := range strings.FieldsSeq(string(msg.Data)) {
			if partition, isValid := ParsePartition(name); isValid {
				onPush(partition)
			}
		}
	})
}

// announcePush uses core NATS. A lost announcement delays a delivery until the next measurement of the queues.
func (q *Queues) announcePush(partitions map[string]bool) {
	for names := range slices.Chunk(slices.Collect(maps.Keys(partitions)), bus.MaxBatch) {
		_ = q.conn.NATS.Publish(pushSubject, []byte(strings.Join(names, " ")))
	}
}

// GetCursors is [bus.Retention.GetCursors].
func (q *Queues) GetCursors(ctx context.Context, partitions []string) (map[string]bus.Position, error) {
	return q.cursors.getPositions(ctx, partitions)
}

// ReadAhead returns up to limit of the deliveries of a partition that follow a sequence, and leaves them in the queue.
func (q *Queues) ReadAhead(ctx context.Context, partition Partition, sequence uint64, limit int) ([]*message.Delivery, error) {
	deliveries, _, err := q.readPage(ctx, bus.Query{Subject: q.Stream.Subject(partition.String()), FromSequence: sequence + 1, Limit: limit})
	return deliveries, err
}

// ReadNewest returns the last delivery of a partition, if it follows a sequence, and leaves it in the queue.
func (q *Queues) ReadNewest(ctx context.Context, partition Partition, sequence uint64) ([]*message.Delivery, error) {
	deliveries, _, err := q.readPage(ctx, bus.Query{LastOf: []string{q.Stream.Subject(partition.String())}, FromSequence: sequence + 1, Limit: 1})
	return deliveries, err
}

func (q *Queues) readPage(ctx context.Context, query bus.Query) (deliveries []*message.Delivery, sequences []uint64, err error) {
	page, _, err := q.Stream.Get(ctx, query)
	if err != nil {
		return nil, nil, err
	}
	for _, msg := range page {
		d := &message.Delivery{Location: message.Elsewhere}
		if err := bus.Unmarshal(msg.Data, d); err != nil {
			return nil, nil, err
		}
		deliveries, sequences = append(deliveries, d), append(sequences, msg.Sequence)
	}
	return deliveries, sequences, q.Progress.Load(ctx, deliveries)
}

// Delete empties and removes a partition of a deleted channel. It passes the deliveries to finish, a page at a time, and keeps them if that fails.
// The first fetchedCount of a page were fetched before, and the server does not tell which of those were acknowledged.
func (q *Queues) Delete(ctx context.Context, queue Partition, finish func(page []*message.Delivery, fetchedCount int) error) error {
	partition := queue.String()
	ackedThrough, fetchedThrough, err := q.getReadProgress(ctx, queue)
	if err != nil {
		return err
	}
	for {
		if ackedThrough > 0 {
			if err := q.Stream.PurgeThrough(ctx, q.Stream.Subject(partition), ackedThrough); err != nil {
				return err
			}
		}
		page, sequences, err := q.readPage(ctx, bus.Query{Subject: q.Stream.Subject(partition), FromSequence: ackedThrough + 1, Limit: bus.MaxBatch})
		if err != nil {
			return err
		}
		if len(page) == 0 {
			break
		}
		for _, d := range page {
			d.Location = message.InQueue
		}
		fetchedCount, _ := slices.BinarySearch(sequences, fetchedThrough+1)
		if err := finish(page, fetchedCount); err != nil {
			return err
		}
		ackedThrough = sequences[len(sequences)-1]
	}
	if err := q.Stream.DeleteConsumer(ctx, partition); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return err
	}
	return q.cursors.delete(queue)
}

// getReadProgress returns the sequences up to which a partition has been acknowledged, and given to a reader.
func (q *Queues) getReadProgress(ctx context.Context, partition Partition) (ackedThrough, fetchedThrough uint64, err error) {
	consumer, err := q.Stream.GetConsumerInfo(ctx, partition.String())
	if err == nil {
		return consumer.AckFloor.Stream, consumer.Delivered.Stream, nil
	}
	if !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return 0, 0, err
	}
	cursor, err := q.cursors.get(partition)
	if err != nil {
		return 0, 0, err
	}
	if cursor.owner != "" {
		if head, err := q.Stream.ReadHead(ctx, partition.String(), cursor.acked); err != nil {
			return 0, 0, err
		} else if head != nil {
			return head.Sequence - 1, head.Sequence, nil
		}
	}
	ackedThrough, err = q.Stream.FindAckFloor(ctx, partition.String(), cursor.acked)
	return ackedThrough, ackedThrough, err
}
