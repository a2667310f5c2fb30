package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/harness"
)

// minDrainRatio is the target for the rate at which a backlog drains after an outage, relative to the normal rate.
const minDrainRatio = 0.5

// measureIdle reports the CPU and memory use of an idle server with 1,000 channels.
func (b *bench) measureIdle(ctx context.Context, out io.Writer) error {
	const channelCount, warmUp, measurement = 1000, 20 * time.Second, 20 * time.Second
	server, err := b.startTidings(ctx, workload{modify: shardChannels(channelCount)})
	if err != nil {
		return err
	}
	defer removeServer(server)
	time.Sleep(warmUp)
	before := server.CPU()
	time.Sleep(measurement)
	memory, _ := server.Memory()
	fmt.Fprintf(out, "\nIdle with %d channels: %.1f%% of a core, %d MB.\n", channelCount, 100*(server.CPU()-before).Seconds()/measurement.Seconds(), memory)
	return nil
}

// measureBacklogs measures a backlog on an unreachable channel at two sizes, to show how the cost scales.
// The channel has default settings. Its drain rate is relative to the throughput of the same process before the backlog.
func (b *bench) measureBacklogs(ctx context.Context, out io.Writer) error {
	fmt.Fprint(out, "\n| Backlog | Peak MB | Healthy channel throughput | Restart | First delivery | Drain | Drain rate | Peak MB during drain |\n|--:|--:|--:|--:|--:|--:|--:|--:|\n")
	for _, n := range []int{b.backlogSize / 10, b.backlogSize} {
		if err := b.measureBacklog(ctx, out, n); err != nil {
			return fmt.Errorf("a backlog of %d: %w", n, err)
		}
	}
	return nil
}

func (b *bench) measureBacklog(ctx context.Context, out io.Writer, n int) error {
	deadPort, err := harness.FreePort()
	if err != nil {
		return err
	}
	server, err := b.startTidings(ctx, workload{modify: func(s *catalogSpec) {
		s.addRule("dead", object{"field": "price", "op": "gt", "value": "0"}, s.addChannel("dead"))
		s.Rules[1]["event"], s.Channels[1]["config"] = "trade.dead", object{"url": fmt.Sprint("http://127.0.0.1:", deadPort)}
	}})
	if err != nil {
		return err
	}
	defer removeServer(server)
	post := newHTTPPoster(server.URL+api.Prefix+"/notify", sourceKey)
	before, err := b.sink.runLoad(ctx, plainLoad, post)
	if err != nil {
		return err
	}
	if _, err := b.sink.runLoad(ctx, load{body: strings.Replace(tradeJSON, "trade.open", "trade.dead", 1), eventCount: n, connections: 256}, post); err != nil {
		return err
	}
	if err := waitForRecords(ctx, server, api.Filter{Channel: "dead"}, n); err != nil {
		return err
	}
	duringBacklog, err := b.sink.runLoad(ctx, plainLoad, post)
	if err != nil {
		return err
	}
	_, peak := server.Memory()

	if err := server.Stop(); err != nil {
		return err
	}
	startedAt := time.Now()
	if err := server.Restart(ctx); err != nil {
		return err
	}
	restart := time.Since(startedAt)
	firstDelivery, drain, err := drainBacklog(ctx, server, deadPort, n)
	if err != nil {
		return err
	}
	_, drainPeak := server.Memory()
	drainRatio := float64(n) / drain.Seconds() / before.perSecond
	fmt.Fprintf(out, "| %d | %d | %.0f%% | %.2f s | %.1f s | %.1f s | %.0f%% | %d |\n", n, peak, 100*duringBacklog.perSecond/before.perSecond,
		restart.Seconds(), firstDelivery.Seconds(), drain.Seconds(), 100*drainRatio, drainPeak)
	if drainRatio < minDrainRatio {
		fmt.Fprintf(os.Stderr, "a backlog of %d drained at %.2f times the normal rate, below the target of %v\n", n, drainRatio, minDrainRatio)
	}
	return nil
}

// drainBacklog ends the outage by listening on port, and changes nothing in Tidings. It returns the time
// until the first delivery, which is the wait for a probe, and the time from then until delivery number n.
func drainBacklog(ctx context.Context, server *harness.Tidings, port, n int) (firstDelivery, drain time.Duration, err error) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return 0, 0, err
	}
	defer listener.Close()
	recovered := new(sink)
	go func() { _ = fasthttp.Serve(listener, recovered.handleRequest) }() // until the listener is closed
	measureUntil := func(requestCount int) (time.Duration, error) {
		startedAt := time.Now()
		err := server.WaitUntil(ctx, fmt.Sprintf("%d messages of the backlog are delivered", requestCount), func() bool {
			return recovered.requests.Load() >= int64(requestCount)
		})
		return time.Since(startedAt), err
	}
	if firstDelivery, err = measureUntil(1); err != nil {
		return 0, 0, err
	}
	if drain, err = measureUntil(n); err != nil {
		return 0, 0, err
	}
	return firstDelivery, drain, waitForRecords(ctx, server, api.Filter{Channel: "dead", Statuses: []message.Status{message.Success}}, n)
}
