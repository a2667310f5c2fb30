package pipeline

import (
	"context"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/platform/retry"
)

const watermarkPollInterval = 10 * time.Millisecond

// Watermark is a time before which every accepted event has been rendered. It follows the end of each
// stream to the next stage, and only while somebody waits. It is not safe for concurrent use.
type Watermark struct {
	streams []*bus.Stream
	time    time.Time

	// The pass in progress, which makes startedAt the watermark. It waits for sequence of streams[index], or has yet to read it if that is 0.
	startedAt time.Time
	index     int
	sequence  uint64
}

// NewWatermark returns a watermark at the zero time.
func (t *Topology) NewWatermark() *Watermark {
	return &Watermark{streams: []*bus.Stream{t.Raw.Stream, t.Parsed.Stream, t.Matched.Stream}}
}

// WaitUntil advances the watermark to target, which must not be after now, and returns it. If ctx ends first, it returns an earlier time.
func (w *Watermark) WaitUntil(ctx context.Context, target, now time.Time) time.Time {
	for w.time.Before(target) {
		if w.startedAt.IsZero() {
			w.startedAt = now
		}
		switch {
		case w.index == len(w.streams):
			w.time, w.startedAt, w.index = w.startedAt, time.Time{}, 0
		case w.isStreamProcessed(ctx):
			w.index, w.sequence = w.index+1, 0
		case !retry.Sleep(ctx, watermarkPollInterval):
			return w.time
		}
	}
	return w.time
}

// isStreamProcessed reports whether the frames that the current stream had when the pass reached it are acknowledged. After an error it reports false.
func (w *Watermark) isStreamProcessed(ctx context.Context) bool {
	stream := w.streams[w.index]
	if w.sequence == 0 {
		info, err := stream.GetInfo(ctx, "")
		if err != nil || info.State.Msgs == 0 {
			return err == nil
		}
		w.sequence = info.State.LastSeq
	}
	consumer, err := stream.GetConsumerInfo(ctx, stream.Name)
	return err == nil && (consumer.AckFloor.Stream >= w.sequence || consumer.NumPending == 0 && consumer.NumAckPending == 0)
}
