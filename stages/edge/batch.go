package edge

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/httpserver"
)

// itemsPerResultTimeout is the number of items for which a batch waits one more result timeout.
const itemsPerResultTimeout = 2500

// ingestBatch stores each item of a request as an event, and returns the items' responses in order.
// If the request fails as a whole, rejection has the error.
func (e *Edge) ingestBatch(r *request, resultTimeout time.Duration) (results []response, rejection response) {
	body, httpErr := e.admitRequest(r)
	if httpErr != nil {
		return nil, response{err: httpErr}
	}
	defer body.Release()
	items, httpErr := parseBatch(body.Bytes, r.header("content-type"), r.source)
	if httpErr != nil {
		e.countIfTooLarge(r, httpErr)
		return nil, response{err: httpErr}
	}

	results = make([]response, len(items))
	var validItems []batchItem
	var resultIndexes []int // of validItems
	for i, item := range items {
		if results[i].err = e.checkItem(item); results[i].err == nil {
			validItems, resultIndexes = append(validItems, item), append(resultIndexes, i)
		}
	}
	if len(validItems) == 0 {
		return results, response{}
	}
	if retryAfter := e.batchLimiter.reserve(r.source, len(validItems)); retryAfter > 0 {
		return nil, response{err: e.rejectOverLimit(r, "batch items a second"), retryAfter: retryAfter}
	}

	events := r.newBatchEvents(validItems)
	resultTimeout *= time.Duration(1 + len(events)/itemsPerResultTimeout)
	submissions, errs := e.opts.Ingester.SubmitAll(events, resultTimeout)
	failedCount := 0
	for i, event := range events {
		results[resultIndexes[i]] = newResponse(event.ID, submissions[i], errs[i])
		if errs[i] != nil {
			failedCount++
		}
	}
	e.batchLimiter.refund(r.source, failedCount)
	if failedCount == len(events) {
		return nil, results[resultIndexes[0]] // so that clients and load balancers retry
	}
	return results, response{}
}

// checkItem returns why item cannot be stored, or nil.
func (e *Edge) checkItem(item batchItem) *httpserver.HTTPError {
	switch {
	case item.err != nil:
		return newBadRequestError(item.err)
	case len(item.body) > e.opts.MaxBody: // conversion to UTF-8 can make an item larger than its request
		return &httpserver.HTTPError{
			Status: fasthttp.StatusRequestEntityTooLarge, Code: "body too large",
			Message: fmt.Sprintf("the item is over the limit of %d bytes as UTF-8", e.opts.MaxBody),
		}
	default:
		return nil
	}
}

// newBatchEvents returns one event for each item.
func (r *request) newBatchEvents(items []batchItem) []*message.Event {
	// The events have the same time, so their IDs decide their order in match and in the log.
	// New IDs ascend only while no other request generates one for a different millisecond.
	ids := make([]string, len(items))
	for i := range ids {
		ids[i] = message.NewEventID(r.time)
	}
	slices.Sort(ids)

	prototype := r.newEvent("", nil)
	requestKeyHash := message.Hash(prototype.IdempotencyKey)
	occurrences := map[string]int{}
	events := make([]*message.Event, len(items))
	for i, item := range items {
		event := new(*prototype)
		event.ID, event.Payload, event.ContentType, event.IdempotencyKey = ids[i], item.body, item.contentType, item.idempotencyKey
		if item.idempotencyKey == "" && prototype.IdempotencyKey != "" {
			// The key derives from the item's content and not its index. Otherwise a retry
			// of only the failed items would be dropped as a duplicate of the first items.
			contentKey := message.Hash(requestKeyHash, string(item.body))
			occurrences[contentKey]++
			event.IdempotencyKey = contentKey + "/" + strconv.Itoa(occurrences[contentKey])
		}
		events[i] = event
	}
	return events
}
