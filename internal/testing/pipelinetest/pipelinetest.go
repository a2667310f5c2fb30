// Package pipelinetest gives a test the pipeline's services, without stages, on a real embedded server.
package pipelinetest

import (
	"context"
	"errors"
	"io"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/channels/all"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/platform/secret"
)

// Pipeline starts with an empty catalog, and stops when the test ends.
type Pipeline struct {
	*pipeline.Services
	Server  *bustest.Server
	Options pipeline.Options
	// JetStream is for the test's own requests. It has a longer timeout than the services' client.
	JetStream jetstream.JetStream

	t        testing.TB
	revision uint64
	lastID   int64
}

// New starts a server and the services. Each of configure may change the options first.
func New(t testing.TB, configure ...func(*pipeline.Options)) *Pipeline {
	t.Helper()
	server := bustest.StartServer(t)
	p := &Pipeline{Server: server, t: t, Options: pipeline.Options{
		Replicas: 1, MaxBytes: 1 << 30, MaxBody: 4 << 20, Cipher: secret.NewCipher("a key for tests"), Log: server.Log,
		Env: snapshot.Env{Zone: time.UTC, Types: all.Types(all.Env{Log: io.Discard}), Backoff: []time.Duration{time.Millisecond}},
	}}
	for _, change := range configure {
		change(&p.Options)
	}
	p.Services = p.Join()
	var err error
	p.JetStream, err = jetstream.New(p.Conn.NATS, jetstream.WithDefaultTimeout(bustest.Timeout))
	bustest.Must(t, err)
	p.Put()
	return p
}

// Join starts the services of a second process on the same server.
func (p *Pipeline) Join() *pipeline.Services {
	p.t.Helper()
	services, err := pipeline.Start(p.t.Context(), p.Server.ConnectNATS(), p.Options)
	bustest.Must(p.t, err)
	p.t.Cleanup(services.Stop)
	return services
}

// Put publishes objects without applying defaults, and assigns an ID to those that have none.
func (p *Pipeline) Put(objects ...catalog.Object) {
	p.t.Helper()
	var records []catalog.Record
	for _, object := range objects {
		if head := object.Head(); head.ID == 0 {
			p.lastID++
			head.ID = p.lastID
		}
		bustest.Must(p.t, snapshot.Validate(p.Options.Env, object))
		record, err := catalog.Encrypt(object, p.Options.Cipher)
		bustest.Must(p.t, err)
		records = append(records, record)
	}
	p.publishCatalog(records, nil)
}

// Remove deletes an object from the catalog.
func (p *Pipeline) Remove(object catalog.Object) {
	p.t.Helper()
	p.publishCatalog(nil, []catalog.Key{{Kind: object.Kind(), ID: object.Head().ID}})
}

func (p *Pipeline) publishCatalog(put []catalog.Record, removed []catalog.Key) {
	p.t.Helper()
	p.revision++
	bustest.Must(p.t, p.Catalog.Publish(p.t.Context(), p.revision, put, removed))
	p.Catalog.WaitForPropagation(p.t.Context(), p.revision)
}

// Start runs a stage until the test ends, or until stop is called.
func (p *Pipeline) Start(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil && !errors.Is(err, context.Canceled) {
			p.t.Errorf("the stage returned an error: %v", err)
		}
	})
	p.t.Cleanup(stop)
	return stop
}

// StartHandler runs a function as the stage of a stream.
func (p *Pipeline) StartHandler[T pipeline.Item](input *bus.FrameStream[T], handle func(T, *message.Outbox)) (stop func()) {
	handler := pipeline.HandleEach(func(_ *snapshot.Snapshot, item T, out *message.Outbox) { handle(item, out) })
	return p.Start(func(ctx context.Context) error {
		return p.Runner.Run(ctx, pipeline.Stage[T]{Name: "test", Input: input, Handle: handler})
	})
}

// Store publishes an outbox, as a stage would.
func (p *Pipeline) Store(out *message.Outbox) {
	p.t.Helper()
	bustest.Must(p.t, p.Publisher.Publish(p.t.Context(), out))
}

// Reader consumes a stream in place of its stage.
type Reader[T pipeline.Item] struct {
	t     testing.TB
	items chan T
}

// Read starts to consume a stream.
func (p *Pipeline) Read[T pipeline.Item](input *bus.FrameStream[T]) *Reader[T] {
	r := &Reader[T]{t: p.t, items: make(chan T, 1<<16)}
	p.StartHandler(input, func(item T, _ *message.Outbox) {
		select {
		case r.items <- item:
		case <-p.t.Context().Done():
		}
	})
	return r
}

// Next returns the stream's next item.
func (r *Reader[T]) Next() T {
	r.t.Helper()
	return bustest.Receive(r.t, r.items)
}
