package send

import (
	"context"
	"math"
	"strings"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/delivery/circuit"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	// openThreshold is how many consecutive temporary failures, of at least two messages, open a circuit.
	openThreshold = 5
	// maxThrottleTime is how long a provider may throttle a channel before its fallback takes over.
	maxThrottleTime = time.Minute
	// rampStep is how often the concurrency doubles after a circuit has closed, starting from 1.
	rampStep = 250 * time.Millisecond
	// circuitPollInterval is how often a waiting loop reads the local copy of its circuit.
	circuitPollInterval = 250 * time.Millisecond
)

// providerHealth is what one process has seen of a channel's provider lately.
type providerHealth struct {
	failureCount   int    // consecutive temporary failures
	firstFailedID  string // the record of the first of them
	hasOtherFailed bool   // whether they involve another record too
	// redrivesAdvanced is false if there may be redrives that should start at the next success.
	redrivesAdvanced bool

	throttledSince, throttledUntil time.Time
	throttleError                  string
}

// getCircuit returns the zero state, which is closed, for a channel without a circuit breaker.
func (w *worker) getCircuit(channel *snapshot.Channel) circuit.State {
	if !channel.Redrive {
		return circuit.State{}
	}
	return w.Circuits.Get(channel.ID)
}

// limitConcurrency ramps up after an outage, so that the backlog does not overload a provider that has just recovered.
func (w *worker) limitConcurrency(channel *snapshot.Channel) int {
	if closedAt := w.getCircuit(channel).ClosedAt; !closedAt.IsZero() {
		return min(channel.Concurrency, 1<<min(max(w.Now().Sub(closedAt)/rampStep, 0), 16))
	}
	return channel.Concurrency
}

