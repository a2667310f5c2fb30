package cluster

import (
	"context"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/kv"
)

// leaderTimeout is how long a leader may send no heartbeat before another process replaces it.
const leaderTimeout = 3 * HeartbeatInterval

// Election chooses one process for a job. A KV key names the leader, and heartbeats show that it is alive, so
// leadership costs no writes. A leader that was paused can overlap briefly with its successor: the job must be idempotent.
type Election struct {
	membership *Membership
	bucket     *kv.Bucket
	key        string
}

// NewElection returns the election for a job, with its state in bucket.
func NewElection(membership *Membership, bucket *kv.Bucket, job string) *Election {
	return &Election{membership: membership, bucket: bucket, key: "leader." + job}
}

// TryLead reports whether this process is the leader, and becomes it if there is no live one.
// Call it before each unit of work.
func (e *Election) TryLead(ctx context.Context) (isLeader bool, err error) {
	self := e.membership.Node
	err = e.bucket.Update(ctx, e.key, func(value []byte) ([]byte, time.Duration, error) {
		leader, _ := bus.StripVersion(value) // an absent key has no leader
		isLeader = string(leader) == self
		if isLeader || len(leader) > 0 && e.membership.isAlive(string(leader)) {
			return nil, 0, nil
		}
		isLeader = true
		return append([]byte{bus.FormatVersion}, self...), 0, nil
	})
	return isLeader && err == nil, err
}

// Resign ends this process's leadership, if it has it. Otherwise a process that has stopped
// the job would remain the leader for as long as the rest of its shutdown takes.
func (e *Election) Resign(ctx context.Context) error {
	return e.bucket.Update(ctx, e.key, func(value []byte) ([]byte, time.Duration, error) {
		if leader, _ := bus.StripVersion(value); string(leader) != e.membership.Node {
			return nil, 0, nil
		}
		return []byte{bus.FormatVersion}, 0, nil
	})
}

// isAlive assumes that a node is alive until this process has listened for leaderTimeout.
func (m *Membership) isAlive(node string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Since(m.joinedAt) < leaderTimeout || time.Since(m.peers[node].LastSeen) < leaderTimeout
}
