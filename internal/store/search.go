package store

import (
	"context"
	"strings"

	"github.com/uptrace/bun"

	"github.com/tidings/tidings/internal/message"
)

// search finds the IDs of the log records that match a filter, ignoring the fields that require a scan.
//
// It uses log_counts as a hierarchical index. Starting at the longest periods, it skips those without
// a matching record, and scans a period's records once that is cheaper than querying the next level.
type search struct {
	store  *Store
	db     bun.IDB
	filter Filter
	// condition is a predicate on route and status, which both log_rows and log_counts have.
	condition bun.Safe
	// indexedName replaces filter.Event if log_event_names, and not log_routes, has that name.
	indexedName string

	newestFirst     bool
	skip, remaining int // offset and limit, decremented as the search advances
	visit           func(ids []string) error
}

const (
	queryCost       = 256 // the cost of one query, in scanned rows
	periodBatchSize = 4
)

func (s *Store) newSearch(ctx context.Context, db bun.IDB, f Filter) (*search, error) {
	indexedName := ""
	if f.Event != "" {
		isIndexed, err := hasIndexedName(ctx, db, f.Event)
		if err != nil {
			return nil, err
		}
		if isIndexed {
			indexedName, f.Event = f.Event, ""
		}
	}
	quote := s.db.QueryGen().FormatQuery
	codes := []int64{}
	for _, status := range f.Statuses {
		codes = append(codes, statusCode(status))
		if status == message.Filtered {
			codes = append(codes, statusOtherMatch)
		}
	}
	condition := quote("status != ?", statusDeleted)
	if len(codes) > 0 {
		condition = quote("status IN ?", bun.Tuple(codes))
	}
	if f.HideFiltered {
		condition += quote(" AND status != ?", statusOtherMatch)
	}
	if f.hasRouteField() {
		var predicates []string
		for column, name := range map[string]string{"source": f.Source, "event": f.Event, "rule": f.Rule, "channel": f.Channel, "team": f.Team} {
			if name != "" {
				predicates = append(predicates, quote(column+" = ?", []byte(name)))
			}
		}
		if f.ChannelID != 0 {
			predicates = append(predicates, quote("channel_id = ?", f.ChannelID))
		}
		// The hint prevents MySQL from rewriting the subquery as a join, which would lose the ID order.
		condition += " AND route IN (SELECT /*+ SUBQUERY(MATERIALIZATION) */ id FROM log_routes WHERE " + strings.Join(predicates, " AND ") + ")"
	}
	return &search{store: s, db: db, filter: f, condition: bun.Safe(condition), indexedName: indexedName}, nil
}

// usesDirectIndex reports whether the filter is served by an index or an ID prefix, which log_counts does not cover.
func (s *search) usesDirectIndex() bool {
	return s.filter.Ref != "" || s.filter.EventID != "" || s.filter.Contact != "" || s.indexedName != ""
}

// selectRecords selects the matching records with IDs strictly between after and before.
func (s *search) selectRecords(after, before string) *bun.SelectQuery {
	query, table := s.db.NewSelect(), "log_rows"
	if id := s.filter.EventID; id != "" {
		if !isID(id) {
			id = idUpperBound
		}
		eventAfter, eventBefore := getRecordIDBounds(id)
		after, before = max(after, eventAfter), min(before, eventBefore)
	}
	if s.filter.Ref != "" {
		query.Where("ref = ?", encodeIndexKey(s.filter.Ref))
		if s.filter.EventID == "" {
			table += s.store.indexHintSQL("log_rows_ref")
		}
	}
	hasLeadingIndex := s.filter.Ref != "" || s.filter.EventID != ""
	joinIndexTable := func(indexTable, column, value string) {
		if value == "" {
			return
		}
		query.Where(column+" = ?", encodeIndexKey(value))
		join := s.store.dialectSQL(" CROSS JOIN ", " STRAIGHT_JOIN ") // these read the left table first
		if hasLeadingIndex {
			table += join + indexTable + " USING (id)"
		} else {
			table, hasLeadingIndex = indexTable+s.store.indexHintSQL(indexTable+"_key")+join+"log_rows USING (id)", true
		}
	}
	joinIndexTable("log_contacts", "contact_key", s.filter.Contact)
	joinIndexTable("log_event_names", "name_key", s.indexedName)
	return query.TableExpr(table).Where("id > ? AND id < ? AND ?", after, before, s.condition)
}

func (s *Store) indexHintSQL(name string) string {
	return s.dialectSQL(" INDEXED BY "+name, " FORCE INDEX ("+name+")")
}

func (s *search) orderBy(column string) string {
	if s.newestFirst {
		return column + " DESC"
	}
	return column
}

