package bus

import (
	"bytes"
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidings/tidings/internal/message"
)

var testStream = FrameStream[*message.Event]{Stream: new(Stream), NewItem: func() *message.Event { return new(message.Event) }}

func TestFrameRoundTripPreservesItemsAndOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var events []*message.Event
		for _, size := range rapid.SliceOfN(rapid.IntRange(0, MaxFrameBytes/2), 1, 12).Draw(t, "sizes") {
			events = append(events, &message.Event{ID: message.NewEventID(time.Now()), Payload: bytes.Repeat([]byte{byte(size)}, size)})
		}
		var decoded []*message.Event
		for remaining := events; len(remaining) > 0; {
			frame, itemCount := testStream.EncodeFrame("", remaining)
			remaining = remaining[itemCount:]
			var err error
			if decoded, err = testStream.DecodeFrame(decoded, frame.Data); err != nil || len(frame.Data) > MaxFrameBytes {
				t.Fatalf("a frame of %d bytes: %v", len(frame.Data), err)
			}
		}
		if !slices.EqualFunc(decoded, events, func(a, b *message.Event) bool { return a.ID == b.ID && bytes.Equal(a.Payload, b.Payload) }) {
			t.Fatal("the decoded items differ from the encoded ones")
		}
	})
}

func TestLargeItemIsCompressedOnlyIfThatHelps(t *testing.T) {
	random := make([]byte, 2*MaxFrameBytes)
	rand.Read(random)
	for _, test := range []struct {
		payload      []byte
		isCompressed bool
	}{{random, false}, {bytes.Repeat([]byte("repeated"), MaxFrameBytes), true}} {
		frame, itemCount := testStream.EncodeFrame("", []*message.Event{{Payload: test.payload}, {}})
		decoded, err := testStream.DecodeFrame(nil, frame.Data)
		if err != nil || itemCount != 1 || len(decoded) != 1 || !bytes.Equal(decoded[0].Payload, test.payload) {
			t.Fatalf("the frame has %d items, and decodes to %d: %v", itemCount, len(decoded), err)
		}
		if isCompressed := frame.Data[0] != uncompressedFrame; isCompressed != test.isCompressed || GetDecodedSize(frame.Data) < len(test.payload) {
			t.Errorf("compressed = %t with a decoded size of %d, expected %t", isCompressed, GetDecodedSize(frame.Data), test.isCompressed)
		}
	}
}

func TestDecodeFrameRejectsNewerFormatVersion(t *testing.T) {
	if _, err := testStream.DecodeFrame(nil, []byte{uncompressedFrame + 1}); err == nil || !strings.Contains(err.Error(), "format version 3") {
		t.Errorf("error = %v", err)
	}
}
