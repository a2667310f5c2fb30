package admin_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/apptest"
)

func TestListFiltersRecords(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, f *fixture) {
		f.applyShopCatalog(logChannel)
		first := f.postEvent(`{"event": "paid", "data": {"id": 1, "note": "Äpfel"}}`).Get("id").Str
		f.postEvent(`{"event": "sent", "data": {"id": 2}}`)
		f.callWithKey(sourceKey, 400, "POST /notify", "\xff\x00{")
		f.WaitForRecords(3, api.Filter{}, message.Success, message.Invalid)

		later := time.Now().Add(time.Hour).In(time.FixedZone("", 8*3600)).Format(time.RFC3339)
		for query, refs := range map[string]string{
			"source=shop&event=&status=&q=":    `["","2","1"]`,
			"event=paid":                       `["1"]`,
			"status=Invalid,failed":            `[""]`,
			"status=invalid&status=success":    `["","2","1"]`,
			"channel=out&rule=orders&since=1h": `["2","1"]`,
			"ref=2":                            `["2"]`,
			"event_id=" + first:                `["1"]`,
			"q=" + url.QueryEscape("äPFEL"):    `["1"]`,
			"since=" + later:                   `[]`,
			"until=" + later:                   `["","2","1"]`,
			"page=2&page_size=2":               `["1"]`,
		} {
			f.expectJSON(f.call(200, "GET /message-logs?"+query, ""), "data.#.ref", refs)
		}
		for query, field := range map[string]string{
			"status=lost": "status", "since=yesterday": "since", "since=1h&until=2h": "until",
			"chanel=out": "chanel", "channel=a&channel=b": "channel", "page_size=x": "page_size",
		} {
			f.expectJSON(f.call(400, "GET /message-logs?"+query, ""), "field", `"`+field+`"`)
		}

		invalid := f.WaitForRecords(1, api.Filter{}, message.Invalid)[0]
		if detail := must(f.Client.GetRecord(t.Context(), invalid.ID))(t); string(detail.PayloadBase64) != "\xff\x00{" {
			t.Errorf("the payload came back as %q", detail.PayloadBase64)
		}
		f.expectJSON(f.call(200, "GET /events/"+invalid.EventID, ""), "payload_base64", `"/wB7"`)
		f.expectJSON(f.call(200, "GET /events/"+first, ""), "fields.id", "1", "rows.#.content", `["order 1"]`, "row_count", "1")
		f.call(409, "POST /message-logs/"+invalid.ID+"/resend", "")
		for _, request := range []string{
			"GET /events/x", "POST /events/x/replay", "GET /message-logs/x", "DELETE /message-logs/%00",
			"POST /message-logs/x/resend", "POST /message-logs/x/ignore",
		} {
			f.call(404, request, "")
		}
	})
}

func TestListTruncatesLongFieldsAndReportsThem(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.applyShopCatalog(logChannel)
	body := `{"id": 1, "text": "` + strings.Repeat("库", 10_000) + `"}`
	f.postEvent(body)
	record := f.WaitForRecords(1, api.Filter{}, message.Success)[0]
	if !slices.Equal(record.Truncated, []string{"payload"}) || !strings.HasSuffix(record.Payload, "库…") {
		t.Errorf("truncated = %v, with %d bytes of payload", record.Truncated, len(record.Payload))
	}
	if detail := must(f.Client.GetRecord(t.Context(), record.ID))(t); detail.Payload != body || detail.Truncated != nil {
		t.Errorf("the detail has %d bytes of payload", len(detail.Payload))
	}
}

// callConcurrently sends the same request 8 times concurrently, and counts the response statuses.
func (f *fixture) callConcurrently(request, body string) map[int]int {
	statuses := map[int]int{}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() {
			status, _ := f.sendRequest(apptest.AdminKey, request, body)
			mu.Lock()
			defer mu.Unlock()
			statuses[status]++
		})
	}
	calls.Wait()
	return statuses
}

func TestConcurrentResendsDeliverOnceToOneChannel(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, f *fixture) {
		good, bad := newMockWebhook(t, http.StatusOK), newMockWebhook(t, http.StatusInternalServerError)
		f.applyShopCatalog(good.channelJSON("good"), bad.channelJSON("bad"))
		f.postEvent(`{"id": 1}`)
		record := f.WaitForRecords(1, api.Filter{}, message.Failed)[0]

		// While the channel is disabled the record stays pending, so all but one resend must be rejected.
		f.call(200, "PUT /channels/2", `{"status": 0}`)
		if statuses := f.callConcurrently("POST /message-logs/"+record.ID+"/resend", ""); statuses[200] != 1 || statuses[409] != 7 {
			t.Fatalf("concurrent resends returned statuses %v", statuses)
		}
		f.expectJSON(f.call(200, "GET /message-logs/"+record.ID, ""), "status", `"pending"`, "resend_count", "1", "retry_count", "0")
		bad.status.Store(http.StatusOK)
		f.call(200, "PUT /channels/2", `{"status": 1}`)
		f.WaitForRecords(2, api.Filter{}, message.Success)
		f.expectJSON(f.call(200, "GET /message-logs/"+record.ID, ""), "attempts.#.resend", "[0,0,0,0,1]")
		for _, webhook := range []*mockWebhook{good, bad} {
			if got, _ := webhook.listReceived(); !slices.Equal(got, []string{"order 1"}) {
				t.Errorf("a receiver got %q", got)
			}
		}
	})
}

