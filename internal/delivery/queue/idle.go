package queue

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/bus"
)

// RemoveIdleConsumers deletes the consumers that have no reader, no stored message, and no delivery since idleSince.
// isEligible must reject the partitions that only other processes read: a lease whose release failed would block those indefinitely.
func (q *Queues) RemoveIdleConsumers(ctx context.Context, idleSince time.Time, isEligible func(Partition) bool) error {
	names, err := q.Stream.ListConsumers(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		partition, isPartition := ParsePartition(name)
		if !isPartition || !isEligible(partition) {
			continue
		}
		err := q.removeIdleConsumer(ctx, partition, idleSince)
		if err != nil && !errors.Is(err, ErrLeased) && !errors.Is(err, jetstream.ErrConsumerNotFound) { // other processes do the same
			return err
		}
	}
	return nil
}

func (q *Queues) removeIdleConsumer(ctx context.Context, partition Partition, idleSince time.Time) error {
	if isIdle, err := q.isConsumerIdle(ctx, partition, idleSince); !isIdle {
		return err
	}
	lease, err := q.cursors.acquire(partition) // so that no reader opens it between the second check and the deletion
	if err != nil {
		return err
	}
	defer lease.release()
	if isIdle, err := q.isConsumerIdle(ctx, partition, idleSince); !isIdle {
		return err
	}
	return q.Stream.DeleteConsumer(ctx, partition.String())
}

func (q *Queues) isConsumerIdle(ctx context.Context, partition Partition, idleSince time.Time) (bool, error) {
	info, err := q.Stream.GetConsumerInfo(ctx, partition.String())
	if err != nil {
		return false, err
	}
	wasUsed := info.Created.After(idleSince) || info.Delivered.Last != nil && info.Delivered.Last.After(idleSince)
	if wasUsed || info.NumWaiting > 0 || info.NumAckPending > 0 || info.NumPending > 0 {
		return false, nil
	}
	head, err := q.Stream.ReadHead(ctx, partition.String(), bus.Position{}) // an acknowledged message would be delivered again
	return head == nil && err == nil, err
}
