package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/testing/harness"
	"github.com/tidings/tidings/stages/edge"
)

const followerCount = 20

// followerCase is the plain workload with followers of the live log.
type followerCase struct {
	name          string
	followerCount int
	isStalled     bool // the followers read only after the load has ended
	target        string
}

var followerCases = []followerCase{
	{name: "none"},
	{name: "20 reading", followerCount: followerCount, target: "70%"},
	{name: "20 stalled", followerCount: followerCount, isStalled: true, target: "90%"},
}

// measureFollowers compares the plain throughput with and without followers of the live log.
func (b *bench) measureFollowers(ctx context.Context, out io.Writer) error {
	samples := make([][]sample, len(followerCases))
	for round := range b.roundCount {
		for i, c := range followerCases {
			s, err := b.runWithFollowers(ctx, c)
			if err != nil {
				return fmt.Errorf("followers, %s: %w", c.name, err)
			}
			fmt.Fprintf(os.Stderr, "round %d, followers, %s: %.0f per second\n", round+1, c.name, s.perSecond)
			samples[i] = append(samples[i], s)
		}
	}
	rate := func(s sample) float64 { return s.perSecond }
	fmt.Fprint(out, "\n| Followers of the live log | Delivered per second | Throughput kept | Target | CPU µs per message | Peak MB |\n|---|--:|--:|--:|--:|--:|\n")
	for i, c := range followerCases {
		fmt.Fprintf(out, "| %s | %.0f | %.0f%% | %s | %d | %d |\n", c.name, median(samples[i], rate), 100*median(samples[i], rate)/median(samples[0], rate), c.target,
			median(samples[i], func(s sample) int64 { return s.cpu.Microseconds() }), median(samples[i], func(s sample) int { return s.peakMB }))
	}
	return nil
}

// runWithFollowers fails unless each reading follower receives every success, and each stalled one is told that it missed records.
func (b *bench) runWithFollowers(ctx context.Context, c followerCase) (sample, error) {
	server, err := b.startTidings(ctx, workload{})
	if err != nil {
		return sample{}, err
	}
	defer removeServer(server)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	loadEnded, results := make(chan struct{}), make(chan error, c.followerCount)
	for range c.followerCount {
		stream, err := openLiveLog(ctx, server)
		if err != nil {
			return sample{}, err
		}
		go func() {
			defer stream.Close()
			if c.isStalled {
				<-loadEnded
			}
			results <- readLiveLog(stream, plainLoad.eventCount, c.isStalled)
		}()
	}
	if b.profileDir != "" {
		var profiling sync.WaitGroup
		defer profiling.Wait()
		profiling.Go(func() { b.saveProfiles(ctx, server, "followers-"+strings.ReplaceAll(c.name, " ", "-")) })
	}
	s, err := b.collectSample(ctx, server.Process, plainLoad, newHTTPPoster(server.URL+edge.Path, sourceKey))
	close(loadEnded)
	timeout := time.AfterFunc(stallTimeout, func() { cancel(fmt.Errorf("the live log is incomplete after %v", stallTimeout)) })
	defer timeout.Stop()
	for i := 0; i < c.followerCount && err == nil; i++ {
		err = <-results
	}
	return s, err
}

func openLiveLog(ctx context.Context, server *harness.Tidings) (io.ReadCloser, error) {
	response, err := sendRequest(ctx, http.MethodGet, server.URL+api.Prefix+"/message-logs/stream", harness.AdminKey, nil)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("open the live log: %s", response.Status)
	}
	return response.Body, nil
}

// readLiveLog reads until it has seen successCount successes or, if expectsMissed, a missed event.
// It does not decode the records, because real followers do that on their own machines.
func readLiveLog(stream io.Reader, successCount int, expectsMissed bool) error {
	lines := bufio.NewReaderSize(stream, 256<<10)
	for successCount > 0 {
		line, err := lines.ReadSlice('\n')
		switch {
		case err != nil:
			return fmt.Errorf("read the live log with %d successes remaining: %w", successCount, err)
		case bytes.HasPrefix(line, []byte("event: "+api.MissedEvent)):
			if expectsMissed {
				return nil
			}
			return errors.New("a reading follower missed records")
		case bytes.Contains(line, []byte(`us":"success"`)): // the end of "status"; a search that starts with a quote is slow in JSON
			successCount--
		}
	}
	return nil
}
