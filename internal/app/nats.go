package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/bus/embedded"
	natschannel "github.com/tidings/tidings/channels/nats"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/platform/retry"
	"github.com/tidings/tidings/internal/platform/secret"
)

// connectTimeout allows for an external server that starts at the same time as Tidings.
const connectTimeout = 10 * time.Second

// connectNATS connects to the server at nats.url, or else starts the embedded one and returns it too.
func (s *Service) connectNATS(ctx context.Context) (conn *nats.Conn, server *embedded.Server, err error) {
	log, settings := s.opts.Log, s.cfg.NATS
	options := []nats.Option{
		nats.Name("tidings"), nats.NoCallbacksAfterClientClose(),
		// Reconnect indefinitely, detect a dead server within seconds, and fail a publish at once rather than deliver it late.
		nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(), nats.ReconnectWait(250 * time.Millisecond),
		nats.PingInterval(2 * time.Second), nats.MaxPingsOutstanding(3), nats.ReconnectBufSize(-1),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("disconnected from NATS", "error", err) }),
		nats.ReconnectHandler(func(c *nats.Conn) { log.Info("reconnected to NATS", "server", c.ConnectedAddr()) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("asynchronous NATS error", "error", err) }),
		nats.ClosedHandler(func(c *nats.Conn) { s.reportFailure(fmt.Errorf("the connection to NATS ended: %w", c.LastError())) }),
	}
	if settings.URL != "" {
		conn, err = s.connectExternal(ctx, options)
	} else {
		server, err = embedded.Start(embedded.Options{
			Dir: filepath.Join(s.cfg.DataDir, "nats"), Host: settings.Host, Port: cmp.Or(settings.Port, embedded.AnyPort),
			MaxBody: int(s.cfg.Server.MaxBody), AuthFailures: s.authFailures, Log: log,
		})
		if err != nil {
			return nil, nil, err
		}
		s.onStop(server.Stop)
		s.startLoop("the embedded NATS server", func(ctx context.Context) error {
			select {
			case err := <-server.Failed():
				return err
			case <-ctx.Done():
				return nil
			}
		})
		s.NATSURL = server.URL()
		conn, err = server.Connect(options...)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("connect to NATS: %w", err)
	}
	s.onStop(conn.Close)
	return conn, server, nil
}

func (s *Service) connectExternal(ctx context.Context, options []nats.Option) (*nats.Conn, error) {
	settings := s.cfg.NATS
	options = append(options, nats.UserInfo(settings.User, settings.Password), nats.Token(settings.Token))
	if settings.Creds != "" {
		options = append(options, nats.UserCredentials(settings.Creds))
	}
	if settings.TLSCA != "" {
		options = append(options, nats.RootCAs(settings.TLSCA))
	}
	if settings.TLSCert != "" {
		options = append(options, nats.ClientCert(settings.TLSCert, settings.TLSKey))
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	for {
		conn, err := nats.Connect(settings.URL, options...)
		if _, malformed := errors.AsType[*url.Error](err); malformed { // its text quotes the URL, with its credentials
			return nil, errors.New("nats.url is not a list of URLs such as nats://a:4222; credentials in it must be percent-encoded")
		}
		if !errors.Is(err, nats.ErrNoServers) || !retry.Sleep(ctx, 250*time.Millisecond) {
			return conn, err
		}
	}
}

// syncCredentials keeps the embedded server's credentials equal to the catalog's.
func (s *Service) syncCredentials(server *embedded.Server) {
	// A client may connect as soon as a catalog change returns, so the lookup must not wait for the loop below, which ends revoked sessions.
	lookup := NewCredentialLookup(s.pipeline.Catalog.Snapshot)
	update := func() <-chan struct{} {
		snap, changed := s.pipeline.Catalog.Watch()
		if snap != nil {
			server.SetCredentials(lookup)
		}
		return changed
	}
	changed := update()
	s.startLoop("credential sync", func(ctx context.Context) error {
		for {
			select {
			case <-changed:
				changed = update()
			case <-ctx.Done():
				return nil
			}
		}
	})
}

// NewCredentialLookup admits the enabled sources of the current snapshot with their API keys, and its enabled nats channels with their passwords.
func NewCredentialLookup(getSnapshot func() *snapshot.Snapshot) embedded.CredentialLookup {
	return func(principal embedded.Principal) string {
		snap := getSnapshot()
		if !principal.IsSubscriber {
			if source := snap.Source(principal.Name); source != nil && source.Status == catalog.Enabled {
				return source.KeyHash
			}
		} else if channel := snap.ChannelNamed(principal.Name); channel != nil && channel.Enabled {
			if password := natschannel.Password(channel.Type, channel.Config); password != "" {
				return secret.HashKey(password)
			}
		}
		return ""
	}
}
