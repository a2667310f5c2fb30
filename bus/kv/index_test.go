package kv

import (
	"strconv"
	"testing"
	"time"
)

func TestIndexFreesExpiredKeys(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	x := newIndex(now)
	var records []*Record
	for i := range 1000 {
		records = append(records, newRecord(strconv.Itoa(i), []byte("value"), now, time.Duration(i/100+1)*time.Hour))
	}
	x.applyFrame(1, records)
	x.applyFrame(2, records[500:])
	for _, step := range []struct {
		hours                           int
		expectedLive, expectedLocations int
	}{{0, 1000, 1000}, {1, 900, 1000}, {3, 700, 700}, {9, 100, 100}, {10, 0, 0}} {
		x.setTime(now.Add(time.Duration(step.hours)*time.Hour + time.Minute))
		if x.live.keyCount != step.expectedLive || len(x.locations) != step.expectedLocations {
			t.Errorf("after %d hours: %d live keys in %d locations, expected %+v", step.hours, x.live.keyCount, len(x.locations), step)
		}
	}
	if x.live.bytes != 0 || len(x.liveByExpiry) != 0 {
		t.Errorf("an empty index has %d live bytes in %d minutes", x.live.bytes, len(x.liveByExpiry))
	}
}
