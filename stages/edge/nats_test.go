package edge

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/bus/client"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/httpserver"
)

func TestNATSRequestIsIngested(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newSource("shop"))
	reply := must(f.Conn.NATS.RequestMsg(&nats.Msg{
		Subject: "tidings.in.shop.order.paid", Header: nats.Header{"Nats-Msg-Id": {"o-1"}, "content-TYPE": {"text/plain"}},
		Data: []byte(encodeResult(message.IngestResult{Outcome: message.Accepted, Channels: []string{"ops"}})),
	}, bustest.Timeout))
	event := f.receiveEvent()
	if event.Source != "shop" || event.Name != "order.paid" || event.IdempotencyKey != "o-1" || event.ContentType != "text/plain" {
		t.Errorf("event = %+v", event)
	}
	expected := `{"matched":true,"channels":["ops"],"accepted":true,"id":"` + event.ID + `","status":200,"stream":"TIDINGS_RAW","seq":1}`
	if string(reply.Data) != expected {
		t.Errorf("got %s, expected %s", reply.Data, expected)
	}
}

func TestJetStreamPublishSucceedsOnlyIfAccepted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newSource("shop"), newSource("off", disableSource))
	ack := must(f.JetStream.Publish(t.Context(), "tidings.in.shop", []byte(encodeResult(message.IngestResult{Outcome: message.Suppressed, Reason: message.ReasonDuplicate}))))
	if ack.Sequence == 0 || !ack.Duplicate {
		t.Errorf("ack of a duplicate = %+v", ack)
	}

	for _, c := range []struct {
		msg  *nats.Msg
		code int
		text string
	}{
		{&nats.Msg{Subject: "tidings.in.nobody"}, 401, "unauthorized"},
		{&nats.Msg{Subject: "tidings.in.off"}, 401, "unauthorized"},
		{&nats.Msg{Subject: "tidings.in.tidings.delivery.failed"}, 401, "unauthorized"},
		{&nats.Msg{Subject: "tidings.in.shop", Data: make([]byte, testMaxBody+1)}, 413, "over the limit of 65536 bytes"},
		{&nats.Msg{Subject: "tidings.in.shop", Data: []byte(encodeResult(message.IngestResult{Outcome: message.ParseFailed}))}, 400, `"error":"parse failed"`},
		{&nats.Msg{Subject: "tidings.in.shop", Header: nats.Header{"Nats-Msg-Id": {strings.Repeat("x", httpserver.MaxHeaderBytes)}}}, 431, "headers too large"},
		{&nats.Msg{Subject: "tidings.in.shop", Data: []byte(encodeResult(message.IngestResult{Outcome: message.Overloaded, Errors: []string{"queue full"}}))}, 503, "queue full"},
	} {
		reply := string(must(f.Conn.NATS.RequestMsg(c.msg, bustest.Timeout)).Data)
		if !strings.Contains(reply, fmt.Sprint(`"status":`, c.code)) || !strings.Contains(reply, c.text) {
			t.Errorf("%s: got %s, expected %d %s", c.msg.Subject, reply, c.code, c.text)
		}
		if _, err := f.JetStream.PublishMsg(t.Context(), c.msg); !errors.Is(err, jetstream.ErrInvalidJSAck) {
			t.Errorf("%s: a JetStream publish gave %v", c.msg.Subject, err)
		}
	}
}

func TestClientDecodesReceipt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newSource("shop"))
	notify := func(source string, v message.IngestResult) (client.Receipt, error) {
		return client.New(f.Conn.NATS).Notify(t.Context(), client.Event{Source: source, Name: "paid", Data: v, IdempotencyKey: "o-1"})
	}
	receipt := must(notify("shop", message.IngestResult{Outcome: message.Accepted, Channels: []string{"ops"}}))
	if event := f.receiveEvent(); receipt.ID != event.ID || !receipt.Accepted || receipt.Channels[0] != "ops" || event.Name != "paid" || event.IdempotencyKey != "o-1" {
		t.Errorf("receipt %+v for event %+v", receipt, event)
	}
	receipt, err := notify("shop", message.IngestResult{Outcome: message.ParseFailed, Errors: []string{"no match"}})
	if receipt.ID == "" || fmt.Sprint(err) != "tidings answered 400 parse failed: no match" {
		t.Errorf("got %+v, %v", receipt, err)
	}
	if _, err := notify("nobody", message.IngestResult{}); fmt.Sprint(err) != "tidings answered 401 unauthorized" {
		t.Errorf("got %v", err)
	}
}

func TestStopStoresPublishesWithoutReplySubject(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newSource("shop"))
	internalSub := must(f.Conn.NATS.SubscribeSync("_tidings.internal"))
	const events = 1000
	for i := range events {
		reply := []string{"", internalSub.Subject}[i%2]
		if err := f.Conn.NATS.PublishMsg(&nats.Msg{Subject: "tidings.in.shop", Reply: reply, Data: fmt.Append(nil, "event ", i)}); err != nil {
			t.Fatal(err)
		}
	}
	f.edge.Stop()
	seen := map[string]bool{}
	for len(seen) < events {
		seen[string(f.receiveEvent().Payload)] = true
	}
	if replyCount, _, _ := internalSub.Pending(); replyCount > 0 {
		t.Errorf("%d replies were sent to an internal subject", replyCount)
	}
}
