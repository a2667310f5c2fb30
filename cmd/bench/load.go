package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/valyala/fasthttp"
)

// These delimit the event's index in its body. The sink extracts the index from each delivery.
const markPrefix, markSuffix = "mkq", "q"

const (
	requestTimeout = 10 * time.Second
	// stallTimeout is how long the sink may receive nothing before the remaining events count as undelivered.
	stallTimeout = 20 * time.Second
)

// load is the traffic of one run. It treats the gateway as a black box.
type load struct {
	// In body, MARK is replaced by the event's marker, SHARD by a number below shardCount,
	// and each RANDOM by randomLength characters that differ from those of nearby events.
	body         string
	shardCount   int
	randomLength int
	batchSize    int // events per request, one to a line; 0 is a single event
	eventCount   int
	connections  int
	rate         int           // events per second; 0 posts as fast as the gateway responds
	copies       int           // deliveries per event; 0 does not wait for deliveries
	delay        time.Duration // the sink's response latency
}

// posterFactory returns a function, for use by one goroutine, that posts a body and reports whether it was accepted.
type posterFactory func() func(body string) bool

func newHTTPPoster(url, key string) posterFactory {
	uri := fasthttp.AcquireURI()
	_ = uri.Parse(nil, []byte(url)) // url is built by this program
	client := &fasthttp.HostClient{Addr: string(uri.Host()), MaxConns: 4096}
	return func() func(string) bool {
		var request fasthttp.Request
		var response fasthttp.Response
		request.SetRequestURI(url)
		request.Header.SetMethod(fasthttp.MethodPost)
		request.Header.SetContentType("application/json")
		request.Header.Set("Authorization", "Bearer "+key)
		return func(body string) bool {
			request.SetBodyString(body)
			return client.DoTimeout(&request, &response, requestTimeout) == nil && response.StatusCode()/100 == 2
		}
	}
}

func newNATSPoster(conn *nats.Conn, subject string) posterFactory {
	return func() func(string) bool {
		return func(body string) bool {
			reply, err := conn.Request(subject, []byte(body), requestTimeout)
			return err == nil && bytes.Contains(reply.Data, []byte(`"accepted":true`))
		}
	}
}

// event holds the state of one event. Times are offsets from the start of the run.
type event struct {
	sent      time.Duration
	copies    atomic.Int32
	delivered atomic.Int64
}

type run struct {
	load
	startedAt           time.Time
	eventStates         []event
	accepted, delivered atomic.Int64
}

// sink is a mock provider. Its response is valid for both webhook and DingTalk channels.
type sink struct {
	url      string
	run      atomic.Pointer[run]
	requests atomic.Int64
}

func startSink() (*sink, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &sink{url: "http://" + listener.Addr().String()}
	go func() { _ = fasthttp.Serve(listener, s.handleRequest) }() // serves until the program exits
	return s, nil
}

func (s *sink) handleRequest(ctx *fasthttp.RequestCtx) {
	s.requests.Add(1)
	if r := s.run.Load(); r != nil {
		_, rest, _ := bytes.Cut(ctx.PostBody(), []byte(markPrefix))
		digits, _, _ := bytes.Cut(rest, []byte(markSuffix))
		if i, err := strconv.Atoi(string(digits)); err == nil && i >= 0 && i < len(r.eventStates) && int(r.eventStates[i].copies.Add(1)) == r.copies {
			r.eventStates[i].delivered.Store(int64(time.Since(r.startedAt)))
			r.delivered.Add(1)
		}
		time.Sleep(r.delay)
	}
	ctx.SetContentType("application/json")
	ctx.SetBodyString(`{"errcode":0,"errmsg":"ok"}`)
}

// loadResult holds the measurements of one run.
type loadResult struct {
	perSecond float64 // messages received by the sink
	p99       time.Duration
	endedAt   time.Time // time of the last delivery
}

// runLoad posts the load and waits for its deliveries. A rejected or undelivered event is an error.
func (s *sink) runLoad(ctx context.Context, l load, newPoster posterFactory) (loadResult, error) {
	r := &run{load: l, startedAt: time.Now(), eventStates: make([]event, l.eventCount)}
	s.run.Store(r)
	defer s.run.Store(nil)
	var next atomic.Int64
	var posters sync.WaitGroup
	for range l.connections {
		posters.Go(func() { r.postEvents(ctx, newPoster(), &next) })
	}
	posters.Wait()
	if rejected := int64(l.eventCount) - r.accepted.Load(); rejected > 0 {
		return loadResult{}, errors.Join(ctx.Err(), fmt.Errorf("%d of %d events were not accepted", rejected, l.eventCount))
	}
	if l.copies == 0 {
		return loadResult{}, nil
	}
	for deliveredCount, lastProgress := int64(0), time.Now(); deliveredCount < int64(l.eventCount); time.Sleep(5 * time.Millisecond) {
		if now := r.delivered.Load(); now > deliveredCount {
			deliveredCount, lastProgress = now, time.Now()
		} else if time.Since(lastProgress) > stallTimeout || ctx.Err() != nil {
			return loadResult{}, fmt.Errorf("only %d of %d events were delivered", deliveredCount, l.eventCount)
		}
	}
	return r.computeResult(), nil
}

func (r *run) postEvents(ctx context.Context, post func(string) bool, next *atomic.Int64) {
	var body []byte
	template, batchSize := compileBody(r.load), max(r.batchSize, 1)
	for ctx.Err() == nil {
		first := int(next.Add(int64(batchSize))) - batchSize
		if first >= r.eventCount {
			return
		}
		if r.rate > 0 {
			time.Sleep(time.Duration(first)*time.Second/time.Duration(r.rate) - time.Since(r.startedAt))
		}
		end := min(first+batchSize, r.eventCount)
		body = body[:0]
		for i := first; i < end; i++ {
			if body = template.appendBody(body, i); r.batchSize > 0 {
				body = append(body, '\n')
			}
			r.eventStates[i].sent = time.Since(r.startedAt)
		}
		if post(string(body)) {
			r.accepted.Add(int64(end - first))
		}
	}
}

func (r *run) computeResult() loadResult {
	latencies := make([]time.Duration, len(r.eventStates))
	var last time.Duration
	for i := range r.eventStates {
		delivered := time.Duration(r.eventStates[i].delivered.Load())
		latencies[i], last = delivered-r.eventStates[i].sent, max(last, delivered)
	}
	slices.Sort(latencies)
	return loadResult{
		perSecond: float64(r.eventCount*r.copies) / last.Seconds(),
		p99:       latencies[len(latencies)*99/100], endedAt: r.startedAt.Add(last),
	}
}
