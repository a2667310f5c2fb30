package cli

import (
	"context"
	"math"
	"runtime/debug"
	"sync"
	"testing"

	"github.com/tidings/tidings/bus/bustest"
)

func TestGCPercentFallsAsLiveHeapGrows(t *testing.T) {
	for liveMiB, expected := range map[uint64]int{0: 250, 10: 250, 50: 150, 100: 100, 500: 60, 10_000: 50} {
		if got := computeGCPercent(liveMiB<<20, liveMiB<<20); got != expected {
			t.Errorf("computeGCPercent(%d MiB) = %d, expected %d", liveMiB, got, expected)
		}
	}
	if got := computeGCPercent(200<<20, 20<<20); got != 30 {
		t.Errorf("with 200 MiB of which 20 are scannable, computeGCPercent = %d, expected 30", got)
	}
}

func TestMemoryLimitStaysAboveTheLastingHeap(t *testing.T) {
	for _, test := range []struct{ lastingMiB, scannableMiB, expectedMiB uint64 }{{0, 0, 170}, {90, 10, 170}, {300, 10, 370}, {500, 500, 1550}} {
		if got := computeMemoryLimit(test.lastingMiB<<20, test.scannableMiB<<20) >> 20; got != int64(test.expectedMiB) {
			t.Errorf("the limit is %d MiB for %+v", got, test)
		}
	}
}

// callWithDeepStack calls f below frameCount stack frames of at least 1 KiB.
func callWithDeepStack(frameCount int, f func()) byte {
	var padding [1 << 10]byte
	if frameCount == 0 {
		f()
		return 0
	}
	padding[frameCount%len(padding)] = callWithDeepStack(frameCount-1, f)
	return padding[frameCount/2%len(padding)]
}

func TestMemoryLimitStaysAboveGoroutineStacks(t *testing.T) {
	const goroutineCount, stackKiB = 400, 512
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	var running, grown sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	grown.Add(goroutineCount)
	for range goroutineCount {
		running.Go(func() {
			callWithDeepStack(stackKiB/2, func() { // the size of a stack is a power of two
				grown.Done()
				<-ctx.Done()
			})
		})
	}
	grown.Wait()

	running.Go(func() { adjustCollector(ctx, math.MaxInt64) })
	bustest.WaitUntil(t, "the memory limit is set", func() bool { return debug.SetMemoryLimit(-1) < math.MaxInt64 })
	if limit, stackBytes := debug.SetMemoryLimit(-1), int64(goroutineCount*stackKiB<<10); limit < stackBytes+gcHeadroomBytes {
		t.Errorf("the memory limit is %d MiB with %d MiB of stacks", limit>>20, stackBytes>>20)
	}
}
