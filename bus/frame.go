package bus

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/valyala/bytebufferpool"
)

const (
	// MaxFrameBytes is the uncompressed size at which a frame is closed. A single larger item gets a frame of its own.
	MaxFrameBytes = 256 << 10
	// MaxPendingFrames is how many frames of one consumer can be unacknowledged.
	MaxPendingFrames = 4096

	framesPerFetch = 256

	// uncompressedFrame replaces FormatVersion in the frame of a large item that does not compress, which saves four copies of it.
	uncompressedFrame = 2
)

// FrameStream is a stream whose messages are frames of items: the format version, then MessagePack compressed
// with Snappy. Compression saves a third of the peak memory, since the server copies and caches each stored byte.
type FrameStream[T Item] struct {
	*Stream
	NewItem func() T
	// ItemID identifies an item, so that the server can drop a frame that it has already stored.
	// It is nil where a duplicate is harmless.
	ItemID func(T) string
}

// frameBuffers is separate from the default pool, in which every HTTP request would come to hold a frame-sized buffer.
var frameBuffers bytebufferpool.Pool

// EncodeFrame encodes as many leading items as fit into one frame, and returns their count.
func (s *FrameStream[T]) EncodeFrame(partition string, items []T) (frame *nats.Msg, itemCount int) {
	frame = &nats.Msg{Subject: s.Subject(partition)}
	if len(items) > 0 && items[0].Msgsize() > MaxFrameBytes {
		frame.Data, itemCount = encodeLargeItem(items[0]), 1
	} else {
		frame.Data, itemCount = encodeSmallItems(items)
	}
	if s.ItemID != nil {
		// A redelivery may batch differently, so the message ID covers every item, not only the first.
		ids := frameBuffers.Get()
		defer frameBuffers.Put(ids)
		for _, item := range items[:itemCount] {
			ids.B = append(ids.B, s.ItemID(item)...)
		}
		sum := sha256.Sum256(ids.B)
		frame.Header = nats.Header{jetstream.MsgIDHeader: {hex.EncodeToString(sum[:12])}}
	}
	return frame, itemCount
}

// encodeLargeItem uses no pooled buffer, which would keep its size.
func encodeLargeItem(item Item) []byte {
	data := Marshal(item)
	if size := s2.EstimateBlockSize(data[1:]); size < 0 || size > len(data)/4*3 {
		data[0] = uncompressedFrame
		return data
	}
	return compressFrame(nil, data[1:])
}

func encodeSmallItems[T Item](items []T) (data []byte, itemCount int) {
	plain, scratch := frameBuffers.Get(), frameBuffers.Get()
	defer frameBuffers.Put(plain)
	defer frameBuffers.Put(scratch)
	for _, item := range items {
		if itemCount > 0 && len(plain.B)+item.Msgsize() > MaxFrameBytes {
			break
		}
		plain.B, _ = item.MarshalMsg(plain.B) // generated code never fails for our field types
		itemCount++
	}
	scratch.B = slices.Grow(scratch.B, s2.MaxEncodedLen(len(plain.B)))
	return compressFrame(scratch.B[:cap(scratch.B)], plain.B), itemCount
}

// compressFrame returns a new frame. It uses scratch if that is large enough.
func compressFrame(scratch, plain []byte) []byte {
	return slices.Concat([]byte{FormatVersion}, s2.EncodeSnappy(scratch, plain))
}

// DecodeFrame appends a frame's items to items. After an error, items is unchanged.
func (s *FrameStream[T]) DecodeFrame(items []T, data []byte) ([]T, error) {
	data, err := decompressFrame(data)
	decoded := items
	for err == nil && len(data) > 0 {
		item := s.NewItem()
		data, err = item.UnmarshalMsg(data)
		decoded = append(decoded, item)
	}
	if err != nil {
		return items, fmt.Errorf("decode %s frame: %w", s.Name, err)
	}
	return decoded, nil
}

func decompressFrame(frame []byte) ([]byte, error) {
	if len(frame) > 0 && frame[0] == uncompressedFrame {
		return frame[1:], nil
	}
	compressed, err := StripVersion(frame)
	if err != nil {
		return nil, err
	}
	return s2.Decode(nil, compressed)
}

// PublishItems stores items in order, in as many frames as they need, and retries until ctx ends.
func (s *FrameStream[T]) PublishItems(ctx context.Context, partition string, items []T) error {
	for len(items) > 0 {
		frame, itemCount := s.EncodeFrame(partition, items)
		if err := s.Publish(ctx, frame); err != nil {
			return err
		}
		items = items[itemCount:]
	}
	return nil
}

// OpenFrameConsumer is [Stream.OpenConsumer] with the limits that suit frames.
func (s *FrameStream[T]) OpenFrameConsumer(ctx context.Context, partition string) (*Consumer, error) {
	return s.OpenConsumer(ctx, partition, MaxPendingFrames, framesPerFetch)
}

// GetDecodedSize returns the size of a frame's items. Only DecodeFrame reports a corrupt frame.
func GetDecodedSize(frame []byte) int {
	if frame[0] == uncompressedFrame {
		return len(frame) - 1
	}
	size, _ := s2.DecodedLen(frame[1:])
	return size
}

// CountFramesWithin returns how many leading frames fit in maxBytes when decoded, and at least one.
func CountFramesWithin(frames []*Message, maxBytes int) int {
	for i, frame := range frames {
		maxBytes -= GetDecodedSize(frame.Data)
		if maxBytes < 0 {
			return max(i, 1)
		}
	}
	return len(frames)
}
