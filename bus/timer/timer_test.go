package timer

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/bus/kv"
)

func TestTimersFireInOrderAndNeverEarly(t *testing.T) {
	f := newFixture(t)
	f.startProcess(nil)
	f.setTimers(newTimer("late", time.Hour+time.Nanosecond), newTimer("b", time.Hour), newTimer("a", time.Hour), newTimer("z", time.Minute))
	f.setClock(time.Hour)
	f.expectPayloads("z", "a", "b")
	f.setClock(time.Hour + time.Millisecond)
	f.expectPayloads("late")
}

func TestSetReplacesDueTimeAndPayload(t *testing.T) {
	f := newFixture(t)
	f.setTimers(newTimer("postponed", time.Minute), newTimer("advanced", time.Hour))
	f.waitForTimerCount(f.startProcess(nil), 2)
	f.setTimers(Timer{"postponed", epoch.Add(time.Hour), []byte("second")}, Timer{"advanced", epoch.Add(time.Minute), []byte("first")})
	f.setClock(time.Minute)
	f.expectPayloads("first")
	f.setClock(time.Hour)
	f.expectPayloads("second")
}

func TestSetRejectsEmptyPayload(t *testing.T) {
	if err := new(Store).Set(t.Context(), Timer{Key: "a"}); err == nil || !strings.Contains(err.Error(), "timer a: the payload is empty") {
		t.Errorf("error = %v", err)
	}
}

func TestCancelledTimerDoesNotFire(t *testing.T) {
	f := newFixture(t)
	f.setTimers(newTimer("a.cancelled", time.Minute), newTimer("a.kept", time.Hour), newTimer("b.kept", time.Hour))
	f.waitForTimerCount(f.startProcess(nil), 3)
	bustest.Must(t, f.Cancel(t.Context(), "a.cancelled", "absent"))
	if payloads, err := f.ListPayloads(t.Context(), "a"); err != nil || len(payloads) != 1 || string(payloads["a.kept"]) != "a.kept" {
		t.Errorf("ListPayloads = %q, %v; expected only a.kept", payloads, err)
	}
	f.setClock(time.Hour)
	f.expectPayloads("a.kept", "b.kept")
}

func TestGroupIsPassedInOneBatch(t *testing.T) {
	f := newFixture(t)
	// The dispatcher starts with all of them due, so it must also wait for its index to load.
	f.setTimers(slices.Concat(newTimers("a.", 600, 0), newTimers("b.", 600, 0), newTimers("c.", 1200, 0))...)
	f.startProcess(nil)
	for _, expected := range [][]Timer{newTimers("a.", 600, 0), newTimers("b.", 600, 0), newTimers("c.", 1200, 0)} {
		if keys := listKeys(bustest.Receive(t, f.batches)); !slices.Equal(keys, listKeys(expected)) {
			t.Fatalf("a batch has %d timers from %s, expected %d from %s", len(keys), keys[0], len(expected), expected[0].Key)
		}
	}
}

func TestTimerSetDuringHandlerFiresAgain(t *testing.T) {
	f := newFixture(t)
	f.setTimers(newTimer("once", 0), newTimer("repeated", 0))
	p := f.startProcess(func(ctx context.Context, due []Timer) error {
		if len(due) == 1 {
			return nil
		}
		return f.Set(ctx, Timer{"repeated", epoch.Add(time.Hour), []byte("again")})
	})
	f.expectPayloads("once", "repeated")
	f.waitForTimerCount(p, 1)
	f.setClock(time.Hour)
	f.expectPayloads("again")
	f.waitForTimerCount(p, 0)
}

func TestTimersAreRetriedAfterHandlerError(t *testing.T) {
	f := newFixture(t)
	f.setTimers(newTimer("a", 0), newTimer("b", 0))
	callCount := 0
	f.startProcess(func(context.Context, []Timer) error {
		if callCount++; callCount < 3 {
			return errors.New("the dependency is unavailable")
		}
		return nil
	})
	f.expectPayloads("a", "b")
	f.setTimers(newTimer("c", 0))
	f.expectPayloads("c")
}

func TestRestartFiresOnlyWaitingTimers(t *testing.T) {
	f := newFixture(t)
	f.setTimers(newTimer("before", 0), newTimer("during", time.Minute), newTimer("after", time.Hour))
	first := f.startProcess(nil)
	f.expectPayloads("before")
	first.stop()
	f.setClock(time.Minute)
	f.startProcess(nil)
	f.expectPayloads("during")
	f.setClock(time.Hour)
	f.expectPayloads("after")
}

