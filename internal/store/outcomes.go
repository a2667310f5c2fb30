package store

import (
	"context"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/text"
)

const (
	outcomeLevel   = 1 // log_outcomes uses the period length of this level of log_counts
	maxReasonBytes = 512
)

// The status codes that log_outcomes counts.
var (
	failureCodes = []int64{statusCode(message.Retrying), statusCode(message.Failed), statusCode(message.Expired)}
	outcomeCodes = append([]int64{statusCode(message.Success), statusCode(message.Merged)}, failureCodes...)
)

// outcomeKey is the primary key of log_outcomes. start is the period of the record's last update, not of its event.
type outcomeKey struct{ status, start, route int64 }

type outcomeDelta struct {
	n      int64
	latest int64 // the newest update time, in Unix microseconds
	reason string
}

// outcomeDeltas accumulates a transaction's changes to log_outcomes.
type outcomeDeltas map[outcomeKey]outcomeDelta

func (d outcomeDeltas) increment(record *message.LogRecord, route, status int64) {
	if !slices.Contains(outcomeCodes, status) {
		return
	}
	key := outcomeKey{status, periodStart(outcomeLevel, record.UpdatedAt.UnixMilli()), route}
	delta := d[key]
	delta.n++
	if at := record.UpdatedAt.UnixMicro(); at > delta.latest {
		delta.latest, delta.reason = at, record.Reason
	}
	d[key] = delta
}

func (d outcomeDeltas) decrement(updatedMillis, route, status int64) {
	if !slices.Contains(outcomeCodes, status) {
		return
	}
	key := outcomeKey{status, periodStart(outcomeLevel, updatedMillis), route}
	delta := d[key]
	delta.n--
	d[key] = delta
}

func (s *Store) saveOutcomeDeltas(ctx context.Context, tx bun.Tx, deltas outcomeDeltas) error {
	insert := s.newBulkInsert(ctx, tx, "INSERT INTO log_outcomes (status, start, route, n, latest, reason)", s.dialectSQL(
		"ON CONFLICT DO UPDATE SET n = n + excluded.n, reason = IIF(excluded.latest > latest, excluded.reason, reason), latest = MAX(latest, excluded.latest)",
		// MySQL assigns from left to right, so reason must precede latest.
		"AS delta ON DUPLICATE KEY UPDATE n = log_outcomes.n + delta.n,"+
			" reason = IF(delta.latest > log_outcomes.latest, delta.reason, log_outcomes.reason), latest = GREATEST(log_outcomes.latest, delta.latest)"))
	var decrementedStarts []int64
	for key, delta := range deltas {
		insert.add(key.status, key.start, key.route, delta.n, delta.latest, []byte(text.TruncateBytes(delta.reason, maxReasonBytes)))
		if delta.n <= 0 {
			decrementedStarts = append(decrementedStarts, key.start)
		}
	}
	if err := insert.finish(); err != nil || len(decrementedStarts) == 0 {
		return err
	}
	// n is negative after the update of a record that was written before schema version 3, and so was never counted.
	_, err := tx.ExecContext(ctx, "DELETE FROM log_outcomes WHERE status IN ? AND start IN ? AND n <= 0", bun.Tuple(outcomeCodes), bun.Tuple(decrementedStarts))
	return err
}

// ChannelOutcomes summarizes the recently updated records of one channel.
type ChannelOutcomes struct {
	SuccessCount  int // success and merged records
	FailureCount  int // failed and expired records
	LastSuccessAt time.Time
	// LastError is the reason of the latest failed, expired or retrying record, truncated to 512 bytes.
	LastError   string
	LastErrorAt time.Time
}

// SummarizeOutcomes returns, by channel ID, the outcomes of the records last updated at or after since, which is
// rounded down by up to two minutes. A retrying record can provide LastError regardless of its age.
func (s *Store) SummarizeOutcomes(ctx context.Context, since time.Time) (map[int64]ChannelOutcomes, error) {
	var sums []struct {
		ChannelID, Status, N, Latest int64
		Reason                       []byte
	}
	start, retrying := periodStart(outcomeLevel, since.UnixMilli()), statusCode(message.Retrying)
	err := s.reader.NewRaw("SELECT channel_id, status, n, latest,"+
		" (SELECT MAX(reason) FROM log_outcomes AS o JOIN log_routes AS r ON r.id = o.route WHERE sums.status IN ? AND o.status = sums.status"+
		" AND o.start = sums.latest_start AND o.latest = sums.latest AND r.channel_id = sums.channel_id) AS reason"+
		" FROM (SELECT channel_id, status, SUM(n) AS n, MAX(latest) AS latest, MAX(start) AS latest_start"+
		" FROM (SELECT * FROM log_outcomes WHERE status IN ? AND start >= ? UNION ALL SELECT * FROM log_outcomes WHERE status = ? AND start < ?) AS recent"+
		" JOIN log_routes ON id = route GROUP BY channel_id, status) AS sums",
		bun.Tuple(failureCodes), bun.Tuple(outcomeCodes), start, retrying, start).Scan(ctx, &sums)
	outcomes := map[int64]ChannelOutcomes{}
	for _, sum := range sums {
		channel, latest := outcomes[sum.ChannelID], time.UnixMicro(sum.Latest)
		switch statusCodes[sum.Status] {
		case message.Success:
			channel.SuccessCount += int(sum.N)
			channel.LastSuccessAt = latest
		case message.Merged:
			channel.SuccessCount += int(sum.N)
		case message.Failed, message.Expired:
			channel.FailureCount += int(sum.N)
		}
		if slices.Contains(failureCodes, sum.Status) && latest.After(channel.LastErrorAt) {
			channel.LastError, channel.LastErrorAt = string(sum.Reason), latest
		}
		outcomes[sum.ChannelID] = channel
	}
	return outcomes, err
}
