package timer

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/bustest"
)

var (
	smallCount = flag.Int("timers.small", 1000, "waiting timers in the small store of BenchmarkTimerCost")
	largeCount = flag.Int("timers.large", 1_000_000, "waiting timers in the large store of BenchmarkTimerCost")
)

// costFixture is a running dispatcher among timers that never become due.
type costFixture struct {
	*fixture
	process      *process
	waitingCount int
	durations    map[string][]time.Duration // by operation
}

func newCostFixture(b *testing.B, waitingCount int) *costFixture {
	f := &costFixture{fixture: newFixture(b), waitingCount: waitingCount, durations: map[string][]time.Duration{}}
	f.process = f.startProcess(nil)
	for chunk := range slices.Chunk(newTimers("waiting", waitingCount, 100*365*24*time.Hour), bus.MaxBatch) {
		f.setTimers(chunk...)
	}
	f.waitForIndex(waitingCount)
	return f
}

// waitForIndex polls more often than bustest.WaitUntil, whose interval would dominate a measurement.
func (f *costFixture) waitForIndex(timerCount int) {
	for f.process.CountTimers() != timerCount {
		time.Sleep(100 * time.Microsecond)
	}
}

// measure runs an operation, and records how long it takes until the index has timerCount timers beside the waiting ones.
func (f *costFixture) measure(operation string, timerCount int, run func()) {
	startedAt := time.Now()
	run()
	f.waitForIndex(f.waitingCount + timerCount)
	f.durations[operation] = append(f.durations[operation], time.Since(startedAt))
}

// runRound sets three batches of timers with new keys, cancels one and fires two.
func (f *costFixture) runRound(round int) {
	due := time.Duration(round+1) * time.Hour
	timers := newTimers(fmt.Sprint(round, "-"), 3*bus.MaxBatch, due)
	f.setTimers(timers[:2*bus.MaxBatch]...)
	f.waitForIndex(f.waitingCount + 2*bus.MaxBatch)
	f.measure("set", 3*bus.MaxBatch, func() { f.setTimers(timers[2*bus.MaxBatch:]...) })
	f.measure("cancel", 2*bus.MaxBatch, func() { bustest.Must(f.t, f.Cancel(f.t.Context(), listKeys(timers[:bus.MaxBatch])...)) })
	// From one call of the handler to the next is one whole cycle, without the poll interval.
	f.setClock(due)
	bustest.Receive(f.t, f.batches)
	startedAt := time.Now()
	bustest.Receive(f.t, f.batches)
	f.durations["fire"] = append(f.durations["fire"], time.Since(startedAt))
	f.waitForIndex(f.waitingCount)
	// Lets a compaction finish, which would otherwise slow the next measurement.
	bustest.WaitUntil(f.t, "no compaction is needed", func() bool { return !f.process.index.Load().needsCompaction() })
}

func (f *costFixture) getMedianMicroseconds(operation string) float64 {
	sorted := slices.Sorted(slices.Values(f.durations[operation]))
	return float64(sorted[len(sorted)/2].Microseconds()) / bus.MaxBatch
}

// BenchmarkTimerCost alternates between a small and a large store. It reports the median
// time per timer in the large one, and its ratio to that in the small one.
func BenchmarkTimerCost(b *testing.B) {
	small, large := newCostFixture(b, *smallCount), newCostFixture(b, *largeCount)
	for round := 0; b.Loop(); round++ {
		small.runRound(round)
		large.runRound(round)
	}
	b.ReportMetric(0, "ns/op")
	for operation := range large.durations {
		b.ReportMetric(large.getMedianMicroseconds(operation), "µs/"+operation)
		b.ReportMetric(large.getMedianMicroseconds(operation)/small.getMedianMicroseconds(operation), operation+"-ratio")
	}
}
