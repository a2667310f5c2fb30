// Package nats delivers messages to NATS subscribers by request-reply and records their replies.
package nats

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/valyala/bytebufferpool"

	"github.com/tidings/tidings/bus/client"
	"github.com/tidings/tidings/channels"
)

const (
	typeName = "nats"
	// noSubscriberDelay is the retry interval while no subscriber is connected.
	noSubscriberDelay = time.Second
)

// Type returns the nats channel, which reaches subscribers through conn.
func Type(conn *nats.Conn) *channels.Type {
	return &channels.Type{
		Name:  typeName,
		Label: "NATS subscriber",
		Fields: []channels.Field{{
			Name: "password", Kind: channels.String, Secret: true,
			Help: "Subscribers' password on the embedded NATS server (username: the channel name); unused with an external server",
		}},
		Concurrency: 16,
		NoMaxAge:    true,
		New: func(channels.Config) (*channels.Notifier, error) {
			return &channels.Notifier{Sender: sender{conn}}, nil
		},
	}
}

// Password returns the subscriber password from a channel's saved settings. It returns "" if the channel has no password
// or is of another type.
func Password(channelType *channels.Type, saved channels.Config) string {
	if channelType.Name != typeName || saved["password"] == nil {
		return ""
	}
	return strings.TrimSpace(fmt.Sprint(saved["password"])) // digits may have been saved as a number
}

type sender struct{ conn *nats.Conn }

func (s sender) Send(ctx context.Context, m *channels.Message) (string, error) {
	if !s.conn.IsConnected() {
		return "", newNoSubscriberFailure("not connected to NATS")
	}
	body := bytebufferpool.Get()
	defer bytebufferpool.Put(body)
	body.B = channels.AppendJSONFields(append(body.B, '{'), m)
	body.B = append(strconv.AppendInt(append(body.B, `,"resend_count":`...), int64(m.ResendCount), 10), '}')

	subject := client.OutPrefix + m.Channel
	reply, err := s.conn.RequestWithContext(ctx, subject, body.B)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return "", newNoSubscriberFailure("waiting for a subscriber on " + subject)
	case errors.Is(err, nats.ErrMaxPayload):
		return "", channels.Permanentf("message size of %d bytes exceeds the NATS server's max_payload of %d", len(body.B), s.conn.MaxPayload())
	case err != nil:
		return "", channels.Temporaryf("no reply from a subscriber on %s: %w", subject, err)
	}
	return classifyReply(reply.Data)
}

func newNoSubscriberFailure(reason string) error {
	return &channels.Failure{Class: channels.NoSubscriber, Wait: noSubscriberDelay, Err: errors.New(reason)}
}

// classifyReply classifies a subscriber's reply. Its error field takes precedence over the other fields.
func classifyReply(data []byte) (response string, err error) {
	var reply client.Reply
	switch decodeErr := json.Unmarshal(data, &reply); {
	case reply.Error != "":
		return "", channels.Temporaryf("%s", reply.Error)
	case decodeErr == nil && reply.Ignored:
		return string(data), &channels.Failure{Class: channels.Declined, Err: errors.New("the subscriber ignored it")}
	case decodeErr == nil && reply.OK:
		return string(data), nil
	default:
		return string(data), channels.Temporaryf(`the subscriber's reply is not {"ok":true}, {"ignored":true} or {"error":"…"}: %.500q`, data)
	}
}
