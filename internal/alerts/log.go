package alerts

import (
	"context"

	"github.com/tidings/tidings/bus"
)

const (
	// framesPerRead keeps the decoded size of a read under 16 MiB.
	framesPerRead = 64
	// overheadBytes estimates the storage of a frame without its changes, and of a change without its JSON.
	overheadBytes = 100
)

// changeLog is the stream of changes. A KV key per alert would cost the server memory for each, and an fsync for each tombstone.
type changeLog struct {
	stream       *bus.FrameStream[*change]
	lastSequence uint64
	size         int // estimated
}

// frame is one message of the log. An empty one confirms that the events of the frames before it were emitted.
type frame struct {
	sequence uint64
	changes  []*change
}

func (f frame) estimateSize() int {
	size := overheadBytes
	for _, c := range f.changes {
		size += overheadBytes + len(c.JSON)
	}
	return size
}

// openLog returns the log, and the sequence of its first frame.
func openLog(ctx context.Context, stream *bus.Stream) (_ *changeLog, firstSequence uint64, _ error) {
	info, err := stream.GetInfo(ctx, "")
	if err != nil {
		return nil, 0, err
	}
	frames := &bus.FrameStream[*change]{Stream: stream, NewItem: func() *change { return new(change) }}
	return &changeLog{stream: frames, lastSequence: info.State.LastSeq}, max(info.State.FirstSeq, 1), nil
}

// appendFrame stores as many leading changes as fit into one frame. It fails if another process has appended since this one read the log.
func (l *changeLog) appendFrame(ctx context.Context, changes []*change) (frame, error) {
	msg, count := l.stream.EncodeFrame("", changes)
	if err := l.stream.AppendFrames(ctx, l.lastSequence, msg); err != nil {
		return frame{}, err
	}
	l.lastSequence++
	stored := frame{sequence: l.lastSequence, changes: changes[:count]}
	l.size += stored.estimateSize()
	return stored, nil
}

// readFrames returns from 1 to limit frames, beginning at fromSequence or the first one after it.
// It stops once they exceed maxBytes. fromSequence must not be after the last frame.
func (l *changeLog) readFrames(ctx context.Context, fromSequence uint64, limit, maxBytes int) ([]frame, error) {
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	var frames []frame
	for len(frames) == 0 { // a replica that is behind may respond
		for stored, err := range l.stream.ReadFrames(ctx, fromSequence, limit) {
			if err != nil {
				return nil, err
			}
			frames = append(frames, frame{sequence: stored.Sequence, changes: stored.Items})
			maxBytes -= frames[len(frames)-1].estimateSize()
			if maxBytes <= 0 {
				break
			}
		}
	}
	return frames, nil
}

// purgeFrames removes frames, which must be the oldest.
func (l *changeLog) purgeFrames(ctx context.Context, frames []frame) error {
	for _, f := range frames {
		l.size -= f.estimateSize()
	}
	return l.stream.PurgeThrough(ctx, "", frames[len(frames)-1].sequence)
}
