package bus

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Position identifies a stored message. It includes the time because a stream that was restored or created again reuses sequences.
type Position struct {
	Sequence uint64
	StoredAt int64 // Unix nanoseconds
}

// Head is the first unacknowledged message of a partition that is read without a consumer.
type Head struct {
	Position
	Data         []byte
	PendingCount int // messages behind it; a replica may undercount them, but not to zero
}

// GetPosition returns the position of a result of [Stream.Get].
func (m *StoredMessage) GetPosition() Position {
	storedAt, _ := time.Parse(time.RFC3339Nano, m.Header.Get(jetstream.TimeStampHeaer)) // the server always sets it
	return Position{Sequence: m.Sequence, StoredAt: storedAt.UnixNano()}
}

// FindAckFloor returns the sequence of acked, the last message of a partition that its reader has completed, if the stream has
// that message. Otherwise it returns 0: the message was purged with all before it, or it belonged to an earlier stream.
func (s *Stream) FindAckFloor(ctx context.Context, partition string, acked Position) (uint64, error) {
	stored, err := s.readAt(ctx, s.Subject(partition), acked)
	if stored == nil {
		return 0, err
	}
	return acked.Sequence, nil
}

// ReadHead returns the message of a partition that follows acked, or nil. It sees every write that was confirmed before the call.
func (s *Stream) ReadHead(ctx context.Context, partition string, acked Position) (*Head, error) {
	subject := s.Subject(partition)
	stored, err := s.readAt(ctx, subject, acked)
	switch {
	case err != nil:
		return nil, err
	case stored == nil:
		return s.readNext(ctx, subject, 1)
	case stored.PendingCount == 0:
		return nil, nil
	case stored.PendingCount == 1 && !s.conn.IsReplicated():
		if head := s.readOnlySuccessor(ctx, subject, acked); head != nil {
			return head, nil
		}
	}
	return s.readNext(ctx, subject, acked.Sequence+1)
}

// readOnlySuccessor returns the last message of subject if no other follows acked, and otherwise or after an error nil. The server
// finds a subject's first and last message in an index, but any other by scanning the messages of all subjects in between.
func (s *Stream) readOnlySuccessor(ctx context.Context, subject string, acked Position) *Head {
	page, _, _ := s.Get(ctx, Query{LastOf: []string{subject}, Limit: 1})
	stored, _ := s.readAt(ctx, subject, acked) // afterwards, so that the count includes the last message
	if len(page) == 0 || page[0].Sequence <= acked.Sequence || stored == nil || stored.PendingCount != 1 {
		return nil
	}
	return &Head{Position: page[0].GetPosition(), Data: page[0].Data}
}

// readAt returns the message of subject at position, or nil.
func (s *Stream) readAt(ctx context.Context, subject string, position Position) (*Head, error) {
	if position.Sequence == 0 {
		return nil, nil
	}
	msg, err := s.readNext(ctx, subject, position.Sequence)
	if err != nil || msg == nil || msg.Position != position {
		return nil, err
	}
	return msg, nil
}

func (s *Stream) readNext(ctx context.Context, subject string, fromSequence uint64) (*Head, error) {
	if !s.conn.IsReplicated() {
		return s.readNextFromReplica(ctx, subject, fromSequence)
	}
	head, err := s.getFromLeader(ctx, leaderQuery{NextOf: subject, FromSequence: fromSequence})
	if head == nil {
		return nil, err
	}
	next, err := s.getFromLeader(ctx, leaderQuery{NextOf: subject, FromSequence: head.Sequence + 1})
	if next == nil {
		return head, err
	}
	head.PendingCount = 1
	if next, err = s.readNextFromReplica(ctx, subject, next.Sequence); next != nil { // only a direct get counts messages
		head.PendingCount += next.PendingCount
	}
	return head, err
}

func (s *Stream) readNextFromReplica(ctx context.Context, subject string, fromSequence uint64) (*Head, error) {
	page, more, err := s.Get(ctx, Query{Subject: subject, FromSequence: fromSequence, Limit: 1})
	if len(page) == 0 {
		return nil, err
	}
	head := &Head{Position: page[0].GetPosition(), Data: page[0].Data}
	if more {
		pendingCount, _ := strconv.Atoi(page[0].Header.Get("Nats-Num-Pending"))
		head.PendingCount = max(pendingCount, 1)
	}
	return head, nil
}

type leaderQuery struct {
	NextOf       string `json:"next_by_subj"`
	FromSequence uint64 `json:"seq"`
}

// getFromLeader returns nil if no message matches. The client library would send a direct get, to which any replica may respond.
func (s *Stream) getFromLeader(ctx context.Context, query leaderQuery) (*Head, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	request, _ := json.Marshal(query) // a subject and a number always encode
	reply, err := s.conn.NATS.RequestWithContext(ctx, "$JS.API.STREAM.MSG.GET."+s.jetStreamName, request)
	var response struct {
		Error   *jetstream.APIError `json:"error"`
		Message struct {
			Sequence uint64    `json:"seq"`
			Time     time.Time `json:"time"`
			Data     []byte    `json:"data"`
		} `json:"message"`
	}
	if err == nil {
		err = json.Unmarshal(reply.Data, &response)
	}
	switch msg := response.Message; {
	case err != nil:
		return nil, fmt.Errorf("read %s: %w", s.Name, err)
	case response.Error == nil:
		return &Head{Position: Position{Sequence: msg.Sequence, StoredAt: msg.Time.UnixNano()}, Data: msg.Data}, nil
	case response.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound:
		return nil, nil
	default:
		return nil, fmt.Errorf("read %s: %w", s.Name, response.Error)
	}
}