// findFailoverReason returns why the channel's fallback takes over at once, or "".
func (w *worker) findFailoverReason(state circuit.State, now time.Time) string {
	if state.IsOpen() {
		return state.Describe()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if h := &w.health; now.Before(h.throttledUntil) && now.Sub(h.throttledSince) >= maxThrottleTime {
		return "the provider has been throttling for over a minute: " + h.throttleError
	}
	return ""
}

// canFailOver reports whether deliveries leave the channel's queue for its fallback during an outage.
// An ordered channel keeps them while the fallback is down too, since that would only cost their order.
func (w *worker) canFailOver(snap *snapshot.Snapshot, channel *snapshot.Channel) bool {
	fallback := snap.ChannelNamed(channel.Fallback)
	return fallback != nil && fallback.Enabled && (!channel.Ordered || !w.getCircuit(fallback).IsOpen())
}

// tryFailover passes a delivery to the fallback without an attempt if the channel is down, and reports whether it did.
func (w *worker) tryFailover(t task, snap *snapshot.Snapshot, state circuit.State, now time.Time) bool {
	d := t.getDelivery()
	if d.Record.IsRedriving() || d.IsFallback || !w.canFailOver(snap, snap.Channel(w.channelID)) {
		return false
	}
	reason := w.findFailoverReason(state, now)
	if reason != "" {
		t.commit(delivery.DecideTemporaryFailure(snap.Channel(w.channelID), d, reason, now))
	}
	return reason != ""
}

// handleOpenCircuit fails a task over or postpones it, unless it may make an attempt although the circuit is open.
func (w *worker) handleOpenCircuit(t task, snap *snapshot.Snapshot, state circuit.State, now time.Time) (mayAttempt bool) {
	d, channel := t.getDelivery(), snap.Channel(w.channelID)
	if state.IsProbeDue(now) {
		if isProbe, _ := w.Circuits.TryProbe(context.Background(), w.channelID, now); isProbe { // after an error, a later task probes
			return true
		}
	}
	switch {
	case w.tryFailover(t, snap, state, now):
	case d.Record.Status == message.Retrying:
		return true // it had begun its retries before the circuit opened, and completes them
	case t.isRetry() || w.canFailOver(snap, channel):
		// The task's partition is still consumed, for retries or for failover, so it must not wait there.
		t.commit(delivery.Change{
			Trigger: delivery.Postpone, Reason: d.Record.Reason, Route: message.ToRetryTimer, NextAttemptAt: delivery.ComputeRedriveTime(d, now),
		})
	default:
		t.postpone(min(recheckInterval, max(state.NextProbeAt.Sub(now), circuitPollInterval)))
	}
	return false
}

// updateProviderHealth updates the provider's health and the circuit, and returns the circuit's new state.
// isLastRetry is true if the delivery has no retry left after this attempt.
func (w *worker) updateProviderHealth(channel *snapshot.Channel, d *message.Delivery, result attemptResult, isLastRetry bool) circuit.State {
	var shouldOpen, shouldClose, shouldRedrive bool
	w.mu.Lock()
	switch h := &w.health; {
	case result.isTemporaryFailure() && d.Record.IsRedriving():
		// It says nothing about the provider: it may be a message that always fails, and redrives start together.
	case result.isTemporaryFailure():
		h.failureCount++
		if h.failureCount == 1 {
			h.firstFailedID = strings.Clone(d.Record.ID)
		}
		h.hasOtherFailed = h.hasOtherFailed || h.firstFailedID != d.Record.ID
		if isLastRetry && h.failureCount > 1 {
			h.redrivesAdvanced = false
		}
		// An ordered channel has no other message to compare with, and must not pass its head while the provider is down.
		shouldOpen = h.failureCount >= openThreshold && h.hasOtherFailed || channel.Ordered && isLastRetry
	case result.getThrottleDelay() == 0: // the provider responded, if only with a rejection
		shouldClose, shouldRedrive = true, !h.redrivesAdvanced
		*h = providerHealth{redrivesAdvanced: true}
	case result.failure.Class == channels.Throttled:
		if result.endedAt.Sub(h.throttledUntil) > maxThrottleTime {
			h.throttledSince = result.endedAt
		}
		h.throttledUntil, h.throttleError = result.endedAt.Add(result.getThrottleDelay()), result.failure.Error()
	}
	w.mu.Unlock()

	state := w.getCircuit(channel)
	switch {
	case !channel.Redrive:
		return state
	case shouldOpen && !state.IsOpen():
		w.openCircuit(channel, result)
	case shouldClose && state.IsOpen():
		w.closeCircuit(channel)
	case shouldRedrive:
		w.advanceRetries(message.Failed)
		return state
	default:
		return state
	}
	return w.getCircuit(channel)
}

func (w *worker) openCircuit(channel *snapshot.Channel, result attemptResult) {
	opened, err := w.Circuits.Open(context.Background(), channel.ID, result.failure.Error(), result.endedAt)
	if err != nil {
		w.Log.Warn("cannot open a circuit breaker", "channel", channel.Name, "error", err)
	} else if opened {
		w.Log.Warn("circuit breaker opened; deliveries fail over or wait until a probe succeeds", "channel", channel.Name, "error", result.failure)
		if channel.Fallback != "" {
			w.advanceRetries(message.Retrying) // so that they fail over now
		}
	}
}

func (w *worker) closeCircuit(channel *snapshot.Channel) {
	openedAt := w.getCircuit(channel).OpenedAt
	closed, err := w.Circuits.Close(context.Background(), channel.ID, w.Now())
	if err != nil {
		w.Log.Warn("cannot close a circuit breaker", "channel", channel.Name, "error", err)
	} else if closed {
		w.Log.Info("circuit breaker closed", "channel", channel.Name, "open_for", w.Now().Sub(openedAt).Round(time.Second))
		w.advanceRetries(message.Failed, message.Pending, message.Retrying)
	}
}

// advanceRetries makes the channel's timers with the given statuses due, in the background.
// If the process stops first, they fire at their own time.
func (w *worker) advanceRetries(statuses ...message.Status) {
	w.attempts.Go(func() {
		// The delay lets the failures that preceded this call be committed.
		for _, status := range statuses {
			if retry.Sleep(w.ctx, 100*time.Millisecond) {
				w.advanceTimers(w.ctx, w.channelID, status, math.MaxInt)
			}
		}
	})
}

func (s *sender) advanceTimers(ctx context.Context, channelID int64, status message.Status, limit int) {
	if err := s.Retries.Advance(ctx, channelID, status, s.Now, limit); err != nil && ctx.Err() == nil {
		s.Log.Warn("cannot advance the retry timers of a channel; they fire at their own time", "channel_id", channelID, "error", err)
	}
}
