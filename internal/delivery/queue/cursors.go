package queue

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/bus/kv"
)

const cursorPrefix = "cursor."

// ErrLeased means that another reader has the partition's lease.
var ErrLeased = errors.New("another reader has the lease of the queue partition")

// cursorStore holds the state of the partitions that are read without a consumer, one KV key each. It is safe for concurrent use.
//
// A partition's lease is required to read it without a consumer, and to open or remove its consumer.
// It lasts until it is released or its process has failed, so it needs no renewal.
type cursorStore struct {
	updater    *kv.Updater
	membership *cluster.Membership
	held       sync.Map // the partitions whose lease a reader of this process has
}

// cursor is the value of a key.
type cursor struct {
	acked bus.Position // the last message that was acknowledged
	owner string       // the node that has the lease, if any
}

func (c cursor) encode() []byte {
	value := binary.BigEndian.AppendUint64([]byte{bus.FormatVersion}, c.acked.Sequence)
	return append(binary.BigEndian.AppendUint64(value, uint64(c.acked.StoredAt)), c.owner...)
}

func decodeCursor(value []byte) (cursor, error) {
	if len(value) == 0 {
		return cursor{}, nil
	}
	data, err := bus.StripVersion(value)
	if err != nil {
		return cursor{}, fmt.Errorf("decode queue cursor: %w", err)
	}
	if len(data) < 16 {
		return cursor{}, fmt.Errorf("decode queue cursor: it has %d bytes, expected at least 16", len(data))
	}
	acked := bus.Position{Sequence: binary.BigEndian.Uint64(data), StoredAt: int64(binary.BigEndian.Uint64(data[8:]))}
	return cursor{acked: acked, owner: string(data[16:])}, nil
}

// getPositions returns the last acknowledged message of each partition that has a cursor, for [bus.Retention].
func (c *cursorStore) getPositions(ctx context.Context, partitions []string) (map[string]bus.Position, error) {
	keys := make([]string, len(partitions))
	for i, partition := range partitions {
		keys[i] = cursorPrefix + partition
	}
	entries, err := c.updater.Bucket.Get(ctx, keys...)
	positions := map[string]bus.Position{}
	for key, entry := range entries {
		if stored, err := decodeCursor(entry.Value); err == nil { // the partition's reader reports the error
			positions[key[len(cursorPrefix):]] = stored.acked
		}
	}
	return positions, err
}

// update stores the result of change, if that differs.
func (c *cursorStore) update(partition Partition, change func(cursor) (cursor, error)) error {
	return c.updater.Update(cursorPrefix+partition.String(), func(value []byte) ([]byte, time.Duration, error) {
		old, err := decodeCursor(value)
		if err != nil {
			return nil, 0, err
		}
		changed, err := change(old)
		if err != nil || changed == old {
			return nil, 0, err
		}
		return changed.encode(), 0, nil
	})
}

func (c *cursorStore) get(partition Partition) (stored cursor, err error) {
	err = c.update(partition, func(old cursor) (cursor, error) {
		stored = old
		return old, nil
	})
	return stored, err
}

func (c *cursorStore) delete(partition Partition) error {
	return c.updater.Update(cursorPrefix+partition.String(), func(value []byte) ([]byte, time.Duration, error) {
		if len(value) == 0 {
			return nil, 0, nil
		}
		return []byte{}, finishedTTL, nil
	})
}

// lease is the exclusive right to a partition, for one goroutine.
type lease struct {
	cursors   *cursorStore
	partition Partition
	acked     bus.Position
}

// acquire returns the lease of a partition, or [ErrLeased].
func (c *cursorStore) acquire(partition Partition) (*lease, error) {
	if _, isHeld := c.held.LoadOrStore(partition, true); isHeld {
		return nil, ErrLeased
	}
	l, self := &lease{cursors: c, partition: partition}, c.membership.Node
	err := c.update(partition, func(old cursor) (cursor, error) {
		if old.owner != "" && old.owner != self && !c.membership.HasFailed(old.owner) {
			return old, ErrLeased
		}
		l.acked = old.acked
		return cursor{acked: old.acked, owner: self}, nil
	})
	if err != nil {
		c.held.Delete(partition)
		return nil, err
	}
	return l, nil
}

// save stores l.acked, and gives the lease up unless keep is set. It returns [ErrLeased] if the lease was lost.
func (l *lease) save(keep bool) error {
	self := l.cursors.membership.Node
	return l.cursors.update(l.partition, func(old cursor) (cursor, error) {
		switch {
		case old.owner != self:
			return old, ErrLeased
		case keep:
			return cursor{acked: l.acked, owner: self}, nil
		default:
			return cursor{acked: l.acked}, nil
		}
	})
}

// release makes one attempt. If that fails, the lease stays with this process, whose next reader of the partition takes it.
func (l *lease) release() {
	_ = l.save(false)
	l.cursors.held.Delete(l.partition)
}
