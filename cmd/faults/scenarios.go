//go:build unix

package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/platform/retry"
	"github.com/tidings/tidings/internal/testing/harness"
)

// scenarios start in this order, so the longest are first.
var scenarios = slices.Concat(
	onBothTopologies(scenario{name: "outage", description: "A provider outage, with SIGKILL in the middle", inject: (*scenarioRun).stopProvider}),
	onBothTopologies(scenario{
		name: "greylist", description: "A mail server that greylists each recipient", mix: mailMix, exactlyOnce: true,
		prepare: (*scenarioRun).startGreylistingServer, inject: (*scenarioRun).waitForGreylisting,
	}),
	onBothTopologies(scenario{name: "flap", description: "A provider that alternates between 503 and success", inject: (*scenarioRun).flapProvider, exactlyOnce: true}),
	onBothTopologies(scenario{name: "damaged-queue", description: "512 bytes of the queue's file zeroed", inject: (*scenarioRun).damageQueue, mayReorder: true}),
	onBothTopologies(scenario{name: "read-only", description: "MySQL connections read-only for 4 s", inject: (*scenarioRun).makeMySQLReadOnly, ownsMySQL: true, exactlyOnce: true}),
	[]scenario{{
		name: "full-disk", description: "The data directory's disk full, twice", topology: single, defaultRetries: true,
		prepare: (*scenarioRun).mountDataDir, inject: (*scenarioRun).fillDisk,
	}},
	shortRetryScenarios,
)

// onBothTopologies returns sc with default retry settings, once for a single process and once for a cluster.
func onBothTopologies(sc scenario) []scenario {
	sc.defaultRetries, sc.topology = true, single
	clustered := sc
	clustered.name, clustered.topology = sc.name+"-cluster", pairs
	return []scenario{sc, clustered}
}

// shortRetryScenarios use channels with a backoff of their own.
var shortRetryScenarios = []scenario{
	{name: "kill", description: "SIGKILL of the single process, repeatedly", topology: single, inject: (*scenarioRun).killSingle},
	{name: "term", description: "SIGTERM of the single process, 5 times", topology: single, inject: (*scenarioRun).restartSingle, exactlyOnce: true},
	{name: "freeze", description: "SIGSTOP of the single process for 12 s", topology: single, inject: (*scenarioRun).freezeSingle},
	{name: "provider", description: "A provider that hangs, resets connections, and sends malformed responses", topology: single, inject: (*scenarioRun).failProvider},
	{name: "poison", description: "Poison events", topology: single, inject: (*scenarioRun).postPoisonEvents, exactlyOnce: true},
	{name: "kill-roles", description: "SIGKILL of each role's only process", topology: split, inject: (*scenarioRun).killRoles},
	{name: "freeze-roles", description: "SIGSTOP for 12 s of one of the two processes of every role", topology: pairs, inject: (*scenarioRun).freezeRoles},
	{name: "leave", description: "SIGTERM, without restart, of one of the two processes of every role", topology: pairs, inject: (*scenarioRun).scaleDown, exactlyOnce: true},
	{name: "kill-leader", description: "SIGKILL of the NATS leader, then of the raw stream's", topology: pairs, inject: (*scenarioRun).killLeaders},
	{name: "freeze-leader", description: "SIGSTOP of the NATS leader for 12 s", topology: pairs, inject: (*scenarioRun).freezeLeader},
	{name: "mysql", description: "MySQL killed, and down for a minute", topology: split, inject: (*scenarioRun).stopMySQL, ownsMySQL: true, exactlyOnce: true},
	{name: "full", description: "Streams full, behind a stopped record and then send", topology: split, inject: (*scenarioRun).fillStreams, env: []string{"TIDINGS_NATS_MAX_BYTES=64MiB"}},
}

func (r *scenarioRun) killSingle(ctx context.Context) error {
	for range r.killCount {
		r.sleepRandom(ctx, 700*time.Millisecond)
		if err := r.killAndRestart(ctx, r.nodes[0]); err != nil {
			return err
		}
	}
	return nil
}

