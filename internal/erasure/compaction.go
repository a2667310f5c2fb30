package erasure

import (
	"context"
	"errors"
	"time"

	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	pollInterval = time.Second
	// pauseFactor limits compaction, which blocks writes to SQLite, to about 5% of the time.
	pauseFactor = 20
	retryDelay  = time.Minute
)

// Run removes erased data from the files of SQLite and NATS, until ctx ends. One compaction serves all earlier erasures.
func (s *Service) Run(ctx context.Context) error {
	for delay := time.Duration(0); retry.Sleep(ctx, max(delay, pollInterval)); {
		tokens, err := s.Store.ListCompactionRequests(ctx)
		if delay = 0; err != nil || len(tokens) == 0 {
			continue // the other loops report a database outage
		}
		startedAt := time.Now()
		err = errors.Join(s.Topology.CompactTimers(ctx), s.Contacts.Compact(ctx), s.Store.Compact(ctx))
		if err == nil {
			err = s.Store.DeleteCompactionRequests(ctx, tokens)
		}
		elapsed := time.Since(startedAt)
		delay = pauseFactor * elapsed
		if err == nil {
			s.Log.Info("compacted the storage after an erasure", "erasure_count", len(tokens), "duration", elapsed.Round(time.Millisecond))
		} else if ctx.Err() == nil {
			delay = max(delay, retryDelay)
			s.Log.Warn("cannot compact the storage, so erased data is still in its files", "error", err, "retry_in", delay.Round(time.Second))
		}
	}
	return nil
}
