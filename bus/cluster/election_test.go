package cluster_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/bus/kv"
)

// process is one member of a cluster, with its own connection.
type process struct {
	*cluster.Membership
	t              *testing.T
	bucket         *kv.Bucket
	stopHeartbeats context.CancelFunc
}

func joinProcess(t *testing.T, server *bustest.Server) *process {
	t.Helper()
	conn := server.ConnectBus()
	bucket, err := kv.Open(t.Context(), conn, "elections")
	bustest.Must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	membership, err := cluster.Join(ctx, conn, nil)
	bustest.Must(t, err)
	return &process{Membership: membership, t: t, bucket: bucket, stopHeartbeats: cancel}
}

func (p *process) getElection(job string) *cluster.Election {
	return cluster.NewElection(p.Membership, p.bucket, job)
}

func (p *process) tryLead(job string) bool {
	isLeader, err := p.getElection(job).TryLead(p.t.Context())
	if err != nil {
		p.t.Errorf("TryLead: %v", err)
	}
	return isLeader
}

func TestConcurrentCandidatesElectOneLeader(t *testing.T) {
	server := bustest.StartServer(t)
	var processes []*process
	for range 4 {
		processes = append(processes, joinProcess(t, server))
	}
	var leaderCount atomic.Int32
	var candidates sync.WaitGroup
	for _, p := range processes {
		candidates.Go(func() {
			if p.tryLead("job") {
				leaderCount.Add(1)
			}
		})
	}
	candidates.Wait()
	if leaderCount.Load() != 1 {
		t.Errorf("%d leaders, expected 1", leaderCount.Load())
	}
}

func TestLeaderIsReplacedOnlyAfterItsHeartbeatsStop(t *testing.T) {
	server := bustest.StartServer(t)
	leader, follower := joinProcess(t, server), joinProcess(t, server)
	joinedAt := time.Now()
	if !leader.tryLead("job") || follower.tryLead("job") || !follower.tryLead("other-job") {
		t.Fatal("expected the first candidate of each job to be its leader")
	}
	bustest.WaitUntil(t, "only heartbeats show that the leader is alive", func() bool {
		peers := follower.ListPeers()
		return len(peers) == 2 && peers[1].LastSeen.Sub(joinedAt) > 4*cluster.HeartbeatInterval
	})
	if follower.tryLead("job") || !leader.tryLead("job") {
		t.Fatal("a leader that sends heartbeats was replaced")
	}

	leader.stopHeartbeats()
	bustest.WaitUntil(t, "the follower is the leader", func() bool { return follower.tryLead("job") })
}

func TestResignTransfersLeadershipWhileHeartbeatsContinue(t *testing.T) {
	server := bustest.StartServer(t)
	leader, follower := joinProcess(t, server), joinProcess(t, server)
	leader.tryLead("job")
	bustest.Must(t, follower.getElection("job").Resign(t.Context()))
	if follower.tryLead("job") {
		t.Fatal("a follower's Resign removed the leader")
	}
	bustest.Must(t, leader.getElection("job").Resign(t.Context()))
	if !follower.tryLead("job") || leader.tryLead("job") {
		t.Error("expected the follower to replace the leader that resigned")
	}
}
