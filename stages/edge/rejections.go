package edge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	journalTimeout = 3 * time.Second
	// countsTTL is how long a minute's total stays in KV, for edges that add to it late.
	countsTTL    = time.Hour
	countsFormat = "v1 %d %d"
)

// rejectionLog aggregates rejected requests into one log record per source and minute, to bound the log's growth.
// Each edge adds its counts to a total in KV and journals that total as the record's version, so the highest wins.
type rejectionLog struct {
	counters  *kv.Bucket
	publisher *pipeline.Publisher

	mu      sync.Mutex
	pending map[sourceMinute]rejectionCounts
}

type sourceMinute struct {
	source, team string
	minute       int64 // Unix time
}

func newSourceMinute(source *snapshot.Source, at time.Time) sourceMinute {
	return sourceMinute{source.Name, source.Team, at.Truncate(time.Minute).Unix()}
}

type rejectionCounts struct{ overLimit, tooLarge int }

func newRejectionLog(counters *kv.Bucket, publisher *pipeline.Publisher) *rejectionLog {
	return &rejectionLog{counters: counters, publisher: publisher, pending: map[sourceMinute]rejectionCounts{}}
}

func (r *rejectionLog) add(key sourceMinute, delta rejectionCounts) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending[key] = r.pending[key].plus(delta)
}

// run logs the totals about once a second, and once more when ctx is done.
func (r *rejectionLog) run(ctx context.Context) {
	for running := true; running; {
		running = retry.Sleep(ctx, time.Second)
		r.mu.Lock()
		counts := r.pending
		r.pending = map[sourceMinute]rejectionCounts{}
		r.mu.Unlock()
		for keys := range slices.Chunk(slices.Collect(maps.Keys(counts)), bus.MaxBatch) {
			if r.logTotals(keys, counts) != nil { // the bus logs its own outages
				for _, key := range keys {
					r.add(key, counts[key])
				}
			}
		}
	}
}

// logTotals adds counts to the totals of keys and journals them. It zeroes each count once it is added.
func (r *rejectionLog) logTotals(keys []sourceMinute, counts map[sourceMinute]rejectionCounts) error {
	ctx, cancel := context.WithTimeout(context.Background(), journalTimeout)
	defer cancel()
	out, err := r.updateTotals(ctx, keys, counts)
	for errors.Is(err, kv.ErrConflict) {
		out, err = r.updateTotals(ctx, keys, counts)
	}
	if err != nil {
		return err
	}
	for _, key := range keys {
		counts[key] = rejectionCounts{}
	}
	return r.publisher.Publish(ctx, out)
}

// updateTotals adds counts to the totals in KV, and returns the log records of the new totals.
func (r *rejectionLog) updateTotals(ctx context.Context, keys []sourceMinute, counts map[sourceMinute]rejectionCounts) (*message.Outbox, error) {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = fmt.Sprintf("rejected.%s.%d", message.Hash(key.source), key.minute)
	}
	entries, err := r.counters.Get(ctx, names...)
	if err != nil {
		return nil, err
	}
	out, writes := new(message.Outbox), make([]kv.Write, len(keys))
	for i, key := range keys {
		entry, total := entries[names[i]], rejectionCounts{}
		_, _ = fmt.Sscanf(string(entry.Value), countsFormat, &total.overLimit, &total.tooLarge) // a missing key counts as zero
		total = total.plus(counts[key])
		value := fmt.Appendf(nil, countsFormat, total.overLimit, total.tooLarge)
		writes[i] = kv.Write{Key: names[i], Value: value, Revision: entry.Revision, TTL: countsTTL}

		minute := time.Unix(key.minute, 0)
		event := &message.Event{ID: message.DerivedEventID(minute, names[i]), Source: key.source, Team: key.team, Time: minute}
		appendRejection(out, event, total.overLimit+total.tooLarge, total.String())
	}
	return out, r.counters.Commit(ctx, writes...)
}

// appendRejection logs requests that were not stored. event has no payload; it exists only as the record's parent.
func appendRejection(out *message.Outbox, event *message.Event, count int, reason string) {
	record := event.NewRecord(0, 0, "", message.Rejected, reason)
	record.Version, record.UpdatedAt = count, time.Now()
	out.AppendEvent(event)
	out.AppendRecord(record)
}

func (t rejectionCounts) plus(delta rejectionCounts) rejectionCounts {
	return rejectionCounts{t.overLimit + delta.overLimit, t.tooLarge + delta.tooLarge}
}

func (t rejectionCounts) String() string {
	var causes []string
	if t.overLimit > 0 {
		causes = append(causes, fmt.Sprintf("%d over the source's rate_limit", t.overLimit))
	}
	if t.tooLarge > 0 {
		causes = append(causes, fmt.Sprintf("%d with a body too large", t.tooLarge))
	}
	return "requests rejected in this minute: " + strings.Join(causes, ", ")
}
