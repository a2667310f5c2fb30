package store_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/uptrace/bun/dialect"

	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/store/storetest"
)

func queryInt(t *testing.T, s *store.Store, query string, args ...any) (value int) {
	t.Helper()
	requireNoError(t, s.DB().NewRaw(query, args...).Scan(t.Context(), &value))
	return value
}

func expectEventExists(t *testing.T, s *store.Store, event *message.Event, expected bool) {
	t.Helper()
	if _, err := s.GetEvent(t.Context(), event.ID); isFound(t, err) != expected {
		t.Errorf("event %s exists = %t, expected %t", event.ID, !expected, expected)
	}
}

func TestTextSearchReadsCompressedAndPlainDocuments(t *testing.T) {
	storetest.ForEachStore(t, func(t *testing.T, s *store.Store) {
		payload := strings.Repeat(`{"sku":"A-17"}`, 2000) + "needle"
		compressed, plain := newEvent(epoch, 0, payload), newEvent(epoch, 1, payload)
		version1, err := plain.MarshalMsg([]byte{1})
		requireNoError(t, err)
		_, err = s.DB().ExecContext(t.Context(), "INSERT INTO log_events (id, doc) VALUES (?, ?)", plain.ID, version1)
		requireNoError(t, err)
		mustWrite(t, s, compressed, newRecord(compressed, 1, message.Success), newRecord(plain, 1, message.Success))

		if size := queryInt(t, s, "SELECT LENGTH(doc) FROM log_events WHERE id = ?", compressed.ID); size > len(payload)/10 {
			t.Errorf("document size = %d for a repetitive payload of %d bytes", size, len(payload))
		}
		if n := countRecords(t, s, store.Filter{Text: "NEEDLE"}); n != 2 {
			t.Errorf("found %d records, expected 2", n)
		}
	})
}

func TestDistinctEventNamesDoNotGrowCounters(t *testing.T) {
	storetest.ForEachStore(t, func(t *testing.T, s *store.Store) {
		const nameCount = 600
		var records []message.LogRecord
		var pending, finished []any
		for i := range 2 * nameCount {
			event := newEvent(epoch.Add(time.Duration(i%nameCount)*time.Millisecond), i, "")
			event.Name = "order." + strconv.Itoa(i%nameCount)
			record := newRecord(event, 1, message.Pending)
			record.Ref = strconv.Itoa(i)
			records, pending = append(records, record), append(pending, record)
			finished = append(finished, record.Next(message.Success, "", event.Time))
		}
		mustWrite(t, s, pending...)
		mustWrite(t, s, finished...)
		if n := queryInt(t, s, "SELECT COUNT(*) FROM log_routes"); n != 129 {
			t.Errorf("route count = %d, expected 128 with a name and one without", n)
		}
		for i := 0; i < nameCount; i += 47 {
			name := records[i].Event
			var ids []string
			total, err := s.List(t.Context(), store.Filter{Event: name, Source: "shop", Statuses: []message.Status{message.Success}}, 0, 5, collectIDs(&ids))
			if err != nil || total != 2 || len(ids) != 2 || countRecords(t, s, store.Filter{Event: name, Ref: records[i].Ref}) != 1 {
				t.Errorf("event %s: total = %d, page = %v, error = %v; expected 2 records, and 1 by ref", name, total, ids, err)
			}
		}
		// Pruning frees the counted names. An indexed name must still select all its records.
		last := records[nameCount-1]
		requireNoError(t, s.Prune(t.Context(), last.CreatedAt))
		event := newEvent(epoch.Add(time.Second), 0, "")
		event.Name = last.Event
		mustWrite(t, s, newRecord(event, 1, message.Success))
		if n := countRecords(t, s, store.Filter{Event: last.Event}); n != 3 {
			t.Errorf("event %s has %d records, expected 3", last.Event, n)
		}
		requireNoError(t, s.Prune(t.Context(), epoch.Add(time.Hour)))
		for _, table := range []string{"log_event_names", "log_outcomes", "log_counts", "log_routes"} {
			if n := queryInt(t, s, "SELECT COUNT(*) FROM "+table); n != 0 {
				t.Errorf("%s keeps %d rows", table, n)
			}
		}
	})
}

