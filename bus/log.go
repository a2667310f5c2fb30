package bus

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrSequenceMismatch means that the last sequence of a stream or subject was not the expected one. Nothing was written.
var ErrSequenceMismatch = errors.New("another process has written first")

// Frame is a decoded message of a stream from [Conn.CreateLogStream].
type Frame[T Item] struct {
	Sequence uint64
	Items    []T
}

// AppendFrames is a compare-and-swap: it stores up to [MaxBatch] results of EncodeFrame directly after lastSequence, or none of them.
// It makes one attempt; after an error other than [ErrSequenceMismatch] they may or may not have been stored.
func (s *FrameStream[T]) AppendFrames(ctx context.Context, lastSequence uint64, frames ...*nats.Msg) error {
	frames[0].Header = nats.Header{jetstream.ExpectedLastSeqHeader: {strconv.FormatUint(lastSequence, 10)}}
	if err := s.TryPublishAtomic(ctx, frames); err != nil {
		return fmt.Errorf("append to %s: %w", s.Name, err)
	}
	return nil
}

// ReadFrames yields the next frames from fromSequence on: up to limit, and about 4 MiB at most. It decodes each when it is reached.
// It yields none at the end of the stream, or if the replica that responds is behind.
func (s *FrameStream[T]) ReadFrames(ctx context.Context, fromSequence uint64, limit int) iter.Seq2[Frame[T], error] {
	return func(yield func(Frame[T], error) bool) {
		page, _, err := s.Get(ctx, Query{FromSequence: fromSequence, Limit: limit})
		if err != nil {
			yield(Frame[T]{}, err)
		}
		for _, msg := range page {
			items, err := s.DecodeFrame(nil, msg.Data)
			if !yield(Frame[T]{msg.Sequence, items}, err) {
				return
			}
		}
	}
}
