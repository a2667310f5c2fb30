package email

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// defaultIdleTimeout is far below the idle timeouts of servers and NAT gateways, and frees the account's connections soon.
	defaultIdleTimeout = 5 * time.Second
	// maxMailsPerSession is the limit of Gmail's relay, among others.
	maxMailsPerSession = 100
)

// pool reuses the sessions of one channel. It opens one only if none is idle, so it holds no more than the channel's
// concurrency. It needs no Close, because every idle session closes after idleTimeout.
type pool struct {
	server      server
	idleTimeout time.Duration

	mu   sync.Mutex
	idle []*session // the most recently used is last
}

// sendMail sends mail and returns the server's reply to the end of DATA.
// It replaces a stale session within the same call, so that reuse never costs the delivery a retry.
func (p *pool) sendMail(ctx context.Context, mail encodedMail) (string, error) {
	if reused := p.takeIdleSession(); reused != nil {
		timeout := p.server.commandTimeout
		if deadline, ok := ctx.Deadline(); ok {
			timeout = min(timeout, time.Until(deadline)/2) // if the connection was dropped silently, a new one gets the other half
		}
		response, err := p.sendOnSession(ctx, reused, mail, timeout)
		if !isStaleSessionError(err) || ctx.Err() != nil {
			return response, err
		}
	}
	opened, err := p.server.openSession(ctx)
	if err != nil {
		return "", err
	}
	return p.sendOnSession(ctx, opened, mail, p.server.commandTimeout)
}

// sendOnSession sends mail on s, and then closes s or makes it idle.
func (p *pool) sendOnSession(ctx context.Context, s *session, mail encodedMail, envelopeTimeout time.Duration) (string, error) {
	response, err := s.sendMail(ctx, mail, envelopeTimeout, p.server.commandTimeout)
	switch {
	case ctx.Err() != nil, err != nil && !isReply(err):
		_ = s.conn.Close() // the connection is broken or being closed, so QUIT would get no reply
	case err != nil || s.mailCount >= maxMailsPerSession:
		s.close()
	default:
		p.addIdleSession(s)
	}
	return response, err
}

// takeIdleSession returns nil if no session is idle.
func (p *pool) takeIdleSession() *session {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	last := len(p.idle) - 1
	s := p.idle[last]
	p.idle = slices.Delete(p.idle, last, last+1)
	s.idleTimer.Stop()
	return s
}

func (p *pool) addIdleSession(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, s)
	s.idleTimer = time.AfterFunc(p.idleTimeout, func() {
		if p.removeIdleSession(s) {
			s.close()
		}
	})
}

// removeIdleSession returns false if s has been taken.
func (p *pool) removeIdleSession(s *session) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	index := slices.Index(p.idle, s)
	if index >= 0 {
		p.idle = slices.Delete(p.idle, index, index+1)
	}
	return index >= 0
}
