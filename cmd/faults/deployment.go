//go:build unix

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/retry"
	"github.com/tidings/tidings/internal/testing/harness"
)

// waitTimeout limits each wait for Tidings. It detects hangs, and is not a speed requirement.
const waitTimeout = 90 * time.Second

// suite holds the state that all scenarios share.
type suite struct {
	options
	dir                     string
	tidings, nats, natsConf string // two program paths, and the text of the project's nats.conf

	mu    sync.Mutex // tests start deployments in parallel
	mysql *harness.MySQL
}

// options sets the load and the duration of the scenarios.
type options struct {
	memberCount int // of the broadcast
	seed        uint64
	rate        int           // events per second
	killCount   int           // number of SIGKILLs in the kill scenario
	outage      time.Duration // duration of the provider outage and of greylisting; other long faults are a fraction of it
	parallel    int           // number of scenarios that run at once
	// ackMargin is how long before a fault a delivery may still be unacknowledged.
	ackMargin time.Duration
	// tolerance is the fraction by which the edges' combined rate may deviate from a source's limit.
	tolerance float64
	keep      bool // keep the processes' logs and data on success
}

func newSuite(ctx context.Context, dir string, opts options) (s *suite, err error) {
	s = &suite{options: opts, dir: dir}
	if s.tidings, err = harness.BuildTidings(ctx, dir); err != nil {
		return nil, err
	}
	s.nats, s.natsConf, err = harness.BuildNATS(ctx, dir)
	return s, err
}

func (s *suite) close() {
	if s.mysql != nil {
		s.mysql.Kill()
	}
}

// cloneWithoutMySQL returns a suite that starts a MySQL server of its own, which the caller must close.
func (s *suite) cloneWithoutMySQL(name string) (*suite, error) {
	dir, err := os.MkdirTemp(s.dir, name+"-")
	return &suite{options: s.options, dir: dir, tidings: s.tidings, nats: s.nats, natsConf: s.natsConf}, err
}

// newDatabase starts MySQL if this is its first use. The error is [exec.ErrNotFound] if it is not installed.
func (s *suite) newDatabase(ctx context.Context) (env []string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mysql == nil {
		started, err := harness.StartMySQL(ctx, filepath.Join(s.dir, "mysql"))
		if err != nil {
			return nil, err
		}
		s.mysql = started
	}
	return s.mysql.NewDatabase(ctx)
}

// topology lists the roles of each process. All except single run on three NATS servers and MySQL.
type topology []string

const allRoles = "edge,parse,match,render,send,record,admin"

var (
	single        = topology{allRoles}
	split         = topology(strings.Split(allRoles, ","))
	pairs         = slices.Repeat(topology{"edge,admin", "parse,match,render", "send,record"}, 2)
	threeReplicas = slices.Repeat(single, 3)
)

// deployment is a set of running processes, and the mock provider that they send to.
type deployment struct {
	*suite
	nodes    []*node
	cluster  harness.Cluster
	provider *provider
	cleanups []func() // called after the processes have exited
}

// node is one Tidings process.
type node struct {
	*harness.Tidings
	roles string
	// transitions counts stops and restarts, so it is odd while the process is unavailable.
	transitions atomic.Int32
}

func (n *node) isAvailable() bool { return n.transitions.Load()%2 == 0 }

// startDeployment starts all processes of a topology concurrently, with env added to their environment.
func (s *suite) startDeployment(ctx context.Context, name string, topology topology, env ...string) (_ *deployment, err error) {
	d := &deployment{suite: s, provider: startProvider()}
	defer func() {
		if err != nil {
			d.close()
		}
	}()
	dir, err := os.MkdirTemp(s.dir, name+"-")
	if err != nil {
		return nil, err
	}
	if len(topology) > 1 {
		database, err := s.newDatabase(ctx)
		if err != nil {
			return nil, err
		}
		if d.cluster, err = harness.StartCluster(ctx, s.nats, s.natsConf, dir, 3); err != nil {
			return nil, err
		}
		env = slices.Concat(database, d.cluster.Env(), env)
	}
	var startGroup errgroup.Group
	for i, roles := range topology {
		n := &node{roles: roles}
		d.nodes = append(d.nodes, n)
		startGroup.Go(func() (err error) {
			n.Tidings, err = harness.StartTidings(ctx, s.tidings, filepath.Join(dir, fmt.Sprint(i+1, "-", roles)), env, "--roles", roles)
			return err
		})
	}
	return d, startGroup.Wait()
}

