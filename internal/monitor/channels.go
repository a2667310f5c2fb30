package monitor

import (
	"context"
	"maps"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/report"
	"github.com/tidings/tidings/internal/store"
)

const healthWindow = time.Hour

// RecordTestSuccess counts a successful test send, which has no log record, in its channel's health.
func (m *Monitor) RecordTestSuccess(channelID int64) {
	m.measureMu.Lock()
	defer m.measureMu.Unlock()
	m.lastTestSuccess[channelID], m.latest = time.Now(), nil
}

func (m *Monitor) measureChannels(ctx context.Context, all []*snapshot.Channel, result *measurement) {
	var quota map[int64]int
	quota, result.busErr = m.opts.RateLimiter.GetRemainingQuotas(ctx, all)
	var recent map[int64]store.ChannelOutcomes
	if result.recordCounts, result.dbErr = m.db.CountByChannel(ctx); result.dbErr == nil {
		recent, result.dbErr = m.db.SummarizeOutcomes(ctx, time.Now().Add(-healthWindow))
	}
	oldest, retrying := map[int64]float64{}, map[int64]int{}
	for _, count := range result.recordCounts {
		if count.Status.IsWaiting() {
			oldest[count.ChannelID] = max(oldest[count.ChannelID], time.Since(count.Oldest).Seconds())
		}
		if count.Status == message.Retrying {
			retrying[count.ChannelID] += count.RecordCount
		}
	}

	maps.DeleteFunc(m.lastTestSuccess, func(_ int64, at time.Time) bool { return time.Since(at) > healthWindow })
	result.stats.Channels = make([]report.ChannelStats, len(all))
	for i, channel := range all {
		outcomes := recent[channel.ID]
		stats := report.ChannelStats{
			ID: channel.ID, Name: channel.Name, Type: channel.Type.Name, RateLimit: channel.Rate.String(),
			Backlog: uint64(result.backlog.Queued[channel.ID]), OldestWaiting: oldest[channel.ID],
			Successes: outcomes.SuccessCount, Failures: outcomes.FailureCount + retrying[channel.ID],
			LastError: outcomes.LastError, LastErrorAt: outcomes.LastErrorAt,
		}
		if state := m.opts.Circuits.Get(channel.ID); channel.Redrive && state.IsOpen() {
			stats.Circuit, stats.CircuitOpenedAt = report.CircuitOpen, state.OpenedAt
		} else if channel.Redrive {
			stats.Circuit = report.CircuitClosed
		}
		if remaining, isRateLimited := quota[channel.ID]; isRateLimited {
			stats.QuotaLeft = &remaining
		}
		stats.Health = computeHealth(channel, &stats, outcomes.LastSuccessAt, m.lastTestSuccess[channel.ID])
		result.stats.Channels[i] = stats
	}
}

func computeHealth(channel *snapshot.Channel, stats *report.ChannelStats, succeededAt, testedAt time.Time) report.Health {
	switch {
	case !channel.Enabled:
		return report.Disabled
	case stats.Circuit == report.CircuitOpen, stats.Failures > 0 && !succeededAt.After(stats.LastErrorAt) && !testedAt.After(stats.LastErrorAt):
		return report.Failing
	case stats.Backlog > 0 && stats.QuotaLeft != nil && *stats.QuotaLeft == 0:
		return report.Throttled
	case stats.Successes > 0 || !testedAt.IsZero():
		return report.Healthy
	case stats.Backlog > 0:
		return report.Waiting
	}
	return report.Idle
}
