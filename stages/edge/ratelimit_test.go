package edge

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
)

// simulatedEdge is a limiter whose reports reach the others at the next tick.
type simulatedEdge struct {
	*limiter
	all           *[]*simulatedEdge
	lastReport    int
	reportPending bool
}

func (e *simulatedEdge) SendHeartbeatEarly() { e.reportPending = true }

func (e *simulatedEdge) PeerRequestCount(string) (requests, edges int) {
	for _, other := range *e.all {
		requests += other.lastReport
	}
	return requests - e.lastReport, len(*e.all) - 1
}

// simulateTraffic offers edge i phases[n][i] requests per second during phase n, and returns the times of the allowed requests.
func simulateTraffic(limit int, phases [][]int, phase time.Duration) (allowedAt []time.Duration) {
	const tick = 500 * time.Microsecond
	var now time.Duration
	var edges []*simulatedEdge
	for range phases[0] {
		e := &simulatedEdge{all: &edges}
		e.limiter = newLimiter(e)
		e.now = func() time.Duration { return now }
		edges = append(edges, e)
	}
	shop := &snapshot.Source{Source: newSource("shop"), KeyScope: "shop", RequestsPerSecond: limit}
	for ; now < time.Duration(len(phases))*phase; now += tick {
		for i, e := range edges {
			rate := time.Duration(phases[now/phase][i])
			for range (now+tick)*rate/time.Second - now*rate/time.Second {
				if e.allow(shop) {
					allowedAt = append(allowedAt, now)
				}
			}
		}
		for _, e := range edges {
			if e.reportPending || now%cluster.HeartbeatInterval == 0 {
				e.lastReport, e.reportPending = e.reportUsage()["shop"], false
			}
		}
	}
	return allowedAt
}

func countPeakPerSecond(allowedAt []time.Duration) (peak int) {
	for first, last := 0, 0; last < len(allowedAt); last++ {
		for allowedAt[last]-allowedAt[first] >= time.Second {
			first++
		}
		peak = max(peak, last-first+1)
	}
	return peak
}

func TestLimiterIsExactWithOneEdge(t *testing.T) {
	if got := simulateTraffic(100, [][]int{{100}}, 3*time.Second); len(got) != 300 {
		t.Errorf("at the limit, %d of 300 were allowed", len(got))
	}
	if got := simulateTraffic(100, [][]int{{0}, {5000}, {5000}, {5000}, {5000}}, 700*time.Millisecond); len(got) != 300 || countPeakPerSecond(got) != 100 {
		t.Errorf("in 2.8 s of overload, %d were allowed, and %d in one second", len(got), countPeakPerSecond(got))
	}
}

func TestLimiterIsSharedAcrossEdges(t *testing.T) {
	const limit, phase = 100, 3 * time.Second
	rapid.Check(t, func(t *rapid.T) {
		edges := rapid.IntRange(2, 4).Draw(t, "edges")
		rates := rapid.SliceOfN(rapid.SampledFrom([]int{0, 3, 20, 45, 90, 150, 1000}), edges, edges)
		phases := rapid.SliceOfN(rates, 2, 2).Draw(t, "rates")
		expectedCount := 0
		for _, rates := range phases {
			offered := 0
			for _, rate := range rates {
				offered += rate
			}
			expectedCount += min(offered, limit) * int(phase/time.Second)
		}
		allowedAt := simulateTraffic(limit, phases, phase)
		if peak := countPeakPerSecond(allowedAt); peak > limit*11/10 || len(allowedAt) < expectedCount*9/10 {
			t.Errorf("%d allowed of %d expected, and %d in one second", len(allowedAt), expectedCount, peak)
		}
	})
}

func TestEdgesReportUsageToPeers(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newSource("shop", withRateLimit(1000)))
	other := f.Join()
	bustest.WaitUntil(t, "the peer has received the request count", func() bool {
		f.post("shop", "{}")
		requests, edges := other.Membership.PeerRequestCount(f.Catalog.Snapshot().Source("shop").KeyScope)
		return requests > 0 && edges == 1
	})
}

func TestRejectionsShareOneRecordPerMinute(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newSource("shop", withRateLimit(1)))
	journal := f.Read(f.Journal)
	other := f.Join()
	other.Catalog.WaitForRevision(t.Context(), f.Catalog.Snapshot().Revision)
	_, otherURL := startEdge(t, other, bustest.Timeout)

	statuses := map[int]int{}
	for i := range 40 {
		got := sendRequest(http.MethodPost, []string{f.url, otherURL}[i%2]+"?key=shop-key", strings.Repeat("x", testMaxBody+1))
		statuses[got.status]++
		const expected = `{"error":"rate_limit_exceeded","message":"source \"shop\" is over its rate_limit of 1 requests a second","retry_after":1}`
		if got.status == 429 && (got.body != expected || got.header.Get("Retry-After") != "1") {
			t.Errorf("got %+v", got)
		}
	}
	if statuses[413] == 0 || statuses[429] == 0 || statuses[413]+statuses[429] != 40 {
		t.Fatalf("statuses = %v", statuses)
	}
	records := map[string]*message.LogRecord{} // two, if the test spans a minute boundary
	for counted := 0; counted != 40; {
		record := journal.Next().Record
		if record == nil {
			continue
		}
		if record.Status != message.Rejected || record.Source != "shop" || record.CreatedAt.Second() != 0 {
			t.Fatalf("record = %+v", record)
		}
		if records[record.ID] == nil {
			records[record.ID] = record
		}
		records[record.ID].Merge(record)
		counted = 0
		for _, record := range records {
			counted += record.Version
		}
	}
	minutes := map[int64]bool{}
	for _, record := range records {
		minutes[record.CreatedAt.Unix()] = true
	}
	if len(minutes) != len(records) {
		t.Errorf("%d records for %d minutes", len(records), len(minutes))
	}
}

func TestRateLimitReturns503WhenPresetRetriesOnly5xx(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newSource("alerts", withRateLimit(1), func(s *catalog.Source) { s.Preset = "alertmanager" }))
	got := f.post("alerts", "{}")
	for got.status == 200 {
		got = f.post("alerts", "{}")
	}
	if got.status != 503 || !strings.Contains(got.body, "rate_limit") {
		t.Errorf("got %d %s", got.status, got.body)
	}
}
