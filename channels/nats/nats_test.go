package nats_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/bus/client"
	"github.com/tidings/tidings/bus/embedded"
	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/channeltest"
	natschannel "github.com/tidings/tidings/channels/nats"
	"github.com/tidings/tidings/internal/message"
)

func openChannel(t *testing.T) (*nats.Conn, *channels.Notifier) {
	server, err := embedded.Start(embedded.Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	conn, err := server.Connect(nats.Timeout(bustest.Timeout))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn, channeltest.Open(t, natschannel.Type(conn), map[string]any{})
}

func newMessage(event, text string) *channels.Message {
	return &channels.Message{
		ID: "E1-R1", ResendCount: 2, Channel: "账单", Title: "Paid", Text: text,
		Event: &message.Event{ID: "E1", Source: "shop", Name: event, Extracted: []byte(`{"amount":2500000}`)},
	}
}

func isFailure(err error, class channels.Class, text string) bool {
	failure, ok := errors.AsType[*channels.Failure](err)
	return ok && failure.Class == class && strings.Contains(err.Error(), text)
}

func TestSendClassifiesReplies(t *testing.T) {
	conn, notifier := openChannel(t)
	if _, err := notifier.Send(t.Context(), newMessage("paid", "")); !isFailure(err, channels.NoSubscriber, "tidings.out.账单") {
		t.Errorf("with no subscriber: %v", err)
	}
	_, err := conn.Subscribe("tidings.out.账单", func(request *nats.Msg) { // replies with the message's text
		var m client.Message
		if json.Unmarshal(request.Data, &m) == nil && m.Content != "no-reply" {
			_ = request.Respond([]byte(m.Content))
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	if response, err := notifier.Send(t.Context(), newMessage("paid", `{"ok":true,"invoice":7}`)); err != nil || response != `{"ok":true,"invoice":7}` {
		t.Errorf("got %q, %v", response, err)
	}
	stack := strings.Repeat("x", 64<<10)
	for reply, expected := range map[string]struct {
		class channels.Class
		text  string
	}{
		`{"ignored":true}`:             {channels.Declined, "ignored"},
		`{"error":"` + stack + `"}`:    {channels.Temporary, stack},
		`{"ok":true,"error":"no"}`:     {channels.Temporary, "no"},
		`{"ok":true,"error":{"n":1}}`:  {channels.Temporary, "reply is not"},
		`{"ok":false}`:                 {channels.Temporary, "reply is not"},
		`{"ok":"true"}`:                {channels.Temporary, "reply is not"},
		`OK`:                           {channels.Temporary, `"OK"`},
		``:                             {channels.Temporary, "reply is not"},
		strings.Repeat("x", 8<<20+100): {channels.Permanent, "max_payload"},
	} {
		if _, err := notifier.Send(t.Context(), newMessage("paid", reply)); !isFailure(err, expected.class, expected.text) {
			t.Errorf("%.40s: got %.200v", reply, err)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := notifier.Send(ctx, newMessage("paid", "no-reply")); !isFailure(err, channels.Temporary, "no reply") {
		t.Errorf("with no reply: %v", err)
	}
}

func TestGoClientAsSubscriber(t *testing.T) {
	conn, notifier := openChannel(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	handled, returned := make(chan client.Message, 1), make(chan error, 1)
	go func() {
		returned <- client.New(conn).Handle(ctx, "账单", func(handlerCtx context.Context, m client.Message) error {
			switch m.Content {
			case "panic":
				panic("out of ink")
			case "fail":
				return errors.New("the ledger is closed")
			}
			handled <- m
			stop() // a request in progress still gets its reply
			return handlerCtx.Err()
		}, "order.*")
	}()
	bustest.WaitUntil(t, "the filter ignores an event", func() bool {
		_, err := notifier.Send(t.Context(), newMessage("refund.made", ""))
		return isFailure(err, channels.Declined, "ignored")
	})
	if _, err := notifier.Send(t.Context(), newMessage("order.paid", "fail")); !isFailure(err, channels.Temporary, "the ledger is closed") {
		t.Errorf("an error became %v", err)
	}
	_, err := notifier.Send(t.Context(), newMessage("order.paid", "panic"))
	if !isFailure(err, channels.Temporary, "panic: out of ink") || !strings.Contains(err.Error(), "nats_test.go") {
		t.Errorf("a panic became %v", err)
	}
	channeltest.Send(t, notifier, newMessage("order.paid", "hello"))
	got, _ := json.Marshal(bustest.Receive(t, handled))
	const expected = `{"id":"E1-R1","event_id":"E1","source":"shop","event":"order.paid","title":"Paid","content":"hello","link":"","data":{"amount":2500000},"resend_count":2}`
	if string(got) != expected {
		t.Errorf("the handler got %s", got)
	}
	if err := bustest.Receive(t, returned); err != nil {
		t.Errorf("Handle returned %v", err)
	}
}
