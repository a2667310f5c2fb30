//go:build unix

// Command faults injects failures into real Tidings, NATS and MySQL processes under load, compares every 2xx response
// with a mock provider's receipts and the message log, and prints the counts as Markdown. It then checks the limits
// that processes share. It uses only loopback, and must run inside the checkout.
package main

import (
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
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

func main() {
	opts := options{killCount: 20, ackMargin: 2 * time.Second, tolerance: 0.1}
	flag.Uint64Var(&opts.seed, "seed", 1, "random seed for the event mix and the fault times")
	flag.IntVar(&opts.rate, "rate", 0, "events per second (default 300, and 1000 in a soak)")
	flag.DurationVar(&opts.outage, "outage", 5*time.Minute, "the `duration` of the provider outage, of greylisting and of the downtime of Tidings; the provider flaps for half of it")
	flag.IntVar(&opts.parallel, "parallel", 1, "the `number` of scenarios that run at once")
	flag.IntVar(&opts.memberCount, "members", 20_000, "the `number` of contacts that the broadcast is for")
	only := flag.String("only", "", "a `regexp` that selects scenarios and checks by name")
	soakDuration := flag.Duration("soak", 0, "inject no faults, and sample memory, goroutines and disk use for this `duration`")
	flag.BoolVar(&opts.keep, "keep", false, "keep the processes' logs and data even on success")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, opts, *only, *soakDuration)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "faults:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, opts options, only string, soakDuration time.Duration) error {
	selector, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	if opts.parallel < 1 || opts.outage < time.Second {
		return fmt.Errorf("-parallel is %d and -outage is %s, expected at least 1 and 1s", opts.parallel, opts.outage)
	}
	switch {
	case opts.rate > 0:
	case soakDuration > 0:
		opts.rate = 1000
	default:
		opts.rate = 300
	}
	dir, err := os.MkdirTemp("", "tidings-faults")
	if err != nil {
		return err
	}
	s, err := newSuite(ctx, dir, opts)
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	if soakDuration > 0 {
		err = s.runSoak(ctx, out, soakDuration)
	} else {
		err = errors.Join(s.runScenarios(ctx, out, selector), s.runChecks(ctx, out, selector))
	}
	if s.close(); opts.keep || err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "the processes' logs and data are kept in", dir)
		return err
	}
	return errors.Join(ctx.Err(), os.RemoveAll(dir))
}

func (s *suite) runScenarios(ctx context.Context, out io.Writer, selector *regexp.Regexp) error {
	t := table{out: out, header: "| Scenario | Fault | Accepted | Delivered | Lost | Stuck | Duplicates | 503s | No response | Recovery s |\n|---|---|--:|--:|--:|--:|--:|--:|--:|--:|\n"}
	selected := slices.DeleteFunc(slices.Clone(scenarios), func(sc scenario) bool { return !selector.MatchString(sc.name) })
	for i, results := range s.startScenarios(ctx, selected) {
		result := <-results
		sc, a, err := selected[i], result.audit, result.err
		if err == nil {
			t.printRow(sc.name, sc.description, a.accepted, a.delivered, a.lost, a.stuck, a.duplicates, a.unavailable, a.noResponse, fmt.Sprintf("%.1f", a.maxRecoveryTime().Seconds()))
			err = a.toError()
		}
		t.recordError(sc.name, err)
	}
	return t.finish()
}

type scenarioResult struct {
	audit *audit
	err   error
}

// startScenarios runs up to s.parallel scenarios at once, and returns a channel for the result of each.
func (s *suite) startScenarios(ctx context.Context, selected []scenario) []chan scenarioResult {
	results := make([]chan scenarioResult, len(selected))
	for i := range results {
		results[i] = make(chan scenarioResult, 1)
	}
	go func() {
		var running errgroup.Group
		running.SetLimit(s.parallel)
		for i, sc := range selected {
			running.Go(func() error {
				result := scenarioResult{err: ctx.Err()}
				if result.err == nil {
					result.audit, result.err = sc.run(ctx, s)
				}
				results[i] <- result
				return nil
			})
		}
	}()
	return results
}

func (s *suite) runChecks(ctx context.Context, out io.Writer, selector *regexp.Regexp) error {
	t := table{out: out, header: "| Check | Result |\n|---|---|\n"}
	for _, c := range checks {
		if !selector.MatchString(c.name) || ctx.Err() != nil {
			continue
		}
		results, err := c.run(s, ctx)
		for _, result := range results {
			t.printRow(c.name, result)
		}
		t.recordError(c.name, err)
	}
	return t.finish()
}

// table prints Markdown rows as results arrive, and collects the failures.
type table struct {
	out      io.Writer
	header   string
	rowCount int
	failures []error
}

func (t *table) printRow(cells ...any) {
	if t.rowCount++; t.rowCount == 1 {
		fmt.Fprint(t.out, t.header)
	}
	fmt.Fprintf(t.out, strings.Repeat("| %v ", len(cells))+"|\n", cells...)
}

func (t *table) recordError(name string, err error) {
	switch {
	case errors.Is(err, exec.ErrNotFound):
		fmt.Fprintf(os.Stderr, "skipped %s, which needs mysqld on PATH\n", name)
	case errors.Is(err, errCannotMount):
		fmt.Fprintf(os.Stderr, "skipped %s: %v\n", name, err)
	case err != nil:
		t.failures = append(t.failures, fmt.Errorf("%s: %w", name, err))
	}
}

func (t *table) finish() error {
	if t.rowCount > 0 {
		fmt.Fprintln(t.out)
	}
	return errors.Join(t.failures...)
}