func TestResendToAnotherChannelCreatesNewRecordEachTime(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, f *fixture) {
		alternate := newMockWebhook(t, http.StatusOK)
		f.applyShopCatalog(newMockWebhook(t, http.StatusNotFound).channelJSON("bad"))
		f.call(201, "POST /channels", alternate.channelJSON("spare"))
		f.call(200, "PUT /channels/2", `{"status": 0}`)
		f.postEvent(`{"id": 1}`)
		record := f.WaitForRecords(1, api.Filter{}, message.Failed)[0]
		resend := "POST /message-logs/" + record.ID + "/resend"

		f.expectJSON(f.call(400, resend, `{"to_channel": "typo"}`), "field", `"to_channel"`)
		if statuses := f.callConcurrently(resend, `{"to_channel": "spare"}`); statuses[200] != 1 || statuses[409] != 7 {
			t.Fatalf("concurrent resends returned statuses %v", statuses)
		}
		f.call(200, "PUT /channels/2", `{"status": 1}`)
		first := f.WaitForRecords(1, api.Filter{Channel: "spare"}, message.Success)[0]
		must(0, f.Client.DeleteRecord(t.Context(), first.ID))(t)
		second := must(f.Client.Resend(t.Context(), record.ID, "spare"))(t)
		if got := f.WaitForRecords(1, api.Filter{Channel: "spare"}, message.Success)[0]; got.ID != second.ID || got.ID == first.ID {
			t.Errorf("the record IDs are %s, then %s and %s", first.ID, second.ID, got.ID)
		}

		f.call(200, "PUT /rules/1", `{"channels": ["spare"]}`)
		f.call(204, "DELETE /channels/1", "")
		f.call(409, resend, "")
	})
}

func TestResendRendersAgainAfterRenderFailure(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.applyShopCatalog(logChannel)
	f.call(200, "PUT /templates/1", `{"content": "{{div .id 0}}"}`)
	f.callWithKey(sourceKey, 422, "POST /notify", `{"id": 5}`)
	record := f.WaitForRecords(1, api.Filter{}, message.Failed)[0]
	f.call(200, "PUT /templates/1", `{"content": "fixed {{.id}}"}`)
	must(f.Client.Resend(t.Context(), record.ID, ""))(t)
	if sent := f.WaitForRecords(1, api.Filter{}, message.Success)[0]; sent.ID != record.ID || sent.Content != "fixed 5" || sent.ResendCount != 1 {
		t.Errorf("record = %+v", sent)
	}
}

func TestIgnoreAndDeleteCancelQueuedDeliveries(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, f *fixture) {
		webhook := newMockWebhook(t, http.StatusServiceUnavailable)
		f.applyShopCatalog(webhook.channelJSON("hook"))
		f.call(200, "PUT /channels/1", `{"backoff": ["1h"]}`)
		for id := range 6 {
			f.postEvent(fmt.Sprintf(`{"id": %d}`, id))
		}
		head := f.WaitForRecords(1, api.Filter{}, message.Retrying)[0]
		records := f.WaitForRecords(5, api.Filter{}, message.Pending)
		webhook.status.Store(http.StatusOK)

		f.expectJSON(f.call(200, "POST /message-logs/"+records[4].ID+"/ignore", ""), "status", `"ignored"`, "ref", `"1"`)
		f.call(409, "POST /message-logs/"+records[4].ID+"/ignore", "")
		f.call(204, "DELETE /message-logs/"+records[3].ID, "")
		f.expectJSON(f.call(200, "POST /message-logs/ignore?ref=3", ""), "count", "1")
		f.expectJSON(f.call(200, "POST /message-logs/delete?ref=4", ""), "count", "1")
		must(f.Client.Ignore(t.Context(), head.ID))(t)

		f.WaitForRecords(1, api.Filter{}, message.Success)
		f.expectJSON(f.call(200, "GET /message-logs", ""), "data.#.ref", `["5","3","1","0"]`, "data.#.status", `["success","ignored","ignored","ignored"]`)
		if got, _ := webhook.listReceived(); !slices.Equal(got, []string{"order 5"}) {
			t.Errorf("the receiver got %q", got)
		}
	})
}

