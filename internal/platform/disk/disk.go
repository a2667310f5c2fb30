// Package disk monitors the free space of the file system that holds a directory.
package disk

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	psdisk "github.com/shirou/gopsutil/v4/disk"

	"github.com/tidings/tidings/internal/platform/retry"
)

// pollInterval is short, so that a burst of large events cannot write far past the minimum. A poll is one system call.
const pollInterval = 100 * time.Millisecond

// Usage is a measurement of a file system.
type Usage struct {
	FreeBytes    int64 // available to an unprivileged user
	TotalBytes   int64
	MinFreeBytes int64
	// Episode numbers the periods of low space from 1. It is 0 while space is not low.
	Episode int
}

// IsFull reports whether the free space is below the minimum.
func (u Usage) IsFull() bool { return u.FreeBytes < u.MinFreeBytes }

// isLow compares the free space with the warning threshold. That is at most halfway between the minimum and the size
// of the file system, so that a small one does not start out low. The margin keeps an episode from ending by a fluctuation.
func (u Usage) isLow(wasLow bool) bool {
	threshold := min(max(8*u.MinFreeBytes, u.TotalBytes/20), (u.MinFreeBytes+u.TotalBytes)/2)
	if wasLow {
		threshold += (threshold - u.MinFreeBytes) / 4
	}
	return u.IsFull() || u.FreeBytes < threshold
}

// Monitor holds the latest measurement of a directory. It is safe for concurrent use.
type Monitor struct {
	dir          string
	minFreeBytes int64
	log          *slog.Logger
	usage        atomic.Pointer[Usage]
	episodeCount int
}

// NewMonitor takes the first measurement.
func NewMonitor(dir string, minFreeBytes int64, log *slog.Logger) (*Monitor, error) {
	m := &Monitor{dir: dir, minFreeBytes: minFreeBytes, log: log}
	m.usage.Store(&Usage{})
	return m, m.measure()
}

// Usage returns the latest measurement.
func (m *Monitor) Usage() Usage { return *m.usage.Load() }

// Run measures until ctx ends. After an error, the previous measurement stays.
func (m *Monitor) Run(ctx context.Context) {
	for isFailing := false; retry.Sleep(ctx, pollInterval); {
		err := m.measure()
		if err != nil && !isFailing {
			m.log.Warn("cannot measure free disk space", "error", err)
		}
		isFailing = err != nil
	}
}

func (m *Monitor) measure() error {
	freeBytes, totalBytes, err := m.ReadSpace()
	if err == nil {
		m.update(freeBytes, totalBytes)
	}
	return err
}

// ReadSpace queries the file system, for a caller to which the latest measurement is too old.
func (m *Monitor) ReadSpace() (freeBytes, totalBytes int64, err error) {
	stat, err := psdisk.Usage(m.dir)
	if err != nil {
		return 0, 0, fmt.Errorf("get the free space of %s: %w", m.dir, err)
	}
	return int64(stat.Free), int64(stat.Total), nil
}

func (m *Monitor) update(freeBytes, totalBytes int64) {
	usage := &Usage{FreeBytes: freeBytes, TotalBytes: totalBytes, MinFreeBytes: m.minFreeBytes}
	wasLow := m.Usage().Episode > 0
	if usage.isLow(wasLow) {
		if !wasLow {
			m.episodeCount++
			m.log.Warn("disk space is low", "directory", m.dir, "free_bytes", freeBytes, "min_free_bytes", m.minFreeBytes)
		}
		usage.Episode = m.episodeCount
	}
	m.usage.Store(usage)
}
