package kv

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"pgregory.net/rapid"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/bustest"
)

// openTestLog opens a log as another process would, with now as the server's time unless it is nil.
func openTestLog(t *testing.T, conn *bus.Conn, name string, now *time.Time) *Log {
	t.Helper()
	log, err := OpenLog(t.Context(), conn, name)
	bustest.Must(t, err)
	if now != nil {
		log.getTime = func(*jetstream.StreamInfo) time.Time { return *now }
	}
	return log
}

func getValue(t *testing.T, log *Log, key string) string {
	t.Helper()
	entries, err := log.Get(t.Context(), key)
	bustest.Must(t, err)
	return string(entries[key].Value)
}

func putValue(t *testing.T, log *Log, key, value string, ttl time.Duration) {
	t.Helper()
	bustest.Must(t, log.Commit(t.Context(), Write{Key: key, Value: []byte(value), TTL: ttl, IsUnconditional: true}))
}

func getState(t *testing.T, stream *bus.Stream) jetstream.StreamState {
	t.Helper()
	info, err := stream.GetInfo(t.Context(), "")
	bustest.Must(t, err)
	return info.State
}

func TestLogMatchesModel(t *testing.T) {
	conn, runCount := bustest.StartServer(t).ConnectBus(), 0
	type modelEntry struct {
		value     string
		expiresAt time.Time
	}
	keys := []string{"a", "b", "c", "d", "e"}
	rapid.Check(t, func(r *rapid.T) {
		runCount++
		name, now, model := fmt.Sprint("log", runCount), time.Unix(1_800_000_000, 0), map[string]modelEntry{}
		processes := []*Log{openTestLog(t, conn, name, &now), openTestLog(t, conn, name, &now)}
		drawProcess := func() *Log { return processes[rapid.IntRange(0, 1).Draw(r, "process")] }
		read := func(log *Log) map[string]Entry {
			entries, err := log.Get(t.Context(), keys...)
			for _, key := range keys {
				var expected string
				if !model[key].expiresAt.Before(now) {
					expected = model[key].value
				}
				if actual := string(entries[key].Value); err != nil || actual != expected {
					r.Fatalf("key %s is %.10q, expected %.10q: %v", key, actual, expected, err)
				}
			}
			return entries
		}
		for step := range 12 {
			switch log := drawProcess(); rapid.SampledFrom([]string{"write", "write", "read", "wait", "compact", "restart"}).Draw(r, "action") {
			case "write":
				entries := read(log)
				var writes []Write
				for _, key := range rapid.SliceOfNDistinct(rapid.SampledFrom(keys), 1, 3, rapid.ID).Draw(r, "keys") {
					value := strconv.Itoa(step) + strings.Repeat("x", rapid.SampledFrom([]int{0, 0, maxLogFrameBytes / 2}).Draw(r, "size"))
					ttl := rapid.SampledFrom([]time.Duration{time.Minute, time.Hour}).Draw(r, "ttl")
					writes, model[key] = append(writes, Write{Key: key, Value: []byte(value), Revision: entries[key].Revision, TTL: ttl}), modelEntry{value, now.Add(ttl)}
				}
				bustest.Must(t, log.Commit(t.Context(), writes...))
			case "read":
				read(log)
			case "wait":
				now = now.Add(rapid.SampledFrom([]time.Duration{45 * time.Second, 40 * time.Minute}).Draw(r, "delay"))
			case "compact":
				bustest.Must(t, log.compactOldestFrames(t.Context(), rapid.IntRange(1, 4).Draw(r, "frames")))
			case "restart":
				processes[0] = openTestLog(t, conn, name, &now)
			}
		}
		read(drawProcess())
	})
}

func TestLogCommitConflictsOnlyOnItsOwnKeys(t *testing.T) {
	conn := bustest.StartServer(t).ConnectBus()
	first, second := openTestLog(t, conn, "log", nil), openTestLog(t, conn, "log", nil)
	large := []byte(strings.Repeat("x", maxLogFrameBytes))
	getValue(t, first, "a")
	putValue(t, second, "b", "second", 0)
	bustest.Must(t, first.Commit(t.Context(), Write{Key: "a", Value: large}, Write{Key: "other", Value: large}))

	putValue(t, second, "d", "second", 0)
	if err := first.Commit(t.Context(), Write{Key: "c", Value: large}, Write{Key: "d", Value: large}); !errors.Is(err, ErrConflict) {
		t.Errorf("the commit of a changed key returned %v", err)
	}
	if getValue(t, second, "a") != string(large) || getValue(t, second, "c") != "" || getValue(t, first, "d") != "second" {
		t.Error("a commit was not applied as a whole, or a conflicting one was applied in part")
	}
}

