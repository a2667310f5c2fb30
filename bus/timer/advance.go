package timer

import (
	"context"
	"strconv"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/kv"
)

// advanceMargin keeps Advance away from timers that may be with their handler: writing one would make it fire twice.
const advanceMargin = time.Second

// Advance makes up to limit of the timers whose keys begin with the tokens keyPrefix due now,
// starting with those that were set longest ago.
func (s *Store) Advance(ctx context.Context, keyPrefix string, getNow func() time.Time, limit int) error {
	writeCounts := map[string]int{} // ends the scan although handlers set the same keys again
	for revision := uint64(1); limit > 0; {
		// A timer that a compaction rewrites meanwhile is skipped by the commit, and found again on a later page.
		page, err := s.Bucket.ListPage(ctx, keyPrefix+".>", revision, min(max(limit, 64), bus.MaxBatch))
		if err != nil || len(page) == 0 {
			return err
		}
		var writes []kv.Write
		now := getNow()
		for _, stored := range page {
			due, _ := strconv.ParseInt(stored.Header.Get(dueHeader), 10, 64) // a tombstone has none
			if due > now.Add(advanceMargin).UnixMilli() && len(writes) < limit && writeCounts[stored.Key] < 2 {
				writeCounts[stored.Key]++
				write := Encode(Timer{Key: stored.Key, Due: now, Payload: stored.Value})
				write.Revision = stored.Revision
				writes = append(writes, write)
			}
		}
		if err := s.commitUnchanged(ctx, writes); err != nil {
			return err
		}
		revision, limit = page[len(page)-1].Revision+1, limit-len(writes)
	}
	return nil
}
