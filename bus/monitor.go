package bus

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/internal/platform/retry"
)

const monitorInterval = 2 * time.Second

// ErrStreamReset is the cause with which a context from [Stream.WithResetCancel] ends.
var ErrStreamReset = errors.New("the stream was created again, or its server may have restarted")

// streamMonitor is what [Conn.MonitorStreams] knows about a stream.
type streamMonitor struct {
	config jetstream.StreamConfig

	mu            sync.Mutex
	info          *jetstream.StreamInfo
	afterRecreate func(context.Context) error
	reset         chan struct{} // closed and replaced when the stream's creation time changes
}

// ListStreams returns the streams, including those of KV buckets, that were created through this connection.
func (c *Conn) ListStreams() []*Stream {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.streams)
}

// MonitorStreams refreshes the state of each stream of ListStreams, and creates it again if it has disappeared, until ctx ends.
func (c *Conn) MonitorStreams(ctx context.Context) {
	for retry.Sleep(ctx, monitorInterval) {
		for _, s := range c.ListStreams() {
			info, err := s.GetInfo(ctx, "")
			if err == nil {
				s.monitor.setInfo(info)
			} else if errors.Is(err, jetstream.ErrStreamNotFound) {
				s.recreate(ctx)
			}
		}
	}
}

func (s *Stream) recreate(ctx context.Context) {
	m := s.monitor
	s.conn.log.Error("a stream has disappeared with its messages; creating it again", "stream", s.jetStreamName)
	m.mu.Lock()
	afterRecreate := m.afterRecreate
	m.mu.Unlock()
	handle, err := s.conn.createStream(ctx, m.config)
	if err == nil {
		m.setInfo(handle.CachedInfo())
	}
	if err == nil && afterRecreate != nil {
		err = afterRecreate(ctx)
	}
	if err != nil && ctx.Err() == nil {
		s.conn.log.Error("cannot create a stream", "stream", s.jetStreamName, "error", err)
	}
}

func (m *streamMonitor) setInfo(info *jetstream.StreamInfo) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !info.Created.Equal(m.info.Created) {
		close(m.reset)
		m.reset = make(chan struct{})
	}
	m.info = info
}

// GetCachedState returns the state of a created stream as [Conn.MonitorStreams] last saw it.
func (s *Stream) GetCachedState() jetstream.StreamState {
	s.monitor.mu.Lock()
	defer s.monitor.mu.Unlock()
	return s.monitor.info.State
}

// SetAfterRecreate sets a function that initializes a created stream after this process has had to create it again.
func (s *Stream) SetAfterRecreate(initialize func(context.Context) error) {
	s.monitor.mu.Lock()
	defer s.monitor.mu.Unlock()
	s.monitor.afterRecreate = initialize
}

// WithResetCancel returns a context that ends with [ErrStreamReset] when the sequences of a created stream may
// have moved backwards: it was created again, or the client reconnected to a server that may have discarded failed writes.
func (s *Stream) WithResetCancel(ctx context.Context) (context.Context, context.CancelFunc) {
	s.monitor.mu.Lock()
	reset := s.monitor.reset
	s.monitor.mu.Unlock()
	reconnected := s.conn.NATS.StatusChanged(nats.CONNECTED)
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		defer s.conn.NATS.RemoveStatusListener(reconnected)
		select {
		case <-reset:
		case <-reconnected:
		case <-ctx.Done():
		}
		cancel(ErrStreamReset)
	}()
	return ctx, func() { cancel(nil) }
}
