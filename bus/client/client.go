// Package client lets a Go service publish events to Tidings and handle its messages, over NATS.
//
// On the embedded server a publisher authenticates with its source's name and key, and a subscriber with
// its channel's name and password. The protocol is plain requests and replies: see docs/nats.md.
package client

import "github.com/nats-io/nats.go"

// The subject prefixes of incoming events and of outgoing messages.
const (
	InPrefix  = "tidings.in."
	OutPrefix = "tidings.out."
)

// Client publishes events and handles messages. It is safe for concurrent use.
type Client struct{ conn *nats.Conn }

// New returns a client that uses conn. The caller closes conn.
func New(conn *nats.Conn) *Client { return &Client{conn} }
