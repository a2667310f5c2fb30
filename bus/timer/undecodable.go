package timer

import (
	"context"
	"log/slog"
	"time"
)

const undecodableDelay = time.Minute

// PostponeUndecodable logs that a handler cannot decode the payload of timer, and sets it again, so that
// it blocks no other timer. It is kept because a newer release may decode it.
func (s *Store) PostponeUndecodable(ctx context.Context, log *slog.Logger, now time.Time, timer Timer, cause error) error {
	log.Error("cannot decode a stored message; it is kept and retried every minute", "timer", timer.Key, "error", cause)
	timer.Due = now.Add(undecodableDelay)
	return s.Set(ctx, timer)
}
