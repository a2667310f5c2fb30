// Package pipeline connects the stages to JetStream. An event enters through the [Ingester]; a [Runner] feeds
// each stage, has the [Publisher] store its outbox, and only then acknowledges its input.
package pipeline

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/catalog/replica"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	contactreplica "github.com/tidings/tidings/internal/contact/replica"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/delivery/circuit"
	"github.com/tidings/tidings/internal/delivery/ratelimit"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/optout"
	"github.com/tidings/tidings/internal/platform/secret"
)

// Options configure a process's Services.
type Options struct {
	Replicas int
	MaxBytes int64    // for all streams together
	MaxBody  int64    // of an event
	Roles    []string // of this process
	Env      snapshot.Env
	Cipher   *secret.Cipher
	Log      *slog.Logger
	// CheckStorage, if set, returns why this process's storage cannot take new events.
	CheckStorage func() error
	CheckPurge   func() error // see [bus.Conn.CheckPurge]
}

// Services are the parts that the stages of one process share. Only the composition
// root holds this struct: it gives each stage just the parts that the stage uses.
type Services struct {
	*Topology
	Conn          *bus.Conn
	Membership    *cluster.Membership
	Catalog       *replica.Replica
	Contacts      *contactreplica.Replica
	OptOuts       *optout.Registry
	RateLimiter   *ratelimit.Limiter
	Circuits      *circuit.Breakers
	Metrics       *Metrics
	Capacity      *Capacity
	Health        *Health
	Publisher     *Publisher
	JournalWriter *JournalWriter
	Ingester      *Ingester
	Isolation     *Isolation
	Runner        *Runner
	// IncidentClient reads open incidents and sends commands to them.
	IncidentClient *incidents.Client

	stop  context.CancelFunc
	loops sync.WaitGroup
}

// Start provisions the topology and starts the background loops. The caller closes nc, after [Services.Stop].
func Start(ctx context.Context, nc *nats.Conn, opts Options) (_ *Services, err error) {
	conn, err := bus.NewConn(nc, opts.Replicas, opts.Log)
	if err != nil {
		return nil, err
	}
	conn.CheckPurge = opts.CheckPurge
	loopCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	s := &Services{Conn: conn, stop: stop}
	defer func() {
		if err != nil {
			s.Stop()
		}
	}()
	if s.Topology, err = Provision(ctx, conn, opts.MaxBytes, opts.MaxBody); err != nil {
		return nil, err
	}
	if s.Membership, err = cluster.Join(loopCtx, conn, opts.Roles); err != nil {
		return nil, err
	}
	s.Catalog = replica.New(replica.Options{
		Conn: conn, Bucket: s.CatalogBucket, Membership: s.Membership, Env: opts.Env, Cipher: opts.Cipher, Log: opts.Log,
	})
	s.Contacts = contactreplica.New(s.ContactBucket, opts.Cipher)
	s.OptOuts = &optout.Registry{
		Bucket: s.OptOutBucket, Contacts: s.Contacts, Now: time.Now,
		GetKey: func() secret.InstallationKey { return s.Catalog.Snapshot().InstallationKey },
	}
	s.RateLimiter = &ratelimit.Limiter{Windows: kv.NewUpdater(s.RateLimitBucket), Log: opts.Log}
	s.Circuits = circuit.New(s.CircuitBucket, conn.Retrier)
	s.Queues.Join(s.Membership)
	s.Queues.Progress.StateKey = func(d *message.Delivery) string { return delivery.FormatStateKey(s.Catalog.Snapshot(), d) }
	s.Metrics = newMetrics()
	s.Membership.AddReporter(s.Metrics.reportItemCounts)
	s.Capacity = newCapacity(conn, s.Topology, opts.CheckStorage, opts.Log)
	s.Health = &Health{conn: conn, capacity: s.Capacity, log: opts.Log}
	s.Metrics.Registry.MustRegister(s.Health)
	s.Isolation = newIsolation()
	s.loops.Go(func() { s.Isolation.run(loopCtx, s.Membership) })
	s.Publisher = &Publisher{conn: nc, topology: s.Topology, isolation: s.Isolation, log: opts.Log}
	s.JournalWriter = newJournalWriter(conn, s.Journal, s.Publisher, s.Membership)
	s.Runner = &Runner{
		catalog: s.Catalog, publisher: s.Publisher, journal: s.JournalWriter, isolation: s.Isolation,
		metrics: s.Metrics, retrier: conn.Retrier, log: opts.Log,
	}
	s.IncidentClient = &incidents.Client{Bucket: s.IncidentBucket, Conn: conn, Inputs: s.Incidents}
	s.Ingester = newIngester(s.Raw, s.Capacity, s.Isolation, s.Metrics.GetMeter("edge"), s.Membership.Node)
	if err := conn.Subscribe(loopCtx, s.Ingester.replySubject, s.Ingester.handleReplies); err != nil {
		return nil, err
	}
	for _, loop := range []func(context.Context){
		s.Catalog.Run, s.Circuits.Run, s.Ingester.run, s.Ingester.probeWrites, s.JournalWriter.run, s.Capacity.run, s.Health.run, conn.MonitorStreams,
	} {
		s.loops.Go(func() { loop(loopCtx) })
	}
	return s, nil
}

// Stop ends the background loops and waits for them. Stop the stages first.
func (s *Services) Stop() {
	s.stop()
	s.loops.Wait()
	s.Conn.Close()
}
