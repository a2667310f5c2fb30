package schedule

import (
	"context"
	"time"

	"github.com/tidings/tidings/bus/timer"
	"github.com/tidings/tidings/internal/message"
)

const (
	// watermarkTimeout bounds how long delayed deliveries hold up the other timers of their batch.
	watermarkTimeout = 500 * time.Millisecond
	// The timers that wait for a backlog are set again at growing intervals, because each time costs a write.
	minBacklogInterval, maxBacklogInterval = time.Second, 30 * time.Second
)

// postponeBehindBacklog sets the timers again of the delayed deliveries that an event which is still in the pipeline
// may cancel, and returns the other deliveries. timerKeys has the key of each of due.
func (s Stage) postponeBehindBacklog(ctx context.Context, due []*message.Delivery, timerKeys []string) (ready []*message.Delivery, err error) {
	snap, now := s.Catalog.Snapshot(), s.Now()
	isCancellable := func(d *message.Delivery) bool {
		rule := snap.Rule(d.Record.RuleID)
		return rule != nil && rule.Delay != nil && d.DelayID() != "" && d.Record.IsActive() && now.Sub(d.ReadyAt) < message.MaxBacklogWait
	}
	var latestReadyAt time.Time
	for _, d := range due {
		if isCancellable(d) && d.ReadyAt.After(latestReadyAt) {
			latestReadyAt = d.ReadyAt
		}
	}
	waitCtx, cancel := context.WithTimeout(ctx, watermarkTimeout)
	defer cancel()
	watermark := s.Watermark.WaitUntil(waitCtx, latestReadyAt, now)
	var postponedKeys []string
	for i, d := range due {
		if isCancellable(d) && d.ReadyAt.After(watermark) {
			postponedKeys = append(postponedKeys, timerKeys[i])
		} else {
			ready = append(ready, d)
		}
	}
	nextDue := now.Add(min(max(now.Sub(latestReadyAt)/4, minBacklogInterval), maxBacklogInterval))
	return ready, s.Scheduled.Timers.Update(ctx, postponedKeys, func(_ string, payload []byte) *timer.Timer {
		return &timer.Timer{Due: nextDue, Payload: payload}
	})
}
