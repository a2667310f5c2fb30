//go:build unix

package main

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/platform/retry"
	"github.com/tidings/tidings/internal/testing/harness"
)

// The soak table has soakLines rows. Each is a mean of samples, because memory and disk use fluctuate within seconds.
const (
	soakLines      = 10
	samplesPerLine = 20
)

// runSoak runs the single process under constant load, with a dedupe window and retention short enough to reach a steady state.
func (s *suite) runSoak(ctx context.Context, out io.Writer, duration time.Duration) error {
	d, err := s.startDeployment(ctx, "soak", single, "TIDINGS_MESSAGE_LOG_RETENTION=1m")
	if err != nil {
		return err
	}
	defer d.close()
	if err := d.applyCatalog(ctx, buildLoadCatalog(d.provider, "1m")); err != nil {
		return err
	}
	load := startLoad(ctx, d, webhookMix)
	err = sampleResources(ctx, out, d.nodes[0], duration)
	posts := load.finish()
	if err == nil {
		err = d.waitForDrain(ctx)
	}
	if err != nil {
		return err
	}
	a := &audit{getReceipt: d.provider.getReceipt}
	a.checkResponses(posts)
	a.checkDeliveries(posts)
	a.checkOrder(posts)
	fmt.Fprintf(out, "\n%d events accepted, %d rejected with 503; %d messages delivered, %d lost, %d duplicates.\n", a.accepted, a.unavailable, a.delivered, a.lost, a.duplicates)
	return a.toError()
}

func sampleResources(ctx context.Context, out io.Writer, n *node, duration time.Duration) error {
	t := table{out: out, header: "| Minute | Resident MB | Goroutines | JetStream MB | SQLite MB |\n|--:|--:|--:|--:|--:|\n"}
	data, due := n.DataDir, time.Now()
	for line := 1; line <= soakLines; line++ {
		var memory, goroutines, jetStream, all int
		for range samplesPerLine {
			due = due.Add(duration / soakLines / samplesPerLine)
			retry.Sleep(ctx, time.Until(due))
			count, err := fetchGoroutineCount(ctx, n)
			if err != nil {
				return err
			}
			resident, _ := n.Memory()
			memory, goroutines = memory+resident, goroutines+count
			jetStream, all = jetStream+measureDiskUse(filepath.Join(data, "nats")), all+measureDiskUse(data)
		}
		megabytes := func(sum int) string { return fmt.Sprintf("%.1f", float64(sum)/samplesPerLine/(1<<20)) }
		t.printRow(fmt.Sprintf("%.3g", duration.Minutes()*float64(line)/soakLines), memory/samplesPerLine, goroutines/samplesPerLine, megabytes(jetStream), megabytes(all-jetStream))
	}
	return nil
}

func fetchGoroutineCount(ctx context.Context, n *node) (count int, err error) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, n.URL+"/metrics", nil) // the URL is always valid
	request.Header.Set("Authorization", "Bearer "+harness.AdminKey)
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	metrics, _ := io.ReadAll(response.Body)
	_, rest, _ := strings.Cut(string(metrics), "\ngo_goroutines ")
	if _, err := fmt.Sscan(rest, &count); err != nil {
		return 0, fmt.Errorf("read go_goroutines from /metrics: %w", err)
	}
	return count, nil
}

// measureDiskUse sums the file sizes under dir, and skips files that are deleted during the walk.
func measureDiskUse(dir string) (bytes int) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			bytes += int(info.Size())
		}
		return nil
	})
	return bytes
}
