package retry

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"
)

func TestListStallsReportsOnlyOperationsThatKeepFailing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		retrier, startedAt, cause := New(slog.New(slog.DiscardHandler)), time.Now(), errors.New("unavailable")
		failUntil := func(operation string, duration time.Duration, afterwards func() error) {
			_ = retrier.Do(t.Context(), operation, func() error {
				if time.Since(startedAt) < duration {
					return cause
				}
				return afterwards()
			})
		}
		go failUntil("write", 10*time.Second, func() error { return nil })
		go failUntil("watch", 20*time.Second, func() error { <-t.Context().Done(); return context.Canceled })
		for _, step := range []struct {
			at            time.Duration
			expectedCount int
		}{{4 * time.Second, 0}, {8 * time.Second, 2}, {12 * time.Second, 1}, {26 * time.Second, 0}} {
			time.Sleep(step.at - time.Since(startedAt))
			stalls := retrier.ListStalls()
			if len(stalls) != step.expectedCount || len(stalls) > 0 && !errors.Is(stalls[0].Err, cause) {
				t.Errorf("after %v: stalls = %+v, expected %d", step.at, stalls, step.expectedCount)
			}
		}
	})
}