func TestDeleteRemovesEventWithItsLastRecord(t *testing.T) {
	storetest.ForEachStore(t, func(t *testing.T, s *store.Store) {
		parent := newEvent(epoch, 0, "body")
		first, second := new(*parent), new(*parent)
		first.ID, second.ID = message.PartID(parent.ID, 0), message.PartID(parent.ID, 1)
		a, b, c := newRecord(first, 1, message.Success), newRecord(first, 2, message.Success), newRecord(second, 1, message.Success)
		mustWrite(t, s, parent, first, second, a, b, c)

		deleteRecord(t, s, a.ID)
		expectEventExists(t, s, first, true)
		deleteRecord(t, s, b.ID)
		expectEventExists(t, s, first, false)
		expectEventExists(t, s, parent, true)
		deleteRecord(t, s, c.ID)
		requireNoError(t, s.Prune(t.Context(), time.Now().Add(-time.Hour)))
		mustWrite(t, s, parent, first, second, a, b, c)
		for _, event := range []*message.Event{parent, first, second} {
			expectEventExists(t, s, event, false)
		}
	})
}

func TestResendKeepsDeliveryTimeInAnyJournalOrder(t *testing.T) {
	s := storetest.New(t)
	for seed, order := range [][]int{{0, 1, 2}, {2, 1, 0}, {1, 2, 0}} {
		pending := newRecord(newEvent(epoch, seed, ""), 1, message.Pending)
		deliveredAt := epoch.Add(time.Second)
		// The success is late, so the resent states do not carry its time.
		resent := pending.Next(message.Ignored, "", epoch).Resent(epoch.Add(time.Minute))
		states := []message.LogRecord{pending.Next(message.Success, "", deliveredAt), resent, resent.Next(message.Silenced, "", resent.UpdatedAt)}
		for _, index := range order {
			mustWrite(t, s, states[index])
		}
		found, err := s.GetRecord(t.Context(), pending.ID)
		requireNoError(t, err)
		if record := found.Record; record.Status != message.Silenced || !record.DeliveredAt().Equal(deliveredAt) {
			t.Errorf("order %v: %s, delivered at %v; expected silenced, delivered at %v", order, record.Status, record.DeliveredAt(), deliveredAt)
		}
	}
}

func TestOutcomesUseUpdateTime(t *testing.T) {
	storetest.ForEachStore(t, func(t *testing.T, s *store.Store) {
		now := epoch.Add(24 * time.Hour)
		newState := func(seed int, status message.Status, reason string, at time.Time) message.LogRecord {
			return newRecord(newEvent(epoch, seed, ""), 1, message.Pending).Next(status, reason, at)
		}
		expired := newState(0, message.Expired, "too old", now)
		mustWrite(t, s, expired, newState(1, message.Failed, "yesterday", epoch), newState(2, message.Success, "", now.Add(-time.Minute)))
		mustWrite(t, s, newState(3, message.Expired, "earlier", now.Add(-time.Millisecond)))
		outcomes, err := s.SummarizeOutcomes(t.Context(), now.Add(-time.Hour))
		expected := store.ChannelOutcomes{SuccessCount: 1, FailureCount: 2, LastSuccessAt: now.Add(-time.Minute), LastError: "too old", LastErrorAt: now}
		if err != nil || outcomes[1] != expected {
			t.Errorf("outcomes = %+v (%v), expected %+v", outcomes[1], err, expected)
		}
		mustWrite(t, s, expired.Resent(now))
		if outcomes, err = s.SummarizeOutcomes(t.Context(), now.Add(-time.Hour)); err != nil || outcomes[1].FailureCount != 1 {
			t.Errorf("outcomes after a resend = %+v (%v), expected 1 failure", outcomes[1], err)
		}
	})
}