func TestBulkResendSendsOldestFirst(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, f *fixture) {
		const recordCount = 520 // more than one batch
		webhook := newMockWebhook(t, http.StatusUnauthorized)
		f.applyShopCatalog(webhook.channelJSON("hook"))
		f.call(200, "PUT /sources/1", `{"split": "orders"}`)
		f.call(200, "PUT /channels/1", `{"ordered": false}`)
		var orders, expected []string
		for id := range recordCount {
			orders, expected = append(orders, fmt.Sprintf(`{"id": %d}`, id)), append(expected, fmt.Sprint("order ", id))
		}
		f.postEvent(`{"orders": [` + strings.Join(orders, ",") + `]}`)
		f.WaitForRecords(recordCount, api.Filter{}, message.Failed)

		for _, action := range []string{"resend", "ignore", "delete"} {
			f.call(400, "POST /message-logs/"+action+"?channel=&dry_run=false", "")
			f.call(400, "POST /message-logs/"+action+"?since=1h", `{"dry_run": true}`)
			f.expectJSON(f.call(200, "POST /message-logs/"+action+"?since=1h&dry_run=true", ""), "count", "520", "channels.hook", "520")
		}
		webhook.status.Store(http.StatusOK)
		f.call(200, "PUT /channels/1", `{"ordered": true}`)
		if result := must(f.Client.ResendAll(t.Context(), api.Filter{Channel: "hook"}, "", false))(t); result.Count != recordCount {
			t.Fatalf("result = %+v", result)
		}
		f.expectJSON(f.call(200, "POST /message-logs/resend?channel=hook", ""), "count", "0")
		f.WaitForRecords(recordCount, api.Filter{}, message.Success)
		if got, _ := webhook.listReceived(); !slices.Equal(got, expected) {
			t.Errorf("the receiver got %d messages: %q", len(got), got)
		}
		f.expectJSON(f.call(200, "POST /message-logs/ignore?status=success", ""), "count", "0", "skipped", "520")
	})
}

func TestReplayBypassesDedupeButNotSilences(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.applyShopCatalog(logChannel)
	f.call(200, "PUT /rules/1", `{"dedupe": {"key": "{{.id}}", "window": "1h"}}`)
	id := f.callWithKey(sourceKey, 200, "POST /notify?event=chosen", `{"id": 1}`).Get("id").Str
	f.WaitForRecords(1, api.Filter{}, message.Success)

	replayed := must(f.Client.Replay(t.Context(), id))(t)
	f.WaitForRecords(2, api.Filter{Event: "chosen"}, message.Success)
	if event := must(f.Client.Event(t.Context(), replayed.ID))(t); event.ReplayOf != id || !slices.Equal(replayed.Channels, []string{"out"}) {
		t.Errorf("replayed = %+v, as %+v", replayed, event)
	}
	f.call(201, "POST /silences", `{"source_name": "shop"}`)
	f.expectJSON(f.call(200, "POST /events/"+id+"/replay", ""), "channels", "[]")
	f.WaitForRecords(1, api.Filter{}, message.Silenced)
}

func TestReplayedPartsKeepTheirOwnNames(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.applyShopCatalog(logChannel)
	f.call(200, "PUT /sources/1", `{"split": "items", "event_path": "state"}`)
	id := f.postEvent(`{"state": "down", "items": [{"state": "down"}, {"state": "up"}]}`).Get("id").Str
	f.WaitForRecords(2, api.Filter{}, message.Success)
	must(f.Client.Replay(t.Context(), id))(t)
	f.WaitForRecords(2, api.Filter{Event: "up"}, message.Success)
}

func TestReplayFailsForRejectedRequest(t *testing.T) {
	t.Parallel()
	f := startFixture(t, func(cfg *config.Config) { cfg.Server.MaxBody = 1024 })
	f.applyShopCatalog(logChannel)
	large := `"` + strings.Repeat("x", 1025) + `"`
	f.callWithKey(sourceKey, 413, "POST /notify", large)
	f.expectJSON(f.call(400, "POST /sources/1/events", `{"body": `+large+`}`), "field", `"body"`)
	f.call(409, "POST /events/"+f.WaitForRecords(1, api.Filter{}, message.Rejected)[0].EventID+"/replay", "")
}

func TestPendingRecordsSurviveLossOfDatabaseOrNATS(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{"tidings.db", "nats"} {
		f := startFixture(t)
		f.applyShopCatalog(`{"name": "out", "type": "log", "rate_limit": "1/1h"}`)
		f.postEvent(`{"id": 1}`)
		f.postEvent(`{"id": 2}`)
		f.WaitForRecords(1, api.Filter{Ref: "1"}, message.Success)
		f.WaitForRecords(1, api.Filter{Ref: "2"}, message.Pending)
		f.Stop()
		must(0, os.RemoveAll(filepath.Join(f.Config.DataDir, lost)))(t)
		f.Restart()
		f.call(200, "PUT /channels/1", `{"rate_limit": "none"}`)
		f.WaitForRecords(1, api.Filter{Ref: "2"}, message.Success)
	}
}
