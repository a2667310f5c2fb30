package store_test

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/store/storetest"
)

func TestWriteRoundTripsRecordsAndEvents(t *testing.T) {
	const specialCharacters = "🧯 机房告警 \x00 \xff ' \\ ? %"
	storetest.ForEachStore(t, func(t *testing.T, s *store.Store) {
		for i, payload := range [][]byte{[]byte(specialCharacters), bytes.Repeat([]byte{0, '\\', 0xbf, '\''}, 1<<20)} {
			event := newEvent(epoch, i, string(payload))
			event.Name, event.Headers, event.Extracted = specialCharacters, map[string]string{"x-event": specialCharacters}, []byte(`{"a":1}`)
			record := newRecord(event, 1, message.Failed)
			record.Ref, record.To, record.Channel, record.Reason = specialCharacters, specialCharacters, specialCharacters, strings.Repeat(specialCharacters, 1+i*3000)
			record.Content = message.Content{Text: specialCharacters, Spans: []message.Span{{Start: 1, End: 4}}, Params: map[string]string{"a": "b"}}
			record.Attempts = []message.Attempt{{At: epoch, Duration: time.Second, Error: specialCharacters}}
			mustWrite(t, s, event, record)

			found, err := s.GetRecord(t.Context(), record.ID)
			requireNoError(t, err)
			stored, err := s.GetEvent(t.Context(), event.ID)
			requireNoError(t, err)
			if !reflect.DeepEqual(found.Record, record) || !reflect.DeepEqual(found.Event, event) || !reflect.DeepEqual(stored, event) {
				t.Errorf("the record or event of a payload of %d bytes changed in the round trip", len(payload))
			}
		}
		if n := countRecords(t, s, store.Filter{Event: specialCharacters, Channel: specialCharacters, Ref: specialCharacters}); n != 2 {
			t.Errorf("names with special characters select %d records, expected 2", n)
		}
	})
}

func TestWriteIgnoresOlderRecordVersions(t *testing.T) {
	storetest.ForEachStore(t, func(t *testing.T, s *store.Store) {
		event := newEvent(epoch, 0, "")
		pending := newRecord(event, 1, message.Pending)
		retrying := pending.Next(message.Retrying, "503", epoch)
		retrying.Attempts = []message.Attempt{{At: epoch, Error: "503"}}
		failed := retrying.Next(message.Failed, "500", epoch)
		failed.Attempts = []message.Attempt{{At: epoch.Add(time.Second), Error: "500"}}
		resent := failed.Resent(epoch)

		for i, step := range []struct {
			state    message.LogRecord
			status   message.Status
			attempts int
		}{
			{failed, message.Failed, 1}, {pending, message.Failed, 1}, {retrying, message.Failed, 2},
			{resent, message.Pending, 2}, {failed, message.Pending, 2},
		} {
			mustWrite(t, s, step.state)
			found, err := s.GetRecord(t.Context(), pending.ID)
			if requireNoError(t, err); found.Record.Status != step.status || len(found.Record.Attempts) != step.attempts || found.Payload() != nil {
				t.Errorf("step %d: %+v, expected %s with %d attempts", i, found, step.status, step.attempts)
			}
			if countRecords(t, s, store.Filter{}) != 1 || countRecords(t, s, store.Filter{Statuses: []message.Status{step.status}}) != 1 {
				t.Errorf("step %d: the record is not counted once, as %s", i, step.status)
			}
		}
	})
}

func TestWriteDoesNotRecreateDeletedRecord(t *testing.T) {
	storetest.ForEachStore(t, func(t *testing.T, s *store.Store) {
		event := newEvent(epoch, 0, "body")
		record := newRecord(event, 1, message.Pending)
		record.Ref = "o-1"
		mustWrite(t, s, event, record)
		deleteRecord(t, s, record.ID)
		requireNoError(t, s.Prune(t.Context(), time.Now().Add(-time.Hour))) // the cutoff is after the record's creation but before its deletion
		mustWrite(t, s, record.Next(message.Success, "", epoch), record.Resent(epoch))

		for _, id := range []string{record.ID, "", "42", "\x00", event.ID + "\x00"} {
			_, err := s.GetRecord(t.Context(), id)
			if isFound(t, err) {
				t.Errorf("record %q exists", id)
			}
		}
		for _, f := range []store.Filter{{}, {Ref: "o-1"}, {EventID: event.ID}, {Text: "body"}} {
			if n := countRecords(t, s, f); n != 0 {
				t.Errorf("%+v selects %d records", f, n)
			}
		}
	})
}

func TestWriteStoresValidEntriesWhenOthersAreRejected(t *testing.T) {
	storetest.ForEachStore(t, func(t *testing.T, s *store.Store) {
		s.SetMaxDocumentBytes(1000)
		event := newEvent(epoch, 0, "")
		long := newRecord(event, 2, message.Pending)
		long.ID += strings.Repeat("A", 40)
		invalid := append(newJournalEntries(
			&message.Event{ID: "nonsense"}, newEvent(epoch, 1, strings.Repeat("x", 1000)),
			message.LogRecord{ID: "\x00", Status: message.Success}, long, newRecord(event, 3, "unheard of"), newRecord(event, 4, ""),
		), &message.JournalEntry{})
		err := s.Write(t.Context(), append(invalid, newJournalEntries(event, newRecord(event, 1, message.Success))...))
		if !errors.Is(err, store.ErrRejected) || !strings.Contains(err.Error(), "(7)") {
			t.Errorf("error = %v, expected 7 rejected", err)
		}
		if n := countRecords(t, s, store.Filter{}); n != 1 {
			t.Errorf("%d records are stored, expected only the valid one", n)
		}
	})
}

