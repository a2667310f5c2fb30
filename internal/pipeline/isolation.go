package pipeline

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	// isolationPeriod is how long a source stays isolated after its last expensive batch.
	isolationPeriod = 10 * time.Second
	// maxIsolatedSources bounds the cost of isolation: an isolated source shares no frame, and so no fsync, with others.
	maxIsolatedSources = 16
)

// Isolation is the set of sources whose events are expensive at present. Every stage of every
// process keeps their events apart from the others. It is safe for concurrent use.
type Isolation struct {
	sources atomic.Pointer[[]string] // of this process and its peers

	mu          sync.Mutex
	expiries    map[string]time.Time // of the sources that this process isolated
	peerSources []string
}

func newIsolation() *Isolation {
	i := &Isolation{expiries: map[string]time.Time{}}
	i.sources.Store(new([]string))
	return i
}

// Contains reports whether source is isolated.
func (i *Isolation) Contains(source string) bool { return slices.Contains(i.listSources(), source) }

// listSources returns a slice that never changes.
func (i *Isolation) listSources() []string { return *i.sources.Load() }

// splitByLane returns the items of the shared lane and then those of each isolated source, without empty lanes.
// Lanes must not share a frame, because all of a frame waits for the earlier frames of any of its sources.
func (i *Isolation) splitByLane[T any](items []T, getEvent func(T) *message.Event) [][]T {
	sources := i.listSources()
	lanes := make([][]T, 1+len(sources))
	for _, item := range items {
		index := 1 + slices.Index(sources, getEvent(item).Source)
		lanes[index] = append(lanes[index], item)
	}
	return slices.DeleteFunc(lanes, func(lane []T) bool { return lane == nil })
}

// add isolates source for isolationPeriod from now.
func (i *Isolation) add(source string, now time.Time) {
	i.mu.Lock()
	defer i.mu.Unlock()
	_, isKnown := i.expiries[source]
	if isKnown || len(i.expiries) < maxIsolatedSources {
		i.expiries[source] = now.Add(isolationPeriod)
	}
	if !isKnown {
		i.storeSources()
	}
}

// refresh ends the isolations that have expired, and adopts those of other processes.
func (i *Isolation) refresh(peers []cluster.Peer, now time.Time) {
	i.mu.Lock()
	defer i.mu.Unlock()
	maps.DeleteFunc(i.expiries, func(_ string, expiry time.Time) bool { return expiry.Before(now) })
	i.peerSources = nil
	for _, peer := range peers {
		i.peerSources = append(i.peerSources, peer.IsolatedSources...)
	}
	i.storeSources()
}

func (i *Isolation) storeSources() {
	i.sources.Store(new(slices.AppendSeq(slices.Clone(i.peerSources), maps.Keys(i.expiries))))
}

// run exchanges the set with the other processes until ctx ends.
func (i *Isolation) run(ctx context.Context, membership *cluster.Membership) {
	membership.AddReporter(func(self *cluster.Peer) {
		i.mu.Lock()
		defer i.mu.Unlock()
		self.IsolatedSources = slices.Collect(maps.Keys(i.expiries))
	})
	for retry.Sleep(ctx, cluster.HeartbeatInterval) {
		i.refresh(membership.ListPeers()[1:], time.Now())
	}
}
