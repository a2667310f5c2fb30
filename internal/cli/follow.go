package cli

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/admin/api"
)

// maxTrackedRecords limits the number of records whose last printed state is kept to detect repeats.
const maxTrackedRecords = 20_000

// follower prints each state of a record once, even if the log stream repeats or reorders updates.
type follower struct {
	out     *output
	list    *recordList
	printed map[string]*api.LogRecord
}

// followLog prints the latest records and then the log stream until ctx is done. It reconnects if the server restarts.
func (s *session) followLog(ctx context.Context, filter api.Filter, limit int) error {
	stream, err := s.Follow(ctx, filter) // subscribe before the query, so that no update is missed
	if err != nil {
		return err
	}
	history, err := s.fetchLatestRecords(ctx, filter, limit)
	if err != nil {
		stream.Close()
		return err
	}
	f := follower{out: s.out, list: s.out.startRecordList(history.Data), printed: map[string]*api.LogRecord{}}
	for _, record := range slices.Backward(history.Data) {
		f.printRecord(&record)
	}
	for {
		f.printStream(stream)
		if ctx.Err() != nil || s.out.err != nil {
			return s.out.err
		}
		disconnectedAt := time.Now()
		printNotice("Connection lost; reconnecting.")
		if stream, err = s.reconnect(ctx, filter); stream == nil {
			return err
		}
		printNotice("Reconnected. To see missed records: tidings logs --since %s", disconnectedAt.Format(time.RFC3339))
	}
}

// reconnect retries until the stream opens. It returns a nil stream if ctx is done or the server responds with 4xx.
func (s *session) reconnect(ctx context.Context, filter api.Filter) (*api.Stream, error) {
	for {
		select {
		case <-ctx.Done():
			return nil, nil
		case <-time.After(500 * time.Millisecond):
		}
		stream, err := s.Follow(ctx, filter)
		if status := api.StatusOf(err); err == nil || status != 0 && status < http.StatusInternalServerError {
			return stream, err
		}
	}
}

func (f *follower) printStream(stream *api.Stream) {
	defer stream.Close()
	for f.out.err == nil {
		switch update, err := stream.Next(); {
		case err != nil:
			return
		case update.Behind:
			printNotice("The log is lagging, so earlier records may be missing or stale.")
		case update.Record == nil:
			printNotice("Dropped %s that arrived faster than the output was read.", formatCount(update.Missed, "record"))
		default:
			f.printRecord(update.Record)
		}
	}
}

func (f *follower) printRecord(record *api.LogRecord) {
	if last := f.printed[record.ID]; last != nil && !record.Supersedes(last) {
		return
	}
	if len(f.printed) == maxTrackedRecords {
		clear(f.printed)
	}
	f.printed[record.ID] = &api.LogRecord{Status: record.Status, ResendCount: record.ResendCount, Version: record.Version, UpdatedAt: record.UpdatedAt}
	_ = f.out.printResult(record, func() { f.list.printRecord(record) }) // a write error is stored in f.out.err
}
