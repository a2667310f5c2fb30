// Package bus is the JetStream transport: durable streams, confirmed publishing and pull consumers.
// It imports nothing of the domain.
//
// Every stored message costs an fsync, so items travel in frames: one message of a [FrameStream]
// holds all the items that accumulated while the previous one was being stored.
package bus

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/mod/semver"

	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	// SubjectPrefix begins every internal subject.
	SubjectPrefix = "_tidings."
	// RequestTimeout bounds one request to JetStream.
	RequestTimeout = 3 * time.Second

	// MinServerVersion is the oldest supported NATS server, and the first that accepts nats.conf.
	MinServerVersion = "2.15.0"
)

// Conn is a JetStream connection. It is safe for concurrent use.
type Conn struct {
	NATS      *nats.Conn
	JetStream jetstream.JetStream
	Retrier   *retry.Retrier
	// CheckPurge, if set before the first purge, returns why no stream may be purged now.
	// A purge writes a tombstone, and NATS 2.15 deadlocks if that write fails.
	CheckPurge func() error

	log      *slog.Logger
	replicas int
	acks     *ackTracker
	stopAcks context.CancelFunc

	mu      sync.Mutex
	streams []*Stream
}

// NewConn checks the server's version and starts tracking acknowledgements. Streams are created with
// the given number of replicas. The caller closes nc, after [Conn.Close].
func NewConn(nc *nats.Conn, replicas int, log *slog.Logger) (*Conn, error) {
	if version := nc.ConnectedServerVersion(); semver.Compare("v"+version, "v"+MinServerVersion) < 0 {
		return nil, fmt.Errorf("the NATS server is version %s, and Tidings needs %s or newer", version, MinServerVersion)
	}
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(RequestTimeout))
	if err != nil {
		return nil, fmt.Errorf("create JetStream client: %w", err)
	}
	c := &Conn{NATS: nc, JetStream: js, Retrier: retry.New(log), log: log, replicas: replicas}
	c.acks = newAckTracker(nc, c.IsReplicated())
	var ctx context.Context
	ctx, c.stopAcks = context.WithCancel(context.Background())
	if err := c.Subscribe(ctx, leaderElectedPrefix+">", c.acks.handleLeaderElected); err != nil {
		c.stopAcks()
		return nil, err
	}
	go c.acks.run(ctx)
	return c, nil
}

// IsReplicated reports whether streams have several replicas, so that a direct get may be stale.
func (c *Conn) IsReplicated() bool { return c.replicas > 1 }

// Subscribe calls handle for each core NATS message on subject until ctx ends.
func (c *Conn) Subscribe(ctx context.Context, subject string, handle nats.MsgHandler) error {
	sub, err := c.NATS.Subscribe(subject, handle)
	if err != nil {
		return fmt.Errorf("subscribe to %s: %w", subject, err)
	}
	context.AfterFunc(ctx, func() { _ = sub.Unsubscribe() })
	return nil
}

// Close flushes pending acknowledgements. Stop all consumers first.
func (c *Conn) Close() {
	c.stopAcks()
	if c.NATS.IsConnected() {
		_ = c.NATS.FlushTimeout(RequestTimeout) // a lost acknowledgement only causes a redelivery
	}
}
