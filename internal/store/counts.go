package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"
	"github.com/uptrace/bun"

	"github.com/tidings/tidings/internal/message"
)

// periodLengths is the period length of each level in milliseconds: about
// a second, two minutes, five hours and 25 days. The values are part of the schema.
var periodLengths = [...]int64{1 << 10, 1 << 17, 1 << 24, 1 << 31}

const topLevel = len(periodLengths) - 1

func periodStart(level int, at int64) int64 { return at - at%periodLengths[level] }

// timeRange is the half-open interval [from, to) in Unix milliseconds.
type timeRange struct{ from, to int64 }

var allTime = timeRange{0, int64(ulid.MaxTime())}

func (s timeRange) isEmpty() bool                 { return s.from >= s.to }
func (s timeRange) contains(other timeRange) bool { return s.from <= other.from && other.to <= s.to }
func (s timeRange) intersect(other timeRange) timeRange {
	return timeRange{max(s.from, other.from), min(s.to, other.to)}
}

// idBounds returns exclusive bounds for the IDs in s.
func (s timeRange) idBounds() (after, before string) {
	const timeDigits = 10 // the timestamp prefix sorts before every ID that starts with it
	return message.FirstIDAt(time.UnixMilli(s.from))[:timeDigits], message.FirstIDAt(time.UnixMilli(s.to))[:timeDigits]
}

// counterKey is the primary key of log_counts.
type counterKey struct {
	level                int
	start, route, status int64
}

// countDeltas accumulates a transaction's changes to log_counts at level 0.
type countDeltas map[counterKey]int64

func (t countDeltas) add(at, route, status, n int64) {
	if status != statusDeleted {
		t[counterKey{0, periodStart(0, at), route, status}] += n
	}
}

// saveCountDeltas applies t to every level.
func (s *Store) saveCountDeltas(ctx context.Context, tx bun.Tx, t countDeltas) error {
	changes := make(countDeltas, len(t)*len(periodLengths))
	for c, n := range t {
		for level := range periodLengths {
			changes[counterKey{level, periodStart(level, c.start), c.route, c.status}] += n
		}
	}
	insert := s.newBulkInsert(ctx, tx, "INSERT INTO log_counts (level, start, route, status, n)", s.dialectSQL(
		"ON CONFLICT DO UPDATE SET n = n + excluded.n", "AS change_ ON DUPLICATE KEY UPDATE n = log_counts.n + change_.n"))
	hasDecrement := false
	for _, c := range slices.SortedFunc(maps.Keys(changes), func(a, b counterKey) int {
		return cmp.Or(cmp.Compare(a.level, b.level), cmp.Compare(a.start, b.start), cmp.Compare(a.route, b.route))
	}) {
		if n := changes[c]; n != 0 {
			insert.add(int64(c.level), c.start, c.route, c.status, n)
			hasDecrement = hasDecrement || n < 0
		}
	}
	if err := insert.finish(); err != nil || !hasDecrement {
		return err
	}
	_, err := tx.ExecContext(ctx, "DELETE FROM log_counts WHERE n = 0")
	return err
}

// ChannelCount is a number of log records with one channel and status. Several counts may have the same ones.
type ChannelCount struct {
	ChannelID   int64  // 0 for decisions that have no channel
	Channel     string // the name in the records; a renamed channel has one count per name
	Status      message.Status
	RecordCount int
	// Oldest is the accept time of the oldest record's event, rounded down by up to a second. It is set only for waiting statuses.
	Oldest time.Time
}

// CountByChannel counts all log records by channel and status, using only log_counts.
func (s *Store) CountByChannel(ctx context.Context) ([]ChannelCount, error) {
	var sums []struct {
		ChannelID, Status, N, Start int64
		Channel                     []byte
	}
	const group = " JOIN log_routes ON id = route GROUP BY channel_id, channel, status"
	const columns = "SELECT channel_id, channel, status, SUM(n) AS n, MIN(start) AS start FROM "
	err := s.reader.NewRaw(
		columns+"(SELECT route, status, SUM(n) AS n, MIN(start) AS start FROM log_counts"+s.indexHintSQL("log_counts_waiting")+
			" WHERE level = 0 AND "+waitingCondition+" GROUP BY route, status) AS waiting"+group+" UNION ALL "+
			columns+"(SELECT * FROM log_counts WHERE level = ? AND NOT "+waitingCondition+") AS finished"+group+
			" ORDER BY channel_id, channel, status", topLevel).Scan(ctx, &sums)
	if err != nil {
		return nil, err
	}
	counts := make([]ChannelCount, len(sums))
	for i, sum := range sums {
		counts[i] = ChannelCount{ChannelID: sum.ChannelID, Channel: string(sum.Channel), Status: statusCodes[sum.Status], RecordCount: int(sum.N)}
		if counts[i].Status.IsWaiting() {
			counts[i].Oldest = time.UnixMilli(sum.Start)
		}
	}
	return counts, nil
}
