// Package cluster tells each process which other processes are alive, and elects leaders among them.
package cluster

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"github.com/tidings/tidings/bus"
)

const (
	// HeartbeatInterval is how often a process reports itself to its peers.
	HeartbeatInterval = 250 * time.Millisecond

	heartbeatSubject = bus.SubjectPrefix + "pulse"
	peerTTL          = 8 * HeartbeatInterval
)

// Peer is the latest heartbeat of a live process. Heartbeats are not stored.
type Peer struct {
	Node           string            `json:"node"`
	Roles          []string          `json:"roles"`
	ItemCounts     map[string]uint64 `json:"items"`               // processed since it started, by stage
	ScheduledCount int               `json:"scheduled,omitempty"` // waiting timers, if it runs the schedule stage
	RequestCounts  map[string]int    `json:"demand,omitempty"`    // admitted by an edge in the last second, by source
	LastSeen       time.Time         `json:"-"`

	// IsolatedSources are those whose events the process has found expensive.
	IsolatedSources []string `json:"isolated,omitempty"`

	// Database identifies the database whose catalog the process has published since DatabaseClaimedAt, if any.
	Database          string    `json:"database,omitempty"`
	DatabaseClaimedAt time.Time `json:"database_claimed_at,omitzero"`
}

// Membership sends this process's heartbeats and collects those of its peers. It is safe for concurrent use.
type Membership struct {
	// Node identifies this process until it exits.
	Node string

	conn      *nats.Conn
	roles     []string
	joinedAt  time.Time
	sendEarly chan struct{}

	mu            sync.Mutex
	reporters     []func(*Peer)
	countRequests func() map[string]int
	peers         map[string]Peer
	failures      failureDetector
}

// Join exchanges heartbeats until ctx ends.
func Join(ctx context.Context, conn *bus.Conn, roles []string) (*Membership, error) {
	m := &Membership{
		Node: nuid.Next(), conn: conn.NATS, roles: roles, joinedAt: time.Now(),
		sendEarly: make(chan struct{}, 1), peers: map[string]Peer{}, failures: failureDetector{heardAt: map[string]time.Time{}},
	}
	if err := conn.Subscribe(ctx, heartbeatSubject, m.handleHeartbeat); err != nil {
		return nil, err
	}
	go m.sendHeartbeats(ctx)
	return m, nil
}

// AddReporter registers a function that fills in part of this process's Peer.
func (m *Membership) AddReporter(report func(self *Peer)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reporters = append(m.reporters, report)
}

// ReportRequestCounts sets the source of Peer.RequestCounts. It is called exactly once per heartbeat.
func (m *Membership) ReportRequestCounts(countRequests func() map[string]int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.countRequests = countRequests
}

// PeerRequestCount sums the RequestCounts of a source over the other edges, and counts those edges.
func (m *Membership) PeerRequestCount(source string) (requestCount, edgeCount int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, peer := range m.peers {
		if slices.Contains(peer.Roles, "edge") && time.Since(peer.LastSeen) < time.Second {
			requestCount += peer.RequestCounts[source]
			edgeCount++
		}
	}
	return requestCount, edgeCount
}

// SendHeartbeatEarly triggers the next heartbeat. It does not block.
func (m *Membership) SendHeartbeatEarly() {
	select {
	case m.sendEarly <- struct{}{}:
	default:
	}
}

// ListPeers returns the live processes. The first is this one, without RequestCounts.
func (m *Membership) ListPeers() []Peer {
	m.mu.Lock()
	defer m.mu.Unlock()
	live := []Peer{{Node: m.Node, Roles: m.roles, LastSeen: time.Now()}}
	for _, report := range m.reporters {
		report(&live[0])
	}
	for node, peer := range m.peers {
		if time.Since(peer.LastSeen) > peerTTL {
			delete(m.peers, node)
		} else {
			live = append(live, peer)
		}
	}
	return live
}

// HasPeers reports whether any other process is alive.
func (m *Membership) HasPeers() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.peers) > 0
}

func (m *Membership) sendHeartbeats(ctx context.Context) {
	for ctx.Err() == nil {
		self := m.ListPeers()[0]
		m.mu.Lock()
		countRequests := m.countRequests
		m.mu.Unlock()
		if countRequests != nil {
			self.RequestCounts = countRequests()
		}
		if data, err := json.Marshal(self); err == nil && m.conn.IsConnected() {
			_ = m.conn.Publish(heartbeatSubject, data)
		}
		select {
		case <-time.After(HeartbeatInterval):
		case <-m.sendEarly:
		case <-ctx.Done():
		}
	}
}

func (m *Membership) handleHeartbeat(msg *nats.Msg) {
	peer := Peer{LastSeen: time.Now()}
	if json.Unmarshal(msg.Data, &peer) != nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if peer.Node == m.Node {
		m.failures.observeEcho(peer.LastSeen)
		return
	}
	m.peers[peer.Node], m.failures.heardAt[peer.Node] = peer, peer.LastSeen
}
