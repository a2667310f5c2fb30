package bus

import (
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

func TestAcksAreResentToNewLeader(t *testing.T) {
	natsServer, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true})
	if err != nil {
		t.Fatal(err)
	}
	natsServer.Start()
	t.Cleanup(natsServer.Shutdown)
	conn, err := nats.Connect("", nats.InProcessServer(natsServer), nats.Timeout(time.Minute))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	acks, _ := conn.SubscribeSync("ack.*")
	newMessage := func(name string) *nats.Msg { return &nats.Msg{Sub: acks, Reply: "ack." + name} }
	acked, inProgress, naked, otherConsumer := newMessage("acked"), newMessage("inProgress"), newMessage("naked"), newMessage("otherConsumer")
	tracker := newAckTracker(conn, true)
	tracker.track("STREAM.elected", []*nats.Msg{acked, inProgress, naked})
	tracker.track("STREAM.other", []*nats.Msg{otherConsumer})
	tracker.ack(acked)
	tracker.nak(naked, 0)
	tracker.ack(otherConsumer)
	tracker.expireAcks()
	tracker.handleLeaderElected(&nats.Msg{Subject: leaderElectedPrefix + "STREAM.elected"})

	for _, expected := range []string{"ack.acked +ACK", "ack.naked -NAK", "ack.otherConsumer +ACK", "ack.inProgress +WPI", "ack.acked "} {
		msg, err := acks.NextMsg(time.Minute)
		if err != nil || msg.Subject+" "+string(msg.Data) != expected {
			t.Fatalf("received %+v (%v), expected %q", msg, err, expected)
		}
	}
	if tracker.expireAcks(); len(tracker.recentAcks)+len(tracker.olderAcks) > 0 {
		t.Errorf("acks remain after two expiries: %v", tracker.olderAcks)
	}
}
