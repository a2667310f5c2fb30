//go:build unix

package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
)

// history is a run without errors: one event per minute, and a fault during the first.
type history struct {
	posts    []*postedEvent
	receipts []receipt // by event, since each has one channel
	records  []api.LogRecord
}

func newValidHistory() *history {
	h := new(history)
	for n, k := range []*eventKind{plain, ordered, ordered, deduped, deduped} {
		sent, id := time.Unix(int64(60*n), 0), fmt.Sprint("event-", n)
		h.posts = append(h.posts, &postedEvent{status: http.StatusOK, ID: id, n: n, kind: k, sent: sent, respondedAt: sent.Add(time.Millisecond)})
		h.receipts = append(h.receipts, receipt{acceptedCount: 1, first: sent.Add(time.Second)})
		h.records = append(h.records, api.LogRecord{EventID: id, Channel: k.channels[0], Status: message.Success})
	}
	h.receipts[4], h.records[4].Channel, h.records[4].Status = receipt{}, "", message.Duplicate
	return h
}

func (h *history) runAudit() *audit {
	startedAt := h.posts[0].sent
	a := &audit{faults: []fault{{from: startedAt, to: startedAt, recovered: startedAt}}, ackMargin: time.Second, getReceipt: func(_, text string) receipt { return h.receipts[text[0]-'0'] }}
	a.checkResponses(h.posts)
	a.checkDeliveries(h.posts)
	a.checkOrder(h.posts)
	a.checkLog(h.posts, h.records)
	return a
}

func TestAuditDetectsEachViolation(t *testing.T) {
	for expected, corrupt := range map[string]func(*history){
		"never reached fast":             func(h *history) { h.receipts[0] = receipt{} },
		"outside any fault window":       func(h *history) { h.receipts[2].acceptedCount = 2 },
		"had 2 deliveries":               func(h *history) { h.receipts[4].acceptedCount = 1 },
		"had 0 deliveries":               func(h *history) { h.receipts[3].acceptedCount = 0 },
		"2 was delivered before event 1": func(h *history) { h.receipts[1].first = h.receipts[2].first.Add(time.Second) },
		"is still retrying":              func(h *history) { h.records[0].Status = message.Retrying },
		"is still failed":                func(h *history) { h.records[0].Status, h.records[0].NextAttemptAt = message.Failed, new(time.Now()) },
		`records ["fast:failed"]`:        func(h *history) { h.records[0].Status = message.Failed },
		"has the records []":             func(h *history) { h.records = h.records[1:] },
		`success" "fast:`:                func(h *history) { h.records = append(h.records, h.records[0]) },
		"got no response":                func(h *history) { h.posts[0].status, h.posts[0].noResponse = 0, true },
		"got status 500":                 func(h *history) { h.posts[0].status = http.StatusInternalServerError },
	} {
		h := newValidHistory()
		corrupt(h)
		if err := h.runAudit().toError(); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("error = %v, expected it to contain %q", err, expected)
		}
	}
}

func TestAuditAllowsDuplicateDuringFault(t *testing.T) {
	h := newValidHistory()
	h.receipts[0] = receipt{acceptedCount: 2, first: h.posts[0].sent.Add(7 * time.Second)}
	a := h.runAudit()
	if err := a.toError(); err != nil || a.accepted != 5 || a.delivered != 4 || a.duplicates != 1 || a.maxRecoveryTime() != 7*time.Second {
		t.Errorf("error = %v, recovery = %s, audit = %+v", err, a.maxRecoveryTime(), a)
	}
}
