package bus

import (
	"time"

	"github.com/nats-io/nats.go"
)

// Message is a fetched message. Its ack deadline is extended until Ack, NakWithDelay or SetAside is called.
// None of them waits for the server: if the call is lost, the message is redelivered.
type Message struct {
	Data         []byte
	Sequence     uint64
	StoredAt     time.Time
	Redelivered  bool
	PendingCount int // messages that waited behind this one when it was fetched

	conn *Conn
	raw  *nats.Msg
}

func newMessage(conn *Conn, raw *nats.Msg) *Message {
	m := &Message{Data: raw.Data, conn: conn, raw: raw}
	if meta, err := raw.Metadata(); err == nil {
		m.Sequence, m.StoredAt = meta.Sequence.Stream, meta.Timestamp
		m.Redelivered, m.PendingCount = meta.NumDelivered > 1, int(meta.NumPending)
	}
	return m
}

// GetPosition returns the position of m in its stream, which a redelivery does not change.
func (m *Message) GetPosition() Position {
	return Position{Sequence: m.Sequence, StoredAt: m.StoredAt.UnixNano()}
}

// Ack removes the message from its consumer.
func (m *Message) Ack() { m.conn.acks.ack(m.raw) }

// NakWithDelay has the message redelivered after delay. It occupies one of the consumer's pending slots meanwhile.
func (m *Message) NakWithDelay(delay time.Duration) { m.conn.acks.nak(m.raw, delay) }

// SetAside logs and postpones a message that cannot be decoded. It is not dropped, because a newer release may decode it.
func (m *Message) SetAside(cause error) {
	m.conn.log.Error("cannot decode a stored message; it is kept and retried every minute", "subject", m.raw.Subject, "error", cause)
	m.NakWithDelay(time.Minute)
}
