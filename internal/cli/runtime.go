package cli

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/tidings/tidings/internal/platform/retry"
)

// fsyncThreadCount is the number of threads that block in fsync under load. The scheduler is slow
// to hand their Ps to other threads, which leaves the cores of a small machine idle.
const fsyncThreadCount = 2

// The server allocates quickly but retains little, so a small heap needs a high GOGC for throughput, and a heap that
// holds JetStream's caches needs a low one to bound memory. A fixed GOMEMLIMIT would thrash once the live heap reaches it.
// The caches have no pointers and cost a collection nothing, so the headroom grows only with the scannable heap.
const (
	minGCPercent     = 10
	maxGCPercent     = 250
	gcHeadroomBytes  = 50 << 20 // allocated between collections, in addition to half of the scannable heap
	gcTuningInterval = 250 * time.Millisecond

	minMemoryLimit  = 170 << 20
	liveSampleCount = 4
)

// tuneRuntime adapts the Go runtime to a server. GOMAXPROCS, GOGC and GOMEMLIMIT in the environment take precedence.
func tuneRuntime(ctx context.Context) {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + fsyncThreadCount)
	}
	_, _ = memlimit.Set() // 90% of the container's limit; without a cgroup it fails and sets none
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		go adjustCollector(ctx, debug.SetMemoryLimit(-1))
	}
}

// adjustCollector keeps GOGC and the memory limit in step with the live heap until ctx is done.
func adjustCollector(ctx context.Context, containerLimit int64) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	var recentLiveBytes [liveSampleCount]uint64
	var currentPercent int
	var currentLimit int64
	for tick := 0; retry.Sleep(ctx, gcTuningInterval); tick++ {
		metrics.Read(samples)
		liveBytes, scannableBytes := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		recentLiveBytes[tick%liveSampleCount] = liveBytes
		lastingBytes := slices.Min(recentLiveBytes[:]) + samples[2].Value.Uint64() // the limit also covers stacks, and each connection has one
		// Both setters stop the world.
		if percent := computeGCPercent(liveBytes, scannableBytes); percent != currentPercent {
			debug.SetGCPercent(percent)
			currentPercent = percent
		}
		if limit := min(computeMemoryLimit(lastingBytes, scannableBytes), containerLimit); limit != currentLimit {
			debug.SetMemoryLimit(limit)
			currentLimit = limit
		}
	}
}

// computeMemoryLimit returns a soft limit well above the memory that stays in use. Large bodies make the live heap
// vary from one collection to the next, and GOGC alone would add its headroom to each peak and keep the pages.
func computeMemoryLimit(lastingBytes, scannableBytes uint64) int64 {
	return int64(max(minMemoryLimit, lastingBytes+gcHeadroomBytes+2*scannableBytes))
}

func computeGCPercent(liveBytes, scannableBytes uint64) int {
	headroomBytes := gcHeadroomBytes + min(scannableBytes, liveBytes)/2 // scannableBytes includes recent garbage
	return int(min(max(100*headroomBytes/max(liveBytes, 1), minGCPercent), maxGCPercent))
}
