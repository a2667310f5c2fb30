// Package logview is the Messages tab: the live log, the record detail and the actions on records.
package logview

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/tui/cache"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/screen"
	"github.com/tidings/tidings/tui/table"
)

// maxLoadedRecords limits the records loaded by pagination. Beyond it, the newest are evicted.
const maxLoadedRecords = 10_000

// Log is the Messages tab. While following, it shows the feed's records.
// While paused, it keeps its current records and only updates their states.
type Log struct {
	screen.Session
	catalog        *cache.Catalog
	stats          *cache.Stats
	feed           *cache.Feed
	table          *table.Table[*api.LogRecord]
	payloadPreview payloadPreview

	showsFiltered   bool // also list the filtered records of events that another rule took
	paused          bool
	arrivalsAtPause int    // feed.ArrivalCount at the time of the pause
	pauseCutoff     string // exclusive upper time bound of the records at the time of the pause
	filterMarked    bool   // all records that match the filter are marked, loaded or not
	paging          bool
	reachedOldest   bool // there is no older page
	newestEvicted   bool // the newest records were evicted
	generation      int  // incremented to discard the responses of in-flight requests
}

// payloadPreview is the prefix of one event's payload, for the preview pane. Table records have no payload.
type payloadPreview struct {
	eventID, payload string
	loading          bool
}

const payloadPreviewBytes = 4 << 10

// New returns the Messages tab, and subscribes it to feed.
func New(session screen.Session, catalogCache *cache.Catalog, stats *cache.Stats, feed *cache.Feed) *Log {
	l := &Log{Session: session, catalog: catalogCache, stats: stats, feed: feed}
	l.table = table.New(func(record *api.LogRecord) string { return record.ID }, recordColumns...)
	feed.OnChange = l.applyUpdates
	return l
}

// Handle implements screen.Handler.
func (l *Log) Handle(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case screen.ShowLogMsg:
		l.Send(screen.SelectTabMsg{Tab: l})
		return l.showFilter(msg.Filter)
	case screen.ResendMsg:
		return l.resend(selection{filter: &msg.Filter}, "")
	case screen.TabChangedMsg:
		l.resumeIfIdle()
	}
	return nil
}

// LoadedCount returns the number of records in the table.
func (l *Log) LoadedCount() int { return len(l.table.Rows()) }

func (l *Log) applyUpdates(updates []*api.LogRecord) {
	if l.paused {
		l.table.SetRows(cache.UpdateRecords(l.table.Rows(), updates))
		return
	}
	l.table.SetRows(l.feed.Records)
	l.table.Move(-l.table.Cursor())
}

// showFilter follows the records that match filter.
func (l *Log) showFilter(filter api.Filter) tea.Cmd {
	filter.HideFiltered = !l.showsFiltered && !asksForFilteredRecords(filter)
	cmd := l.feed.SetFilter(filter)
	l.follow()
	return cmd
}

func (l *Log) follow() {
	l.paused, l.paging, l.reachedOldest, l.newestEvicted = false, false, false, false
	l.generation++
	l.unmark()
	l.applyUpdates(nil)
}

// resumeIfIdle resumes following unless the cursor has moved or records are marked.
func (l *Log) resumeIfIdle() {
	if l.paused && l.table.Cursor() == 0 && l.table.MarkCount() == 0 {
		l.follow()
	}
}

func (l *Log) pause() {
	if !l.paused && len(l.table.Rows()) > 0 {
		l.paused, l.arrivalsAtPause, l.pauseCutoff = true, l.feed.ArrivalCount, exclusiveUpperBound(l.table.Rows()[0])
	}
}

func (l *Log) unmark() {
	l.filterMarked = false
	l.table.Unmark()
}

// asksForFilteredRecords reports whether filter selects by something that HideFiltered would defeat.
func asksForFilteredRecords(filter api.Filter) bool {
	return filter.Rule != "" || filter.EventID != "" || filter.Statuses != nil
}

func (l *Log) toggleFilteredRecords() tea.Cmd {
	l.showsFiltered = !l.showsFiltered
	return l.showFilter(l.feed.Filter)
}

// Actions implements screen.Screen.
func (l *Log) Actions() []keys.Action {
	filter, marked := l.feed.Filter, l.table.MarkCount() > 0
	record, found := l.table.Current()
	actions := []keys.Action{
		keys.BindSync("esc", "unmark", 0, l.unmark).If(marked),
		keys.Bind("esc", "clear filter", 0, func() tea.Cmd { return l.showFilter(api.Filter{}) }).If(!marked && l.feed.IsFiltered()),
		keys.Bind("enter", "open", 0, func() tea.Cmd {
			l.pause()
			return l.openDetail(record)
		}).If(found && !marked),
		l.SearchAction(filter.Search, "text in the payload, message, ref or recipient", l.search).If(!marked),
		keys.BindSync("f", "filter", 0, l.editFilter).If(!marked),
		keys.BindSync("s", "follow", 0, l.follow).If(l.paused && !marked),
		keys.BindSync("s", "pause", 0, l.pause).If(!l.paused && found),
	}
	if found {
		for _, a := range l.recordActions(l.currentSelection(), record) {
			if run := a.Run; run != nil {
				a.Run = func() tea.Cmd { // pause, so that the record stays visible during the action
					l.pause()
					return run()
				}
				actions = append(actions, a)
			}
		}
	}
	return slices.Concat(actions, []keys.Action{
		keys.BindSync("space", "mark", 0, l.mark).If(found),
		keys.BindSync("a", "mark all", 0, l.markFilter).If(found),
		keys.Bind("F", "failures", 0, l.toggleFailures),
		l.Action("t", "test event", keys.NeedsEditor, screen.SendEventMsg{Source: filter.Source}),
		keys.Bind("v", "show filtered", 0, l.toggleFilteredRecords).If(filter.HideFiltered),
		keys.Bind("v", "hide filtered", 0, l.toggleFilteredRecords).If(l.showsFiltered && !asksForFilteredRecords(filter)),
	}, keys.MoveActions(l.table.PageSize(), l.moveCursor))
}