func TestFollowerFiresBatchOfCrashedLeader(t *testing.T) {
	f := newFixture(t)
	f.setTimers(newTimer("interrupted", 0), newTimer("later", time.Hour))
	started, signalStarted := context.WithCancel(context.Background())
	defer signalStarted()
	leader := f.startProcess(func(context.Context, []Timer) error {
		signalStarted()
		<-t.Context().Done()
		return t.Context().Err()
	})
	bustest.Receive(t, started.Done())
	f.waitForTimerCount(f.startProcess(nil), 2)
	if len(f.batches) > 0 {
		t.Fatal("the follower fired a timer while the leader was alive")
	}
	leader.conn.NATS.Close()
	f.expectPayloads("interrupted")
	f.setClock(time.Hour)
	f.expectPayloads("later")
}

func TestCompactionKeepsWaitingTimers(t *testing.T) {
	f := newFixture(t)
	waiting, short := newTimers("year.", 1100, 365*24*time.Hour), newTimers("short", 1200, 0)
	f.setTimers(slices.Concat(waiting, short)...)
	first := f.startProcess(nil)
	f.receiveTimers(len(short))
	// The compaction starts as soon as tombstones outnumber timers, so the last ones may stay.
	bustest.WaitUntil(t, "most tombstones are purged", func() bool { return f.countStored() <= len(short)+1 })
	first.stop()

	f.startProcess(nil)
	f.setTimers(newTimer("day", 24*time.Hour))
	f.setClock(24 * time.Hour)
	f.expectPayloads("day")
	f.setClock(365 * 24 * time.Hour)
	f.expectPayloads(listKeys(waiting)...)
}

func TestCompactionDoesNotSplitGroup(t *testing.T) {
	f := newFixture(t)
	group := newTimers("group.", 1500, time.Hour)
	f.setTimers(group...)
	bustest.Must(t, f.Cancel(t.Context(), listKeys(newTimers("cancelled", 1600, 0))...))
	// The group becomes due while its first 1,000 timers are being rewritten.
	bustest.Must(t, f.Bucket.Subscribe(t.Context(), "group.", func(string, []byte) { f.setClock(time.Hour) }))
	f.startProcess(nil)
	if batch := bustest.Receive(t, f.batches); len(batch) != len(group) {
		t.Errorf("the batch has %d timers, expected %d", len(batch), len(group))
	}
}

func TestCompactionRunsWhileTimersAreAlwaysDue(t *testing.T) {
	f := newFixture(t)
	f.setTimers(newTimer("repeated", 0))
	bustest.Must(t, f.Cancel(t.Context(), listKeys(newTimers("cancelled", minTombstones+1, 0))...))
	f.startProcess(func(ctx context.Context, due []Timer) error { return f.Set(ctx, due...) })
	bustest.WaitUntil(t, "the tombstones are purged", func() bool { return f.countStored() == 2 })
}

func TestIndexDropsTimersWhoseTombstonesWerePurged(t *testing.T) {
	x := newIndex(nil)
	x.applyChange(kv.Change{Key: "fired", Revision: 1, Size: 1})
	x.applyChange(kv.Change{Key: "waiting", Revision: 8, Size: 1})
	x.applyChange(kv.Change{Key: compactedKey, Revision: 9, Size: 1, Header: nats.Header{throughHeader: {"7"}}})
	if due, _ := x.listDue(epoch); len(due) != 1 || due[0].key != "waiting" || x.countTimers() != 1 {
		t.Errorf("%d timers are due, of %d; expected only the waiting one", len(due), x.countTimers())
	}
}

func TestBatchLimitsApplyToGroupAlone(t *testing.T) {
	for name, c := range map[string]struct {
		timers     []Timer
		payloadLen int
		expected   []int
	}{
		"no groups":             {newTimers("", 2001, 0), 1, []int{1000, 1000, 1}},
		"largest group":         {slices.Concat(newTimers("", 5, 0), newTimers("a.", 10_000, 0), newTimers("b.", 5, 0)), 1, []int{5, 10_000, 5}},
		"group over count":      {newTimers("a.", 10_001, 0), 1, []int{10_000, 1}},
		"large payloads":        {newTimers("", 5, 0), 1 << 20, []int{4, 1}},
		"group over byte limit": {newTimers("a.", 33, 0), 1 << 20, []int{32, 1}},
	} {
		x := newIndex(parseGroup)
		for _, timer := range c.timers {
			x.applyChange(kv.Change{Key: timer.Key, Size: c.payloadLen})
		}
		var sizes []int
		for more := true; more; {
			var batch []*entry
			batch, more = x.listDue(epoch)
			sizes = append(sizes, len(batch))
			x.remove(batch)
		}
		if !slices.Equal(sizes, c.expected) {
			t.Errorf("%s: batch sizes = %v, expected %v", name, sizes, c.expected)
		}
	}
}
