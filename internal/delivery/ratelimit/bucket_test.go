package ratelimit

import (
	"testing"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/platform/units"
)

func TestTokenBucketAllowsBurstThenRefillRate(t *testing.T) {
	channel := &snapshot.Channel{Rate: units.Rate{Count: 60, Per: 5 * time.Minute}, HasTokenBucket: true}
	var w window
	now := time.UnixMilli(1_700_000_000_000)
	for i := range 200 {
		quota, wait := w.checkQuota(channel, channel.Rate, now)
		expectedQuota, expectedWait := 60-i, time.Duration(0)
		if i >= 60 {
			expectedQuota, expectedWait = 0, 5*time.Second
		}
		if quota != expectedQuota || wait != expectedWait {
			t.Fatalf("send %d has the quota %d and waits %s", i+1, quota, wait)
		}
		now = now.Add(wait)
		w.reserveSend(channel, 0, now)
		w.completeSend(channel, 0, now)
	}
	if quota, _ := w.checkQuota(channel, channel.Rate, now.Add(time.Hour)); quota != 60 {
		t.Errorf("after an idle hour the quota is %d", quota)
	}
}
