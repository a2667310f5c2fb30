package admin_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
)

func TestBatchFailsBadItemsAlone(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.applyShopCatalog(logChannel)
	body := strings.Join([]string{
		`{"id":1,"idempotency_key":9007199254740992}`,
		`{"id":`,
		`{"id":2,"idempotency_key":9007199254740993}`,
		`{"id":3,"idempotency_key":["a"]}`,
		`{"id":4,"idempotency_key":"` + strings.Repeat("k", 1025) + `"}`,
		`{"id":5,"idempotency_key":"9007199254740992"}`,
		`id=6`,
	}, "\r\n")
	response := f.callWithKey(sourceKey, 200, "POST /notify/batch", body)
	f.expectJSON(response,
		"results.#.status", "[200,400,200,400,400,200,400]",
		"results.#.error", `["parse failed","bad request","bad request","parse failed"]`,
		"results.2.channels", `["out"]`,
		"results.5.duplicate_of", response.Get("results.0.id").Raw)
	f.WaitForRecords(2, api.Filter{}, message.Success)
	f.WaitForRecords(2, api.Filter{}, message.Invalid)

	if single := f.Notify(sourceKey, `{"id":2}`, "Idempotency-Key", "9007199254740993"); single.JSON["reason"] != "duplicate" {
		t.Errorf("a single request with an item's key: got %s", single.Body)
	}
	f.expectJSON(f.callWithKey(sourceKey, 200, "POST /notify/batch", "[]"), "results", "[]")
	f.callWithKey("wrong", 401, "POST /notify/batch", "[]")
}

func TestBatchIsDeliveredInOrder(t *testing.T) {
	t.Parallel()
	f, webhook := startFixture(t), newMockWebhook(t, 200)
	f.applyShopCatalog(webhook.channelJSON("hook"))
	var items, expected []string
	for i := range 30 {
		id := strconv.Itoa(i)
		items, expected = append(items, `{"id":`+id+`}`), append(expected, "order "+id)
	}
	f.callWithKey(sourceKey, 200, "POST /notify/batch", "["+strings.Join(items, ",")+"]")
	f.WaitForRecords(len(items), api.Filter{}, message.Success)
	webhook.mu.Lock()
	defer webhook.mu.Unlock()
	if !slices.Equal(webhook.accepted, expected) {
		t.Errorf("delivered %q, expected %q", webhook.accepted, expected)
	}
}

func TestBatchIdempotencyHeaderDeduplicatesByItemContent(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.applyShopCatalog(logChannel)
	for _, c := range []struct{ key, body, expected string }{
		{"first", `[{"id":1},{"id":1},{"id":2}]`, "accepted accepted accepted"},
		{"first", `[{"id":1},{"id":1},{"id":2}]`, "duplicate duplicate duplicate"},
		{"first", `[{"id":3},{"id":2}]`, "accepted duplicate"},
		{"second", `[{"id":1}]`, "accepted"},
	} {
		response := f.Request("POST", api.Prefix+"/notify/batch", sourceKey, c.body, "Idempotency-Key", c.key)
		var outcomes []string
		for _, result := range gjson.Get(response.Body, "results").Array() {
			if result.Get("accepted").Bool() {
				outcomes = append(outcomes, "accepted")
			} else {
				outcomes = append(outcomes, result.Get("reason").Str)
			}
		}
		if strings.Join(outcomes, " ") != c.expected {
			t.Errorf("key %s, body %s: got %s, expected %s", c.key, c.body, response.Body, c.expected)
		}
	}
}
