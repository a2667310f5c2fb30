package messagelog

import (
	"bytes"
	"slices"
	"testing"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/store"
)

// recordingFollower keeps copies of the records that it receives.
type recordingFollower struct {
	records     []LiveRecord
	encodeCount int
}

func (f *recordingFollower) AddRecords(records []*LiveRecord) {
	for _, live := range records {
		live.EncodeOnce("", func(*LiveRecord) []byte {
			f.encodeCount++
			return nil
		})
		f.records = append(f.records, *live)
	}
}

func (*recordingFollower) ReportGap() {}

// joinLiveGroup adds a follower to a group that is not subscribed, so that the test dispatches the entries.
func joinLiveGroup(s *Service, filter store.Filter) (*liveGroup, *recordingFollower) {
	follower := new(recordingFollower)
	return s.joinGroup(filter.Source, &groupMember{follower, store.NewMatcher(filter)}), follower
}

func TestLiveRecordHasPayloadOnlyIfEventWasCached(t *testing.T) {
	entries := newFailedEntries(3, "x")
	entries[4].Event.Payload = bytes.Repeat([]byte("库"), LivePayloadBytes)
	group, follower := joinLiveGroup(New(nil, Options{}), store.Filter{})
	group.dispatchEntries(entries[1:]) // the first event precedes the subscription
	expected := []LiveRecord{
		{Record: entries[1].Record},
		{Record: entries[3].Record, Payload: "{}", HasPayload: true},
		{Record: entries[5].Record, Payload: string(entries[4].Event.Payload[:LivePayloadBytes+1]), HasPayload: true},
	}
	if !slices.EqualFunc(follower.records, expected, func(a, b LiveRecord) bool {
		return a.Record == b.Record && a.Payload == b.Payload && a.HasPayload == b.HasPayload
	}) {
		t.Errorf("got %+v, expected %+v", follower.records, expected)
	}
}

func TestFollowersShareEncodingsAndKeepTheirFilters(t *testing.T) {
	s, entries := New(nil, Options{}), newFailedEntries(3, "x")
	entries[0].Event.Payload = append(bytes.Repeat([]byte(" "), 2*LivePayloadBytes), "NEEDLE"...)
	entries[3].Record.Team = "ops"
	group, all := joinLiveGroup(s, store.Filter{})
	_, searching := joinLiveGroup(s, store.Filter{Text: "needle"})
	_, team := joinLiveGroup(s, store.Filter{Team: "ops"})
	group.dispatchEntries(entries)
	if len(all.records) != 3 || len(searching.records) != 1 || searching.records[0].Record != entries[1].Record ||
		len(team.records) != 1 || team.records[0].Record != entries[3].Record {
		t.Errorf("record counts = %d, %d and %d, expected all 3, the first and the second", len(all.records), len(searching.records), len(team.records))
	}
	if count := all.encodeCount + searching.encodeCount + team.encodeCount; count != 3 {
		t.Errorf("3 records were encoded %d times", count)
	}
}

func TestOtherSourcesDoNotEvictFollowedEvents(t *testing.T) {
	s, entries := New(nil, Options{}), newFailedEntries(1, "x")
	group, follower := joinLiveGroup(s, store.Filter{Source: "shop"})
	others := newFailedEntries(3*cacheGenerationBytes/LivePayloadBytes, "x")
	for i := 0; i < len(others); i += 2 {
		others[i].Event.Source, others[i].Event.Payload, others[i+1].Record.Source = "other", make([]byte, LivePayloadBytes), "other"
	}
	group.dispatchEntries(slices.Concat(entries[:1], others, entries[1:]))
	if len(follower.records) != 1 || !follower.records[0].HasPayload {
		t.Errorf("got %d records, expected one with its payload", len(follower.records))
	}
}

func TestLiveLogUnpacksBroadcastWithoutModifyingJournal(t *testing.T) {
	const text = "We are closed on Monday, and open again on Tuesday at nine in the morning."
	entries := newFailedEntries(1, "Anna: "+text)
	body, record := message.NewSharedBody(entries[0].Event, &message.Content{Text: text}), entries[1].Record
	record.Content = message.NewBodyEncoder(body).Pack(record.Content)
	group, follower := joinLiveGroup(New(nil, Options{}), store.Filter{Text: "anna: we are"})
	group.dispatchEntries(append([]*message.JournalEntry{{Body: body}}, entries...))
	if len(follower.records) != 1 || follower.records[0].Record.Content.Text != "Anna: "+text || record.Content.BodyID == "" {
		t.Errorf("got %+v from the journal's content %+v", follower.records, record.Content)
	}
}
