package store_test

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/store/storetest"
)

// model is an in-memory reference implementation of the log, and a generator of random input.
type model struct {
	*rand.Rand
	records map[string]*message.LogRecord
	events  []*message.Event
}

func pickRandom[T any](m *model, options ...T) T { return options[m.IntN(len(options))] }

var (
	modelNames = []string{"a", "A", "a ", "库存", "it's \\ ?\x00"}
	modelRefs  = []string{"", "", "o-1", "O-1", strings.Repeat("x", 200), strings.Repeat("x", 201)}
)

// randomTime is offset from epoch by milliseconds to months, so that every level of log_counts has dense and sparse periods.
func (m *model) randomTime() time.Time {
	scale := pickRandom[int64](m, 50, 3_000, 200_000, 30_000_000, 6_000_000_000)
	return epoch.Add(time.Duration(m.Int64N(2*scale)-scale) * time.Millisecond)
}

// generateEntries returns the journal entries of n new events, shuffled and with duplicates.
func (m *model) generateEntries(n int) []*message.JournalEntry {
	var items []any
	for range n {
		event := newEvent(m.randomTime(), len(m.events), pickRandom(m, "plain", "Größe 100%"))
		event.Source, event.Name = pickRandom(m, modelNames...), pickRandom(m, modelNames...)
		if m.IntN(10) == 0 {
			event.ID = message.PartID(event.ID, 3)
		}
		m.events, items = append(m.events, event), append(items, event)
		for channel := range 1 + m.Int64N(2) {
			record := newRecord(event, channel+1, message.Pending)
			record.Rule, record.Ref = pickRandom(m, modelNames...), pickRandom(m, modelRefs...)
			items = append(items, record, record)
			for range m.IntN(3) {
				record = record.Next(pickRandom(m, message.Success, message.Success, message.Retrying, message.Failed), "", event.Time)
				items = append(items, record)
			}
		}
	}
	m.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	entries := newJournalEntries(items...)
	for _, entry := range entries {
		if state := entry.Record; state != nil {
			if m.records[state.ID] == nil {
				m.records[state.ID] = new(*state)
			}
			m.records[state.ID].Merge(state)
		}
	}
	return entries
}

func (m *model) randomFilter() (f store.Filter) {
	for range m.IntN(4) {
		pickRandom(m,
			func() { f.Source = pickRandom(m, modelNames...) },
			func() { f.Event = pickRandom(m, modelNames...) },
			func() { f.Rule = pickRandom(m, modelNames...) },
			func() { f.Channel = pickRandom(m, "channel-1", "channel-2", "nowhere") },
			func() { f.ChannelID = 2 },
			func() { f.Statuses = append(f.Statuses, pickRandom(m, message.Statuses[:5]...)) },
			func() { f.Ref = pickRandom(m, modelRefs...) },
			func() {
				id := pickRandom(m, m.events...).ID
				f.EventID = pickRandom(m, id, message.RootID(id), id[:8], "\x00")
			},
			func() { f.Since = pickRandom(m, m.randomTime(), pickRandom(m, m.events...).Time) },
			func() { f.Until = pickRandom(m, m.randomTime(), pickRandom(m, m.events...).Time) },
			func() { f.Since, f.Until = m.randomTime(), m.randomTime() },
			func() { f.Text = pickRandom(m, "", "", "GRÖ", "o-1") },
		)()
	}
	return f
}

// compareWithStore checks that s and the model return the same results for random filters.
func (m *model) compareWithStore(t *testing.T, s *store.Store, filters int) {
	t.Helper()
	events := map[string]*message.Event{}
	for _, event := range m.events {
		events[event.ID] = event
	}
	ids := slices.Sorted(maps.Keys(m.records))
	for i := range filters {
		f := m.randomFilter()
		expected := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !matchReference(f, m.records[id], events[m.records[id].EventID]) })
		var walked, page []string
		if i%4 == 0 {
			if requireNoError(t, s.Walk(t.Context(), f, collectIDs(&walked))); !slices.Equal(walked, expected) {
				t.Fatalf("%+v: walked %d records, expected %d, oldest first", f, len(walked), len(expected))
			}
		}
		slices.Reverse(expected)
		offset, limit := pickRandom(m, 0, m.IntN(len(expected)+2)), pickRandom(m, 1, 20, 300)
		total, err := s.List(t.Context(), f, offset, limit, collectIDs(&page))
		requireNoError(t, err)
		if total != len(expected) || !slices.Equal(page, expected[min(offset, total):min(offset+limit, total)]) {
			t.Fatalf("%+v: %d from %d gave %d records of %d, expected them of %d, newest first", f, limit, offset, len(page), total, len(expected))
		}
	}

	counts, err := s.CountByChannel(t.Context())
	requireNoError(t, err)
	counted := 0
	for _, c := range counts {
		f := store.Filter{ChannelID: c.ChannelID, Channel: c.Channel, Statuses: []message.Status{c.Status}}
		expected := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !matchReference(f, m.records[id], nil) })
		if counted += c.RecordCount; c.RecordCount != len(expected) {
			t.Fatalf("%+v, expected %d records", c, len(expected))
		}
		if early := m.records[expected[0]].CreatedAt.Sub(c.Oldest); c.Status.IsWaiting() && (early < 0 || early > 1024*time.Millisecond) {
			t.Fatalf("%+v is %v before the oldest record", c, early)
		}
	}
	if counted != len(ids) {
		t.Fatalf("the channels count %d records, expected %d", counted, len(ids))
	}
}

func TestLogMatchesReferenceModel(t *testing.T) {
	storetest.ForEachStore(t, func(t *testing.T, s *store.Store) {
		t.Parallel()
		m := &model{Rand: rand.New(rand.NewPCG(1, 2)), records: map[string]*message.LogRecord{}}
		entries := m.generateEntries(1500)
		for batch := range slices.Chunk(entries, 1700) {
			requireNoError(t, s.Write(t.Context(), batch))
		}
		m.compareWithStore(t, s, 160)

		for _, id := range slices.Sorted(maps.Keys(m.records))[1000:1020] {
			deleteRecord(t, s, id)
			delete(m.records, id)
		}
		requireNoError(t, s.Write(t.Context(), entries))
		m.compareWithStore(t, s, 20)

		requireNoError(t, s.Prune(t.Context(), epoch))
		maps.DeleteFunc(m.records, func(_ string, record *message.LogRecord) bool {
			return record.CreatedAt.Before(epoch) && !record.Status.IsWaiting()
		})
		m.compareWithStore(t, s, 40)
	})
}

func TestConcurrentStoresWriteConsistently(t *testing.T) {
	storetest.ForEachDatabase(t, func(t *testing.T, db config.Database) {
		cfg := storetest.NewConfig(t, db)
		m := &model{Rand: rand.New(rand.NewPCG(3, 4)), records: map[string]*message.LogRecord{}}
		entries := m.generateEntries(200)
		const processes = 4
		done := make(chan error)
		for portion := range slices.Chunk(entries, len(entries)/processes+1) {
			go func() {
				s, err := store.Open(t.Context(), cfg) // the migrations also run concurrently
				if err == nil {
					for batch := range slices.Chunk(portion, 40) {
						err = errors.Join(err, s.Write(t.Context(), batch))
					}
					s.Close()
				}
				done <- err
			}()
		}
		requireNoError(t, errors.Join(<-done, <-done, <-done, <-done))
		m.compareWithStore(t, storetest.Open(t, cfg), 20)
	})
}
