// Publisher sends one event as the source "shop", and prints the ingest result.
//
//	NATS_URL=nats://shop:KEY@127.0.0.1:4222 go run ./docs/examples/publisher
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/bus/client"
)

func main() {
	if err := publish(); err != nil {
		log.Fatal(err)
	}
}

func publish() error {
	conn, err := nats.Connect(os.Getenv("NATS_URL"))
	if err != nil {
		return err
	}
	defer conn.Close()

	receipt, err := client.New(conn).Notify(context.Background(), client.Event{
		Source:         "shop",
		Name:           "order.paid",
		Data:           map[string]any{"order_id": 1042, "amount": 25},
		IdempotencyKey: "paid-1042", // makes a second run a duplicate
	})
	if err != nil {
		return err
	}
	fmt.Printf("%+v\n", receipt)
	return nil
}
