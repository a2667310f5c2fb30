package store_test

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/store/storetest"
)

func TestIncidentHistory(t *testing.T) {
	storetest.ForEachStore(t, func(t *testing.T, s *store.Store) {
		start := time.UnixMilli(1_800_000_000_000)
		opened := message.IncidentDetail{
			Incident: message.Incident{
				ID: message.NewEventID(start), Version: 1, RuleID: 1, Rule: "db", Status: message.Firing, Title: "磁盘 100% full",
				Group: []message.GroupField{{Path: "team", Value: "db"}}, CreatedAt: start, UpdatedAt: start,
			},
			Alerts:   []message.Alert{{ID: "A", Status: message.Firing, Fields: []byte(`{"host":"Db-7"}`), StartedAt: start}},
			Timeline: []message.TimelineEntry{{Sequence: 1, Time: start, Kind: message.TimelineOpened, Text: "a\x00b"}},
		}
		resolved := message.IncidentDetail{Incident: opened.Incident, Alerts: []message.Alert{opened.Alerts[0]}}
		resolved.Incident.Version, resolved.Incident.Status, resolved.Alerts[0].Status = 2, message.Resolved, message.Resolved
		other := message.IncidentDetail{Incident: message.Incident{ID: message.NewEventID(start.Add(time.Second)), RuleID: 2, Status: message.Firing, UpdatedAt: start}}
		requireNoError(t, s.Write(t.Context(), []*message.JournalEntry{{Incident: &resolved}, {Incident: &opened}, {Incident: &other}}))
		requireNoError(t, s.Write(t.Context(), []*message.JournalEntry{{Incident: &opened}}))

		got, err := s.GetIncident(t.Context(), opened.Incident.ID)
		if resolved.Timeline = opened.Timeline; err != nil || !reflect.DeepEqual(got, resolved) {
			t.Errorf("got %+v, %v; expected the later version %+v", got, err, resolved)
		}
		for _, test := range []struct {
			filter   store.IncidentFilter
			expected int64
		}{
			{store.IncidentFilter{}, 2},
			{store.IncidentFilter{Statuses: []message.IncidentStatus{message.Firing}}, 1},
			{store.IncidentFilter{Rule: "db"}, 1},
			{store.IncidentFilter{RuleIDs: []int64{}}, 0},
			{store.IncidentFilter{Query: "磁盘 100%"}, 1},
			{store.IncidentFilter{Query: "dB-7"}, 1},
			{store.IncidentFilter{Query: "db-7", RuleIDs: []int64{2}}, 0},
			{store.IncidentFilter{Query: "1_0"}, 0},
		} {
			page, total, err := s.ListIncidents(t.Context(), test.filter, 0, 1)
			if err != nil || total != test.expected || int64(len(page)) != min(total, 1) {
				t.Errorf("%+v selects %d of %d incidents (%v), expected a total of %d", test.filter, len(page), total, err, test.expected)
			}
		}

		requireNoError(t, s.Prune(t.Context(), start.Add(time.Hour)))
		_, resolvedErr := s.GetIncident(t.Context(), opened.Incident.ID)
		_, openErr := s.GetIncident(t.Context(), other.Incident.ID)
		if !errors.Is(resolvedErr, store.ErrNotFound) || openErr != nil {
			t.Errorf("after pruning, the resolved incident gives %v and the open one %v", resolvedErr, openErr)
		}
	})
}
