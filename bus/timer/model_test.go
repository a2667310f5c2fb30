package timer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/bus/kv"
)

// model compares a dispatcher with a map of timers. It calls the dispatcher's steps itself, so it never waits for a poll.
type model struct {
	*fixture
	dispatcher *Dispatcher
	stopWatch  func()
	waiting    map[string]Timer
	fired      []Timer
	setCount   int
}

// restart replaces the dispatcher, which loses its index and any compaction in progress.
func (m *model) restart() {
	m.stopWatch()
	old, x := m.dispatcher, newIndex(parseGroup)
	m.dispatcher = &Dispatcher{Store: m.Store, Election: old.Election, Retrier: old.Retrier, Now: m.now, Handle: old.Handle}
	m.dispatcher.index.Store(x)
	ctx, cancel := context.WithCancel(m.t.Context())
	m.stopWatch = cancel
	go m.Bucket.Watch(ctx, kv.Watcher{MetadataOnly: true, OnChange: x.applyChange, OnCaughtUp: x.setRevision}) //nolint:errcheck // syncIndex fails without it
}

func (m *model) syncIndex(t *rapid.T) *index {
	ctx, cancel := context.WithTimeout(t.Context(), bustest.Timeout)
	defer cancel()
	x := m.dispatcher.index.Load()
	if isCurrent, err := m.dispatcher.waitForIndex(ctx, x); !isCurrent {
		t.Fatalf("the index is behind the bucket: %v", err)
	}
	return x
}

var keyGenerator = rapid.SampledFrom([]string{"1", "2", "a.1", "a.2", "b.1", "b.2"})

func (m *model) setTimer(t *rapid.T) {
	m.setCount++
	delay := time.Duration(rapid.IntRange(-1, 4).Draw(t, "delay")) * time.Second
	timer := Timer{Key: keyGenerator.Draw(t, "key"), Due: m.now().Add(delay), Payload: fmt.Append(nil, m.setCount)}
	m.waiting[timer.Key] = timer
	m.setTimers(timer)
}

func (m *model) cancelTimer(t *rapid.T) {
	key := keyGenerator.Draw(t, "key")
	delete(m.waiting, key)
	bustest.Must(m.t, m.Cancel(t.Context(), key))
}

func (m *model) compactBatch(t *rapid.T) {
	bustest.Must(m.t, m.dispatcher.compactBatch(t.Context(), m.syncIndex(t)))
}

// advanceClock checks that exactly the due timers fire, in order and with their latest payloads.
func (m *model) advanceClock(t *rapid.T, delay time.Duration) {
	m.elapsed.Add(int64(delay))
	var expected []Timer
	for _, timer := range slices.SortedFunc(maps.Values(m.waiting), compareTimers) {
		if !timer.Due.After(m.now()) {
			expected = append(expected, timer)
			delete(m.waiting, timer.Key)
		}
	}
	m.fired = nil
	m.syncIndex(t)
	_, err := m.dispatcher.runStep(t.Context(), t.Context())
	isEqual := slices.EqualFunc(m.fired, expected, func(a, b Timer) bool { return compareTimers(a, b) == 0 && slices.Equal(a.Payload, b.Payload) })
	if err != nil || !isEqual {
		t.Fatalf("fired %v (%v), expected %v", m.fired, err, expected)
	}
	if count := m.syncIndex(t).countTimers(); count != len(m.waiting) {
		t.Fatalf("the index has %d timers, expected %d", count, len(m.waiting))
	}
}

// compareTimers relies on the keys of keyGenerator, which sort by group and then by last token.
func compareTimers(a, b Timer) int {
	return cmp.Or(a.Due.Compare(b.Due), strings.Compare(a.Key, b.Key))
}

func TestDispatcherAgreesWithModel(t *testing.T) {
	m := &model{fixture: newFixture(t), waiting: map[string]Timer{}, stopWatch: func() {}}
	conn := m.server.ConnectBus()
	membership, err := cluster.Join(t.Context(), conn, nil)
	bustest.Must(t, err)
	m.dispatcher = &Dispatcher{
		Election: cluster.NewElection(membership, m.openBucket(conn, "elections"), "test"), Retrier: conn.Retrier,
		Handle: func(_ context.Context, due []Timer) error {
			m.fired = append(m.fired, due...)
			return nil
		},
	}
	m.restart()
	actions := map[string]func(*rapid.T){
		"set": m.setTimer, "set again": m.setTimer, "cancel": m.cancelTimer, "compact": m.compactBatch,
		"advance": func(t *rapid.T) {
			m.advanceClock(t, time.Duration(rapid.IntRange(0, 2).Draw(t, "seconds"))*time.Second)
		},
		"restart": func(*rapid.T) { m.restart() },
	}
	rapid.Check(t, func(t *rapid.T) {
		t.Repeat(actions)
		m.advanceClock(t, time.Hour) // leaves no timer for the next run
	})
}
