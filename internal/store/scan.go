package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
)

const (
	// scanConcurrency is the number of connections, and so of cores, that all scans of a process read records with.
	scanConcurrency = 2
	// scanLookahead is the number of tasks that a scan starts beyond the one whose result it waits for.
	scanLookahead = 2 * scanConcurrency
	// maxRangeScanRatio is the number of records per selected one up to which reading all of them in
	// key order is cheaper than looking up the selected ones, which costs about three times as much each.
	maxRangeScanRatio = 4
)

// scanSettings are the sizes that tests reduce, and the semaphore that all scans share.
type scanSettings struct {
	rangeSize       int // records per task of a range scan
	exactTotalLimit int // see [Store.Search]
	slots           chan struct{}
}

func newScanSettings() scanSettings {
	return scanSettings{rangeSize: 4096, exactTotalLimit: 100_000, slots: make(chan struct{}, scanConcurrency)}
}

// scan finds the IDs of the records that match a filter with Text, To or Where. It divides the
// records that the other fields select into tasks, runs these in parallel, and takes their results in order.
type scan struct {
	*search
	filter        Filter
	within        timeRange
	selectedCount int // the records that match without Text, To and Where
	isDense       bool
}

// scanTask returns the IDs of the matching records in one part of the log, in the order of the scan.
type scanTask func(context.Context) ([]string, error)

func (s *Store) newScan(ctx context.Context, f Filter, newestFirst bool) (*scan, error) {
	search, within, err := s.newWalk(ctx, f, newestFirst)
	if err != nil {
		return nil, err
	}
	sc := &scan{search: search, filter: f, within: within}
	if sc.selectedCount, err = search.count(ctx); err != nil || search.usesDirectIndex() {
		return sc, err
	}
	unfiltered, err := s.newSearch(ctx, s.reader, Filter{Since: f.Since, Until: f.Until})
	if err != nil {
		return nil, err
	}
	recordCount, err := unfiltered.count(ctx)
	sc.isDense = recordCount <= sc.selectedCount*maxRangeScanRatio
	return sc, err
}

// run passes the IDs of the matching records to visit, in order and in batches, until visit returns an error.
func (s *scan) run(ctx context.Context, visit func(ids []string) error) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	type result struct {
		ids []string
		err error
	}
	var pending []chan result
	visitResults := func(keptCount int) error {
		for ; len(pending) > keptCount; pending = pending[1:] {
			oldest := <-pending[0]
			if oldest.err != nil {
				return oldest.err
			}
			if err := visit(oldest.ids); err != nil {
				return err
			}
		}
		return nil
	}
	err := s.splitIntoTasks(ctx, func(task scanTask) error {
		done := make(chan result, 1)
		pending = append(pending, done)
		tasks.Go(func() {
			var r result
			defer func() { done <- r }()
			defer recoverToError(&r.err)
			r.ids, r.err = task(ctx)
		})
		return visitResults(scanLookahead)
	})
	if err != nil {
		return err
	}
	return visitResults(0)
}

// recoverToError converts a panic to an error when it is deferred, so that a corrupt document fails only its search.
func recoverToError(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("internal error in a scan of the log: %v", cause)
	}
}

func (s *scan) splitIntoTasks(ctx context.Context, start func(scanTask) error) error {
	if !s.isDense {
		s.visit = func(ids []string) error {
			return start(func(ctx context.Context) ([]string, error) { return s.matchByID(ctx, ids) })
		}
		return s.search.run(ctx, s.within)
	}
	after, before := s.within.idBounds()
	// In MySQL, log_rows_ref also contains the IDs, and a plan that uses it would read all of it for each range.
	table := "log_rows" + s.store.dialectSQL("", " FORCE INDEX (PRIMARY)")
	for isLast := false; !isLast; {
		var lastID string
		err := s.db.NewRaw("SELECT id FROM "+table+" WHERE id > ? AND id < ? ORDER BY "+s.orderBy("id")+" LIMIT 1 OFFSET ?",
			after, before, s.store.scans.rangeSize).Scan(ctx, &lastID)
		taskAfter, taskBefore := after, before
		boundary := lastID + " " // sorts directly after lastID, and is not an ID
		switch isLast = errors.Is(err, sql.ErrNoRows); {
		case isLast:
		case err != nil:
			return err
		case s.newestFirst:
			taskAfter, before = boundary, boundary
		default:
			taskBefore, after = boundary, boundary
		}
		if err := start(func(ctx context.Context) ([]string, error) { return s.matchRange(ctx, taskAfter, taskBefore) }); err != nil {
			return err
		}
	}
	return nil
}

// matchByID reads each of ids with its event and its shared body, and returns those that match.
func (s *scan) matchByID(ctx context.Context, ids []string) (matching []string, err error) {
	matcher := NewMatcher(s.filter)
	for batch := range slices.Chunk(ids, recordBatchSize) {
		err := s.withSlot(ctx, func() error {
			return s.store.readMatching(ctx, matcher, batch, func(stored *RecordWithEvent) error {
				matching = append(matching, strings.Clone(stored.Record.ID))
				return nil
			})
		})
		if err != nil {
			return nil, err
		}
	}
	return matching, nil
}

// withSlot runs read when it is its turn among all scans.
func (s *scan) withSlot(ctx context.Context, read func() error) error {
	select {
	case s.store.scans.slots <- struct{}{}:
		defer func() { <-s.store.scans.slots }()
		return read()
	case <-ctx.Done():
		return ctx.Err()
	}
}

var errPageComplete = errors.New("the page is complete")

// scanPage calls visit for one page of the matching records. It counts all the matches if at most
// exactTotalLimit records are selected, and otherwise stops once it has found one beyond the page.
func (s *Store) scanPage(ctx context.Context, f Filter, offset, limit, exactTotalLimit int, visit func(*RecordWithEvent) error) (total int, isLowerBound bool, err error) {
	scan, err := s.newScan(ctx, f, true)
	if err != nil {
		return 0, false, err
	}
	matcher, end := NewMatcher(f), offset+limit
	err = scan.run(ctx, func(ids []string) error {
		skippedCount := min(max(offset-total, 0), len(ids))
		total, ids = total+skippedCount, ids[skippedCount:]
		for len(ids) > 0 && total < end {
			batch := ids[:min(len(ids), end-total)]
			ids = ids[len(batch):]
			err := s.readMatching(ctx, matcher, batch, func(stored *RecordWithEvent) error {
				total++
				return visit(stored)
			})
			if err != nil {
				return err
			}
		}
		if total += len(ids); total > end && scan.selectedCount > exactTotalLimit {
			return errPageComplete
		}
		return nil
	})
	if errors.Is(err, errPageComplete) {
		return total, true, nil
	}
	return total, false, err
}
