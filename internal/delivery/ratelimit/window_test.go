package ratelimit

import (
	"flag"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidings/tidings/internal/platform/units"
)

// TestMain fixes the seed. Run with -rapid.seed=0 to try new inputs.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}

func TestWindowNeverExceedsRate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rate := units.Rate{Count: rapid.IntRange(1, 5).Draw(t, "count"), Per: time.Second}
		now, stored := time.Unix(1_700_000_000, 0), []byte(nil)
		var sendTimes []time.Time
		for _, delayMillis := range rapid.SliceOfN(rapid.IntRange(0, 700), 1, 60).Draw(t, "delays") {
			now = now.Add(time.Duration(delayMillis) * time.Millisecond)
			w, err := decodeWindow(stored)
			if err != nil {
				t.Fatal(err)
			}
			isFull := len(sendTimes) >= rate.Count && now.Sub(sendTimes[len(sendTimes)-rate.Count]) <= rate.Per
			wait := w.computeWait(rate, now)
			if isFull != (wait > 0) || w.computeWait(rate, now.Add(wait)) != 0 {
				t.Fatalf("wait = %s at %s after %v", wait, now, sendTimes)
			}
			if wait == 0 {
				w.addSend(now.UnixMilli())
				sendTimes, stored = append(sendTimes, now), w.encode()
			}
		}
	})
}

func FuzzDecodeWindow(f *testing.F) {
	f.Add((&window{span: time.Minute, sends: []int64{1, 5}}).encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		w, err := decodeWindow(data)
		if err != nil {
			return
		}
		if decoded, err := decodeWindow(w.encode()); err != nil || !slices.Equal(decoded.sends, w.sends) {
			t.Fatalf("%v was encoded and decoded as %v, %v", w, decoded, err)
		}
	})
}
