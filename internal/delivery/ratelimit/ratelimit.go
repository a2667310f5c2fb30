// Package ratelimit enforces the rate limits of providers. A sliding window belongs to a channel's
// credential and is stored in KV, so it holds across channels, processes and restarts.
package ratelimit

import (
	"context"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
)

// Limiter is safe for concurrent use.
type Limiter struct {
	Windows *kv.Updater
	Log     *slog.Logger

	reservations atomic.Pointer[reservations]
}

// SendFunc makes one request, within the channel's timeout. remainingQuota is how many more the rate limit
// allows now. It returns for how long the provider blocks further requests, if it does.
type SendFunc func(remainingQuota int) (blocked time.Duration)

// SendWithRateLimit calls send if the channel's rate limit allows it now and no higher priority waits. Otherwise it returns how long to wait.
func (l *Limiter) SendWithRateLimit(
	snap *snapshot.Snapshot, channel *snapshot.Channel, priority message.Priority, send SendFunc,
) (wait time.Duration, err error) {
	if !channel.Rate.Limited() {
		send(math.MaxInt)
		return 0, nil
	}
	// The provider counts a request when it arrives, which is some time before the send ends.
	// So the slot is reserved at the latest possible end, and moved to the actual end afterwards.
	var slot int64
	var remainingQuota int
	rate := l.computeRate(snap, channel, priority)
	err = l.updateWindow(channel, func(w *window, now time.Time) bool {
		quota, quotaWait := w.checkQuota(channel, rate, now)
		if wait = max(quotaWait, w.computePriorityWait(priority, now)); wait > 0 {
			return w.markWaiting(priority, now.Add(wait))
		}
		remainingQuota = quota - 1
		slot = now.Add(channel.Timeout).UnixMilli() + 1
		w.reserveSend(channel, slot, now)
		return true
	})
	if wait > 0 || err != nil {
		return wait, err
	}
	blocked := send(remainingQuota)
	err = l.updateWindow(channel, func(w *window, now time.Time) bool {
		w.completeSend(channel, slot, now)
		w.blockedUntil = max(w.blockedUntil, now.Add(blocked).UnixMilli())
		return true
	})
	if err != nil {
		l.Log.Warn("cannot update the rate limit window after a send", "channel", channel.Name, "error", err)
	}
	return 0, nil
}

// SendExtraRequest is SendWithRateLimit for a further request within a send. If it cannot read the window, it returns a wait.
func (l *Limiter) SendExtraRequest(
	snap *snapshot.Snapshot, channel *snapshot.Channel, priority message.Priority, request func(),
) (wait time.Duration) {
	wait, err := l.SendWithRateLimit(snap, channel, priority, func(int) time.Duration {
		request()
		return 0 // the enclosing send reports a block
	})
	if err != nil {
		l.Log.Warn("cannot read the rate limit window", "channel", channel.Name, "error", err)
		return time.Second
	}
	return wait
}

// GetRemainingQuotas returns how many sends each rate-limited channel could make now.
func (l *Limiter) GetRemainingQuotas(ctx context.Context, channels []*snapshot.Channel) (map[int64]int, error) {
	channels = slices.DeleteFunc(slices.Clone(channels), func(c *snapshot.Channel) bool { return !c.Rate.Limited() })
	keys := make([]string, len(channels))
	for i, channel := range channels {
		keys[i] = formatWindowKey(channel)
	}
	entries, err := l.Windows.Bucket.Get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	remaining, now := map[int64]int{}, time.Now()
	for i, channel := range channels {
		w, err := decodeWindow(entries[keys[i]].Value)
		if err != nil {
			return nil, err
		}
		remaining[channel.ID] = 0
		if w.blockedUntil <= now.UnixMilli() {
			quota, _ := w.checkQuota(channel, channel.Rate, now)
			remaining[channel.ID] = max(quota, 0)
		}
	}
	return remaining, nil
}

func formatWindowKey(channel *snapshot.Channel) string {
	if channel.HasTokenBucket {
		return "bucket." + message.Hash(channel.Type.Name, channel.Notifier.Credential)
	}
	if channel.Notifier.Credential == "" {
		return "channel." + strconv.FormatInt(channel.ID, 10)
	}
	return "credential." + message.Hash(channel.Type.Name, channel.Notifier.Credential)
}

func (l *Limiter) updateWindow(channel *snapshot.Channel, change func(*window, time.Time) bool) error {
	return l.Windows.Update(formatWindowKey(channel), func(old []byte) ([]byte, time.Duration, error) {
		w, err := decodeWindow(old)
		now := time.Now()
		if err != nil || !change(&w, now) {
			return nil, 0, err
		}
		w.span = max(w.span, channel.Rate.Per)
		w.sends = w.listSince(w.span, now)
		last := max(w.blockedUntil, now.UnixMilli())
		if len(w.sends) > 0 {
			last = max(last, w.sends[len(w.sends)-1])
		}
		return w.encode(), time.UnixMilli(last).Sub(now) + w.span + time.Second, nil
	})
}
