package record

import (
	"context"
	"errors"
	"time"

	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	minPruneInterval  = 100 * time.Millisecond
	maxPruneInterval  = 5 * time.Minute
	sizeCheckInterval = 2 * time.Second
	// idleFactor is the ratio of the pause to the duration of a size check that may have read the whole log.
	idleFactor = 4
)

var errOverSizeLimit = errors.New("the database exceeds message_log.max_bytes, but its remaining records are waiting or only seconds old")

// pruneLog enforces Retention and MaxBytes until ctx ends.
func (s Stage) pruneLog(ctx context.Context) {
	retentionInterval := maxPruneInterval
	if s.Retention > 0 {
		retentionInterval = min(max(s.Retention/10, minPruneInterval), maxPruneInterval)
	}
	var prunedAt, warnedAt time.Time
	for pause := time.Duration(0); retry.Sleep(ctx, pause); {
		var retentionErr, sizeErr error
		if s.Retention > 0 && time.Since(prunedAt) >= retentionInterval {
			prunedAt = time.Now()
			retentionErr = s.Store.Prune(ctx, prunedAt.Add(-s.Retention))
		}
		pause = retentionInterval
		if s.MaxBytes > 0 {
			startedAt := time.Now()
			sizeErr = s.enforceSizeLimit(ctx, startedAt)
			pause = min(pause, max(sizeCheckInterval, idleFactor*time.Since(startedAt)))
		}
		err := errors.Join(retentionErr, sizeErr, s.Store.ReclaimSpace(ctx))
		if err != nil && ctx.Err() == nil && time.Since(warnedAt) >= maxPruneInterval {
			warnedAt = time.Now()
			s.Log.Warn("cannot prune the message log", "error", err)
		}
	}
}

func (s Stage) enforceSizeLimit(ctx context.Context, now time.Time) error {
	isWithinLimit, err := s.Store.PruneToSize(ctx, s.MaxBytes, now)
	if err == nil && !isWithinLimit {
		return errOverSizeLimit
	}
	return err
}
