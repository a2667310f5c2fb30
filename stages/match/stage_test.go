package match

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/catalog/snapshot/snapshottest"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

func TestMatchEventsEnforcesLimitsAcrossProcesses(t *testing.T) {
	b := pipelinetest.New(t)
	processes := []*pipeline.Services{b.Services, b.Join()}
	for _, c := range []struct {
		rule, idempotencyKey string
		expected             int32
	}{
		{`"dedupe":{"key":"k","window":"1h"}`, "", 1},
		{`"caps":[{"limit":10,"per":"1h"}]`, "", 10},
		{`"caps":[{"limit":7,"per":"day"}]`, "", 7},
		{``, "order 1", 1},
	} {
		f := newFixture(t, c.rule)
		var passed atomic.Int32
		var copies sync.WaitGroup
		for i := range 100 {
			event := f.newEvent(time.Microsecond, "")
			event.IdempotencyKey = c.idempotencyKey
			copies.Go(func() {
				var out message.Outbox
				if err := MatchEvents(t.Context(), f.snap, processes[i%2].Keys, nil, []*message.Event{event}, &out); err != nil {
					t.Error(err)
				}
				passed.Add(int32(len(out.Matched)))
			})
		}
		if copies.Wait(); passed.Load() != c.expected {
			t.Errorf("%s%s: %d of 100 passed, expected %d", c.rule, c.idempotencyKey, passed.Load(), c.expected)
		}
	}
}

func newStage(p *pipeline.Services) Stage {
	return Stage{Runner: p.Runner, Input: p.Parsed, Releases: p.Releases, Keys: p.Keys}
}

func TestRunKeepsKeysAcrossRestartAndReleasesThem(t *testing.T) {
	b := pipelinetest.New(t)
	b.Put(snapshottest.Objects(t, buildCatalog("", `"dedupe":{"key":"k","window":"1h"}`))...)
	matched, journal := b.Read(b.Matched), b.Read(b.Journal)
	post := func() *message.Event {
		event := snapshottest.Event("shop", "stock.low", "", time.Now())
		b.Store(&message.Outbox{Parsed: []*message.Event{event}})
		return event
	}

	stop := b.Start(newStage(b.Services).Run)
	first := post()
	dedupeKey := matched.Next().Targets[0].DedupeKey
	stop()

	restarted := b.Join()
	b.Start(newStage(restarted).Run)
	post()
	if _, record := journal.Next(), journal.Next().Record; record.Status != message.Duplicate {
		t.Fatalf("after the restart: %+v", record)
	}

	b.Store(&message.Outbox{Releases: []*message.DedupeKeyRelease{{Key: dedupeKey, EventID: first.ID}}})
	bustest.WaitUntil(t, "the dedupe key is released", func() bool {
		entries, err := b.Keys.Get(t.Context(), dedupeKey)
		return err == nil && decodeHistory(entries[dedupeKey]).Events[0].Released
	})
	if third := post(); matched.Next().Event.ID != third.ID {
		t.Error("the next event did not acquire the released key")
	}
}

// shortTTLStore divides every TTL by 1000, and records the keys.
type shortTTLStore struct {
	*kv.Log
	writtenKeys []string
}

func (s *shortTTLStore) Commit(ctx context.Context, writes ...kv.Write) error {
	for i := range writes {
		writes[i].TTL /= 1000
		s.writtenKeys = append(s.writtenKeys, writes[i].Key)
	}
	return s.Log.Commit(ctx, writes...)
}

func TestExpiredKeysAreDeleted(t *testing.T) {
	store := &shortTTLStore{Log: pipelinetest.New(t).Keys}
	f := newFixture(t, `"dedupe":{"key":"k","window":"1m"},"caps":[{"limit":1,"per":"1m"}],"digest":{"window":"1m"}`)
	if err := MatchEvents(t.Context(), f.snap, store, nil, []*message.Event{f.newEvent(0, "")}, new(message.Outbox)); err != nil {
		t.Fatal(err)
	}
	bustest.WaitUntil(t, "three keys are written and expired", func() bool {
		entries, err := store.Get(t.Context(), store.writtenKeys...)
		return err == nil && len(store.writtenKeys) == 3 && len(entries) == 0
	})
}

func TestBuildPlansStopsAtMaxRecords(t *testing.T) {
	f := newFixture(t, ``)
	var batch []*message.Event
	for range 10 {
		batch = append(batch, f.newEvent(time.Second, ""))
	}
	first, _ := buildPlans(t.Context(), f.snap, nil, batch[:1], maxPlannedRecords)
	each := first[0].countRecords()
	if plans, _ := buildPlans(t.Context(), f.snap, nil, batch, 3*each); each == 0 || len(plans) != 3 {
		t.Errorf("%d events of %d records each were planned, expected 3", len(plans), each)
	}
}
