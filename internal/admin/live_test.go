package admin_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/apptest"
)

func TestStreamFiltersAndEndsAtShutdown(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.applyShopCatalog(logChannel)
	f.call(400, "GET /message-logs/stream?status=lost", "")
	stream := must(f.Client.Follow(t.Context(), api.Filter{Search: "needle", Statuses: []message.Status{message.Success}}))(t)
	defer stream.Close()
	f.postEvent(`{"id": 1, "note": "hay"}`)
	f.postEvent(`{"id": 2, "note": "a NEEDLE, only in the payload"}`)
	if record := must(stream.Next())(t).Record; record.Content != "order 2" || record.Status != message.Success {
		t.Errorf("record = %+v", record)
	}
	f.Stop()
	if live, err := stream.Next(); !errors.Is(err, io.EOF) {
		t.Errorf("after the shutdown: %+v, %v", live, err)
	}
}

// The record stage pauses after a large batch, so SQL lags behind the stream at each step.
func TestStreamedRecordIsReadableBeforeSQLCatchesUp(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.applyShopCatalog(logChannel)
	f.call(200, "PUT /sources/1", `{"name": "shop", "split": "orders"}`)
	burst := `{"orders": [` + strings.Repeat(`{"id": 1},`, 99) + `{"id": 1}]}`
	sent := must(f.Client.Follow(t.Context(), api.Filter{Statuses: []message.Status{message.Success}}))(t)
	defer sent.Close()
	postBurst := func() (record *api.LogRecord) {
		f.postEvent(burst)
		for range 100 {
			record = must(sent.Next())(t).Record
		}
		return record
	}
	postBurst()
	f.call(200, "GET /message-logs/"+postBurst().ID, "")
	f.call(200, "GET /events/"+postBurst().EventID, "")
	postBurst()
	must(f.Client.Follow(t.Context(), api.Filter{}))(t).Close()
	f.expectJSON(f.call(200, "GET /message-logs?status=success", ""), "total", "400")
}

func TestStatsAndMetrics(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, f *fixture) {
		bad := newMockWebhook(t, http.StatusForbidden)
		f.applyShopCatalog(bad.channelJSON("bad"), logChannel, `{"name": "slow", "type": "log", "rate_limit": "1/1h"}`)
		f.call(201, "POST /channels", `{"name": "unused", "type": "log"}`)
		f.postEvent(`{"event": "UNLABELLED", "data": {"id": 1}}`)
		f.postEvent(`{"id": 2}`)
		waitForStats := func(path, expected string) (stats gjson.Result) {
			t.Helper()
			bustest.WaitUntil(t, path+" is "+expected, func() bool {
				stats = f.callWithKey(apptest.ViewerKey, 200, "GET /stats", "")
				return stats.Get(path).Raw == expected
			})
			return stats
		}
		stats := waitForStats("channels.#.[health,successes,failures,backlog]", `[["failing",0,2,0],["ok",2,0,0],["throttled",1,0,1],["idle",0,0,0]]`)
		f.expectJSON(stats, "stages.0.count", "2", "channels.2.quota_left", "0", "catalog_revision", "2")
		if !strings.Contains(stats.Get("channels.0.last_error").Str, "403") || stats.Get("channels.2.oldest_waiting_seconds").Num <= 0 {
			t.Errorf("stats = %s", stats.Raw)
		}

		var metrics string
		for _, stored := range []string{
			`tidings_channel_backlog{channel="slow"} 1`, `tidings_channel_failing{channel="bad"} 1`, `tidings_database_up 1`,
			`tidings_log_rows{channel="bad",status="failed"} 2`, `tidings_stage_items_total{stage="edge"} 2`, `go_goroutines `,
		} {
			bustest.WaitUntil(t, "the metrics have "+stored, func() bool {
				metrics = f.Request(http.MethodGet, "/metrics", apptest.ViewerKey, "").Body
				return strings.Contains(metrics, "\n"+stored)
			})
		}
		if strings.Contains(metrics, "UNLABELLED") || f.Request(http.MethodGet, "/metrics", "", "").Status != http.StatusUnauthorized {
			t.Error("the metrics show an event's name, or need no key")
		}

		test := "POST /channels/" + stats.Get("channels.0.id").Raw + "/test"
		f.call(200, test, "{}")
		f.expectJSON(f.call(200, "GET /stats", ""), "channels.0.health", `"failing"`)
		bad.status.Store(http.StatusOK)
		f.call(200, test, "{}")
		f.expectJSON(f.call(200, "GET /stats", ""), "channels.0.health", `"ok"`)

		bad.status.Store(http.StatusForbidden)
		f.postEvent(`{"id": 3}`)
		waitForStats("channels.0.health", `"failing"`)
		bad.status.Store(http.StatusOK)
		f.postEvent(`{"id": 4}`)
		waitForStats("channels.0.health", `"ok"`)
	})
}

func TestAuthFailuresAreCounted(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.call(201, "POST /sources", `{"name": "git", "preset": "github", "secret": "hunter2hunter2", "api_key": "git-key"}`)
	f.callWithKey("wrong", 401, "POST /notify", "{}")
	f.callWithKey("", 401, "POST /notify", "{}")
	f.callWithKey("git-key", 401, "POST /notify", "{}")
	f.callWithKey("wrong", 401, "GET /rules", "")
	metrics := f.Request(http.MethodGet, "/metrics", apptest.ViewerKey, "").Body
	for kind, count := range map[string]string{"source_key": "2", "signature": "1", "admin_key": "1", "nats_login": "0"} {
		if expected := `tidings_auth_failures_total{kind="` + kind + `"} ` + count + "\n"; !strings.Contains(metrics, expected) {
			t.Errorf("/metrics lacks %s", expected)
		}
	}
}
