// Command bench runs Tidings and Alertmanager alternately under the same load generator, and prints
// medians and ratios as Markdown. Everything is on loopback. docs/performance.md gives the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/testing/harness"
)

// scenarios run once, after the rounds of the workloads, and print their own results.
var scenarios = []struct {
	name    string
	measure func(*bench, context.Context, io.Writer) error
}{
	{"idle", (*bench).measureIdle},
	{"isolation", (*bench).measureIsolation},
	{"channels", (*bench).measureChannels},
	{"apply", (*bench).measureApply},
	{"followers", (*bench).measureFollowers},
	{"search", (*bench).measureSearch},
	{"broadcast", (*bench).measureBroadcast},
	{"backlog", (*bench).measureBacklogs},
	{"keys", (*bench).measureKeys},
	{"refresh", (*bench).measureAlerts},
}

func main() {
	var b bench
	flag.IntVar(&b.roundCount, "rounds", 3, "runs of each workload")
	only := flag.String("only", "", "a `regexp` that selects workloads and scenarios by name")
	flag.IntVar(&b.backlogSize, "backlog", 1_000_000, "records queued for the unreachable channel")
	flag.IntVar(&b.contactCount, "contacts", 100_000, "contacts in the workloads contact and broadcast")
	flag.IntVar(&b.channelCount, "channels", 5000, "rate-limited chat channels in the channels scenario")
	flag.IntVar(&b.silenceCount, "silences", 100_000, "silences in the apply scenario")
	flag.IntVar(&b.alertCount, "alerts", 100_000, "firing alerts in the refresh workload, 100 to a group")
	flag.IntVar(&b.keyCount, "keys", 1_000_000, "live idempotency and dedupe keys in the keys workload")
	flag.IntVar(&b.search.recordCount, "records", 2_000_000, "log records in the search workload")
	flag.StringVar(&b.search.dataDir, "search-dir", "", "a data `directory` that keeps the search workload's SQLite database between runs")
	flag.BoolVar(&b.search.usesMySQL, "search-mysql", false, "run the search workload on MySQL")
	flag.StringVar(&b.alertmanager, "alertmanager", "prometheus-alertmanager", "the Alertmanager `program`")
	flag.StringVar(&b.tidings, "tidings", "", "the tidings `program` (default: built from this checkout)")
	flag.StringVar(&b.profileDir, "profiles", "", "a `directory` for each workload's CPU and heap profile")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := b.run(ctx, os.Stdout, *only)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(ctx context.Context, out io.Writer, only string) error {
	selector, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "tidings-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	defer func() {
		if b.mysql != nil {
			b.mysql.Kill()
		}
	}()
	if b.tidings == "" {
		if b.tidings, err = harness.BuildTidings(ctx, b.dir); err != nil {
			return err
		}
	}
	getRandomPool() // before any run is timed
	if b.sink, err = startSink(); err != nil {
		return err
	}

	samples := map[string][]sample{}
	for round := range b.roundCount {
		for _, w := range planRound(selector) {
			s, err := b.measure(ctx, w)
			if errors.Is(err, exec.ErrNotFound) {
				fmt.Fprintf(os.Stderr, "skipped %s: %v\n", w.name, err)
				continue
			}
			if err != nil {
				return fmt.Errorf("%s: %w", w.name, err)
			}
			fmt.Fprintf(os.Stderr, "round %d, %s: %.0f per second\n", round+1, w.name, s.perSecond)
			samples[w.name] = append(samples[w.name], s)
		}
	}
	printTable(out, samples)
	for _, s := range scenarios {
		if selector.MatchString(s.name) {
			err = errors.Join(err, s.measure(b, ctx, out))
		}
	}
	return err
}

// planRound returns the runs of one round. Every ratio is relative to Alertmanager's short run and
// machine speed varies, so that run is repeated before each workload that has a target.
func planRound(selector *regexp.Regexp) (runs []workload) {
	for _, w := range workloads {
		if !selector.MatchString(w.name) {
			continue
		}
		if w.target > 0 && selector.MatchString(baseline.name) && runs[len(runs)-1].name != baseline.name {
			runs = append(runs, baseline)
		}
		runs = append(runs, w)
	}
	return runs
}

func printTable(out io.Writer, samples map[string][]sample) {
	rate := func(s sample) float64 { return s.perSecond }
	baselineRate := median(samples[baseline.name], rate)
	fmt.Fprint(out, "| Workload | Delivered per second | Ratio | Target | p99 ms | CPU µs per message | Peak MB | Log complete after |\n|---|--:|--:|--:|--:|--:|--:|--:|\n")
	for _, w := range workloads {
		runs := samples[w.name]
		if len(runs) == 0 {
			continue
		}
		var ratio, target, logLag string
		if baselineRate > 0 && w.load.rate == 0 {
			ratio = fmt.Sprintf("%.2f", median(runs, rate)/baselineRate)
		}
		if w.target > 0 {
			target = fmt.Sprint(w.target)
		}
		if !w.alertmanager { // the maximum, because the log must keep up in every run
			logLag = fmt.Sprintf("%.2f s", slices.MaxFunc(runs, func(a, b sample) int { return cmp.Compare(a.logLag, b.logLag) }).logLag.Seconds())
		}
		fmt.Fprintf(out, "| %s | %.0f | %s | %s | %.1f | %d | %d | %s |\n", w.name, median(runs, rate), ratio, target,
			median(runs, func(s sample) float64 { return float64(s.p99) / float64(time.Millisecond) }),
			median(runs, func(s sample) int64 { return s.cpu.Microseconds() }),
			median(runs, func(s sample) int { return s.peakMB }), logLag)
	}
	if plain, contact := median(samples["plain"], rate), median(samples["contact"], rate); plain > 0 && contact > 0 {
		fmt.Fprintf(out, "\nA rule with a contact has %.0f%% of the plain throughput (target 80%%).\n", 100*contact/plain)
	}
}

func median[T cmp.Ordered](runs []sample, metric func(sample) T) (middle T) {
	values := make([]T, len(runs))
	for i, s := range runs {
		values[i] = metric(s)
	}
	if slices.Sort(values); len(values) > 0 {
		middle = values[len(values)/2]
	}
	return middle
}