func TestPruneToSizeDeletesOldestFinishedRecords(t *testing.T) {
	const eventCount, payloadBytes, maxBytes = 400, 20 << 10, 4 << 20
	run := func(t *testing.T, s *store.Store) {
		var events []*message.Event
		var items []any
		payload, random := make([]byte, payloadBytes), rand.NewChaCha8([32]byte{})
		for i := range eventCount {
			_, _ = random.Read(payload)
			event := newEvent(epoch.Add(time.Duration(i)*time.Second), i, string(payload))
			record := newRecord(event, 1, message.Failed)
			switch i {
			case 0:
				record.Status = message.Pending
			case 1:
				record.NextAttemptAt = epoch.Add(time.Minute)
			}
			events, items = append(events, event), append(items, event, record)
		}
		mustWrite(t, s, items...)
		for range 2 { // the second pass must delete nothing
			isWithinLimit, err := s.PruneToSize(t.Context(), maxBytes, epoch.Add(time.Hour))
			if n := countRecords(t, s, store.Filter{}); err != nil || !isWithinLimit || n < 120 || n > 190 {
				t.Fatalf("within limit = %t, %d records, error = %v; expected about 90%% of the limit to remain", isWithinLimit, n, err)
			}
		}
		for index, expected := range map[int]bool{0: true, 1: true, 2: false, eventCount - 1: true} {
			expectEventExists(t, s, events[index], expected)
		}
		requireNoError(t, s.ReclaimSpace(t.Context()))
		size, err := s.MeasureSize(t.Context())
		if err != nil || size == 0 || size > maxBytes && s.DB().Dialect().Name() == dialect.SQLite {
			t.Errorf("size = %d (%v), expected at most %d", size, err, maxBytes)
		}
		requireNoError(t, s.Prune(t.Context(), epoch.Add(time.Hour)))
		if n := countRecords(t, s, store.Filter{}); n != 2 {
			t.Errorf("%d records remain after retention, expected the 2 waiting ones", n)
		}
	}
	storetest.ForEachStore(t, run)
	t.Run("sqlite without auto_vacuum", func(t *testing.T) {
		cfg := storetest.NewConfig(t, config.Default().Database)
		createReleasedSchema(t, cfg)
		s := storetest.Open(t, cfg)
		run(t, s)
		if mode := queryInt(t, s, "PRAGMA auto_vacuum"); mode != 2 {
			t.Errorf("auto_vacuum = %d, expected 2 (incremental)", mode)
		}
	})
}

func TestWriteRecoversFromReadOnlyOrFullDatabase(t *testing.T) {
	storetest.ForEachStore(t, func(t *testing.T, s *store.Store) {
		faults := []string{"PRAGMA query_only = on", "PRAGMA max_page_count = 1"}
		if s.DB().Dialect().Name() == dialect.MySQL {
			s.DB().SetMaxOpenConns(1)
			faults = []string{"SET SESSION TRANSACTION READ ONLY"}
		}
		for seed, fault := range faults {
			payload := make([]byte, 64<<10)
			_, _ = rand.NewChaCha8([32]byte{}).Read(payload)
			event := newEvent(epoch, seed, string(payload))
			entries := newJournalEntries(event, newRecord(event, 1, message.Success))
			mustExec(t, s, fault)
			if err := s.Write(t.Context(), entries); err == nil || errors.Is(err, store.ErrRejected) {
				t.Fatalf("%s: error = %v, expected one that is retried", fault, err)
			}
			requireNoError(t, s.Write(t.Context(), entries))
			if stored, err := s.GetEvent(t.Context(), event.ID); err != nil || !bytes.Equal(stored.Payload, payload) {
				t.Errorf("%s: the retried event is missing or changed: %v", fault, err)
			}
		}
	})
}
