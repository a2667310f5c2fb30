package incident

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

// interruptedIndex calls beforeCommit before each commit.
type interruptedIndex struct {
	IndexStore
	beforeCommit func()
}

func (x interruptedIndex) Commit(ctx context.Context, writes ...kv.Write) error {
	x.beforeCommit()
	return x.IndexStore.Commit(ctx, writes...)
}

func TestSlowProcessCannotCopyOutdatedIndexChanges(t *testing.T) {
	p := pipelinetest.New(t)
	setEntry := func(key string, pageIndex int) {
		tx := beginTransaction(t.Context(), p.IncidentBucket, p.Keys)
		tx.setIndexEntry(key, incidents.IndexEntry{PageIndex: pageIndex})
		bustest.Must(t, tx.commit())
	}
	setEntry("a", 1)
	slow := beginTransaction(t.Context(), p.IncidentBucket, interruptedIndex{p.Join().Keys, func() {
		setEntry("a", 2)
		setEntry("b", 3)
	}})
	slow.getIndexEntry("a")
	if err := slow.commit(); !errors.Is(err, kv.ErrConflict) {
		t.Errorf("the slow transaction returned %v, expected a conflict", err)
	}
	tx := beginTransaction(t.Context(), p.IncidentBucket, p.Join().Keys)
	if a, b := tx.getIndexEntry("a"), tx.getIndexEntry("b"); a.PageIndex != 2 || b.PageIndex != 3 {
		t.Errorf("the entries are %+v and %+v: %v", a, b, tx.err)
	}
}

func TestMigrateIndexShardsResumesAndRunsConcurrently(t *testing.T) {
	p := pipelinetest.New(t)
	old := incidents.IndexEntry{IncidentID: "old", PageIndex: 3, EventID: "event", EventTime: 7}
	for shard, keys := range map[string][]string{"AAA": {"AAA1", "AAA2"}, "BBB": {"BBB1"}} {
		entries := map[string]incidents.IndexEntry{}
		for _, key := range keys {
			entries[key] = old
		}
		value := incidents.Encode(&incidents.IndexEntries{Entries: entries})
		bustest.Must(t, p.IncidentBucket.Put(t.Context(), kv.Write{Key: incidents.IndexShardPrefix + shard, Value: value}))
	}
	changed := incidents.IndexEntry{IncidentID: "changed"} // by a process whose own migration was complete
	bustest.Must(t, p.Keys.Commit(t.Context(), encodeIndexEntry("AAA2", changed)))

	var processes sync.WaitGroup
	for _, index := range []*kv.Log{p.Keys, p.Join().Keys} {
		processes.Go(func() {
			if err := migrateIndexShards(t.Context(), p.IncidentBucket, index); err != nil && !errors.Is(err, kv.ErrConflict) {
				t.Error(err)
			}
		})
	}
	processes.Wait()
	tx := beginTransaction(t.Context(), p.IncidentBucket, p.Keys)
	for key, expected := range map[string]incidents.IndexEntry{"AAA1": old, "AAA2": changed, "BBB1": old} {
		if entry := tx.getIndexEntry(key); entry != expected {
			t.Errorf("%s is %+v, expected %+v: %v", key, entry, expected, tx.err)
		}
	}
	if shards, err := p.IncidentBucket.List(t.Context(), incidents.IndexShardPrefix+">"); err != nil || len(shards) > 0 {
		t.Errorf("%d shards remain: %v", len(shards), err)
	}
}
