package send

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/delivery/circuit"
	"github.com/tidings/tidings/internal/message"
)

// deliver takes a task to a final status, or back to its queue or a timer.
func (w *worker) deliver(t task) {
	d := t.getDelivery()
	snap := w.Catalog.WaitForRevision(w.ctx, d.Event.Revision)
	if !w.loadOptOut(d) {
		t.postpone(time.Second)
		return
	}
	now := w.Now()
	w.cancellations.Apply(d)
	if end, deliverable := t.checkDeliverable(snap, now); !deliverable {
		t.commit(end)
		return
	}
	if d.Record.Category != "" && snap.Env.PublicURL == "" {
		t.commit(delivery.Change{Trigger: delivery.Fail, Reason: "category: " + snapshot.ErrNoPublicURL.Error()})
		return
	}
	channel := snap.Channel(w.channelID)
	state := w.getCircuit(channel)
	if channel.Enabled && !state.IsProbeDue(now) && w.tryFailover(t, snap, state, now) {
		return
	}
	if wait := t.computeWait(channel, now); wait > 0 {
		t.postpone(wait)
		return
	}
	if state.IsOpen() && !w.handleOpenCircuit(t, snap, state, now) {
		return
	}

	var merged []*message.Delivery
	result, wait, err := w.attempt(snap, channel, d, func(ctx context.Context, m *channels.Message, remainingQuota int) {
		merged = t.collectMergeBatch(ctx, snap, m, remainingQuota)
	})
	switch {
	case err != nil:
		w.Log.Warn("cannot read the rate limit window", "channel", channel.Name, "error", err)
		t.postpone(time.Second)
	case wait > 0:
		w.waitForRateLimit(t, channel, wait)
	default:
		w.applyAttemptResult(t, snap, result, merged)
	}
}

// attempt calls the provider once, unless the rate limit requires a wait. extend, if set, may add to the message first.
func (w *worker) attempt(
	snap *snapshot.Snapshot, channel *snapshot.Channel, d *message.Delivery, extend func(context.Context, *channels.Message, int),
) (result attemptResult, wait time.Duration, err error) {
	var extraRequestWait time.Duration
	wait, err = w.RateLimiter.SendWithRateLimit(snap, channel, d.Priority, func(remainingQuota int) time.Duration {
		ctx, cancel := channel.NewAttemptContext(w.ctx)
		defer cancel()
		m := newChannelMessage(channel, d)
		m.UnsubscribeURL = formatUnsubscribeURL(snap, d)
		m.Zone = cmp.Or(channel.Zone, snap.Env.Zone)
		if channel.Rate.Limited() {
			m.LimitRequest = func(request func()) time.Duration {
				extraRequestWait = w.RateLimiter.SendExtraRequest(snap, channel, d.Priority, request)
				return extraRequestWait
			}
		}
		if extend != nil {
			extend(ctx, m, remainingQuota)
		}
		result.startedAt = w.Now()
		response, err := channel.Notifier.Send(ctx, m)
		result.endedAt, result.response, result.failure = w.Now(), response, classifyError(err)
		if extraRequestWait > 0 { // the provider has not throttled the channel
			return 0
		}
		w.reportAttempt(channel, d, result)
		return result.getThrottleDelay()
	})
	return result, max(wait, extraRequestWait), err
}

func newChannelMessage(channel *snapshot.Channel, d *message.Delivery) *channels.Message {
	m := &channels.Message{ID: d.Record.ID, ResendCount: d.Record.ResendCount, Channel: channel.Name, Event: d.FullEvent(), Content: d.FullContent()}
	m.To = channel.SplitRecipients(d.Record.To)
	return m
}

func (w *worker) reportAttempt(channel *snapshot.Channel, d *message.Delivery, result attemptResult) {
	w.metrics.observeAttempt(channel.Name, d, result)
	if result.isTemporaryFailure() || result.failure != nil && result.failure.Class == channels.Permanent {
		w.failureLogRate.Do(func() {
			w.Log.Warn("delivery attempt failed; logged at most once a minute per channel", "channel", channel.Name, "record_id", d.Record.ID, "error", result.failure)
		})
	}
}

