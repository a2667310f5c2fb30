// Subscriber prints the order events of the nats channel "billing" until it is interrupted.
//
//	NATS_URL=nats://billing:PASSWORD@127.0.0.1:4222 go run ./docs/examples/subscriber
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/bus/client"
)

func main() {
	if err := subscribe(); err != nil {
		log.Fatal(err)
	}
}

func subscribe() error {
	// The server rejects the credentials of a disabled channel. IgnoreAuthErrorAbort keeps reconnecting until it is enabled.
	conn, err := nats.Connect(os.Getenv("NATS_URL"), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort())
	if err != nil {
		return err
	}
	defer conn.Close()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	return client.New(conn).Handle(ctx, "billing", func(_ context.Context, m client.Message) error {
		_, err := fmt.Printf("%s %q %s\n", m.ID, m.Content, m.Data)
		return err // nil marks the delivery as successful; an error is logged and the delivery is retried
	}, "order.*")
}
