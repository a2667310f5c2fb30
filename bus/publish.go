package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	// MaxBatch is the server's limit on the messages of one atomic batch or direct get.
	MaxBatch = 1000
	// MinBatch is where a batch becomes cheaper than single writes: the server stages it in a file, for a few fsyncs.
	MinBatch      = 6
	maxBatchBytes = 4 << 20
)

// ErrRejected means that NATS will never store a message, because of its size or form. No write retries after it.
var ErrRejected = errors.New("NATS rejects the message")

// Receipt says where JetStream stored a message.
type Receipt struct {
	Stream    string `json:"stream"`
	Sequence  uint64 `json:"seq"`
	Duplicate bool   `json:"duplicate"` // the stream had a message with the same ID
}

// TryPublish makes one attempt to store msg, and returns once it is on disk.
func (s *Stream) TryPublish(ctx context.Context, msg *nats.Msg) (Receipt, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	s.publishedBytes.Add(int64(len(msg.Data)))
	reply, err := s.conn.NATS.RequestMsgWithContext(ctx, msg)
	if err != nil {
		return Receipt{}, classifyPublishError(fmt.Errorf("JetStream did not confirm a write: %w", err))
	}
	var ack struct {
		Receipt
		Error *jetstream.APIError `json:"error"`
	}
	if err := json.Unmarshal(reply.Data, &ack); err != nil {
		return Receipt{}, fmt.Errorf("decode JetStream publish acknowledgement: %w", err)
	}
	if ack.Error != nil {
		return Receipt{}, classifyPublishError(ack.Error)
	}
	return ack.Receipt, nil
}

// TryPublishAtomic makes one attempt to store up to MaxBatch messages: all of them, or none.
func (s *Stream) TryPublishAtomic(ctx context.Context, msgs []*nats.Msg) (err error) {
	if len(msgs) == 1 {
		_, err = s.TryPublish(ctx, msgs[0])
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	for _, msg := range msgs {
		s.publishedBytes.Add(int64(len(msg.Data)))
	}
	_, err = jetstreamext.PublishMsgBatch(ctx, s.conn.JetStream, msgs, jetstreamext.BatchFlowControl{AckTimeout: RequestTimeout})
	return classifyPublishError(err)
}

// classifyPublishError adds ErrRejected to the errors that the message causes, and ErrSequenceMismatch to a failed compare-and-swap.
func classifyPublishError(err error) error {
	switch code := GetErrorCode(err); {
	case code == codeMessageTooLarge, code == codeHeaderTooLarge, code == codeInvalidTTL,
		code == codeStoreFailed && strings.Contains(err.Error(), "message too large"),
		errors.Is(err, nats.ErrMaxPayload), errors.Is(err, nats.ErrBadSubject), errors.Is(err, nats.ErrBadHeaderMsg):
		return fmt.Errorf("%w: %w", ErrRejected, err)
	case code == jetstream.JSErrCodeStreamWrongLastSequence, code == codeWrongLastSequence:
		return fmt.Errorf("%w: %w", ErrSequenceMismatch, err)
	}
	return err
}

// markRejectionPermanent makes [retry.Retrier.Do] return err at once if it is an [ErrRejected].
func markRejectionPermanent(err error) error {
	if errors.Is(err, ErrRejected) {
		return retry.Permanent(err)
	}
	return err
}

// Publish stores msgs in order with one fsync each, and retries until ctx ends or a message is rejected.
func (s *Stream) Publish(ctx context.Context, msgs ...*nats.Msg) error {
	for _, msg := range msgs {
		ensureMessageID(msg)
		err := s.conn.Retrier.Do(ctx, "publish to "+s.Name, func() error {
			_, err := s.TryPublish(ctx, msg)
			return markRejectionPermanent(err)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// ensureMessageID gives msg a random ID unless it has one, so that the server drops a retry of a write whose confirmation was lost.
func ensureMessageID(msg *nats.Msg) (added bool) {
	if msg.Header.Get(jetstream.MsgIDHeader) != "" {
		return false
	}
	if msg.Header == nil {
		msg.Header = nats.Header{}
	}
	msg.Header.Set(jetstream.MsgIDHeader, nuid.Next())
	return true
}

// PublishBatch is like Publish, but shares fsyncs through atomic batches. The stream must allow them.
func (s *Stream) PublishBatch(ctx context.Context, msgs []*nats.Msg) error {
	for len(msgs) > 0 {
		count, size := 0, 0
		for count < min(len(msgs), MaxBatch) && size < maxBatchBytes {
			size += len(msgs[count].Data)
			count++
		}
		if err := s.publishChunk(ctx, msgs[:count]); err != nil {
			return err
		}
		msgs = msgs[count:]
	}
	return nil
}

func (s *Stream) publishChunk(ctx context.Context, msgs []*nats.Msg) error {
	if len(msgs) < MinBatch {
		return s.Publish(ctx, msgs...)
	}
	// One message with an ID that only this call knows tells whether an attempt that timed out stored the batch.
	markerIndex := slices.IndexFunc(msgs, ensureMessageID)
	attemptCount := 0
	return s.conn.Retrier.Do(ctx, "publish to "+s.Name, func() error {
		err := s.TryPublishAtomic(ctx, msgs)
		attemptCount++
		if GetErrorCode(err) == codeBatchHasDuplicate && attemptCount > 1 && markerIndex >= 0 {
			if receipt, markerErr := s.TryPublish(ctx, msgs[markerIndex]); markerErr != nil || receipt.Duplicate {
				return markerErr
			}
		}
		if GetErrorCode(err) == codeBatchHasDuplicate {
			// One known message ID rejects a whole batch. Published singly, only the duplicates are dropped.
			err = s.Publish(ctx, msgs...)
		}
		return markRejectionPermanent(err)
	})
}
