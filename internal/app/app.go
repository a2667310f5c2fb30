// Package app is the composition root: it constructs the parts of a Tidings process, gives each its dependencies, and stops them.
package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/all"
	"github.com/tidings/tidings/internal/admin"
	"github.com/tidings/tidings/internal/catalog/service"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/platform/authfailure"
	"github.com/tidings/tidings/internal/platform/secret"
	"github.com/tidings/tidings/internal/store"
)

// shutdownTimeout, plus the longest channel timeout, bounds Stop. docs/deployment.md promises 30 s for the whole process.
const shutdownTimeout = 28 * time.Second

// Options are the parameters of a process that are not in its settings.
type Options struct {
	Roles   Roles // all, if empty
	Log     *slog.Logger
	Output  io.Writer // where the log channel writes
	Version string
	// Prepare, if set, may change the catalog before any event is accepted. It needs the admin role.
	Prepare func(context.Context, *service.Catalog) error
}

// Service is a running Tidings process.
type Service struct {
	URL     string // at which this machine reaches the HTTP server
	NATSURL string // of the embedded server, if there is one

	cfg          *config.Config
	opts         Options
	pipeline     *pipeline.Services
	authFailures *authfailure.Recorder
	store        *store.Store // nil without the record and admin roles

	stopFuncs []func() // run in reverse order
	stopOnce  sync.Once
	failed    chan error
}

// Start returns once the service accepts requests. ctx bounds only the start.
func Start(ctx context.Context, cfg *config.Config, opts Options) (*Service, error) {
	s := &Service{cfg: cfg, opts: opts, authFailures: authfailure.NewRecorder(opts.Log), failed: make(chan error, 1)}
	if err := s.start(ctx); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// start works from the end of the pipeline to its beginning. Stop reverses that, so each part drains into
// one that still runs: HTTP, edge, parse, match, render, schedule, send, record, pipeline services, NATS, database.
func (s *Service) start(ctx context.Context) (err error) {
	cfg, roles := s.cfg, s.opts.Roles
	if err := cfg.PrepareDataDir(); err != nil {
		return err
	}
	if roles.Has(Record) || roles.Has(Admin) {
		if s.store, err = store.Open(ctx, cfg); err != nil {
			return err
		}
		s.onStop(func() { _ = s.store.Close() })
	}
	conn, server, err := s.connectNATS(ctx)
	if err != nil {
		return err
	}
	storage, err := s.monitorStorage(server)
	if err != nil {
		return err
	}
	env := NewEnv(cfg, all.Env{Log: s.opts.Output, NATS: conn, Tokens: tokenStore{s}})
	cipher := secret.NewCipher(cfg.SecretKey, cfg.PreviousSecretKeys...)
	s.pipeline, err = pipeline.Start(ctx, conn, pipeline.Options{
		Replicas: cfg.NATS.Replicas, MaxBytes: int64(cfg.NATS.MaxBytes), MaxBody: int64(cfg.Server.MaxBody),
		Roles: roles.Names(), Env: env, Cipher: cipher, Log: s.opts.Log,
		CheckStorage: storage.checkWritable, CheckPurge: storage.checkPurge,
	})
	if err != nil {
		return err
	}
	s.onStop(s.pipeline.Stop)

	var adminAPI *admin.Admin
	switch {
	case roles.Has(Admin):
		adminAPI, err = s.startAdmin(ctx, storage, cipher)
	case s.opts.Prepare != nil:
		err = errors.New("only a process with the admin role can apply a catalog")
	default:
		err = s.pipeline.Catalog.Load(ctx)
	}
	if err != nil {
		return err
	}
	if server != nil {
		s.syncCredentials(server)
	}
	if storage.disk != nil {
		s.reportDiskUsage(storage.disk)
	}
	s.startStages(roles.SendTypes(env.Types))
	if err := s.startHTTP(adminAPI); err != nil {
		return err
	}
	if roles.Has(Edge) {
		s.startHeartbeatMonitor()
	}
	return nil
}

// NewEnv returns the settings that compiling the catalog needs.
func NewEnv(cfg *config.Config, senders all.Env) snapshot.Env {
	return snapshot.Env{
		Zone: cfg.Zone, Types: all.Types(senders), Backoff: cfg.Retry.Backoff, SourceRate: cfg.RateLimit.Default, PublicURL: cfg.Server.PublicURL,
		ChannelDefaults: map[string]channels.Config{"email": cfg.SMTP.ChannelDefaults()},
	}
}

// startLoop is startWorker for a loop whose error ends the process.
func (s *Service) startLoop(name string, loop func(context.Context) error) {
	s.startWorker(func(ctx context.Context) {
		if err := loop(ctx); err != nil && ctx.Err() == nil {
			s.reportFailure(fmt.Errorf("%s stopped: %w", name, err))
		}
	})
}

// startWorker calls run in a goroutine. Stop cancels its context and waits for it.
func (s *Service) startWorker(run func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var done sync.WaitGroup
	done.Go(func() { run(ctx) })
	s.onStop(func() {
		cancel()
		done.Wait()
	})
}

func (s *Service) onStop(stop func()) { s.stopFuncs = append(s.stopFuncs, stop) }

func (s *Service) reportFailure(err error) {
	select {
	case s.failed <- err:
	default:
	}
}

// Failed receives the error of a part that has stopped permanently. The caller should then call Stop.
func (s *Service) Failed() <-chan error { return s.failed }

// Stop drains the pipeline and returns once everything has stopped, or after a timeout. It may be called again.
// The process should exit after a timeout, which is as safe as a crash: unacknowledged work is redelivered.
func (s *Service) Stop() {
	s.stopOnce.Do(func() {
		timeout, stopped := shutdownTimeout+s.findLongestChannelTimeout(), make(chan struct{})
		go func() {
			for _, stop := range slices.Backward(s.stopFuncs) {
				stop()
			}
			close(stopped)
		}()
		select {
		case <-stopped:
		case <-time.After(timeout):
			s.opts.Log.Error("graceful shutdown timed out; unfinished work will be redelivered", "timeout", timeout)
		}
	})
}

func (s *Service) findLongestChannelTimeout() (longest time.Duration) {
	if s.pipeline == nil || s.pipeline.Catalog.Snapshot() == nil {
		return 0
	}
	for _, channel := range s.pipeline.Catalog.Snapshot().Channels() {
		longest = max(longest, channel.ShutdownTimeout())
	}
	return longest
}
