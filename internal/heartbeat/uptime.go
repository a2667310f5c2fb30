package heartbeat

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/bus/kv"
)

const (
	uptimeKey = "uptime"
	// confirmInterval is how often an edge stores that it is available. The start of an outage is known only to this precision.
	confirmInterval = 5 * time.Second
	// maxConfirmGap is the longest time without a confirmation from any edge that is not an outage.
	maxConfirmGap = 3 * confirmInterval
	// maxPause is the longest pause of the process, or step of its clock, that is not an interruption.
	maxPause   = 2 * time.Second
	maxOutages = 100
)

// uptime is the record of when some edge could accept pings.
type uptime struct {
	Node        string    `json:"node"` // that confirmed last
	ConfirmedAt time.Time `json:"confirmed_at"`
	Outages     []Outage  `json:"outages,omitempty"`
}

// uptimeRecorder confirms that this process is available, and records an outage if no edge was. It is safe for concurrent use.
type uptimeRecorder struct {
	bucket     *kv.Bucket
	membership *cluster.Membership
	now        func() time.Time

	mu                  sync.Mutex
	tickedAt, writtenAt time.Time
	// isInterrupted is set if the process has started, was paused or failed to write since its last confirmation.
	isInterrupted bool
}

// tick must be called more often than maxPause. It reports whether a confirmation is due.
func (r *uptimeRecorder) tick() (isDue bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.now().Round(0) // the monotonic clock stops while a machine is suspended
	r.isInterrupted = r.isInterrupted || now.Sub(r.tickedAt) > maxPause
	r.tickedAt = now
	return r.isInterrupted || now.Sub(r.writtenAt) >= confirmInterval
}

// confirm stores that this process is available now, and returns all outages up to that time.
func (r *uptimeRecorder) confirm(ctx context.Context) (now time.Time, outages []Outage, err error) {
	r.tick()
	r.mu.Lock()
	defer r.mu.Unlock()
	now = r.tickedAt
	err = r.bucket.Update(ctx, uptimeKey, func(value []byte) ([]byte, time.Duration, error) {
		record := decodeValue[uptime](value)
		isOutage := now.Sub(record.ConfirmedAt) > maxConfirmGap || r.isInterrupted && !r.isLivePeer(record.Node)
		if isOutage && !record.ConfirmedAt.IsZero() && now.After(record.ConfirmedAt) {
			record.Outages = append(record.Outages, Outage{From: record.ConfirmedAt, Until: now})
		}
		outages = record.Outages[max(len(record.Outages)-maxOutages, 0):]
		return encodeValue(uptime{Node: r.membership.Node, ConfirmedAt: now, Outages: outages}), 0, nil
	})
	r.writtenAt, r.isInterrupted = now, err != nil
	return now, outages, err
}

// isLivePeer reports whether node is another process that still runs.
func (r *uptimeRecorder) isLivePeer(node string) bool {
	return slices.ContainsFunc(r.membership.ListPeers()[1:], func(peer cluster.Peer) bool { return peer.Node == node })
}
