// Package schedule is the stage that acts on timers. It moves deliveries to their channel's
// queue when their quiet hours end or their retry is due, and turns the members of a digest into one summary.
package schedule

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/bus/timer"
	"github.com/tidings/tidings/internal/catalog/replica"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/delivery/queue"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/optout"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/platform/retry"
)

// Stage holds the dependencies of the schedule stage.
type Stage struct {
	Scheduled  *queue.Scheduled
	Retries    *queue.Retries
	Membership *cluster.Membership
	Elections  *kv.Bucket
	Catalog    *replica.Replica
	OptOuts    optout.Finder
	Contacts   contact.Directory
	Capacity   *pipeline.Capacity
	Watermark  *pipeline.Watermark
	Publisher  *pipeline.Publisher
	Retrier    *retry.Retrier
	Log        *slog.Logger
	Now        func() time.Time
}

// Run handles due timers until ctx ends.
func (s Stage) Run(ctx context.Context) error {
	if s.Catalog.WaitForRevision(ctx, 0) == nil {
		return nil
	}
	scheduled, retries := s.newDispatcher(s.Scheduled.Timers, message.InScheduleTimer), s.newDispatcher(s.Retries.Timers, message.InRetryTimer)
	scheduled.GroupOf = queue.ParseDigestGroup
	s.Membership.AddReporter(func(self *cluster.Peer) { self.ScheduledCount = scheduled.CountTimers() })
	var dispatchers sync.WaitGroup
	dispatchers.Go(func() { scheduled.Run(ctx) })
	dispatchers.Go(func() { retries.Run(ctx) })
	dispatchers.Wait()
	return nil
}

func (s Stage) newDispatcher(store *timer.Store, location message.Location) *timer.Dispatcher {
	return &timer.Dispatcher{
		Store: store, Election: cluster.NewElection(s.Membership, s.Elections, store.Bucket.Name), Retrier: s.Retrier, Now: s.Now,
		Handle: func(ctx context.Context, timers []timer.Timer) error {
			return s.handleTimers(ctx, store, location, timers)
		},
	}
}

func (s Stage) handleTimers(ctx context.Context, store *timer.Store, location message.Location, timers []timer.Timer) (err error) {
	var due []*message.Delivery
	var timerKeys []string
	for _, t := range timers {
		d := &message.Delivery{Location: location}
		if err := bus.Unmarshal(t.Payload, d); err != nil {
			if err := store.PostponeUndecodable(ctx, s.Log, s.Now(), t, err); err != nil {
				return err
			}
			continue
		}
		if location == message.InRetryTimer {
			d.Digest, d.Record.NextAttemptAt = "", t.Due // the timer may have been advanced, and the digest has ended
		}
		due, timerKeys = append(due, d), append(timerKeys, t.Key)
	}
	if location == message.InScheduleTimer { // before the cancellations are loaded
		if due, err = s.postponeBehindBacklog(ctx, due, timerKeys); err != nil {
			return err
		}
	}
	if err := cmp.Or(s.Scheduled.Progress.Load(ctx, due), optout.MarkDeliveries(ctx, s.OptOuts, due...)); err != nil {
		return err
	}
	if location == message.InScheduleTimer {
		if err := delivery.UpdateAddresses(ctx, s.Catalog.Snapshot(), s.Contacts, due); err != nil {
			return err
		}
	}
	out := new(message.Outbox)
	for _, group := range GroupByDigest(due) {
		if out.IsFull() { // digest templates can make the output much larger than the batch
			if err := s.Publisher.Publish(ctx, out); err != nil {
				return err
			}
			out = new(message.Outbox)
		}
		machine := delivery.Machine{Snapshot: s.Catalog.Snapshot(), Outbox: out, Now: s.Now(), Admit: s.Capacity.Admit}
		if err := pipeline.RecoverPanic(s.Log, "schedule", func() { EnqueueGroup(machine, group) }); err != nil {
			for _, d := range group {
				machine.Transition(d, delivery.Change{Trigger: delivery.Abandon, Reason: err.Error()})
			}
		}
	}
	return s.Publisher.Publish(ctx, out)
}

// GroupByDigest puts the members of each digest, per channel and recipient, into one group. Any other delivery is a group of its own.
func GroupByDigest(due []*message.Delivery) (groups [][]*message.Delivery) {
	indexByGroup := map[string]int{}
	for _, d := range due {
		group := queue.HashDigestGroup(d)
		if group != "" {
			group += d.ReadyAt.UTC().String()
		}
		if index, found := indexByGroup[group]; found && group != "" {
			groups[index] = append(groups[index], d)
			continue
		}
		indexByGroup[group] = len(groups)
		groups = append(groups, []*message.Delivery{d})
	}
	return groups
}

// EnqueueGroup moves one group of due deliveries to its channel's queue, as one summary if they are members of a digest.
func EnqueueGroup(machine delivery.Machine, group []*message.Delivery) {
	var members []*message.Delivery
	for _, d := range group {
		switch end, deliverable := delivery.CheckDeliverable(machine.Snapshot, d, machine.Now); {
		case !deliverable:
			machine.Transition(d, end)
		case d.Digest == "":
			machine.Transition(d, delivery.Change{Trigger: delivery.Enqueue})
		default:
			members = append(members, d)
		}
	}
	if len(members) > 0 {
		summarizeDigest(machine, members)
	}
}