func (r *scenarioRun) restartSingle(ctx context.Context) error {
	n := r.nodes[0]
	for range 5 {
		r.sleepRandom(ctx, 500*time.Millisecond)
		err := r.recordNodeFault(n, func() error {
			if err := n.Stop(); err != nil {
				return err
			}
			return n.Restart(ctx)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *scenarioRun) freezeSingle(ctx context.Context) error {
	r.sleepRandom(ctx, time.Second)
	n := r.nodes[0]
	return r.recordNodeFault(n, func() error { return suspendProcesses(ctx, n.Process) })
}

func (r *scenarioRun) failProvider(ctx context.Context) error {
	return r.recordFault(func() error {
		for _, failureMode := range []func(net.Conn){hangConnection, resetConnection, writeMalformedResponse} {
			r.provider.setFailureMode(failureMode)
			retry.Sleep(ctx, 3*time.Second)
		}
		r.provider.setFailureMode(nil)
		return nil
	})
}

func (r *scenarioRun) killRoles(ctx context.Context) error {
	for _, i := range r.random.Perm(len(r.nodes)) {
		r.sleepRandom(ctx, 500*time.Millisecond)
		if err := r.killAndRestart(ctx, r.nodes[i]); err != nil {
			return err
		}
	}
	return nil
}

// firstOfEachPair returns one process of each pair.
func (r *scenarioRun) firstOfEachPair() []*node { return r.nodes[:len(r.nodes)/2] }

func (r *scenarioRun) freezeRoles(ctx context.Context) error {
	r.sleepRandom(ctx, time.Second)
	var processes []*harness.Process
	for _, n := range r.firstOfEachPair() {
		processes = append(processes, n.Process)
	}
	err := r.recordNodeFault(r.nodesWithRole("edge")[0], func() error { return suspendProcesses(ctx, processes...) })
	r.sleepRandom(ctx, time.Second)
	return err
}

func (r *scenarioRun) scaleDown(ctx context.Context) error {
	for _, n := range r.firstOfEachPair() {
		r.sleepRandom(ctx, 500*time.Millisecond)
		n.transitions.Add(1)
		if err := r.recordFault(n.Stop); err != nil {
			return err
		}
	}
	return nil
}

// killLeaders restarts each killed server only after the other two have failed over.
func (r *scenarioRun) killLeaders(ctx context.Context) error {
	for _, stream := range []string{"", "TIDINGS_RAW"} {
		r.sleepRandom(ctx, time.Second)
		leader, err := r.cluster.Leader(ctx, stream)
		if err != nil {
			return err
		}
		_ = r.recordFault(func() error { leader.Kill(); return nil })
		r.sleepRandom(ctx, time.Second)
		if err := r.waitForTraffic(ctx); err != nil {
			return fmt.Errorf("without %s: %w", leader.Name, err)
		}
		if err := leader.Restart(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *scenarioRun) freezeLeader(ctx context.Context) error {
	r.sleepRandom(ctx, time.Second)
	leader, err := r.cluster.Leader(ctx, "")
	if err != nil {
		return err
	}
	err = r.recordFault(func() error { return suspendProcesses(ctx, leader.Process) })
	r.sleepRandom(ctx, 2*time.Second)
	return err
}

func (r *scenarioRun) stopMySQL(ctx context.Context) error {
	r.sleepRandom(ctx, time.Second)
	err := r.recordFault(func() error {
		before := r.provider.acceptedTexts(plain.channels[0])
		r.mysql.Kill()
		retry.Sleep(ctx, time.Minute)
		after := r.provider.acceptedTexts(plain.channels[0])
		if err := r.mysql.Restart(ctx); err != nil {
			return err
		}
		if delivered := len(after) - len(before); delivered < r.rate {
			return fmt.Errorf("only %d messages were delivered while MySQL was down", delivered)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return r.waitForLogRecovery(ctx)
}

func (r *scenarioRun) fillStreams(ctx context.Context) error {
	for _, blocked := range []struct{ consumer, stream string }{{"record", "journal"}, {"send", "express"}} {
		consumer := r.nodesWithRole(blocked.consumer)[0]
		err := r.recordNodeFault(consumer, func() error {
			if err := consumer.Stop(); err != nil {
				return err
			}
			r.load.padding.Store(int64(1 << 20 / r.rate))
			if err := waitUntil(ctx, func() error { return r.checkBackpressure(blocked.stream) }); err != nil {
				return err
			}
			r.sleepRandom(ctx, time.Second)
			r.load.padding.Store(0)
			return consumer.Restart(ctx)
		})
		if err == nil {
			err = r.waitForTraffic(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkBackpressure returns nil if the edge's readiness check reports that stream is nearly full.
func (r *scenarioRun) checkBackpressure(stream string) error {
	response, err := client.Get(r.nodesWithRole("edge")[0].URL + "/readyz")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && !strings.Contains(string(body), stream+" stream is nearly full") {
		err = fmt.Errorf("the edge does not name the full %s stream: %s", stream, body)
	}
	return err
}