// count returns the number of matching records.
func (s *search) count(ctx context.Context) (int, error) {
	if s.usesDirectIndex() {
		return s.countRange(ctx, -1, s.filter.timeRange())
	}
	return s.countRange(ctx, topLevel, s.filter.timeRange())
}

// countRange sums the periods of level that within fully contains, and counts the partial
// periods at both ends at the next lower level. Level -1 counts the records directly.
func (s *search) countRange(ctx context.Context, level int, within timeRange) (n int, err error) {
	if within.isEmpty() {
		return 0, nil
	}
	if level < 0 {
		err = s.selectRecords(within.idBounds()).ColumnExpr("COUNT(*)").Scan(ctx, &n)
		return n, err
	}
	aligned := timeRange{periodStart(level, within.from+periodLengths[level]-1), periodStart(level, within.to)}
	if within.to == allTime.to {
		aligned.to = within.to
	}
	if aligned.isEmpty() {
		return s.countRange(ctx, level-1, within)
	}
	err = s.db.QueryRowContext(ctx, "SELECT COALESCE(SUM(n), 0) FROM log_counts WHERE level = ? AND start >= ? AND start < ? AND ?",
		level, aligned.from, aligned.to, s.condition).Scan(&n)
	for _, end := range []timeRange{{within.from, aligned.from}, {aligned.to, within.to}} {
		if err == nil {
			var edgeCount int
			edgeCount, err = s.countRange(ctx, level-1, end)
			n += edgeCount
		}
	}
	return n, err
}

// run passes the requested IDs in within to visit, in order and in batches.
func (s *search) run(ctx context.Context, within timeRange) error {
	if s.usesDirectIndex() {
		return s.scanRecords(ctx, within)
	}
	return s.searchPeriods(ctx, topLevel, within)
}

// period is the aggregate of log_counts for one period.
type period struct {
	Start           int64
	Matching, Total int // record counts
	Counters        int
}

func (s *search) searchPeriods(ctx context.Context, level int, within timeRange) error {
	for s.remaining > 0 && !within.isEmpty() {
		var periods []period
		err := s.db.NewRaw("SELECT start, SUM(CASE WHEN ? THEN n ELSE 0 END) AS matching, SUM(n) AS total,"+
			" COUNT(*) AS counters FROM log_counts"+
			s.store.dialectSQL("", " FORCE INDEX (PRIMARY)")+" WHERE level = ? AND start >= ? AND start < ?"+
			" GROUP BY start HAVING matching > 0 ORDER BY "+s.orderBy("start")+" LIMIT ?",
			s.condition, level, periodStart(level, within.from), within.to, periodBatchSize).Scan(ctx, &periods)
		if err != nil {
			return err
		}
		for _, p := range periods {
			aligned := timeRange{p.Start, p.Start + periodLengths[level]}
			if err := s.searchPeriod(ctx, level, p, aligned.intersect(within), within.contains(aligned)); err != nil {
				return err
			}
			if s.newestFirst {
				within.to = aligned.from
			} else {
				within.from = aligned.to
			}
		}
		if len(periods) < periodBatchSize {
			break
		}
	}
	return nil
}

// searchPeriod searches part, the intersection of p and the requested range. isWhole reports that part covers p.
func (s *search) searchPeriod(ctx context.Context, level int, p period, part timeRange, isWhole bool) error {
	if isWhole && p.Matching <= s.skip {
		s.skip -= p.Matching
		return nil
	}
	// In the worst case, a scan reads every non-matching and skipped row before the first requested one.
	skippedRows := p.Total - p.Matching + min(s.skip, p.Matching)
	// The next level costs more queries, and in the worst case reads each counter once per shorter period.
	if level == 0 || skippedRows <= queryCost+p.Counters*int(periodLengths[level]/periodLengths[level-1]) {
		return s.scanRecords(ctx, part)
	}
	return s.searchPeriods(ctx, level-1, part)
}

func (s *search) scanRecords(ctx context.Context, within timeRange) error {
	after, before := within.idBounds()
	for s.remaining > 0 {
		var ids []string
		limit := min(min(s.skip, idBatchSize)+min(s.remaining, idBatchSize), idBatchSize)
		if err := s.selectRecords(after, before).Column("id").OrderExpr(s.orderBy("id")).Limit(int64(limit)).Scan(ctx, &ids); err != nil {
			return err
		}
		skipped := min(s.skip, len(ids))
		s.skip, s.remaining = s.skip-skipped, s.remaining-(len(ids)-skipped)
		if err := s.visit(ids[skipped:]); err != nil || len(ids) < limit {
			return err
		}
		if s.newestFirst {
			before = ids[limit-1]
		} else {
			after = ids[limit-1]
		}
	}
	return nil
}