func (d *deployment) close() {
	for _, n := range d.nodes {
		if n.Tidings != nil && n.Process != nil {
			n.Kill()
		}
	}
	d.cluster.Kill()
	d.provider.close()
	for _, cleanup := range d.cleanups {
		cleanup()
	}
}

// nodesWithRole returns the available nodes that have role.
func (d *deployment) nodesWithRole(role string) []*node {
	return slices.DeleteFunc(slices.Clone(d.nodes), func(n *node) bool { return !strings.Contains(n.roles, role) || !n.isAvailable() })
}

func (d *deployment) adminClient() *api.Client { return d.nodesWithRole("admin")[0].Client }

type object = map[string]any

// applyCatalog adds to the catalog, and waits until every process is ready.
func (d *deployment) applyCatalog(ctx context.Context, catalog object) error {
	if _, err := d.adminClient().Apply(ctx, catalog, api.ApplyOptions{}); err != nil {
		return fmt.Errorf("apply the catalog: %w", err)
	}
	for _, n := range d.nodesWithRole("") {
		if err := n.WaitForHTTP(ctx, n.URL+"/readyz"); err != nil {
			return err
		}
	}
	return nil
}

// fetchRecords returns all log records that match filter.
func (d *deployment) fetchRecords(ctx context.Context, filter api.Filter) (records []api.LogRecord, err error) {
	for pageNumber := 1; ; pageNumber++ {
		page, err := d.adminClient().Logs(ctx, filter, pageNumber, api.MaxPageSize)
		if records = append(records, page.Data...); err != nil || len(page.Data) < api.MaxPageSize {
			return records, err
		}
	}
}

func (d *deployment) countRecords(ctx context.Context, filter api.Filter) (int, error) {
	page, err := d.adminClient().Logs(ctx, filter, 1, 1)
	return page.Total, err
}

// waitForRedelivery waits until no record of the load is pending, retrying or failed. The stages'
// backlogs do not show deliveries that wait for a retry or a redrive, nor those whose queue entry is lost.
func (d *deployment) waitForRedelivery(ctx context.Context) error {
	filter := api.Filter{Source: loadSource, Statuses: []message.Status{message.Pending, message.Retrying, message.Failed}}
	return waitWithTimeout(ctx, waitTimeout+d.outage, func() error {
		count, err := d.countRecords(ctx, filter)
		if err == nil && count > 0 {
			err = fmt.Errorf("%d records are still %v", count, filter.Statuses)
		}
		return err
	})
}

// waitForDrain waits until no stage has a backlog, including messages that a killed process left unacknowledged. One sample is not enough:
// it may be a second old, and the streams are read sequentially, so it misses messages that move between them.
func (d *deployment) waitForDrain(ctx context.Context) error {
	idleSamples, latest := 0, time.Now() // consecutive samples without a backlog, and the time of the last
	return waitUntil(ctx, func() error {
		stats, err := d.adminClient().Stats(ctx)
		if err != nil {
			return err
		}
		busy := slices.ContainsFunc(stats.Stages, func(stage api.StageStats) bool { return stage.Backlog > 0 })
		if busy || stats.Held > 0 {
			idleSamples = 0
		} else if stats.Time.After(latest) {
			idleSamples, latest = idleSamples+1, stats.Time
		}
		if idleSamples < 3 {
			return fmt.Errorf("backlog remains: %+v, and %d scheduled", stats.Stages, stats.Held)
		}
		return nil
	})
}

// waitUntil calls try until it succeeds. After waitTimeout it returns the last error.
func waitUntil(ctx context.Context, try func() error) error {
	return waitWithTimeout(ctx, waitTimeout, try)
}

func waitWithTimeout(ctx context.Context, timeout time.Duration, try func() error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		if err := try(); err == nil || !retry.Sleep(ctx, 100*time.Millisecond) {
			return err
		}
	}
}
