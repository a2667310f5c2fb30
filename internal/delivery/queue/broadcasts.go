package queue

import (
	"context"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/timer"
	"github.com/tidings/tidings/internal/message"
)

// Broadcasts holds the broadcasts in progress. Each is a timer that is due when its next page is.
type Broadcasts struct{ Timers *timer.Store }

// Set stores broadcasts, each in place of its earlier position, and retries until ctx ends.
func (s *Broadcasts) Set(ctx context.Context, due time.Time, broadcasts ...*message.Broadcast) error {
	timers := make([]timer.Timer, len(broadcasts))
	for i, b := range broadcasts {
		timers[i] = timer.Timer{Key: b.Key(), Due: due, Payload: bus.Marshal(b)}
	}
	return s.Timers.Set(ctx, timers...)
}
