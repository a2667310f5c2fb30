package ratelimit

import (
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/platform/units"
)

// A channel with a token bucket uses the generic cell rate algorithm. Its window has at most one element in sends: the
// time at which the bucket is full again.

func computeRefillInterval(channel *snapshot.Channel) time.Duration {
	return channel.Rate.Per / time.Duration(channel.Rate.Count)
}

// computeRefillTime returns how long the bucket needs to become full.
func (w *window) computeRefillTime(now time.Time) time.Duration {
	if len(w.sends) == 0 {
		return 0
	}
	return max(time.UnixMilli(w.sends[0]).Sub(now), 0)
}

// takeToken adds interval to the refill time.
func (w *window) takeToken(interval time.Duration, now time.Time) {
	w.sends = []int64{now.Add(w.computeRefillTime(now) + interval).UnixMilli()}
}

// checkQuota returns how many sends rate, which may be a part of the channel's, allows now. If none, wait is positive.
func (w *window) checkQuota(channel *snapshot.Channel, rate units.Rate, now time.Time) (quota int, wait time.Duration) {
	if !channel.HasTokenBucket {
		return rate.Count - len(w.listSince(rate.Per, now)), w.computeWait(rate, now)
	}
	interval := computeRefillInterval(channel)
	available := time.Duration(rate.Count)*interval - w.computeRefillTime(now)
	return int(available / interval), max(interval-available, time.UnixMilli(w.blockedUntil).Sub(now), 0)
}

// reserveSend counts a send that begins now and ends by deadline.
func (w *window) reserveSend(channel *snapshot.Channel, deadline int64, now time.Time) {
	if channel.HasTokenBucket {
		w.takeToken(computeRefillInterval(channel), now)
	} else {
		w.addSend(deadline)
	}
}

// completeSend moves the send that reserved deadline to now, when the provider has certainly counted it.
func (w *window) completeSend(channel *snapshot.Channel, deadline int64, now time.Time) {
	if !channel.HasTokenBucket {
		w.removeSend(deadline)
		w.addSend(now.UnixMilli() + 1)
	} else if missing := computeRefillInterval(channel) - w.computeRefillTime(now); missing > 0 {
		w.takeToken(missing, now)
	}
}
