package admin_test

import (
	"net/http"
	"testing"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
)

// postRoutedAlerts posts three alerts to two rules. One rule takes each of the first two alerts, and none takes the third.
func (f *fixture) postRoutedAlerts() {
	f.call(http.StatusOK, "POST /catalog/apply", `{
		"sources": [{"name": "shop", "api_key": "`+sourceKey+`", "default_event": "firing"}],
		"templates": [{"name": "plain", "content": "text"}],
		"channels": [`+logChannel+`],
		"rules": [
			{"name": "db", "source_name": "shop", "event": "*", "template_name": "plain", "channels": ["out"], "conditions": [{"field": "labels.team", "op": "eq", "value": "db"}]},
			{"name": "web", "source_name": "shop", "event": "*", "template_name": "plain", "channels": ["out"], "conditions": [{"field": "labels.team", "op": "eq", "value": "web"}]}]
	}`)
	f.postEvent(`{"labels": {"alertname": "DiskFull", "instance": "db-2", "team": "db"}, "used": 95}`)
	f.postEvent(`{"labels": {"alertname": "Slow", "instance": "web-1", "team": "web"}, "used": 9, "note": "db-2"}`)
	f.postEvent(`{"labels": {"alertname": "Orphan", "team": "none"}}`)
	f.WaitForRecords(2, api.Filter{Statuses: []message.Status{message.Success}})
	f.WaitForRecords(4, api.Filter{Statuses: []message.Status{message.Filtered}})
}

func TestWhereAndHideFilteredSelectRecords(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, f *fixture) {
		stream := must(f.Client.Follow(t.Context(), api.Filter{Where: []string{"labels.instance=web-1"}, HideFiltered: true}))(t)
		defer stream.Close()
		f.postRoutedAlerts()
		if record := must(stream.Next())(t).Record; record.Rule != "web" || record.Alert != "Slow on web-1" {
			t.Errorf("the stream began with %+v", record)
		}
		for query, expectedTotal := range map[string]string{
			"where=labels.instance=db-2": "2", "where=used>10": "2", "where=used>1&where=labels.team=~^w": "2", "where=used>10&where=used<10": "0",
			"hide_filtered=true": "4", "hide_filtered=true&status=filtered": "2", "hide_filtered=true&where=used>1": "2", "hide_filtered=false": "6",
		} {
			f.expectJSON(f.call(http.StatusOK, "GET /message-logs?"+query, ""), "total", expectedTotal, "data.#", expectedTotal)
		}
		f.expectJSON(f.call(http.StatusOK, "GET /message-logs?status=filtered&where=used=95", ""), "data.0.alert", `"DiskFull on db-2"`, "data.0.rule", `"web"`)
		for _, query := range []string{"where=", "where=host", "where=host=~("} {
			f.expectJSON(f.call(http.StatusBadRequest, "GET /message-logs?"+query, ""), "field", `"where"`)
		}
		f.call(http.StatusBadRequest, "POST /message-logs/delete?hide_filtered=true", "")
		f.expectJSON(f.call(http.StatusOK, "POST /message-logs/delete?where=labels.instance=db-2", ""), "count", "2")
		f.expectJSON(f.call(http.StatusOK, "GET /message-logs?status=filtered", ""), "total", "3")
	})
}

func TestListEventsPagesByParentEvent(t *testing.T) {
	runOnEachDatabase(t, func(_ *testing.T, f *fixture) {
		f.postRoutedAlerts()
		f.call(http.StatusOK, "PUT /sources/1", `{"split": "alerts"}`)
		parentID := f.postEvent(`{"alerts": [{"labels": {"alertname": "A", "team": "db"}}, {"labels": {"alertname": "B", "team": "web"}}]}`).Get("id").Raw
		f.WaitForRecords(10, api.Filter{})
		f.WaitForRecords(4, api.Filter{Statuses: []message.Status{message.Success}})

		first := f.call(http.StatusOK, "GET /events?page_size=2", "")
		f.expectJSON(first, "data.0.id", parentID, "data.0.part_count", "2", "data.0.statuses.success", "2", "data.#.alert", `["A","Orphan"]`)
		second := f.call(http.StatusOK, "GET /events?page_size=2&before="+first.Get("next_before").Str, "")
		f.expectJSON(second, "data.#.alert", `["Slow on web-1","DiskFull on db-2"]`, "data.0.part_count", "0", "next_before", "")
		f.expectJSON(f.call(http.StatusOK, "GET /events?where=labels.alertname=B", ""), "data.#.alert", `["B"]`, "data.0.id", parentID)
		f.expectJSON(f.call(http.StatusBadRequest, "GET /events?before=x", ""), "field", `"before"`)
	})
}

func TestBulkReplaySendsEachEventOnce(t *testing.T) {
	runOnEachDatabase(t, func(_ *testing.T, f *fixture) {
		f.postRoutedAlerts()
		f.call(http.StatusBadRequest, "POST /events/replay", "")
		f.expectJSON(f.call(http.StatusOK, "POST /events/replay?source=shop&dry_run=true", ""), "count", "3", "channels", `{"out":2}`, "dry_run", "true")
		f.expectJSON(f.call(http.StatusOK, "POST /events/replay?source=shop", ""), "count", "3", "channels", `{"out":2}`)
		f.WaitForRecords(12, api.Filter{})
		f.expectJSON(f.call(http.StatusOK, "GET /audit-logs?action=replay", ""), "total", "1", "data.0.details.count", "3", "data.0.details.source", `"shop"`)
		// The filter now also selects the first replays.
		f.expectJSON(f.call(http.StatusOK, "POST /events/replay?source=shop", ""), "count", "3", "skipped", "3")

		// The same holds for the parts of a body that was replayed as a whole.
		f.call(http.StatusOK, "PUT /sources/1", `{"split": "alerts"}`)
		parentID := f.postEvent(`{"alerts": [{"batch": 1}, {"batch": 1}]}`).Get("id").Str
		f.call(http.StatusOK, "POST /events/"+parentID+"/replay", "")
		f.WaitForRecords(8, api.Filter{Where: []string{"batch=1"}})
		f.expectJSON(f.call(http.StatusOK, "POST /events/replay?where=batch=1", ""), "count", "2", "skipped", "2")
	})
}
