package cache

import (
	"context"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/tui/screen"
)

const (
	// LogPageSize is the number of records requested per page.
	LogPageSize = 200
	// MaxLiveRecords is the maximum length of Feed.Records.
	MaxLiveRecords = 1000
	// Stream items are batched, so a burst causes at most ten renders per second and input stays responsive.
	batchInterval = 100 * time.Millisecond
	maxBatchSize  = 4096
	// resyncInterval is how often the first page is reloaded while the stream drops items or the stored log lags.
	resyncInterval = 3 * time.Second
)

// Feed keeps the newest log records that match Filter up to date.
type Feed struct {
	session screen.Session
	Filter  api.Filter
	// OnChange is called with each batch of updates after it is merged into Records.
	OnChange func(updates []*api.LogRecord)

	Records      []*api.LogRecord // newest first; never changed in place
	Total        int              // number of matching records in the whole log
	ArrivalCount int              // cumulative number of records added by the stream
	Loaded       bool
	Err          error

	// IsTotalLowerBound reports that the server stopped counting the matches of a search.
	IsTotalLowerBound bool

	cancelStream context.CancelFunc // nil while there is no stream
	hasGaps      bool               // Records may be missing updates
	openedAt     time.Time
}

// NewFeed returns a feed that connects on the first call of Tick.
func NewFeed(session screen.Session) *Feed {
	return &Feed{session: session, Filter: api.Filter{HideFiltered: true}}
}

// IsLogEmpty reports whether the log is known to have no records at all.
func (f *Feed) IsLogEmpty() bool { return f.Loaded && f.Total == 0 && !f.IsFiltered() }

// IsFiltered reports whether Filter has a field other than HideFiltered, which is on by default.
func (f *Feed) IsFiltered() bool {
	filter := f.Filter
	filter.HideFiltered = false
	return len(filter.Query()) > 0
}

// SetFilter clears the records and restarts the feed with filter.
func (f *Feed) SetFilter(filter api.Filter) tea.Cmd {
	f.Filter, f.Records, f.Loaded, f.Err = filter, nil, false, nil
	f.Total, f.IsTotalLowerBound = 0, false
	return f.Restart()
}

// Tick reconnects if the stream is closed or has gaps.
func (f *Feed) Tick() tea.Cmd {
	if f.cancelStream == nil || f.hasGaps && f.Loaded && time.Since(f.openedAt) > resyncInterval {
		return f.Restart()
	}
	return nil
}

// Restart opens the stream and then reads the first page.
func (f *Feed) Restart() tea.Cmd {
	if f.cancelStream != nil {
		f.cancelStream()
	}
	ctx, cancelStream := context.WithCancel(f.session.Context)
	f.cancelStream, f.hasGaps, f.openedAt = cancelStream, false, time.Now()
	filter, items := f.Filter, make(chan api.StreamItem, maxBatchSize)
	return screen.RunAsync(func() (api.Page[api.LogRecord], error) {
		anyStatus := filter // also receive updates that move a record out of the filtered statuses
		anyStatus.Statuses = nil
		stream, err := f.session.Client.Follow(ctx, anyStatus)
		if err != nil {
			return api.Page[api.LogRecord]{}, err
		}
		go forwardStream(ctx, stream, items)
		return f.session.Client.Logs(ctx, filter, 1, LogPageSize)
	}, func(page api.Page[api.LogRecord], err error) tea.Cmd {
		if ctx.Err() != nil {
			return nil
		}
		f.Err = err
		if err != nil {
			f.closeStream()
			return nil
		}
		f.Records, f.Loaded = StripPayloads(page.Data), true
		f.Total, f.IsTotalLowerBound = page.Total, page.IsTotalLowerBound
		f.OnChange(f.Records)
		return f.receiveBatch(ctx, items)
	})
}

func (f *Feed) closeStream() {
	f.cancelStream()
	f.cancelStream = nil
}

