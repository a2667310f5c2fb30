package render

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/bus/timer"
	"github.com/tidings/tidings/internal/catalog/replica"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/delivery/queue"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/optout"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/platform/retry"
	"github.com/tidings/tidings/internal/platform/units"
)

const (
	// backpressureDelay is how long a broadcast waits when there is no room for its next page.
	backpressureDelay = time.Second
	// bodyTTLMargin covers quiet hours that begin while a delivery is queued, which do not count towards max_age.
	bodyTTLMargin = 14 * units.Day
)

// Broadcaster expands broadcasts, one page of each at a time. It stores a broadcast's position after
// that page's deliveries, so a crash repeats at most one page and skips none.
type Broadcaster struct {
	Broadcasts *queue.Broadcasts
	Bodies     *queue.Bodies
	Contacts   contact.Directory
	OptOuts    optout.Finder
	Election   *cluster.Election
	Catalog    *replica.Replica
	Capacity   *pipeline.Capacity
	Publisher  *pipeline.Publisher
	Retrier    *retry.Retrier
	Log        *slog.Logger
	Now        func() time.Time
}

// Run expands broadcasts until ctx ends, whenever this process is the leader.
func (s Broadcaster) Run(ctx context.Context) error {
	if s.Catalog.WaitForRevision(ctx, 0) != nil {
		dispatcher := timer.Dispatcher{Store: s.Broadcasts.Timers, Election: s.Election, Retrier: s.Retrier, Now: s.Now, Handle: s.handleTimers}
		dispatcher.Run(ctx)
	}
	return nil
}

func (s Broadcaster) handleTimers(ctx context.Context, timers []timer.Timer) error {
	for _, t := range timers {
		b := new(message.Broadcast)
		err := bus.Unmarshal(t.Payload, b)
		if err == nil {
			err = s.expandPage(ctx, b)
		} else {
			err = s.Broadcasts.Timers.PostponeUndecodable(ctx, s.Log, s.Now(), t, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// expandPage stores the next page of b, if there is room, and sets b's timer again unless it is complete.
func (s Broadcaster) expandPage(ctx context.Context, b *message.Broadcast) (err error) {
	snap := s.Catalog.WaitForRevision(ctx, b.Event.Revision)
	// The first page does not wait for a backlog, so that the log shows the broadcast at once.
	if b.RecipientCount > 0 && s.hasBacklog(snap, &b.Target) {
		return s.Broadcasts.Set(ctx, s.Now().Add(backpressureDelay), b)
	}
	out := new(message.Outbox)
	machine := delivery.Machine{Snapshot: snap, Outbox: out, Now: s.Now(), Admit: s.Capacity.CheckSize}
	var page Page
	panicErr := pipeline.RecoverPanic(s.Log, "render", func() {
		page, err = PageRenderer{Contacts: s.Contacts, OptOuts: s.OptOuts, SharesBodies: true}.RenderPage(ctx, machine, b)
	})
	switch {
	case panicErr != nil:
		*out = message.Outbox{}
		FailBroadcast(machine, b, b.Event.NewRecord(b.Target.RuleID, b.Target.ChannelID, "", message.Pending, ""), panicErr)
	case err != nil:
		return err
	case !s.Capacity.AdmitPage(out):
		return s.Broadcasts.Set(ctx, s.Now().Add(backpressureDelay), b)
	}
	if len(page.Bodies) > 0 {
		if err := s.Bodies.Put(ctx, computeBodyTTL(snap, &b.Target, s.Now()), page.Bodies...); err != nil {
			return err
		}
	}
	if err := s.Publisher.Publish(ctx, out); err != nil || page.Next == nil {
		return err
	}
	return s.Broadcasts.Set(ctx, s.Now(), page.Next)
}

// hasBacklog reports whether the queue of target's channel is long enough to keep its worker busy.
func (s Broadcaster) hasBacklog(snap *snapshot.Snapshot, target *message.Target) bool {
	rule := snap.Rule(target.RuleID)
	if rule == nil || snap.Channel(target.ChannelID) == nil {
		return false // the page logs that
	}
	priority := rule.Priority
	if target.Override != nil {
		priority = target.Override.Priority
	}
	return s.Capacity.HasBroadcastBacklog(queue.Partition{ChannelID: target.ChannelID, Priority: selectBroadcastPriority(priority)})
}

// computeBodyTTL returns how long a delivery that is created now can wait, on its channel and then on the fallback.
func computeBodyTTL(snap *snapshot.Snapshot, target *message.Target, now time.Time) time.Duration {
	ttl := max(target.ScheduledUntil.Sub(now), 0) + bodyTTLMargin
	channel := snap.Channel(target.ChannelID)
	for _, c := range []*snapshot.Channel{channel, snap.ChannelNamed(channel.Fallback)} {
		if c != nil {
			ttl += cmp.Or(c.MaxAge, snapshot.MaxDelay)
		}
	}
	return ttl
}