func TestLogLosesNoUpdateDuringCompaction(t *testing.T) {
	const processCount, incrementCount = 3, 40
	server := bustest.StartServer(t)
	var processes sync.WaitGroup
	for range processCount {
		log := openTestLog(t, server.ConnectBus(), "log", nil)
		processes.Go(func() {
			for done := 0; done < incrementCount; {
				entries, err := log.Get(t.Context(), "counter")
				if err == nil {
					err = log.Commit(t.Context(), Write{Key: "counter", Value: []byte(string(entries["counter"].Value) + "+"), Revision: entries["counter"].Revision})
				}
				if err == nil {
					done++
					err = log.compactOldestFrames(t.Context(), framesPerStep)
				}
				if err != nil && !errors.Is(err, ErrConflict) {
					t.Error(err)
					return
				}
			}
		})
	}
	processes.Wait()
	if count := len(getValue(t, openTestLog(t, server.ConnectBus(), "log", nil), "counter")); count != processCount*incrementCount {
		t.Errorf("the counter is %d, expected %d", count, processCount*incrementCount)
	}
}

func TestLogCompactionBoundsStorageWithMixedTTLs(t *testing.T) {
	conn, now := bustest.StartServer(t).ConnectBus(), time.Unix(1_800_000_000, 0)
	log := openTestLog(t, conn, "log", &now)
	const roundCount, shortKeyCount = 30, 1000
	for round := range roundCount {
		writes := []Write{{Key: fmt.Sprint("long", round), Value: []byte("kept"), TTL: 1000 * time.Hour}}
		for range shortKeyCount - 1 {
			writes = append(writes, Write{Key: rand.Text(), Value: []byte(rand.Text() + rand.Text() + rand.Text()), TTL: time.Minute})
		}
		bustest.Must(t, log.Commit(t.Context(), writes...))
		now = now.Add(time.Hour)
		bustest.Must(t, log.compact(t.Context()))
		if state := getState(t, log.Stream); state.Bytes > minGarbageBytes+4096 {
			t.Fatalf("round %d: the stream has %d bytes", round, state.Bytes)
		}
	}
	restarted := openTestLog(t, conn, "log", &now)
	for round := range roundCount {
		if value := getValue(t, restarted, fmt.Sprint("long", round)); value != "kept" {
			t.Errorf("the key of round %d is %q", round, value)
		}
	}
	if log.CountKeys() != roundCount || restarted.CountKeys() != roundCount {
		t.Errorf("the key counts are %d and %d, expected %d", log.CountKeys(), restarted.CountKeys(), roundCount)
	}
}

func TestLogNeverReturnsTheValueOfACollidingKey(t *testing.T) {
	log := openTestLog(t, bustest.StartServer(t).ConnectBus(), "log", nil)
	getValue(t, log, "a")
	log.index.hashKey = func([]byte) uint64 { return 1 }
	putValue(t, log, "a", "first", 0)
	entries, err := log.Get(t.Context(), "a", "b")
	if err != nil || string(entries["a"].Value) != "first" || entries["b"].Value != nil {
		t.Fatalf("entries = %v, %v", entries, err)
	}
	bustest.Must(t, log.Commit(t.Context(), Write{Key: "b", Value: []byte("second"), Revision: entries["b"].Revision}))
	if a, b := getValue(t, log, "a"), getValue(t, log, "b"); a != "" || b != "second" {
		t.Errorf("a = %q, b = %q", a, b)
	}
}

