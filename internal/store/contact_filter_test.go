package store_test

import (
	"slices"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/store/storetest"
)

func TestContactAndRecipientFilters(t *testing.T) {
	storetest.ForEachStore(t, func(t *testing.T, s *store.Store) {
		event := newEvent(time.Now(), 1, "{}")
		mail, chat, other := newRecord(event, 1, message.Pending), newRecord(event, 2, message.Success), newRecord(event, 3, message.Success)
		mail.To, mail.Contact, mail.Ref = `"Doe, Anna" <anna@example.com>`, "anna", "order-1"
		chat.To, chat.Contact, chat.OtherContacts = "U1,U2", "wei", []string{"anna"}
		other.To = "hanna@example.com"
		mustWrite(t, s, event, mail, chat, other)
		mustWrite(t, s, mail.Next(message.Success, "", time.Now()))

		expectRecords := func(f store.Filter, expected ...string) {
			t.Helper()
			var ids []string
			total, err := s.List(t.Context(), f, 0, 10, collectIDs(&ids))
			requireNoError(t, err)
			slices.Sort(ids)
			slices.Sort(expected)
			if total != len(expected) || !slices.Equal(ids, expected) {
				t.Errorf("List(%+v) = %v with a total of %d, expected %v", f, ids, total, expected)
			}
		}
		expectRecords(store.Filter{Contact: "anna"}, mail.ID, chat.ID)
		expectRecords(store.Filter{Contact: "ann"})
		expectRecords(store.Filter{Contact: "anna", Ref: "order-1"}, mail.ID)
		expectRecords(store.Filter{Contact: "wei", EventID: event.ID}, chat.ID)
		expectRecords(store.Filter{To: "anna@example.com"}, mail.ID)
		expectRecords(store.Filter{To: "U2", Contact: "wei"}, chat.ID)
		expectRecords(store.Filter{To: "U"})

		deleteRecord(t, s, chat.ID)
		var names []string
		requireNoError(t, s.DB().NewRaw("SELECT contact_key FROM log_contacts").Scan(t.Context(), &names))
		if !slices.Equal(names, []string{"anna"}) {
			t.Errorf("log_contacts = %q after a deletion, expected only the remaining record's contact", names)
		}
	})
}

func TestTextSearchSkipsLinkTokens(t *testing.T) {
	record := &message.LogRecord{ID: message.NewEventID(time.Now()), Content: message.Content{Text: "See https://a.example/ack/SecretTokenOfTwentyTwoCharacters now"}}
	for text, expected := range map[string]bool{"a.example/ack/": true, "now": true, "/ack/S": false, "SecretToken": false} {
		if got := store.NewMatcher(store.Filter{Text: text}).MatchRecord(record, store.EventMatch{}); got != expected {
			t.Errorf("q=%s: got %v, expected %v", text, got, expected)
		}
	}
}
