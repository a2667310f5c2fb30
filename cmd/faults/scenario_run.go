//go:build unix

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/platform/retry"
	"github.com/tidings/tidings/internal/testing/harness"
)

// scenario is one row of the fault table.
type scenario struct {
	name, description string
	topology          topology
	env               []string
	mix               *eventMix                                 // nil for webhookMix
	prepare           func(*scenarioRun, context.Context) error // optional; runs before the load starts
	inject            func(*scenarioRun, context.Context) error

	defaultRetries bool // the channels set no backoff
	ownsMySQL      bool // it has a MySQL server that no other scenario uses, even with a single process
	exactlyOnce    bool // any duplicate delivery is an error
	mayReorder     bool // the ordered channel is not checked
}

// scenarioRun is a running scenario: a deployment under load, and the faults injected so far.
type scenarioRun struct {
	*deployment
	load   *loadGenerator
	random *rand.Rand
	faults []fault
}

// run returns an error if the scenario could not complete, and otherwise an audit of the results.
func (sc scenario) run(ctx context.Context, s *suite) (_ *audit, err error) {
	var database []string
	if sc.ownsMySQL {
		if s, err = s.cloneWithoutMySQL(sc.name); err != nil {
			return nil, err
		}
		defer s.close()
	}
	if sc.ownsMySQL && len(sc.topology) == 1 { // a cluster always gets a database
		if database, err = s.newDatabase(ctx); err != nil {
			return nil, err
		}
	}
	d, err := s.startDeployment(ctx, sc.name, sc.topology, slices.Concat(database, sc.env)...)
	if err != nil {
		return nil, err
	}
	defer d.close()
	d.provider.usesDefaultRetries = sc.defaultRetries
	r := &scenarioRun{deployment: d, random: rand.New(rand.NewPCG(s.seed, 1))}
	if sc.prepare != nil {
		if err := sc.prepare(r, ctx); err != nil {
			return nil, err
		}
	}
	if err := d.applyCatalog(ctx, buildLoadCatalog(d.provider, "1h")); err != nil {
		return nil, err
	}
	r.load = startLoad(ctx, d, cmp.Or(sc.mix, webhookMix))
	if err = r.waitForTraffic(ctx); err == nil {
		err = sc.inject(r, ctx)
	}
	if err == nil {
		err = r.waitForTraffic(ctx)
	}
	posts := r.load.finish()
	if err == nil {
		err = d.checkCatalogReplication(ctx)
	}
	if err != nil {
		return nil, err
	}
	return r.auditResults(ctx, sc, posts)
}

// auditResults waits for the remaining deliveries, and audits them.
func (r *scenarioRun) auditResults(ctx context.Context, sc scenario, posts []*postedEvent) (*audit, error) {
	a := &audit{faults: r.faults, ackMargin: r.ackMargin, getReceipt: r.provider.getReceipt}
	if err := errors.Join(r.waitForRedelivery(ctx), r.waitForDrain(ctx)); err != nil {
		a.addProblem("%v", err)
	}
	records, err := r.fetchRecords(ctx, api.Filter{})
	if err != nil {
		return nil, err
	}
	a.checkResponses(posts)
	a.checkDeliveries(posts)
	if !sc.mayReorder {
		a.checkOrder(posts)
	}
	a.checkLog(posts, records)
	if sc.exactlyOnce && a.duplicates > 0 {
		a.addProblem("%d messages were duplicated, expected none", a.duplicates)
	}
	return a, nil
}

// waitForTraffic waits until an event accepted after this call appears in the log.
func (r *scenarioRun) waitForTraffic(ctx context.Context) error {
	r.load.latest.Store(nil)
	var id *string
	return waitUntil(ctx, func() error {
		if id == nil {
			id = r.load.latest.Load()
			return errors.New("no event is accepted")
		}
		if _, err := r.adminClient().Event(ctx, *id); err != nil {
			return fmt.Errorf("look for event %s in the log: %w", *id, err)
		}
		return nil
	})
}

// waitForLogRecovery extends the last fault's recovery until the log has caught up.
func (r *scenarioRun) waitForLogRecovery(ctx context.Context) error {
	err := r.waitForTraffic(ctx)
	r.faults[len(r.faults)-1].recovered = time.Now()
	return err
}

// checkCatalogReplication checks that every process still receives catalog changes: a new rule must work through each edge.
func (d *deployment) checkCatalogReplication(ctx context.Context) error {
	const name = "afterwards"
	catalog := object{"sources": []object{newSource(name, 0)}, "channels": []object{d.provider.newChannel(name, object{})}, "rules": []object{newRule(name, name, name)}}
	if err := waitUntil(ctx, func() error { return d.applyCatalog(ctx, catalog) }); err != nil {
		return err
	}
	for n, edge := range d.nodesWithRole("edge") {
		var response ingestResponse
		err := waitUntil(ctx, func() error {
			if !response.isAccepted() {
				response = postEvent(ctx, edge, name, name, fmt.Sprintf(`{"n":%d}`, n))
			}
			if d.provider.getReceipt(name, fmt.Sprint(n)).acceptedCount == 0 {
				return fmt.Errorf("an event for a new rule got status %d, and never arrived", response.status)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// sleepRandom lets the load run for a seeded random time between minimum and twice that.
func (r *scenarioRun) sleepRandom(ctx context.Context, minimum time.Duration) {
	retry.Sleep(ctx, minimum+time.Duration(r.random.Int64N(int64(minimum))))
}

// recordFault calls inject, and records its duration as a fault.
func (r *scenarioRun) recordFault(inject func() error) error {
	from := time.Now()
	err := inject()
	to := time.Now()
	r.faults = append(r.faults, fault{from: from, to: to, recovered: to})
	return err
}

// recordNodeFault is recordFault for a fault that makes a node unavailable until inject returns.
func (r *scenarioRun) recordNodeFault(n *node, inject func() error) error {
	n.transitions.Add(1)
	defer n.transitions.Add(1)
	return r.recordFault(inject)
}

// killAndRestart kills a process and restarts it immediately, as a supervisor would.
func (r *scenarioRun) killAndRestart(ctx context.Context, n *node) error {
	return r.recordNodeFault(n, func() error {
		n.Kill()
		return n.Restart(ctx)
	})
}

// suspendProcesses sends SIGSTOP, and SIGCONT after both JetStream's ack wait and the NATS ping timeout have elapsed.
func suspendProcesses(ctx context.Context, processes ...*harness.Process) (err error) {
	for _, p := range processes {
		err = errors.Join(err, p.Signal(syscall.SIGSTOP))
	}
	retry.Sleep(ctx, 12*time.Second)
	for _, p := range processes {
		err = errors.Join(err, p.Signal(syscall.SIGCONT))
	}
	return err
}
