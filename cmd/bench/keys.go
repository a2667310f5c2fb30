package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/harness"
	"github.com/tidings/tidings/stages/edge"
)

const (
	// keysPerEvent counts an idempotency key and a dedupe key.
	keysPerEvent     = 2
	keyedBatchSize   = 500
	keyedConnections = 4
	repeatedKeyCount = 10_000
	maxMBPerMillion  = 100
)

// measureKeys compares the memory of a server that has b.keyCount live keys with that of one that had the same events without keys.
func (b *bench) measureKeys(ctx context.Context, out io.Writer) error {
	fmt.Fprint(out, "\n| Live keys | Events per second | Peak MB | From restart to first record | Peak MB after restart | Random duplicates per second |\n|--:|--:|--:|--:|--:|--:|\n")
	eventCount := max(b.keyCount/keysPerEvent, 1)
	without, err := b.runKeyLoad(ctx, out, eventCount, false)
	if err != nil {
		return err
	}
	with, err := b.runKeyLoad(ctx, out, eventCount, true)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "\nThe keys cost %d MB under load and %d MB after a restart (target %d MB for a million).\n",
		with.loadMB-without.loadMB, with.restartMB-without.restartMB, maxMBPerMillion)
	return nil
}

type peakMemory struct{ loadMB, restartMB int }

// runKeyLoad delivers eventCount events, restarts the server, and posts some of them again.
func (b *bench) runKeyLoad(ctx context.Context, out io.Writer, eventCount int, hasKeys bool) (peak peakMemory, err error) {
	server, err := b.startTidings(ctx, workload{modify: func(s *catalogSpec) {
		if hasKeys {
			s.Rules[0]["dedupe"] = object{"key": "{{.ref}}", "window": "24h"}
		}
	}})
	if err != nil {
		return peak, err
	}
	defer removeServer(server)
	poster := keyedPoster{server: server, hasKeys: hasKeys}
	expectedRequests, startedAt := b.sink.requests.Load()+int64(eventCount), time.Now()
	if err := poster.postEvents(ctx, eventCount, func(i int) int { return i }); err != nil {
		return peak, err
	}
	if err := server.WaitUntil(ctx, "every event is delivered", func() bool { return b.sink.requests.Load() >= expectedRequests }); err != nil {
		return peak, err
	}
	eventRate := float64(eventCount) / time.Since(startedAt).Seconds()
	if err := waitForRecords(ctx, server, api.Filter{Statuses: []message.Status{message.Success}}, eventCount); err != nil {
		return peak, err
	}
	_, peak.loadMB = server.Memory()

	if err := server.Stop(); err != nil {
		return peak, err
	}
	startedAt = time.Now()
	if err := server.Restart(ctx); err != nil {
		return peak, err
	}
	keyCount, repeatStatus, expectedRecords := 0, message.Success, eventCount
	if hasKeys {
		keyCount, repeatStatus, expectedRecords = eventCount*keysPerEvent, message.Duplicate, 0
	}
	repeatEvents := func(count int) error {
		if err := poster.postEvents(ctx, count, func(int) int { return rand.N(eventCount) }); err != nil {
			return err
		}
		expectedRecords += count
		return waitForRecords(ctx, server, api.Filter{Statuses: []message.Status{repeatStatus}}, expectedRecords)
	}
	if err := repeatEvents(1); err != nil {
		return peak, err
	}
	restart := time.Since(startedAt)
	_, peak.restartMB = server.Memory()
	var duplicateRate string
	if hasKeys {
		startedAt = time.Now()
		if err := repeatEvents(repeatedKeyCount); err != nil {
			return peak, err
		}
		duplicateRate = fmt.Sprintf("%.0f", repeatedKeyCount/time.Since(startedAt).Seconds())
	}
	fmt.Fprintf(out, "| %d | %.0f | %d | %.2f s | %d | %s |\n", keyCount, eventRate, peak.loadMB, restart.Seconds(), peak.restartMB, duplicateRate)
	return peak, nil
}

// keyedPoster posts numbered events in batches. An event's body and keys depend only on its number.
type keyedPoster struct {
	server  *harness.Tidings
	hasKeys bool
}

// postEvents posts count events, and fails unless each is stored.
func (p keyedPoster) postEvents(ctx context.Context, count int, getEventNumber func(i int) int) error {
	keyField := "request"
	if p.hasKeys {
		keyField = "idempotency_key"
	}
	posts, ctx := errgroup.WithContext(ctx)
	posts.SetLimit(keyedConnections)
	for first := 0; first < count && ctx.Err() == nil; first += keyedBatchSize {
		var body []byte
		itemCount := min(keyedBatchSize, count-first)
		for i := range itemCount {
			text := newRandomText(getEventNumber(first+i), 48)
			body = fmt.Appendf(body, `{"event":"trade.open",%q:%q,"data":{"ref":%q,"symbol":"BTC","price":65000,"side":"long"}}`+"\n", keyField, text[:24], text[24:])
		}
		posts.Go(func() error { return p.postBatch(ctx, body, itemCount) })
	}
	return posts.Wait()
}

func (p keyedPoster) postBatch(ctx context.Context, body []byte, itemCount int) error {
	response, err := sendRequest(ctx, http.MethodPost, p.server.URL+edge.BatchPath, sourceKey, bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	results, err := io.ReadAll(response.Body)
	if count := bytes.Count(results, []byte(`"status":20`)); err == nil && count != itemCount { // 200 or 202
		return fmt.Errorf("%d of %d items were stored: %.300s", count, itemCount, results)
	}
	return err
}
