package embedded

import (
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tidings/tidings/bus/client"
	"github.com/tidings/tidings/internal/platform/authfailure"
	"github.com/tidings/tidings/internal/platform/secret"
)

// credentialsTimeout is how long a client waits for the first SetCredentials. Clients that are
// rejected twice stop reconnecting, so a restart must not look like a wrong key.
const credentialsTimeout = 3 * time.Second

// authenticator decides who may connect, and to which account.
type authenticator struct {
	token    string // of the internal account
	log      *slog.Logger
	failures *authfailure.Recorder
	loaded   chan struct{} // closed by the first SetCredentials

	mu              sync.Mutex
	nats            *server.Server
	internalAccount *server.Account
	lookup          CredentialLookup
	accounts        map[Principal]*server.Account // created on first use; the server cannot remove one
	sessions        map[uint64]session            // by the ID of the connection, which may have closed since
	sweepThreshold  int                           // how many sessions there may be before the closed ones are dropped
}

// session is a connected principal and the hash of the password that it presented.
type session struct {
	Principal
	hash string
}

func newAuthenticator(token string, log *slog.Logger, failures *authfailure.Recorder) *authenticator {
	return &authenticator{
		token: token, log: log, failures: failures, loaded: make(chan struct{}),
		accounts: map[Principal]*server.Account{}, sessions: map[uint64]session{},
	}
}

func (a *authenticator) open(nats *server.Server, internal *server.Account) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.nats, a.internalAccount = nats, internal
	return internal.AddServiceExport(client.InPrefix+">", nil)
}

// SetCredentials replaces the lookup, and disconnects the clients whose credentials it no longer returns.
// Until the first call no external client can connect. Its cost depends only on the open connections.
func (s *Server) SetCredentials(lookup CredentialLookup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lookup = lookup
	current := s.current.Load()
	for _, id := range current.authenticator.replaceLookup(lookup) {
		_ = current.nats.DisconnectClientByID(id) // it may have left already
	}
}

func (a *authenticator) replaceLookup(lookup CredentialLookup) (revoked []uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.lookup == nil {
		close(a.loaded)
	}
	a.lookup = lookup
	for id, s := range a.sessions {
		if s.hash != lookup(s.Principal) {
			revoked = append(revoked, id)
			delete(a.sessions, id)
		}
	}
	return revoked
}

// Check implements server.Authentication.
func (a *authenticator) Check(c server.ClientAuthentication) bool {
	isAuthenticated := a.authenticate(c)
	if !isAuthenticated {
		a.failures.Record(authfailure.NATSLogin, time.Now(), c.RemoteAddress())
	}
	return isAuthenticated
}

func (a *authenticator) authenticate(c server.ClientAuthentication) bool {
	presented := c.GetOpts()
	if secret.Equal(presented.Token, a.token) {
		c.RegisterUser(&server.User{Account: a.internalAccount}) // Connect comes after open
		return true
	}
	if presented.Username == "" || presented.Password == "" {
		return false
	}
	select {
	case <-a.loaded:
	case <-time.After(credentialsTimeout):
		return false
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	hash := secret.HashKey(presented.Password)
	for _, principal := range []Principal{{Name: presented.Username}, {Name: presented.Username, IsSubscriber: true}} {
		if !secret.Equal(hash, a.lookup(principal)) {
			continue
		}
		account, err := a.getAccount(principal)
		if err != nil {
			a.log.Error("cannot set up a NATS account", "name", principal.Name, "error", err)
			return false
		}
		c.RegisterUser(&server.User{Username: principal.Name, Account: account, Permissions: principal.buildPermissions()})
		a.addSession(c.GetID(), session{principal, hash})
		return true
	}
	return false
}

func (a *authenticator) getAccount(principal Principal) (*server.Account, error) {
	if account := a.accounts[principal]; account != nil {
		return account, nil
	}
	account, err := a.nats.RegisterAccount(fmt.Sprint("LOGIN_", a.nats.NumLoadedAccounts()))
	if err != nil {
		return nil, err
	}
	if err := principal.linkAccounts(account, a.internalAccount); err != nil {
		return nil, err
	}
	a.accounts[principal] = account
	return account, nil
}

// addSession sweeps only when the sessions have doubled, so that short-lived connections cost little and leave nothing.
func (a *authenticator) addSession(id uint64, s session) {
	if len(a.sessions) >= a.sweepThreshold {
		for id := range a.sessions {
			if a.nats.GetClient(id) == nil {
				delete(a.sessions, id)
			}
		}
		a.sweepThreshold = 2*len(a.sessions) + 1
	}
	a.sessions[id] = s
}
