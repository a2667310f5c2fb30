package bus

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/internal/platform/retry"
)

// DuplicateWindow outlasts a quick restart plus ackWait. The server keeps each message ID in memory that long.
const DuplicateWindow = 20 * time.Second

// JetStream error codes that the client library does not name.
const (
	codeInsufficientResources jetstream.ErrorCode = 10023
	codeInsufficientStorage   jetstream.ErrorCode = 10047
	codeMessageTooLarge       jetstream.ErrorCode = 10054
	codeNotClustered          jetstream.ErrorCode = 10074
	codeStoreFailed           jetstream.ErrorCode = 10077
	codeHeaderTooLarge        jetstream.ErrorCode = 10097
	codeWrongLastSequence     jetstream.ErrorCode = 10164 // a conflict with a write that is still being replicated
	codeInvalidTTL            jetstream.ErrorCode = 10165
	codeBatchHasDuplicate     jetstream.ErrorCode = 10201
)

// StreamConfig describes a stream of work.
type StreamConfig struct {
	Name     string // in lower case; also the second token of its subjects
	MaxBytes int64
	// Partitioned streams have one subject and one consumer per partition. Others have one of each, named like the stream.
	Partitioned bool
}

// Stream is a durable JetStream stream. It is safe for concurrent use.
type Stream struct {
	StreamConfig
	conn          *Conn
	handle        jetstream.Stream
	jetStreamName string
	monitor       *streamMonitor // nil for a stream from OpenStream
	// publishedBytes counts what this process has published since [Retention.IsGrowingQuickly] last read it.
	publishedBytes atomic.Int64
}

// CreateStream creates or updates a stream of work. Any number of processes may do so concurrently.
func (c *Conn) CreateStream(ctx context.Context, config StreamConfig) (*Stream, error) {
	subject := SubjectPrefix + config.Name
	if config.Partitioned {
		subject += ".>"
	}
	// Limits retention with PurgeAcked, because a work queue pays an fsync for each removal.
	// Discard-new, because the default policy would drop accepted work to make room.
	s, err := c.CreateCustomStream(ctx, jetstream.StreamConfig{
		Name: "TIDINGS_" + strings.ToUpper(config.Name), Subjects: []string{subject},
		MaxBytes: config.MaxBytes, Discard: jetstream.DiscardNew, Duplicates: DuplicateWindow,
		AllowDirect: config.Partitioned, AllowAtomicPublish: config.Partitioned,
	})
	if err != nil {
		return nil, err
	}
	s.StreamConfig = config
	if !config.Partitioned {
		err = s.createConsumer(ctx, config.Name, MaxPendingFrames)
	}
	return s, err
}

// CreateLogStream creates or updates a stream that has no consumer and no size limit.
// Its owner uses [FrameStream.AppendFrames] and [FrameStream.ReadFrames], and purges it. name is as in [StreamConfig].
func (c *Conn) CreateLogStream(ctx context.Context, name string) (*Stream, error) {
	s, err := c.CreateCustomStream(ctx, jetstream.StreamConfig{
		Name: "TIDINGS_" + strings.ToUpper(name), Subjects: []string{SubjectPrefix + name}, Discard: jetstream.DiscardNew, AllowDirect: true, AllowAtomicPublish: true,
		MaxMsgsPerSubject: math.MaxInt64, // no limit, but with one the server caches blocks of 4 MiB instead of 8
	})
	if err != nil {
		return nil, err
	}
	s.Name = name
	return s, nil
}

// CreateCustomStream creates or updates a stream with any configuration, and the connection's number of replicas.
func (c *Conn) CreateCustomStream(ctx context.Context, config jetstream.StreamConfig) (*Stream, error) {
	config.Replicas = c.replicas
	handle, err := c.createStream(ctx, config)
	if err != nil {
		return nil, err
	}
	s := &Stream{
		Name: config.Name, conn: c, handle: handle, jetStreamName: config.Name,
		monitor: &streamMonitor{config: config, info: handle.CachedInfo(), reset: make(chan struct{})},
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.streams = append(c.streams, s)
	return s, nil
}

func (c *Conn) createStream(ctx context.Context, config jetstream.StreamConfig) (handle jetstream.Stream, err error) {
	err = c.Retrier.Do(ctx, "create stream "+config.Name, func() (err error) {
		// A cluster does not respond while another process is creating the same stream, so the first timeout is short.
		for _, timeout := range []time.Duration{RequestTimeout / 10, RequestTimeout} {
			attemptCtx, cancel := context.WithTimeout(ctx, timeout)
			handle, err = c.JetStream.CreateOrUpdateStream(attemptCtx, config)
			cancel()
			if !errors.Is(err, context.DeadlineExceeded) {
				break
			}
		}
		return c.classifyCreateError(config, err)
	})
	return handle, err
}

// classifyCreateError makes errors in the server's configuration permanent, and says what to change.
func (c *Conn) classifyCreateError(config jetstream.StreamConfig, err error) error {
	jetStreamEnabled, _ := c.NATS.ConnectedServerJetStream()
	switch code := GetErrorCode(err); {
	case err == nil:
		return nil
	case code == codeInsufficientStorage, code == codeInsufficientResources, strings.Contains(err.Error(), "insufficient storage"):
		return retry.Permanent(fmt.Errorf("the NATS server has too little storage for stream %s (%d bytes): raise its max_file_store or lower nats.max_bytes: %w", config.Name, config.MaxBytes, err))
	case code == codeNotClustered:
		return retry.Permanent(fmt.Errorf("nats.replicas is %d, but the NATS server is not part of a cluster: %w", config.Replicas, err))
	case code == jetstream.JSErrCodeJetStreamNotEnabled, code == jetstream.JSErrCodeJetStreamNotEnabledForAccount,
		errors.Is(err, nats.ErrNoResponders) && !jetStreamEnabled: // a leaf node has no JetStream of its own, but gets responses
		return retry.Permanent(fmt.Errorf("JetStream must be enabled on the NATS server, and for this account: %w", err))
	}
	return err
}

// OpenStream returns an existing stream by its JetStream name, or [jetstream.ErrStreamNotFound].
func (c *Conn) OpenStream(ctx context.Context, name string) (*Stream, error) {
	handle, err := c.JetStream.Stream(ctx, name)
	return &Stream{Name: name, conn: c, handle: handle, jetStreamName: name}, err
}

// Subject returns the subject of a partition. A stream that is not partitioned ignores the argument.
func (s *Stream) Subject(partition string) string {
	if !s.Partitioned {
		return SubjectPrefix + s.Name
	}
	return SubjectPrefix + s.Name + "." + partition
}

// GetInfo returns the stream's state as its leader reports it, with a count for each subject that matches subjectFilter, if set.
func (s *Stream) GetInfo(ctx context.Context, subjectFilter string) (*jetstream.StreamInfo, error) {
	// A new handle, because Info caches its result in the handle without a lock.
	handle, err := s.conn.JetStream.Stream(ctx, s.jetStreamName)
	if err != nil {
		return nil, fmt.Errorf("get state of stream %s: %w", s.Name, err)
	}
	if subjectFilter == "" {
		return handle.CachedInfo(), nil
	}
	return handle.Info(ctx, jetstream.WithSubjectFilter(subjectFilter))
}

// GetErrorCode returns the JetStream error code in err, or 0.
func GetErrorCode(err error) jetstream.ErrorCode {
	if apiErr, ok := errors.AsType[*jetstream.APIError](err); ok {
		return apiErr.ErrorCode
	}
	return 0
}
