package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/valyala/bytebufferpool"
	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/admin/api"
)

const (
	// heartbeatInterval keeps an idle stream open through proxies, and detects disconnected clients.
	heartbeatInterval = 5 * time.Second
	// streamBufferBytes is the size of each client's queue. Events are dropped while it is full.
	streamBufferBytes = 4 << 20
	// streamWriteBytes is the size of a write to a client. Each one costs several system calls.
	streamWriteBytes = 256 << 10
)

// encodeSSE returns a server-sent event. name is empty for the default type.
func encodeSSE(name string, data any) []byte {
	event := bytebufferpool.Get()
	defer bytebufferpool.Put(event)
	if name != "" {
		event.B = append(event.B, "event: "+name+"\n"...)
	}
	event.B = append(event.B, "data: "...)
	encoder := json.NewEncoder(event)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(data) // encoding strings, numbers and times into memory cannot fail
	event.B = append(event.B, '\n')
	return bytes.Clone(event.B)
}

// sseQueue holds the server-sent events of one client, so that a slow client never blocks the journal subscription.
// It only references the events, which other queues share.
type sseQueue struct {
	ready chan struct{} // receives when there are events to write

	mu           sync.Mutex
	pending      [][]byte
	pendingBytes int
	missedCount  int
	hasGap       bool
}

func newSSEQueue() *sseQueue { return &sseQueue{ready: make(chan struct{}, 1)} }

// addEvents queues count events. Those that do not fit are only counted: it does not call encode for them.
func (q *sseQueue) addEvents(count int, encode func(index int) []byte) {
	if count == 0 {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	index := 0
	for ; index < count && q.pendingBytes < streamBufferBytes; index++ {
		event := encode(index)
		q.pending, q.pendingBytes = append(q.pending, event), q.pendingBytes+len(event)
	}
	q.missedCount += count - index
	q.signalReady()
}

// ReportGap queues an [api.BehindEvent].
func (q *sseQueue) ReportGap() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.hasGap = true
	q.signalReady()
}

func (q *sseQueue) signalReady() {
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

// takeEvents empties the queue. The events that report a loss come last.
func (q *sseQueue) takeEvents() [][]byte {
	q.mu.Lock()
	defer q.mu.Unlock()
	events := q.pending
	if q.missedCount > 0 {
		events = append(events, encodeSSE(api.MissedEvent, api.Missed{Missed: q.missedCount}))
	}
	if q.hasGap {
		events = append(events, encodeSSE(api.BehindEvent, struct{}{}))
	}
	q.pending, q.pendingBytes, q.missedCount, q.hasGap = nil, 0, 0, false
	return events
}

// writeEvents empties the queue into w.
func (q *sseQueue) writeEvents(w io.Writer) (writtenBytes int, err error) {
	chunk := chunkPool.Get()
	defer chunkPool.Put(chunk)
	events := q.takeEvents()
	for i, event := range events {
		if chunk.B = append(chunk.B, event...); chunk.Len() < streamWriteBytes && i < len(events)-1 {
			continue
		}
		n, err := w.Write(chunk.B)
		if writtenBytes += n; err != nil {
			return writtenBytes, err
		}
		chunk.Reset()
	}
	return writtenBytes, nil
}

var chunkPool bytebufferpool.Pool

// serveEvents streams what is added to queue until the client, its key or the server ends, and then calls stop.
func (r *request) serveEvents(queue *sseQueue, stop func()) {
	ctx, cancel := r.newLongRunningContext()
	context.AfterFunc(ctx, stop) // also while a write to a stalled client blocks
	r.http.SetContentType("text/event-stream")
	r.http.Response.Header.Set(fasthttp.HeaderCacheControl, "no-cache")
	r.http.Response.Header.Set("X-Accel-Buffering", "no") // disables nginx's response buffering
	r.http.SetBodyStream(&sseBody{ctx, cancel, queue}, -1)
}

// sseBody is a [fasthttp.BodyWriterTo]. With SetBodyStreamWriter, every 4 KiB would cost two copies and a system call.
type sseBody struct {
	ctx    context.Context
	cancel context.CancelFunc
	queue  *sseQueue
}

func (b *sseBody) WriteTo(w io.Writer) (int64, error) {
	heartbeat := time.NewTicker(heartbeatInterval)
	defer heartbeat.Stop()
	totalBytes, err := w.Write([]byte(": live\n\n"))
	for err == nil && b.ctx.Err() == nil {
		writtenBytes := 0
		select {
		case <-b.queue.ready:
			writtenBytes, err = b.queue.writeEvents(w)
		case <-heartbeat.C:
			writtenBytes, err = w.Write([]byte(":\n\n"))
		case <-b.ctx.Done():
		}
		totalBytes += writtenBytes
	}
	return int64(totalBytes), err
}

func (*sseBody) SupportsBodyWriteTo() bool { return true }

// Read is required by SetBodyStream, but fasthttp calls WriteTo instead.
func (*sseBody) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

// Close is called by fasthttp when the response ends.
func (b *sseBody) Close() error {
	b.cancel()
	return nil
}
