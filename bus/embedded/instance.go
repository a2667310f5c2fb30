package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// The NATS server deadlocks if a write fails during a purge. These timeouts detect that.
const (
	shutdownTimeout    = 5 * time.Second
	healthCheckTimeout = 20 * time.Second
)

// ErrShutdownTimeout means that the server still has its files open, so only a new process can start another.
var ErrShutdownTimeout = fmt.Errorf("the embedded NATS server did not shut down within %v", shutdownTimeout)

// instance is one run of the NATS server. A [Server] replaces it after a write error.
type instance struct {
	nats          *server.Server
	logger        *logger
	authenticator *authenticator
	isDeadlocked  atomic.Bool
}

// start recovers the streams and starts listening. The caller calls stop, also after an error.
func (in *instance) start(opts Options) (err error) {
	if err := removeTruncatedConsumers(opts); err != nil {
		return err
	}
	in.nats, err = server.NewServer(&server.Options{
		ServerName: "tidings",
		Host:       cmp.Or(opts.Host, "127.0.0.1"),
		Port:       opts.Port,
		DontListen: opts.Port == 0,
		NoSigs:     true,
		MaxPayload: opts.computeMaxPayload(),

		CustomClientAuthentication: in.authenticator,
		AuthTimeout:                authTimeout.Seconds(),

		JetStream:  true,
		StoreDir:   opts.Dir,
		SyncAlways: true,
		// The streams have limits of their own. One here would keep them from loading once it was lowered.
		JetStreamMaxStore:      math.MaxInt64 / 2,
		JetStreamLimits:        server.JSLimitOpts{DefaultMaxConsumers: -1}, // each channel has one
		DisableJetStreamBanner: true,
		// With a second account, the server leaves JetStream off in its default one.
		Accounts: []*server.Account{server.NewAccount(accountName)},
	})
	if err != nil {
		return err
	}
	in.nats.SetLogger(in.logger, false, false)
	in.nats.Start()
	if fatal := in.logger.fatal.Load(); fatal != nil {
		if in.nats.JetStreamEnabled() { // the listener is the only part that starts after it
			return fmt.Errorf("%s: set nats.port to a free port", *fatal)
		}
		return errors.New(*fatal)
	}
	internalAccount, err := in.nats.LookupAccount(accountName)
	if err != nil {
		return err
	}
	if err := internalAccount.EnableJetStream(nil, nil); err != nil {
		return err
	}
	if err := removeUnloadedConsumers(in.nats, opts); err != nil {
		return err
	}
	return in.authenticator.open(in.nats, internalAccount)
}

// hasFailed reports whether the server rejects writes until it is restarted. A permission error disables JetStream.
func (in *instance) hasFailed() bool {
	return in.isDeadlocked.Load() || in.logger.hasWriteError.Load() || !in.nats.JetStreamEnabled()
}

// detectDeadlock runs the server's health check, which locks each stream, and waits until it returns or times out.
func (in *instance) detectDeadlock(ctx context.Context) {
	returned := make(chan struct{})
	go func() {
		in.nats.Healthz(nil)
		close(returned)
	}()
	select {
	case <-returned:
	case <-ctx.Done():
	case <-time.After(healthCheckTimeout):
		in.isDeadlocked.Store(true)
	}
}

// stop may be called again. After an error, the server may still have its files open.
func (in *instance) stop() error {
	if in.nats == nil {
		return nil
	}
	stopped := make(chan struct{})
	go func() {
		in.nats.Shutdown()
		in.nats.WaitForShutdown()
		close(stopped)
	}()
	select {
	case <-stopped:
		return nil
	case <-time.After(shutdownTimeout):
		return ErrShutdownTimeout
	}
}