func TestLogSurvivesLostFramesAndALostStream(t *testing.T) {
	conn := bustest.StartServer(t).ConnectBus()
	log := openTestLog(t, conn, "log", nil)
	for _, key := range []string{"a", "b", "c", "d"} {
		putValue(t, log, key, key, 0)
	}
	stream, err := conn.JetStream.Stream(t.Context(), "TIDINGS_LOG")
	bustest.Must(t, err)
	bustest.Must(t, errors.Join(stream.DeleteMsg(t.Context(), 2), stream.DeleteMsg(t.Context(), 4)))
	for _, process := range []*Log{log, openTestLog(t, conn, "log", nil)} {
		if values := getValue(t, process, "a") + getValue(t, process, "b") + getValue(t, process, "c") + getValue(t, process, "d"); values != "ac" {
			t.Errorf("the remaining values are %q", values)
		}
	}

	bustest.Must(t, conn.JetStream.DeleteStream(t.Context(), "TIDINGS_LOG"))
	recreated := openTestLog(t, conn, "log", nil)
	for i := range 5 {
		putValue(t, recreated, strconv.Itoa(i), "new", 0)
	}
	if old, current := getValue(t, log, "a"), getValue(t, log, "0"); old != "" || current != "new" {
		t.Errorf("in the new stream, an old key is %q and a new one %q", old, current)
	}
}

func TestLogCommitFailsWhileTheStreamIsFull(t *testing.T) {
	conn := bustest.StartServer(t).ConnectBus()
	log := openTestLog(t, conn, "log", nil)
	putValue(t, log, "a", "stored", 0)
	config := log.info.Config
	config.MaxMsgs = 1
	_, err := conn.JetStream.UpdateStream(t.Context(), config)
	bustest.Must(t, err)
	write := Write{Key: "b", Value: []byte("retried")}
	if err := log.Commit(t.Context(), write); err == nil || errors.Is(err, bus.ErrRejected) || !strings.Contains(err.Error(), "maximum messages exceeded") {
		t.Errorf("Commit returned %v, expected a temporary error with the cause", err)
	}
	openTestLog(t, conn, "log", nil) // removes the limit
	bustest.Must(t, log.Commit(t.Context(), write))
	if a, b := getValue(t, log, "a"), getValue(t, log, "b"); a != "stored" || b != "retried" {
		t.Errorf("a = %q, b = %q", a, b)
	}
}

func TestMigrateBucketResumesAndRunsConcurrently(t *testing.T) {
	const keyCount = 2*bus.MaxBatch + 10
	server := bustest.StartServer(t)
	conn := server.ConnectBus()
	bucket, err := Open(t.Context(), conn, "old")
	bustest.Must(t, err)
	writes := []Write{{Key: "count.kept", Value: []byte("kept")}, {Key: "permanent", Value: []byte("old")}}
	for i := range keyCount {
		writes = append(writes, Write{Key: strconv.Itoa(i), Value: []byte("old"), TTL: time.Hour})
	}
	bustest.Must(t, bucket.Put(t.Context(), writes[:bus.MaxBatch]...))

	// One process is interrupted after a part of the keys, and another then changes one of them.
	log := openTestLog(t, conn, "log", nil)
	_, err = log.copyKeys(t.Context(), bucket)
	bustest.Must(t, err)
	bustest.Must(t, bucket.Put(t.Context(), writes[bus.MaxBatch:]...))
	putValue(t, log, "7", "new", time.Hour)
	var processes sync.WaitGroup
	for range 3 {
		process := openTestLog(t, server.ConnectBus(), "log", nil)
		processes.Go(func() {
			if err := process.MigrateBucket(t.Context(), bucket); err != nil {
				t.Error(err)
			}
		})
	}
	processes.Wait()

	now := time.Now().Add(50 * time.Minute)
	log = openTestLog(t, conn, "log", &now)
	if changed, last := getValue(t, log, "7"), getValue(t, log, strconv.Itoa(keyCount-1)); changed != "new" || last != "old" || log.CountKeys() != keyCount+1 {
		t.Errorf("the changed key is %q, the last %q, and there are %d", changed, last, log.CountKeys())
	}
	now = now.Add(20 * time.Minute)
	if expired, permanent := getValue(t, log, "0"), getValue(t, log, "permanent"); expired != "" || permanent != "old" {
		t.Errorf("after the TTL, a key is %q and one without a TTL %q", expired, permanent)
	}
	if remaining, err := bucket.List(t.Context(), ">"); err != nil || len(remaining) != 1 || remaining["count.kept"].Value == nil {
		t.Errorf("the bucket has %d keys, expected only count.kept: %v", len(remaining), err)
	}
}
