package messagelog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/platform/retry"
	"github.com/tidings/tidings/internal/store"
)

const (
	// overdueMargin is how long a record must be both due and unchanged before its delivery is searched for.
	overdueMargin = 5 * time.Second
	// confirmationDelay separates the two searches that must both miss a delivery.
	confirmationDelay = time.Second

	// A quick pass checks the oldest records of each channel. Their deliveries are at the front of
	// its queue, so the cost does not depend on the backlog. A lost record eventually becomes the oldest.
	quickPassInterval = 5 * time.Second
	quickPassLimit    = 250
	// A full pass also checks failed records. It runs at startup, after a pass that found a loss, and periodically.
	fullPassInterval = 10 * time.Minute
	fullPassLimit    = 100_000
	// idleRatio is the minimum ratio of the pause after a quick pass to its duration.
	idleRatio = 20
)

var errLimitReached = errors.New("record limit reached")

// Reconciler finds records that wait although NATS has no delivery for them, and queues them again.
// That happens when a stream's file is damaged, NATS loses its data, or the database is restored from an older dump.
type Reconciler struct {
	Service  *Service
	Topology *pipeline.Topology
	Election *cluster.Election
	Now      func() time.Time
}

// Run reconciles until ctx ends, whenever this process is the leader.
func (r *Reconciler) Run(ctx context.Context) {
	log := r.Service.opts.Log
	var nextFullPass time.Time
	for pause := overdueMargin; retry.Sleep(ctx, pause); {
		pause = quickPassInterval
		if isLeader, _ := r.Election.TryLead(ctx); !isLeader { // after an error, it is not the leader
			continue
		}
		startedAt := r.Now()
		isFull := !startedAt.Before(nextFullPass)
		recoveredCount, err := r.reconcileChannels(ctx, isFull)
		switch {
		case recoveredCount > 0:
			log.Warn("waiting records had no delivery in NATS and were recovered", "record_count", recoveredCount)
			nextFullPass, pause = time.Time{}, 0
		case err != nil:
			log.Debug("cannot check waiting records for lost deliveries", "error", err) // the stages report an unavailable NATS or database
		case isFull:
			nextFullPass = startedAt.Add(fullPassInterval)
		default:
			pause = max(pause, idleRatio*r.Now().Sub(startedAt))
		}
	}
}

// reconcileChannels makes one pass over the channels that have waiting records, including disabled and deleted ones.
func (r *Reconciler) reconcileChannels(ctx context.Context, isFull bool) (recoveredCount int, err error) {
	statuses, limit := []message.Status{message.Pending, message.Retrying}, quickPassLimit
	if isFull {
		statuses, limit = append(statuses, message.Failed), fullPassLimit
	}
	counts, err := r.Service.db.CountByChannel(ctx)
	if err != nil {
		return 0, err
	}
	dueBefore := r.Now().Add(-overdueMargin)
	var channelIDs []int64 // counts is sorted by channel ID
	for _, count := range counts {
		if count.ChannelID != 0 && slices.Contains(statuses, count.Status) && count.Oldest.Before(dueBefore) {
			channelIDs = append(channelIDs, count.ChannelID)
		}
	}
	for _, channelID := range slices.Compact(channelIDs) {
		overdue, err := r.listOverdue(ctx, store.Filter{ChannelID: channelID, Statuses: statuses, Until: dueBefore}, limit)
		if err == nil {
			err = r.removeStored(ctx, channelID, overdue)
		}
		if err == nil {
			var count int
			count, err = r.recoverRecords(ctx, overdue)
			recoveredCount += count
		}
		if err != nil {
			return recoveredCount, fmt.Errorf("channel %d: %w", channelID, err)
		}
	}
	return recoveredCount, nil
}

// recordState identifies one state of a record.
type recordState struct{ resendCount, version int }

func getState(record *message.LogRecord) recordState {
	return recordState{record.ResendCount, record.Version}
}

// listOverdue returns, by ID, up to limit of the oldest records that match filter and have been due and unchanged since filter.Until.
func (r *Reconciler) listOverdue(ctx context.Context, filter store.Filter, limit int) (map[string]recordState, error) {
	overdue := map[string]recordState{}
	err := r.Service.db.Walk(ctx, filter, func(stored *store.RecordWithEvent) error {
		record := &stored.Record
		if record.IsActive() && record.UpdatedAt.Before(filter.Until) && getDueTime(record).Before(filter.Until) {
			overdue[record.ID] = getState(record)
		}
		if len(overdue) == limit {
			return errLimitReached
		}
		return nil
	})
	if errors.Is(err, errLimitReached) {
		return overdue, nil
	}
	return overdue, err
}

// removeStored removes the records that have a delivery. A delivery is acknowledged only after its result is journaled, so once
// SQL has the journal, each of the remaining records either has a new state or is lost.
func (r *Reconciler) removeStored(ctx context.Context, channelID int64, records map[string]recordState) error {
	if err := r.Topology.RemoveStored(ctx, channelID, records); err != nil || len(records) == 0 {
		return err
	}
	if !retry.Sleep(ctx, confirmationDelay) || !r.Topology.WaitUntilRendered(ctx) {
		return errors.New("the render stage is stopped or behind")
	}
	if err := r.Topology.RemoveStored(ctx, channelID, records); err != nil || len(records) == 0 {
		return err
	}
	if !r.Service.opts.Journal.WaitUntilRecorded(ctx) {
		return errors.New("the record stage is stopped or behind")
	}
	return nil
}

// recoverRecords recovers the records that are still in the given state, oldest first.
func (r *Reconciler) recoverRecords(ctx context.Context, states map[string]recordState) (recoveredCount int, err error) {
	bulk := bulkRun{service: r.Service, action: recoverAction{r, states}}
	bulk.result.Channels = map[string]int{}
	for _, id := range slices.Sorted(maps.Keys(states)) {
		stored, err := r.Service.db.GetRecord(ctx, id)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err == nil {
			err = bulk.add(ctx, stored)
		}
		if err != nil {
			return bulk.result.Count, err
		}
	}
	err = bulk.flush(ctx)
	return bulk.result.Count, err
}