// waitForRateLimit postpones a task of a rate-limited channel, and journals the reason once.
func (w *worker) waitForRateLimit(t task, channel *snapshot.Channel, wait time.Duration) {
	record, now := &t.getDelivery().Record, w.Now()
	if wait < time.Second || record.IsRedriving() || !t.markWaitReported() || record.NextAttemptAt.After(now) {
		t.postpone(wait)
		return
	}
	reason := fmt.Sprintf("%s of %s", delivery.RateLimitReason, channel.Rate)
	t.commit(delivery.Change{Trigger: delivery.Wait, Reason: reason, NextAttemptAt: now.Add(wait)})
}

func (w *worker) applyAttemptResult(t task, snap *snapshot.Snapshot, result attemptResult, merged []*message.Delivery) {
	d, channel := t.getDelivery(), snap.Channel(w.channelID)
	if delay := result.getThrottleDelay(); delay > 0 && !channel.Rate.Limited() {
		w.pauseUntil(result.endedAt.Add(delay))
	}
	change := result.decideChange(channel, d)
	wasOpen := w.getCircuit(channel).IsOpen()
	state := w.updateProviderHealth(channel, d, result, change.Trigger == delivery.FailTemporarily)
	wasCancelled := w.cancellations.Apply(d)
	switch {
	case change.Trigger == delivery.Succeed:
		w.increaseMergeLimit()
		w.markStateDelivered(snap, d)
		t.commit(change, merged...)
		return
	case wasCancelled: // during the attempt, so there is no retry and no fallback
		change = delivery.Change{Trigger: delivery.Cancel, Reason: change.Reason, Attempt: change.Attempt}
		if d.Record.Status == message.Failed {
			change.Trigger = delivery.EndRedrive
		}
	case len(merged) > 0 && result.failure.Class == channels.Permanent:
		// Any of the messages may be the cause. Bisection finds it, and only a message that is rejected alone fails.
		w.mergeLimit.Store(int32(len(merged) / 2))
		change.Trigger, change.NextAttemptAt = delivery.Postpone, result.endedAt
	case change.Attempt == nil && change.Reason == d.Record.Reason:
		t.postpone(result.getThrottleDelay()) // there is still no subscriber, which the log already says
		return
	case result.isTemporaryFailure() || result.failure.Class == channels.Throttled:
		change = w.adaptToOutage(t, snap, change, state, wasOpen)
		if wasOpen && result.isTemporaryFailure() && d.Record.Status != message.Retrying && allowsAlternative(channel, result, state) {
			t.probeAlternative(snap, state.ProbeCount)
		}
	}
	t.commit(change)
}

// adaptToOutage adjusts the transition after a temporary failure or throttling to the state of the whole channel.
func (w *worker) adaptToOutage(t task, snap *snapshot.Snapshot, change delivery.Change, state circuit.State, wasOpen bool) delivery.Change {
	d, channel, now := t.getDelivery(), snap.Channel(w.channelID), w.Now()
	canFailOver := w.canFailOver(snap, channel)
	if canFailOver && !d.IsFallback && !d.Record.IsRedriving() && w.findFailoverReason(state, now) != "" {
		failure := delivery.DecideTemporaryFailure(channel, d, change.Reason, now)
		failure.Attempt = change.Attempt
		return failure
	}
	if !state.IsOpen() {
		return change
	}
	if wasOpen && change.Trigger == delivery.Retry && d.Record.Status == message.Pending { // a probe uses no retry
		change.Trigger, change.Route, change.NextAttemptAt = delivery.Postpone, message.ToRetryTimer, delivery.ComputeRedriveTime(d, now)
	}
	if channel.Ordered && !canFailOver && !t.isRetry() && change.Trigger != delivery.Retry {
		change.Route, change.NextAttemptAt = message.ToQueue, state.NextProbeAt // it stays at the head, to keep the order
	}
	return change
}
