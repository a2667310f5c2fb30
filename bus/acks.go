package bus

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// ackWait is how long the server waits before it redelivers the messages of a dead process.
	ackWait = 5 * time.Second

	leaderElectedPrefix = "$JS.EVENT.ADVISORY.CONSUMER.LEADER_ELECTED."
	// A new leader is announced just before it subscribes, and redelivers no sooner than 500 ms later.
	leaderElectedDelay = 100 * time.Millisecond
	// ackRetention outlasts an election.
	ackRetention = 15 * time.Second
)

// ackTracker extends the ack deadline of the messages in progress. That lets ackWait be short
// without a slow provider causing a redelivery.
//
// In a cluster, acks are lost while a consumer has no leader or the client is disconnected, and an
// election takes longer than ackWait. So the tracker resends recent acks before the redeliveries begin.
type ackTracker struct {
	conn *nats.Conn

	mu         sync.Mutex
	inProgress map[*nats.Msg]string // to the name of its consumer
	// Reply subjects of the acks of this and the previous ackRetention, by consumer. Nil outside a cluster.
	recentAcks, olderAcks map[string][]string
}

func newAckTracker(conn *nats.Conn, replicated bool) *ackTracker {
	t := &ackTracker{conn: conn, inProgress: map[*nats.Msg]string{}}
	if replicated {
		t.recentAcks = map[string][]string{}
	}
	return t
}

func (t *ackTracker) track(consumer string, msgs []*nats.Msg) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, msg := range msgs {
		t.inProgress[msg] = consumer
	}
}

func (t *ackTracker) ack(msg *nats.Msg) {
	t.mu.Lock()
	if t.recentAcks != nil {
		consumer := t.inProgress[msg]
		t.recentAcks[consumer] = append(t.recentAcks[consumer], msg.Reply)
	}
	delete(t.inProgress, msg)
	t.mu.Unlock()
	_ = msg.Ack()
}

func (t *ackTracker) nak(msg *nats.Msg, delay time.Duration) {
	t.mu.Lock()
	delete(t.inProgress, msg)
	t.mu.Unlock()
	_ = msg.NakWithDelay(delay)
}

func (t *ackTracker) run(ctx context.Context) {
	reconnected := t.conn.StatusChanged(nats.CONNECTED)
	defer t.conn.RemoveStatusListener(reconnected)
	extendTicks, expiryTicks := time.Tick(ackWait/4), time.Tick(ackRetention)
	for {
		select {
		case <-ctx.Done():
			return
		case <-extendTicks:
			t.extendDeadlines(allConsumers)
		case <-reconnected:
			t.resendAcks(allConsumers)
		case <-expiryTicks:
			t.expireAcks()
		}
	}
}

// allConsumers selects every consumer in extendDeadlines and resendAcks.
const allConsumers = ""

func (t *ackTracker) handleLeaderElected(advisory *nats.Msg) {
	consumer := strings.TrimPrefix(advisory.Subject, leaderElectedPrefix)
	time.AfterFunc(leaderElectedDelay, func() { t.resendAcks(consumer) })
}

// extendDeadlines holds the lock while it publishes, so that no in-progress ack can follow a nak and cancel its delay.
func (t *ackTracker) extendDeadlines(selected string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for msg, consumer := range t.inProgress {
		if selected == allConsumers || selected == consumer {
			_ = msg.InProgress()
		}
	}
}

func (t *ackTracker) resendAcks(selected string) {
	t.extendDeadlines(selected)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, acks := range []map[string][]string{t.recentAcks, t.olderAcks} {
		for consumer, subjects := range acks {
			if selected == allConsumers || selected == consumer {
				for _, subject := range subjects {
					_ = t.conn.Publish(subject, nil) // an empty message is an ack
				}
			}
		}
	}
}

func (t *ackTracker) expireAcks() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.recentAcks != nil {
		t.recentAcks, t.olderAcks = map[string][]string{}, t.recentAcks
	}
}
