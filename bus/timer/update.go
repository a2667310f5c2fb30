package timer

import (
	"context"
	"errors"
	"slices"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/kv"
)

// Update replaces each timer of keys, which must be distinct, with the result of change, by compare-and-swap. That lets a
// payload hold state that several processes modify. change gets the stored payload, or nil, and is called again after a conflict.
// It returns nil to leave the timer as it is, and a timer without a payload to cancel it. The Key of its result is ignored.
func (s *Store) Update(ctx context.Context, keys []string, change func(key string, payload []byte) *Timer) error {
	for chunk := range slices.Chunk(keys, bus.MaxBatch) {
		err := kv.ErrConflict
		for errors.Is(err, kv.ErrConflict) {
			err = s.tryUpdate(ctx, chunk, change)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) tryUpdate(ctx context.Context, keys []string, change func(key string, payload []byte) *Timer) error {
	stored, err := s.Bucket.Get(ctx, keys...)
	if err != nil {
		return err
	}
	var writes []kv.Write
	for _, key := range keys {
		if timer := change(key, stored[key].Value); timer != nil {
			write := Encode(*timer)
			write.Key, write.Revision = key, stored[key].Revision
			writes = append(writes, write)
		}
	}
	return s.Bucket.Commit(ctx, writes...)
}
