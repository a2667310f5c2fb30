package store_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/store"
)

var epoch = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC).Local()

func newEvent(at time.Time, seed int, payload string) *message.Event {
	return &message.Event{
		ID: message.DerivedEventID(at, strconv.Itoa(seed)), Source: "shop", Name: "order.paid", Time: at, Payload: []byte(payload),
	}
}

func newRecord(event *message.Event, channelID int64, status message.Status) message.LogRecord {
	record := event.NewRecord(1, channelID, "", status, "")
	record.Rule, record.Channel = "orders", "channel-"+strconv.FormatInt(channelID, 10)
	return record
}

// newJournalEntries returns a journal entry for each event or log record in items.
func newJournalEntries(items ...any) []*message.JournalEntry {
	var out message.Outbox
	for _, item := range items {
		if event, ok := item.(*message.Event); ok {
			out.AppendEvent(event)
		} else {
			out.AppendRecord(item.(message.LogRecord))
		}
	}
	return out.Journal
}

func mustWrite(t testing.TB, s *store.Store, items ...any) {
	t.Helper()
	requireNoError(t, s.Write(t.Context(), newJournalEntries(items...)))
}

type fatalReporter interface {
	Helper()
	Fatal(...any)
}

func requireNoError(t fatalReporter, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func deleteRecord(t fatalReporter, s *store.Store, id string) {
	t.Helper()
	requireNoError(t, s.UpdateLog(context.Background(), func(r store.LogTx) error { return r.Delete(context.Background(), id) }))
}

func collectIDs(ids *[]string) func(*store.RecordWithEvent) error {
	return func(found *store.RecordWithEvent) error {
		*ids = append(*ids, found.Record.ID)
		return nil
	}
}

func countRecords(t testing.TB, s *store.Store, f store.Filter) int {
	t.Helper()
	n, err := s.List(t.Context(), f, 0, 0, nil)
	requireNoError(t, err)
	return n
}

func isFound(t testing.TB, err error) bool {
	t.Helper()
	if !errors.Is(err, store.ErrNotFound) {
		requireNoError(t, err)
	}
	return err == nil
}
