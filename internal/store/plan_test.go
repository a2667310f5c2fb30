package store_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/store/storetest"
)

// queryRecorder keeps one SELECT statement per normalized query text.
type queryRecorder map[string]string

var sqlLiteral = regexp.MustCompile(`X?'[^']*'(, '[^']*')*|-?\d+`)

func (queryRecorder) BeforeQuery(ctx context.Context, _ *bun.QueryEvent) context.Context { return ctx }

func (s queryRecorder) AfterQuery(_ context.Context, event *bun.QueryEvent) {
	if strings.HasPrefix(event.Query, "SELECT") {
		s[sqlLiteral.ReplaceAllString(event.Query, "?")] = event.Query
	}
}

// unboundedPlanStep matches query plan steps whose cost grows with the log: a full scan, or a sort before a limit.
var unboundedPlanStep = regexp.MustCompile(`SCAN log_(rows|events|counts)\b|TEMP B-TREE FOR .*ORDER BY|(Table|[Ii]ndex) scan on log_(rows|events|counts)|Sort: `)

func TestReadsUseIndexes(t *testing.T) {
	storetest.ForEachStore(t, func(t *testing.T, s *store.Store) {
		t.Parallel()
		m := &model{Rand: rand.New(rand.NewPCG(5, 6)), records: map[string]*message.LogRecord{}}
		requireNoError(t, s.Write(t.Context(), m.generateEntries(2000)))
		explain := "EXPLAIN QUERY PLAN "
		if s.DB().Dialect().Name() == dialect.MySQL {
			explain = "EXPLAIN FORMAT=TREE "
			mustExec(t, s, "ANALYZE TABLE log_rows, log_events, log_counts, log_routes")
		}
		seen := queryRecorder{}
		for range 100 {
			f := m.randomFilter()
			f.Text = ""
			_, err := s.WithQueryHook(seen).List(t.Context(), f, 0, 20, collectIDs(new([]string)))
			requireNoError(t, err)
		}
		if len(seen) < 20 {
			t.Fatalf("saw only %d distinct queries", len(seen))
		}
		for _, query := range seen {
			var steps []map[string]any
			requireNoError(t, s.DB().NewRaw(explain+"?", bun.Safe(query)).Scan(t.Context(), &steps))
			if plan := fmt.Sprintf("%s", steps); unboundedPlanStep.MatchString(plan) {
				t.Errorf("%.400s\n%.800s", query, plan)
			}
		}
	})
}
