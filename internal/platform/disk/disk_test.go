package disk

import (
	"log/slog"
	"testing"
)

func TestEpisodeBeginsBeforeTheMinimumAndSurvivesFluctuation(t *testing.T) {
	const mib = 1 << 20
	monitor := &Monitor{minFreeBytes: 128 * mib, log: slog.New(slog.DiscardHandler)}
	monitor.usage.Store(&Usage{})
	for _, step := range []struct {
		freeMiB, totalMiB int64
		expectedEpisode   int
		expectedFull      bool
	}{
		{2000, 10_000, 0, false},
		{1023, 10_000, 1, false},
		{1100, 10_000, 1, false},
		{127, 10_000, 1, true},
		{1300, 10_000, 0, false},
		{0, 10_000, 2, true},
		{500, 512, 0, false}, // a small file system
		{300, 512, 3, false},
		{90_000, 1_000_000, 0, false}, // a large one
		{40_000, 1_000_000, 4, false},
	} {
		monitor.update(step.freeMiB*mib, step.totalMiB*mib)
		if usage := monitor.Usage(); usage.Episode != step.expectedEpisode || usage.IsFull() != step.expectedFull {
			t.Errorf("step %+v: episode = %d, full = %t", step, usage.Episode, usage.IsFull())
		}
	}
}
