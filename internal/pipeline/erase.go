package pipeline

import (
	"context"
	"maps"
	"slices"

	"github.com/tidings/tidings/bus/timer"
)

func (t *Topology) listDeliveryTimers() []*timer.Store {
	return []*timer.Store{t.Scheduled.Timers, t.Retries.Timers}
}

// RemoveTimers deletes the timers of cancelled deliveries, which would otherwise keep their message until they are due.
// recordKeys are results of [message.LogRecord.Key].
func (t *Topology) RemoveTimers(ctx context.Context, recordKeys []string) error {
	for _, timers := range t.listDeliveryTimers() {
		var timerKeys []string
		for _, recordKey := range recordKeys {
			entries, err := timers.Bucket.List(ctx, "*.*."+recordKey)
			if err != nil {
				return err
			}
			timerKeys = slices.AppendSeq(timerKeys, maps.Keys(entries))
		}
		if err := timers.Cancel(ctx, timerKeys...); err != nil {
			return err
		}
	}
	return nil
}

// CompactTimers has the fired and removed timers of deliveries deleted from the server's files.
func (t *Topology) CompactTimers(ctx context.Context) error {
	for _, timers := range t.listDeliveryTimers() {
		if err := timers.RequestCompaction(ctx); err != nil {
			return err
		}
	}
	return nil
}
