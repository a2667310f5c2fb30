package edge

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/bus/client"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

// postBatch posts to the batch endpoint of the edge at url, as the source "shop".
func postBatch(url, body string, headers ...string) httpResponse {
	return sendRequest(http.MethodPost, url+"/batch?key=shop-key", body, headers...)
}

func decodeResults(t *testing.T, got httpResponse, expectedCount int) []client.Receipt {
	t.Helper()
	var body struct{ Results []client.Receipt }
	if err := json.Unmarshal([]byte(got.body), &body); err != nil || got.status != 200 || len(body.Results) != expectedCount {
		t.Fatalf("got %d %.300s, expected 200 with %d results", got.status, got.body, expectedCount)
	}
	return body.Results
}

func TestBatchStoresItemsInOrderInSharedFrames(t *testing.T) {
	t.Parallel()
	f := pipelinetest.New(t)
	f.Put(newSource("shop"))
	_, url := startEdge(t, f.Services, bustest.Timeout)
	results := decodeResults(t, postBatch(url, strings.Repeat("{}\n", maxBatchItems), "Prefer", "respond-async"), maxBatchItems)
	if frameCount := must(f.Raw.GetInfo(t.Context(), "")).State.LastSeq; frameCount > 10 {
		t.Errorf("the batch took %d frames, expected at most 10", frameCount)
	}
	events, previousID := f.Read(f.Raw), ""
	for i, result := range results {
		if event := events.Next(); result.Status != 202 || result.ID != event.ID || event.ID <= previousID {
			t.Fatalf("item %d: result %+v, event %s after %s", i, result, event.ID, previousID)
		}
		previousID = result.ID
	}
}

func TestBatchAppliesRequestOptionsToEachItem(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newSource("shop", func(s *catalog.Source) { s.Preset, s.Secret = "github", "example-secret" }))
	const body, signature = `{"type":"ping"}`, "sha256=7fe93c7c13f5f283ef3347300c8e0e9210e21b2fb81c83bc711421f2867669d4"
	if got := postBatch(f.url, body+"\n"+body, "X-Hub-Signature-256", signature); got.status != 401 {
		t.Errorf("with the signature of one item: got %d %s", got.status, got.body)
	}
	got := sendRequest(http.MethodPost, f.url+"/batch?key=shop-key&event=chosen", string(fasthttp.AppendGzipBytes(nil, []byte(body))),
		"X-Hub-Signature-256", signature, "X-GitHub-Event", "ping", "Content-Encoding", "gzip")
	decodeResults(t, got, 1)
	if event := f.receiveEvent(); event.Name != "chosen" || string(event.Payload) != body || event.Headers["x-github-event"] != "ping" {
		t.Errorf("event = %+v", event)
	}
}

func TestBatchReportsStorageFailurePerItem(t *testing.T) {
	t.Parallel()
	f := pipelinetest.New(t)
	f.Put(newSource("shop", withRateLimit(maxBatchItems/2)))
	config := must(f.Raw.GetInfo(t.Context(), "")).Config
	config.MaxMsgs, config.Discard = 1, jetstream.DiscardNew // the second frame fails
	must(f.JetStream.UpdateStream(t.Context(), config))
	_, url := startEdge(t, f.Services, bustest.Timeout)

	body := strings.Repeat("{}\n", maxBatchItems)
	results := decodeResults(t, postBatch(url, body, "Prefer", "respond-async"), maxBatchItems)
	storedCount := slices.IndexFunc(results, func(r client.Receipt) bool { return r.Status != 202 })
	if storedCount <= 0 {
		t.Fatalf("the first failed item has index %d, expected one after the first frame", storedCount)
	}
	for _, result := range results[storedCount:] {
		if result.Status != 503 || result.Error != "unavailable" || result.ID != "" {
			t.Fatalf("result = %+v", result)
		}
	}
	// The failed items do not count toward the rate limit, so the retry reaches the stream.
	if got := postBatch(url, body); got.status != 503 || got.header.Get("Retry-After") != "1" {
		t.Errorf("with no item stored: got %d %.200s", got.status, got.body)
	}
}

func TestBatchOverRateLimitDelaysOnlyLaterBatches(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newSource("shop", withRateLimit(5)))
	other := f.Join()
	decodeResults(t, postBatch(f.url, strings.Repeat("{}\n", 1000)), 1000)

	got := postBatch(f.url, "{}")
	retryAfter, _ := strconv.Atoi(got.header.Get("Retry-After"))
	if got.status != 429 || retryAfter < 100 || retryAfter > 200 || !strings.Contains(got.body, fmt.Sprintf(`"retry_after":%d}`, retryAfter)) {
		t.Errorf("the next batch: got %+v", got)
	}
	if got := f.post("shop", "{}"); got.status != 200 {
		t.Errorf("a single request: got %+v", got)
	}
	bustest.WaitUntil(t, "the peer has received the item count", func() bool {
		itemCount, _ := other.Membership.PeerRequestCount(batchUsagePrefix + f.Catalog.Snapshot().Source("shop").KeyScope)
		return itemCount > 500
	})
}

func TestBatchLimiterKeepsAverageRate(t *testing.T) {
	const limit, duration, tick = 100, 100 * time.Second, 10 * time.Millisecond
	shop := &snapshot.Source{KeyScope: "shop", RequestsPerSecond: limit}
	for _, edgeCount := range []int{1, 3} {
		for _, batchSize := range []int{10, 1000} {
			var now time.Duration
			var edges []*simulatedEdge
			var limiters []*batchLimiter
			for range edgeCount {
				e := &simulatedEdge{all: &edges}
				limiter := newBatchLimiter(e)
				limiter.now = func() time.Duration { return now }
				edges, limiters = append(edges, e), append(limiters, limiter)
			}
			itemCount := 0
			for ; now < duration; now += tick {
				for i, limiter := range limiters {
					if limiter.reserve(shop, batchSize) == 0 {
						itemCount += batchSize
					}
					edges[i].lastReport = limiter.reportUsage()[batchUsagePrefix+"shop"]
				}
			}
			if expected := limit * int(duration/time.Second); itemCount < expected*95/100 || itemCount > expected*105/100+batchSize {
				t.Errorf("%d edges, batches of %d: %d items were allowed, expected about %d", edgeCount, batchSize, itemCount, expected)
			}
		}
	}
}
