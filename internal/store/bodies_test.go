package store_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/store/storetest"
)

func TestSharedBodyIsStoredOnceAndRemovedWithItsEvent(t *testing.T) {
	storetest.ForEachStore(t, func(t *testing.T, s *store.Store) {
		text := strings.Repeat("We are closed on Monday. ", 10)
		writeBroadcast := func(event *message.Event) (recordID string) {
			body := message.NewSharedBody(event, &message.Content{Text: text})
			body.Event = nil
			record := newRecord(event, 1, message.Success)
			record.Content = message.NewBodyEncoder(body).Pack(message.Content{Format: message.Plain, Text: "Anna: " + text})
			requireNoError(t, s.Write(t.Context(), []*message.JournalEntry{{Event: event}, {Body: body}, {Body: body}, {Record: &record}}))
			return record.ID
		}
		expectBodyCount := func(expected int) {
			t.Helper()
			var count int
			requireNoError(t, s.DB().NewRaw("SELECT COUNT(*) FROM log_bodies").Scan(t.Context(), &count))
			if count != expected {
				t.Errorf("log_bodies has %d rows, expected %d", count, expected)
			}
		}
		now := time.Now()
		writeBroadcast(newEvent(now.Add(-48*time.Hour), 1, "{}"))
		id := writeBroadcast(newEvent(now, 2, "{}"))
		expectBodyCount(2)
		if count := countRecords(t, s, store.Filter{Text: "anna: we are closed"}); count != 2 {
			t.Errorf("a search across the personal and the shared text found %d records, expected 2", count)
		}
		requireNoError(t, s.Prune(t.Context(), now.Add(-time.Hour)))
		expectBodyCount(1)
		deleteRecord(t, s, id)
		expectBodyCount(0)
	})
}