// currentSelection returns the records to which an action applies.
func (l *Log) currentSelection() selection {
	target := selection{records: l.table.Selection(), onConfirm: l.unmark, onDeleted: l.removeRecords}
	if l.filterMarked {
		// Exclude records that arrived after the pause: the user has not seen them.
		filter := l.feed.Filter
		filter.Until = cmp.Or(filter.Until, l.pauseCutoff)
		target.records, target.filter = nil, &filter
	}
	return target
}

func exclusiveUpperBound(record *api.LogRecord) string {
	return record.CreatedAt.Truncate(time.Millisecond).Add(time.Millisecond).Format(time.RFC3339Nano)
}

// removeRecords removes deleted records from the table. nil ids means all records that match the filter.
func (l *Log) removeRecords(ids []string) tea.Cmd {
	if ids == nil {
		return l.showFilter(l.feed.Filter)
	}
	slices.Sort(ids)
	isDeleted := func(record *api.LogRecord) bool {
		_, found := slices.BinarySearch(ids, record.ID)
		return found
	}
	l.feed.Remove(isDeleted, len(ids))
	l.table.SetRows(slices.DeleteFunc(slices.Clone(l.table.Rows()), isDeleted))
	if len(l.table.Rows()) == 0 {
		return l.showFilter(l.feed.Filter)
	}
	return nil
}

func (l *Log) mark() {
	l.pause()
	l.filterMarked = false
	l.table.Mark()
}

func (l *Log) markFilter() {
	l.pause()
	l.filterMarked = true
	l.table.MarkAll()
}

func (l *Log) toggleFailures() tea.Cmd {
	filter := l.feed.Filter
	if slices.Equal(filter.Statuses, screen.FailureStatuses) {
		filter.Statuses = nil
	} else {
		filter.Statuses = screen.FailureStatuses
	}
	return l.showFilter(filter)
}

// search applies text as the search filter after screen.DebounceDelay.
func (l *Log) search(text string) tea.Cmd {
	l.generation++
	generation := l.generation
	l.paging = false
	return screen.After(screen.DebounceDelay, func() tea.Cmd {
		filter := l.feed.Filter
		if generation != l.generation || filter.Search == text {
			return nil
		}
		filter.Search = text
		return l.showFilter(filter)
	})
}

func (l *Log) moveCursor(delta int) tea.Cmd {
	if l.newestEvicted && l.table.Cursor()+delta < 0 {
		l.follow()
		return nil
	}
	l.pause()
	l.table.Move(delta)
	if loaded := l.table.Rows(); l.paused && !l.paging && !l.reachedOldest && len(loaded)-l.table.Cursor() <= l.table.PageSize() {
		return tea.Batch(l.loadOlderPage(loaded), l.Tick())
	}
	return l.Tick()
}

// Tick loads the payload of the record under the cursor, with at most one request in flight.
func (l *Log) Tick() tea.Cmd {
	record, found := l.table.Current()
	if !found || l.PreviewHidden() || l.payloadPreview.loading || l.payloadPreview.eventID == record.EventID {
		return nil
	}
	l.payloadPreview.loading = true
	return l.Fetch(func(ctx context.Context) (api.LogRecordDetail, error) { return l.Client.GetRecord(ctx, record.ID) }, func(detail api.LogRecordDetail, err error) tea.Cmd {
		l.payloadPreview.loading = false
		if err != nil { // a streamed record may not be stored yet
			return nil
		}
		start := strings.Join(strings.Fields(detail.Payload[:min(len(detail.Payload), payloadPreviewBytes)]), " ")
		l.payloadPreview = payloadPreview{eventID: record.EventID, payload: unescapeUnicode(start)}
		if !l.paused {
			return nil
		}
		return l.Tick()
	})
}

// loadOlderPage loads the records older than the last one. It paginates by timestamp, because new records shift page numbers.
func (l *Log) loadOlderPage(loaded []*api.LogRecord) tea.Cmd {
	filter, generation := l.feed.Filter, l.generation
	filter.Until = exclusiveUpperBound(loaded[len(loaded)-1])
	sameTimestampCount := len(loaded) - slices.IndexFunc(loaded, func(record *api.LogRecord) bool { return exclusiveUpperBound(record) == filter.Until })
	l.paging = true
	return l.Fetch(func(ctx context.Context) (api.Page[api.LogRecord], error) {
		return l.Client.Logs(ctx, filter, 1+sameTimestampCount/cache.LogPageSize, cache.LogPageSize)
	}, func(page api.Page[api.LogRecord], err error) tea.Cmd {
		if generation != l.generation {
			return nil
		}
		l.paging = false
		if err != nil {
			l.ShowError(err.Error())
			return nil
		}
		records := cache.MergeRecords(l.table.Rows(), cache.StripPayloads(page.Data))
		l.reachedOldest = len(page.Data) < cache.LogPageSize
		if len(records) > maxLoadedRecords && !l.filterMarked {
			records, l.newestEvicted = slices.Clone(records[len(records)-maxLoadedRecords:]), true
		}
		l.table.SetRows(records)
		if l.filterMarked {
			l.table.MarkAll()
		}
		return nil
	})
}