func forwardStream(ctx context.Context, stream *api.Stream, items chan<- api.StreamItem) {
	defer close(items)
	defer stream.Close()
	for {
		item, err := stream.Next()
		if err != nil {
			return
		}
		if item.Record != nil {
			item.Record.Payload = "" // lists do not show payloads
		}
		select {
		case items <- item:
		case <-ctx.Done():
			return
		}
	}
}

// receiveBatch waits for the next batch of stream items. An empty batch means that the stream is closed.
func (f *Feed) receiveBatch(ctx context.Context, items <-chan api.StreamItem) tea.Cmd {
	return screen.RunAsync(func() (batch []api.StreamItem, _ error) {
		if first, open := <-items; open {
			batch = append(batch, first)
			time.Sleep(batchInterval)
		}
		for range len(items) {
			batch = append(batch, <-items)
		}
		return batch, nil
	}, func(batch []api.StreamItem, _ error) tea.Cmd {
		switch {
		case ctx.Err() != nil:
			return nil
		case batch == nil:
			f.closeStream()
			return nil
		}
		updates := make([]*api.LogRecord, 0, len(batch))
		for _, item := range batch {
			f.hasGaps = f.hasGaps || item.Missed > 0 || item.Behind
			if item.Record != nil {
				updates = append(updates, item.Record)
			}
		}
		f.Apply(updates)
		return f.receiveBatch(ctx, items)
	})
}

// Apply merges new record states into Records.
func (f *Feed) Apply(updates []*api.LogRecord) {
	// Drop records older than the oldest loaded one: adding them would hide a gap in the list.
	var oldestID string
	if (f.Total > len(f.Records) || f.IsTotalLowerBound) && len(f.Records) > 0 {
		oldestID = f.Records[len(f.Records)-1].ID
	}
	records := slices.DeleteFunc(MergeRecords(f.Records, updates), func(record *api.LogRecord) bool {
		return record.ID < oldestID || f.Filter.Statuses != nil && !slices.Contains(f.Filter.Statuses, record.Status)
	})
	delta := len(records) - len(f.Records)
	f.Records, f.Total, f.ArrivalCount = slices.Clone(records[:min(len(records), MaxLiveRecords)]), f.Total+delta, f.ArrivalCount+max(delta, 0)
	f.hasGaps = f.hasGaps || delta < 0 && oldestID != "" // records that are not loaded may also have left the filter
	f.OnChange(updates)
}

// Remove drops deleted records. The stream does not report deletions.
func (f *Feed) Remove(isDeleted func(*api.LogRecord) bool, count int) {
	f.Records, f.Total = slices.DeleteFunc(slices.Clone(f.Records), isDeleted), max(f.Total-count, 0)
}

// CompareNewestFirst orders records by descending ID. IDs sort by creation time.
func CompareNewestFirst(a, b *api.LogRecord) int { return strings.Compare(b.ID, a.ID) }

// MergeRecords returns the latest state of each record in either list, newest record first.
func MergeRecords(records, updates []*api.LogRecord) []*api.LogRecord {
	all := slices.Concat(records, updates)
	slices.SortFunc(all, CompareNewestFirst)
	merged := all[:0]
	for _, record := range all {
		if last := len(merged) - 1; last < 0 || merged[last].ID != record.ID {
			merged = append(merged, record)
		} else if record.Supersedes(merged[last]) {
			merged[last] = record
		}
	}
	return merged
}

// UpdateRecords returns a copy of records with updates applied. Updates of other records are ignored.
func UpdateRecords(records, updates []*api.LogRecord) []*api.LogRecord {
	records = slices.Clone(records)
	for _, update := range updates {
		if index, found := slices.BinarySearchFunc(records, update, CompareNewestFirst); found && update.Supersedes(records[index]) {
			records[index] = update
		}
	}
	return records
}

// StripPayloads clears the payloads, which lists do not show, and returns pointers to the records.
func StripPayloads(records []api.LogRecord) []*api.LogRecord {
	list := make([]*api.LogRecord, len(records))
	for i := range records {
		records[i].Payload = ""
		list[i] = &records[i]
	}
	return list
}
