package cluster

import (
	"testing"
	"time"
)

func TestPeerFailsOnlyWhileThisProcessListens(t *testing.T) {
	now := time.Now()
	detector := failureDetector{heardAt: map[string]time.Time{}}
	listen := func(duration time.Duration) {
		for end := now.Add(duration); now.Before(end); now = now.Add(HeartbeatInterval) {
			detector.observeEcho(now)
		}
	}
	expectFailed := func(situation string, expected bool) {
		t.Helper()
		if hasFailed := detector.hasFailed("peer", now); hasFailed != expected {
			t.Errorf("%s: hasFailed is %t, expected %t", situation, hasFailed, expected)
		}
	}
	listen(time.Second / 2)
	expectFailed("0.5 s after the start", false)
	listen(time.Second)
	expectFailed("1.5 s after the start", true)
	detector.heardAt["peer"] = now
	listen(4 * time.Second)
	expectFailed("4 s after a heartbeat", false)
	now = now.Add(time.Minute)
	expectFailed("while disconnected", false)
	listen(4 * time.Second)
	expectFailed("4 s after a reconnect", false)
	listen(2 * time.Second)
	expectFailed("6 s after a reconnect", true)
}