func TestFilterMatch(t *testing.T) {
	event := newEvent(epoch, 0, "ПРИВЕТ")
	root := event.ID
	event.ID = message.PartID(root, 2)
	record := newRecord(event, 1, message.Failed)
	record.Ref, record.To, record.Content = "Order_17", "Ann@Example.com", message.Content{Title: "ΟΔΟΣ", Text: "库存 100% Größe"}
	for _, c := range []struct {
		expected bool
		filters  []store.Filter
	}{
		{true, []store.Filter{
			{}, {Source: "shop", Event: "order.paid", Rule: "orders", Channel: "channel-1", ChannelID: 1, Ref: "Order_17"},
			{Statuses: []message.Status{message.Expired, message.Failed}}, {EventID: root}, {EventID: event.ID},
			{Since: epoch, Until: epoch},
			{Text: "ORDER_1"}, {Text: "ann@"}, {Text: "οδος"}, {Text: "库存 100%"}, {Text: "GRÖßE"}, {Text: "привет"},
		}},
		{false, []store.Filter{
			{Source: "Shop"}, {Event: "order"}, {Rule: "x"}, {Channel: "x"}, {ChannelID: 2}, {Ref: "order_17"},
			{Statuses: []message.Status{message.Success}}, {EventID: root[:20]}, {EventID: message.PartID(root, 1)},
			{Since: epoch.Add(time.Millisecond)}, {Until: epoch.Add(-time.Millisecond)},
			{Text: "1%G"}, {Text: "1_0"}, {Text: "17Ann"},
		}},
	} {
		for _, f := range c.filters {
			if matcher := store.NewMatcher(f); matcher.MatchRecord(&record, matcher.MatchEvent(event)) != c.expected {
				t.Errorf("%+v matches: %t", f, !c.expected)
			}
			if f.IsZero() != reflect.ValueOf(f).IsZero() {
				t.Errorf("%+v is zero: %t", f, f.IsZero())
			}
		}
	}
}

func TestTextFilterDecodesDeclaredCharset(t *testing.T) {
	s, event := storetest.New(t), newEvent(epoch, 0, "\xbf\xe2\xb4\xe6\xb2\xbb\xd7\xe3")
	event.Charset = "gbk"
	mustWrite(t, s, event, newRecord(event, 1, message.Unmatched))
	if n := countRecords(t, s, store.Filter{Text: "库存"}); n != 1 {
		t.Errorf("found %d records, expected 1", n)
	}
}

func TestWalkAllowsWritesFromVisitor(t *testing.T) {
	storetest.ForEachStore(t, func(t *testing.T, s *store.Store) {
		const recordCount = 700
		var items, resent []any
		for i := range recordCount {
			items = append(items, newRecord(newEvent(epoch.Add(time.Duration(i)*time.Millisecond), i, ""), 1, message.Failed))
		}
		mustWrite(t, s, items...)
		var ids []string
		requireNoError(t, s.Walk(t.Context(), store.Filter{Statuses: []message.Status{message.Failed}}, func(found *store.RecordWithEvent) error {
			later := newRecord(newEvent(found.Record.CreatedAt.Add(time.Second), 0, ""), 1, message.Failed)
			if ids, resent = append(ids, found.Record.ID), append(resent, found.Record.Resent(epoch), later); len(ids)%100 == 0 {
				mustWrite(t, s, resent...)
				resent = nil
			}
			return nil
		}))
		if len(ids) != recordCount || !slices.IsSorted(ids) {
			t.Errorf("visited %d records, expected the %d that existed at the start, in order", len(ids), recordCount)
		}
	})
}

func TestPrune(t *testing.T) {
	storetest.ForEachStore(t, func(t *testing.T, s *store.Store) {
		cutoff := epoch.Add(time.Hour)
		done, mixed, updated, root := newEvent(epoch, 0, ""), newEvent(epoch, 1, ""), newEvent(epoch, 2, ""), newEvent(epoch, 3, "")
		withoutRecords, recent, donePart, waitingPart := newEvent(epoch, 4, ""), newEvent(cutoff, 5, ""), new(*root), new(*root)
		donePart.ID, waitingPart.ID = message.PartID(root.ID, 0), message.PartID(root.ID, 1)
		kept := []any{
			mixed, newRecord(mixed, 1, message.Retrying), root, waitingPart, newRecord(waitingPart, 1, message.Pending),
			updated, newRecord(updated, 1, message.Pending).Next(message.Success, "", cutoff), recent, newRecord(recent, 1, message.Success),
		}
		pruned := []any{
			done, newRecord(done, 1, message.Success), newRecord(mixed, 2, message.Failed), withoutRecords, donePart, newRecord(donePart, 1, message.Filtered),
		}
		mustWrite(t, s, append(kept, pruned...)...)
		requireNoError(t, s.Prune(t.Context(), cutoff))

		for i, entry := range newJournalEntries(append(kept, pruned...)...) {
			var err error
			if entry.Event != nil {
				_, err = s.GetEvent(t.Context(), entry.Event.ID)
			} else {
				_, err = s.GetRecord(t.Context(), entry.Record.ID)
			}
			if expected := i < len(kept); isFound(t, err) != expected {
				t.Errorf("item %d exists: %t", i, !expected)
			}
		}

		mustWrite(t, s, newRecord(mixed, 1, message.Success), newRecord(waitingPart, 1, message.Success))
		requireNoError(t, s.Prune(t.Context(), cutoff.Add(time.Hour)))
		for _, table := range []string{"log_rows", "log_events", "log_counts", "log_routes"} {
			if left, err := s.DB().NewSelect().Table(table).Count(t.Context()); err != nil || left != 0 {
				t.Errorf("%s keeps %d rows (%v)", table, left, err)
			}
		}
	})
}
