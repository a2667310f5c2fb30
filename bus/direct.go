package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrStaleReplica means that the replica that responded lacks [Query.MinLastSequence].
var ErrStaleReplica = errors.New("the replica is behind the stream leader")

// ErrTooManyResults means that [Query.LastOf] matches more than 1,024 subjects.
var ErrTooManyResults = errors.New("too many subjects match")

// Query is a batched direct get, which reads messages without a consumer.
// Package jetstreamext has one too, but it hides the end-of-batch headers that tell a stale replica from a current one.
type Query struct {
	LastOf       []string `json:"multi_last,omitempty"` // the last message of each of these subjects
	Subject      string   `json:"next_by_subj,omitempty"`
	FromSequence uint64   `json:"seq,omitempty"`
	Limit        int      `json:"batch"`
	// MinLastSequence applies with LastOf, provided that at least one subject has a message.
	MinLastSequence uint64 `json:"-"`
}

// StoredMessage is a result of a direct get.
type StoredMessage struct {
	Subject  string
	Sequence uint64
	Data     []byte
	Header   nats.Header
}

// Get returns one page of about 4 MiB at most, and reports whether more messages match. Any replica may respond.
func (s *Stream) Get(ctx context.Context, query Query) (page []StoredMessage, more bool, err error) {
	if page, more, err = s.requestPage(ctx, query); err != nil {
		return nil, false, fmt.Errorf("read %s: %w", s.Name, err)
	}
	return page, more, nil
}

func (s *Stream) requestPage(ctx context.Context, query Query) (page []StoredMessage, more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	replies := make(chan *nats.Msg, query.Limit+1)
	sub, err := s.conn.NATS.ChanSubscribe(s.conn.NATS.NewInbox(), replies)
	if err != nil {
		return nil, false, err
	}
	defer func() { _ = sub.Unsubscribe() }()
	request, _ := json.Marshal(struct { // strings and numbers always encode
		Query
		MaxBytes int `json:"max_bytes"`
	}{query, maxBatchBytes})
	if err := s.conn.NATS.PublishRequest("$JS.API.DIRECT.GET."+s.jetStreamName, sub.Subject, request); err != nil {
		return nil, false, err
	}
	for {
		select {
		case <-ctx.Done():
			return nil, false, ctx.Err()
		case reply := <-replies:
			switch status := reply.Header.Get("Status"); {
			case status == "":
				sequence, _ := strconv.ParseUint(reply.Header.Get(jetstream.SequenceHeader), 10, 64)
				page = append(page, StoredMessage{reply.Header.Get(jetstream.SubjectHeader), sequence, reply.Data, reply.Header})
			case status == "204": // end of batch
				if upTo, _ := strconv.ParseUint(reply.Header.Get("Nats-UpTo-Sequence"), 10, 64); upTo < query.MinLastSequence {
					return nil, false, ErrStaleReplica
				}
				return page, reply.Header.Get("Nats-Num-Pending") != "0", nil
			case status == "413":
				return nil, false, ErrTooManyResults
			case status == "404" && len(page) == 0:
				return nil, false, nil
			default:
				return nil, false, fmt.Errorf("JetStream responded %s %s", status, reply.Header.Get("Description"))
			}
		}
	}
}
